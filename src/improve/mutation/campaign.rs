//! Tries every fault on the tools of one suite.

use std::collections::{BTreeSet, HashSet};

use super::findings::{Findings, LeftOut, LeftOutReason, MutantResult, MutantStatus};
use super::round::Round;
use crate::gateway::{Mutant, MutationKind, MutationState};
use crate::record::Status;
use crate::run::{Runner, TrialSpec, keep_with_exporters};
use crate::suite::{Isolation, Suite};

pub enum MutationProgress<'a> {
    /// The suite is about to run with no fault, `jobs` cases at once.
    SuiteStarted {
        name: &'a str,
        jobs: usize,
    },
    /// Its faults are about to be tried, at no more than this cost.
    BreakingTools {
        tools: usize,
        reruns: usize,
        model_calls: usize,
    },
    MutantTried(&'a MutantResult),
}

pub(super) struct Campaign<'a, 'f> {
    pub runner: &'a Runner<'a>,
    pub state: &'a MutationState,
    pub suite: &'a Suite,
    /// After the baseline, only the cases that pass.
    pub trial_specs: Vec<TrialSpec<'a>>,
    pub findings: &'f mut Findings,
    pub on_progress: &'a dyn Fn(MutationProgress),
}

/// A tool, and the passing cases that call it.
struct Target<'a> {
    tool: String,
    callers: Vec<TrialSpec<'a>>,
}

impl<'a> Campaign<'a, '_> {
    pub async fn run(mut self) {
        let jobs = self.runner.jobs(self.suite);
        (self.on_progress)(MutationProgress::SuiteStarted {
            name: &self.suite.name,
            jobs,
        });
        let mut untested_tools = self.run_baseline().await;
        let targets = self.targets();
        self.announce(&targets);
        for target in targets {
            untested_tools.remove(&target.tool);
            self.run_mutants(target).await;
        }
        self.findings.untested_tools.extend(untested_tools);
    }

    /// Runs the suite as it is, and keeps the cases that pass. Returns the tools that its servers list.
    async fn run_baseline(&mut self) -> BTreeSet<String> {
        self.state.seen.take();
        for spec in self.trial_specs.extract_if(.., |spec| spec.is_replayed()) {
            self.findings.left_out.push(LeftOut {
                test_id: spec.case.id.clone(),
                reason: LeftOutReason::Replayed,
            });
        }
        let round = self.run_round(&self.trial_specs.clone(), None).await;
        for (test_id, outcome) in round.outcomes {
            if outcome.status != Status::Passed {
                self.trial_specs.retain(|spec| spec.case.id != test_id);
                let reason = LeftOutReason::DoesNotPass {
                    status: outcome.status.word(),
                    message: outcome.message,
                };
                self.findings.left_out.push(LeftOut { test_id, reason });
            }
        }
        round.listed_tools
    }

    fn targets(&self) -> Vec<Target<'a>> {
        let mut targets = Vec::new();
        for (tool, calls_by_case) in self.state.seen.borrow().iter() {
            let mut callers = self.trial_specs.clone();
            callers.retain(|spec| calls_by_case.contains_key(&spec.case.id));
            if !callers.is_empty() {
                targets.push(Target {
                    tool: tool.clone(),
                    callers,
                });
            }
        }
        targets
    }

    fn announce(&self, targets: &[Target]) {
        let callers = || targets.iter().flat_map(|target| &target.callers);
        let faults = MutationKind::ALL.len();
        (self.on_progress)(MutationProgress::BreakingTools {
            tools: targets.len(),
            reruns: faults * callers().count(),
            model_calls: faults * callers().map(TrialSpec::most_requests).sum::<usize>(),
        });
    }

    async fn run_mutants(&mut self, target: Target<'a>) {
        let mut cases = target.callers;
        if self.shares_servers() && cases.len() < self.trial_specs.len() && !self.pass_by_themselves(&cases).await {
            cases = self.trial_specs.clone();
        }
        for kind in MutationKind::ALL {
            if self.runner.stop_reason().is_some() {
                return;
            }
            let result = self
                .try_mutant(
                    Mutant {
                        tool: target.tool.clone(),
                        damage: kind,
                    },
                    &cases,
                )
                .await;
            // A fault that changed nothing is none, and one that was cut off has shown nothing.
            let had_effect = !result.cases.is_empty() || result.status == MutantStatus::Unclear;
            if had_effect && !self.runner.cancel.is_cancelled() {
                (self.on_progress)(MutationProgress::MutantTried(&result));
                self.findings.mutants.push(result);
            }
        }
    }

    fn shares_servers(&self) -> bool {
        self.suite.isolation == Isolation::Suite
    }

    /// Cases that share a process may lean on each other, and fail for the mere lack of the others.
    async fn pass_by_themselves(&mut self, cases: &[TrialSpec<'a>]) -> bool {
        // With no mutant at all, the calls would be noted as the baseline's.
        let of_no_tool = Mutant {
            tool: String::new(),
            damage: MutationKind::Error,
        };
        self.run_round(cases, Some(&of_no_tool)).await.has_all_passed()
    }

    /// The cases that cost nothing go first, and those with models one by one, until one notices.
    async fn try_mutant(&mut self, mutant: Mutant, cases: &[TrialSpec<'a>]) -> MutantResult {
        let mut result = MutantResult {
            suite_id: self.suite.id.clone(),
            status: MutantStatus::Survived,
            cases: Vec::new(),
            message: mutant.damage.remedy().to_owned(),
            mutant,
        };
        let shares_servers = self.shares_servers();
        let (together, one_by_one): (Vec<TrialSpec>, Vec<TrialSpec>) =
            cases.iter().partition(|spec| shares_servers || !spec.has_agent());
        let batches = std::iter::once(&together[..]).chain(one_by_one.chunks(1));
        for batch in batches.filter(|batch| !batch.is_empty()) {
            let round = self.run_round(batch, Some(&result.mutant)).await;
            let touched_cases = self.state.touched.take();
            for (test_id, outcome) in round.outcomes {
                let met_fault = touched_cases.contains(&test_id);
                let may_feel_fault = met_fault || (shares_servers && !touched_cases.is_empty());
                match outcome.status {
                    Status::Failed if may_feel_fault => {
                        let cases = vec![test_id];
                        return MutantResult {
                            status: MutantStatus::Killed,
                            cases,
                            message: outcome.message,
                            ..result
                        };
                    }
                    Status::Passed if met_fault => result.cases.push(test_id),
                    Status::Passed => {}
                    _ => {
                        result.status = MutantStatus::Unclear;
                        result.message = format!("`{test_id}`: {}", outcome.message);
                    }
                }
            }
        }
        result
    }

    async fn run_round(&mut self, cases: &[TrialSpec<'a>], mutant: Option<&Mutant>) -> Round {
        self.state.mutant.replace(mutant.cloned());
        self.state.touched.take();
        let wanted: HashSet<usize> = cases.iter().map(|spec| spec.position).collect();
        let mut needed = self.trial_specs.clone();
        keep_with_exporters(&mut needed, |spec| wanted.contains(&spec.position));
        let mut round = Round::run(self.runner, &needed).await;
        let planted = mutant.filter(|mutant| !mutant.tool.is_empty());
        for mut teardown in round.failed_teardowns.drain(..) {
            teardown.mutant = planted.cloned();
            self.findings.failed_teardowns.push(teardown);
        }
        round
    }
}
