//! From a run's configuration to the findings of all its suites.
//!
//! The suites are planned once, as for any run. Each fault then takes a few rounds, none of which is stored.

use tokio_util::sync::CancellationToken;

use super::campaign::{Campaign, MutationProgress};
use super::findings::{Findings, MutantStatus, MutationSummary};
use crate::gateway::MutationState;
use crate::run::{PlannedRun, Purpose, RunConfig, Runner, TrialSpec, by_suite};
use crate::suite::SuiteType;
use crate::suite::file::{Problem, Problems};

/// How many of the cases that were left out an error names.
const MAX_NAMED: usize = 5;

pub struct PlannedMutation {
    config: RunConfig,
    planned: PlannedRun,
}

impl PlannedMutation {
    pub fn new(mut config: RunConfig, purpose: Purpose) -> Result<Self, Problems> {
        if config.models.agents.len() > 1 {
            return Err(Problem::new("mutate takes one --model").into());
        }
        config.trials = Some(1);
        let mut planned = PlannedRun::new(&config, purpose)?;
        planned
            .plans
            .retain(|plan| plan.suite.kind == SuiteType::Conversational);
        if planned.plans.is_empty() {
            return Err(Problem::new("mutate is for suites of steps and conversations, and this has none").into());
        }
        Ok(Self { config, planned })
    }

    pub fn max_model_calls_without_fault(&self) -> usize {
        self.planned.trial_specs().iter().map(TrialSpec::most_requests).sum()
    }

    /// `None` if it was cancelled.
    pub async fn run(
        &self,
        min_score: Option<f64>,
        on_progress: &dyn Fn(MutationProgress),
        cancel: CancellationToken,
    ) -> Result<Option<Findings>, Problems> {
        let state = MutationState::default();
        let mut runner = Runner::new(&self.config, &self.planned, cancel);
        runner.mutation = Some(&state);
        let mut findings = Findings::default();
        for of_suite in by_suite(&self.planned.trial_specs()) {
            let campaign = Campaign {
                runner: &runner,
                state: &state,
                suite: &of_suite[0].plan.suite,
                trial_specs: of_suite.to_vec(),
                findings: &mut findings,
                on_progress,
            };
            campaign.run().await;
        }
        if runner.cancel.is_cancelled() {
            return Ok(None);
        }
        if findings.mutants.is_empty() {
            return Err(nothing_to_break(&findings).into());
        }
        // Another suite may test a tool that one does not.
        findings
            .untested_tools
            .retain(|tool| findings.mutants.iter().all(|result| result.mutant.tool != *tool));
        let statuses: Vec<MutantStatus> = findings.mutants.iter().map(|result| result.status).collect();
        findings.summary = MutationSummary::of(&statuses, min_score);
        findings.stopped_because = self.planned.halt_reason();
        Ok(Some(findings))
    }
}

fn nothing_to_break(findings: &Findings) -> Problem {
    let problem = Problem::new("no case both passes and calls a tool, so there is nothing to break");
    let left_out = findings.left_out.iter().take(MAX_NAMED);
    let reasons: Vec<String> = left_out
        .map(|case| format!("`{}`: {}", case.test_id, case.reason))
        .collect();
    if reasons.is_empty() {
        problem
    } else {
        problem.help(reasons.join("\n"))
    }
}
