//! Tests a suite: runs it while one tool at a time is broken, and sees whether any case notices.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::{Observer, Runner, Unit};
use crate::events::Event;
use crate::results::Entry;
use crate::stage::{Damage, Mutant, Sabotage};
use crate::suite::Isolation;
use crate::text;
use crate::transcript::Status;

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

    fn finished(&self, _: Unit, part: Entry) {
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
        let status = if trial.is_some_and(|trial| trial.only_teardown_failed) { Status::Passed } else { part.status };
        self.cases.borrow_mut().insert(part.test_id, (status, first_line(&part.message)));
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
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
    pub status: Fate,
    /// The case that noticed, or else all that met the fault.
    pub cases: Vec<String>,
    pub message: String,
}

pub struct Campaign<'a> {
    pub runner: &'a Runner<'a>,
    pub endings: &'a Endings,
    pub sabotage: &'a Sabotage,
    /// Of one suite.
    pub units: Vec<Unit<'a>>,
}

impl<'a> Campaign<'a> {
    async fn run(&self, units: &[Unit<'a>], mutant: Option<&Mutant>) -> BTreeMap<String, (Status, String)> {
        self.sabotage.mutant.replace(mutant.cloned());
        self.sabotage.touched.take();
        // What a case exports, later ones need.
        let last = units.iter().map(|unit| unit.position).max().unwrap_or(0);
        let wanted: HashSet<usize> = units.iter().map(|unit| unit.position).collect();
        let is_needed =
            |unit: &&Unit| wanted.contains(&unit.position) || unit.position < last && !unit.case.exports.is_empty();
        let needed: Vec<Unit> = self.units.iter().filter(is_needed).copied().collect();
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
    pub async fn rehearse(&mut self) -> Vec<(String, String)> {
        self.sabotage.seen.take();
        let is_replayed = |unit: &Unit| !unit.case.roles().is_empty() && unit.cast.is_replayed();
        let replayed = self.units.extract_if(.., |unit| is_replayed(unit));
        let mut left_out: Vec<_> = replayed
            .map(|unit| (unit.case.id.clone(), "a replayed model cannot react to a fault".to_owned()))
            .collect();
        for (case, (status, why)) in self.run(&self.units, None).await {
            if status != Status::Passed {
                self.units.retain(|unit| unit.case.id != case);
                left_out.push((case, format!("{} with no fault: {why}", status.word())));
            }
        }
        left_out
    }

    /// Each tool that a passing case calls, with those cases.
    pub fn targets(&self) -> Vec<(String, Vec<Unit<'a>>)> {
        let seen = self.sabotage.seen.borrow();
        let users = seen.iter().map(|(tool, cases)| {
            (
                tool.clone(),
                self.units.iter().filter(|unit| cases.contains_key(&unit.case.id)).copied().collect::<Vec<_>>(),
            )
        });
        users.filter(|(_, units)| !units.is_empty()).collect()
    }

    pub async fn attack(&self, tool: &str, mut units: Vec<Unit<'a>>, tell: impl Fn(&Tried)) -> Vec<Tried> {
        let suite = &units[0].plan.suite;
        // Cases that share a process may lean on each other, and fail for the mere lack of the others.
        if suite.isolation == Isolation::Suite && units.len() < self.units.len() {
            let none = Mutant { tool: String::new(), damage: Damage::Error };
            if self.run(&units, Some(&none)).await.values().any(|(status, _)| *status != Status::Passed) {
                units.clone_from(&self.units);
            }
        }
        let mut all = Vec::new();
        for damage in Damage::ALL.into_iter().take_while(|_| self.runner.stop().is_none()) {
            let mutant = Mutant { tool: tool.to_owned(), damage };
            let mut tried = Tried {
                suite_id: suite.id.clone(),
                mutant,
                status: Fate::Survived,
                cases: Vec::new(),
                message: damage.remedy().to_owned(),
            };
            self.try_out(&mut tried, &units).await;
            // A fault that changed nothing is none, and one that was cut off has shown nothing.
            if (!tried.cases.is_empty() || tried.status == Fate::Unclear) && !self.runner.interrupt.is_cancelled() {
                tell(&tried);
                all.push(tried);
            }
        }
        all
    }

    /// The cases that cost nothing go first, and those with models one by one, until one notices.
    async fn try_out(&self, tried: &mut Tried, units: &[Unit<'a>]) {
        let is_shared = units[0].plan.suite.isolation == Isolation::Suite;
        let (free, paid): (Vec<Unit>, Vec<Unit>) =
            units.iter().partition(|unit| is_shared || unit.case.roles().is_empty());
        for round in [&free[..]].into_iter().chain(paid.chunks(1)).filter(|round| !round.is_empty()) {
            let (endings, touched) = (self.run(round, Some(&tried.mutant)).await, self.sabotage.touched.take());
            for (case, (status, why)) in endings {
                match (status, touched.contains(&case)) {
                    (Status::Failed, is_touched) if is_touched || is_shared && !touched.is_empty() => {
                        (tried.status, tried.cases, tried.message) = (Fate::Killed, vec![case], why);
                        return;
                    }
                    (Status::Passed, is_touched) => tried.cases.extend(is_touched.then_some(case)),
                    _ => (tried.status, tried.message) = (Fate::Unclear, format!("`{case}`: {why}")),
                }
            }
        }
    }
}
