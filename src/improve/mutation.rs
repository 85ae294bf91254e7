//! Tests a suite: runs it while one tool at a time is broken, and sees whether any case notices.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use crate::gateway::{Mutant, MutationKind, MutationState};
use crate::record::{CaseResult, Event, Status};
use crate::run::{Observer, Runner, TrialSpec};
use crate::suite::Isolation;
use crate::util::text;

/// Keeps how each case ended, with the first line of why.
#[derive(Default)]
pub struct Endings {
    cases: RefCell<BTreeMap<String, (Status, String)>>,
    failed_teardowns: RefCell<Vec<FailedTeardown>>,
}

/// A cleanup that failed, and may have left data on the server.
#[derive(Serialize)]
pub struct FailedTeardown {
    /// Absent for a suite's own teardown.
    pub test_id: Option<String>,
    /// The fault that was planted at the time.
    pub mutant: Option<Mutant>,
    pub message: String,
}

impl Endings {
    pub fn take_failed_teardowns(&self) -> Vec<FailedTeardown> {
        self.failed_teardowns.take()
    }
}

impl Observer for Endings {
    fn event(&self, _: &str, _: Event) {}

    fn finished(&self, _: TrialSpec, part: CaseResult) {
        let first_line = |message: &str| text::excerpt(message.lines().next().unwrap_or_default(), 200);
        let trial = part.trials.first();
        if let Some(step) = trial.and_then(|trial| trial.failed_teardown()) {
            self.failed_teardowns.borrow_mut().push(FailedTeardown {
                test_id: Some(part.test_id.clone()),
                mutant: None,
                message: format!("{}: {}", step.title(), first_line(&step.message)),
            });
        }
        // A teardown that cannot delete what was never made has noticed nothing.
        let status = if trial.is_some_and(|trial| trial.only_teardown_failed()) { Status::Passed } else { part.status };
        self.cases.borrow_mut().insert(part.test_id, (status, first_line(&part.message)));
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MutantStatus {
    Killed,
    Survived,
    /// A case ended in an error, and none failed.
    Unclear,
}

#[derive(Serialize)]
pub struct Tried {
    pub suite_id: String,
    #[serde(flatten)]
    pub mutant: Mutant,
    pub status: MutantStatus,
    /// The case that noticed, or else all that met the fault.
    pub cases: Vec<String>,
    pub message: String,
}

pub struct Campaign<'a> {
    pub runner: &'a Runner<'a>,
    pub endings: &'a Endings,
    pub mutation: &'a MutationState,
    /// Of one suite.
    pub trial_specs: Vec<TrialSpec<'a>>,
}

impl<'a> Campaign<'a> {
    async fn run(&self, trial_specs: &[TrialSpec<'a>], mutant: Option<&Mutant>) -> BTreeMap<String, (Status, String)> {
        self.mutation.mutant.replace(mutant.cloned());
        self.mutation.touched.take();
        // What a case exports, later ones need.
        let last = trial_specs.iter().map(|trial_spec| trial_spec.position).max().unwrap_or(0);
        let wanted: HashSet<usize> = trial_specs.iter().map(|trial_spec| trial_spec.position).collect();
        let is_needed = |trial_spec: &&TrialSpec| {
            wanted.contains(&trial_spec.position) || trial_spec.position < last && !trial_spec.case.exports.is_empty()
        };
        let needed: Vec<TrialSpec> = self.trial_specs.iter().filter(is_needed).copied().collect();
        let known_teardowns = self.endings.failed_teardowns.borrow().len();
        let suite_teardowns = self.runner.run(&needed).await;
        let mut teardowns = self.endings.failed_teardowns.borrow_mut();
        for message in suite_teardowns {
            teardowns.push(FailedTeardown { test_id: None, mutant: None, message });
        }
        for teardown in &mut teardowns[known_teardowns..] {
            teardown.mutant = mutant.filter(|mutant| !mutant.tool.is_empty()).cloned();
        }
        self.endings.cases.take()
    }

    /// Runs the suite as it is, and keeps the cases that pass. Returns the others, each with why it is left out.
    pub async fn run_baseline(&mut self) -> Vec<(String, String)> {
        self.mutation.seen.take();
        let is_replayed =
            |trial_spec: &TrialSpec| !trial_spec.case.roles().is_empty() && trial_spec.role_models.is_replayed();
        let replayed = self.trial_specs.extract_if(.., |trial_spec| is_replayed(trial_spec));
        let mut left_out: Vec<_> = replayed
            .map(|trial_spec| (trial_spec.case.id.clone(), "a replayed model cannot react to a fault".to_owned()))
            .collect();
        for (case, (status, why)) in self.run(&self.trial_specs, None).await {
            if status != Status::Passed {
                self.trial_specs.retain(|trial_spec| trial_spec.case.id != case);
                left_out.push((case, format!("{} with no fault: {why}", status.word())));
            }
        }
        left_out
    }

    /// Each tool that a passing case calls, with those cases.
    pub fn targets(&self) -> Vec<(String, Vec<TrialSpec<'a>>)> {
        let seen = self.mutation.seen.borrow();
        let users = seen.iter().map(|(tool, cases)| {
            (
                tool.clone(),
                self.trial_specs
                    .iter()
                    .filter(|trial_spec| cases.contains_key(&trial_spec.case.id))
                    .copied()
                    .collect::<Vec<_>>(),
            )
        });
        users.filter(|(_, trial_specs)| !trial_specs.is_empty()).collect()
    }

    pub async fn run_mutants(
        &self,
        tool: &str,
        mut trial_specs: Vec<TrialSpec<'a>>,
        on_notice: impl Fn(&Tried),
    ) -> Vec<Tried> {
        let suite = &trial_specs[0].plan.suite;
        // Cases that share a process may lean on each other, and fail for the mere lack of the others.
        if suite.isolation == Isolation::Suite && trial_specs.len() < self.trial_specs.len() {
            let none = Mutant { tool: String::new(), damage: MutationKind::Error };
            if self.run(&trial_specs, Some(&none)).await.values().any(|(status, _)| *status != Status::Passed) {
                trial_specs.clone_from(&self.trial_specs);
            }
        }
        let mut all = Vec::new();
        for damage in MutationKind::ALL.into_iter().take_while(|_| self.runner.stop().is_none()) {
            let mutant = Mutant { tool: tool.to_owned(), damage };
            let mut tried = Tried {
                suite_id: suite.id.clone(),
                mutant,
                status: MutantStatus::Survived,
                cases: Vec::new(),
                message: damage.remedy().to_owned(),
            };
            self.try_out(&mut tried, &trial_specs).await;
            // A fault that changed nothing is none, and one that was cut off has shown nothing.
            if (!tried.cases.is_empty() || tried.status == MutantStatus::Unclear)
                && !self.runner.interrupt.is_cancelled()
            {
                on_notice(&tried);
                all.push(tried);
            }
        }
        all
    }

    /// The cases that cost nothing go first, and those with models one by one, until one notices.
    async fn try_out(&self, tried: &mut Tried, trial_specs: &[TrialSpec<'a>]) {
        let is_shared = trial_specs[0].plan.suite.isolation == Isolation::Suite;
        let (free, paid): (Vec<TrialSpec>, Vec<TrialSpec>) =
            trial_specs.iter().partition(|trial_spec| is_shared || trial_spec.case.roles().is_empty());
        for round in [&free[..]].into_iter().chain(paid.chunks(1)).filter(|round| !round.is_empty()) {
            let (endings, touched) = (self.run(round, Some(&tried.mutant)).await, self.mutation.touched.take());
            for (case, (status, why)) in endings {
                match (status, touched.contains(&case)) {
                    (Status::Failed, is_touched) if is_touched || is_shared && !touched.is_empty() => {
                        (tried.status, tried.cases, tried.message) = (MutantStatus::Killed, vec![case], why);
                        return;
                    }
                    (Status::Passed, is_touched) => tried.cases.extend(is_touched.then_some(case)),
                    _ => (tried.status, tried.message) = (MutantStatus::Unclear, format!("`{case}`: {why}")),
                }
            }
        }
    }
}
