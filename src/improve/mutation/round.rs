//! One run of some cases, of which only the outcomes are kept.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::findings::FailedTeardown;
use crate::record::{CaseResult, Event, Status};
use crate::run::{Runner, TrialSink, TrialSpec, run_trials};
use crate::servers::ServerPool;
use crate::util::text;

#[derive(Default)]
pub(super) struct Round {
    /// By the id of their case.
    pub outcomes: BTreeMap<String, CaseOutcome>,
    pub failed_teardowns: Vec<FailedTeardown>,
    /// The names of the tools that the servers listed.
    pub listed_tools: BTreeSet<String>,
}

pub(super) struct CaseOutcome {
    pub status: Status,
    /// Its first line.
    pub message: String,
}

impl Round {
    pub async fn run(runner: &Runner<'_>, trial_specs: &[TrialSpec<'_>]) -> Self {
        let collector = Collector::default();
        let suite_ends = Box::pin(run_trials(runner, trial_specs, &collector)).await;
        let mut round = collector.0.into_inner();
        for end in suite_ends {
            if let Some(message) = end.error_message() {
                round.failed_teardowns.push(FailedTeardown {
                    test_id: None,
                    mutant: None,
                    message,
                });
            }
            for list in end.servers.iter().flat_map(|server| &server.tool_lists) {
                round
                    .listed_tools
                    .extend(list.tools.iter().map(|tool| tool.name.clone()));
            }
        }
        round
    }

    pub fn has_all_passed(&self) -> bool {
        self.outcomes.values().all(|outcome| outcome.status == Status::Passed)
    }
}

#[derive(Default)]
struct Collector(RefCell<Round>);

impl TrialSink for Collector {
    fn event(&self, _: &str, _: Event) {}

    fn finished(&self, _: TrialSpec, part: CaseResult, _: &ServerPool) {
        let mut round = self.0.borrow_mut();
        let trial = part.trials.first();
        if let Some(step) = trial.and_then(|trial| trial.failed_teardown()) {
            let message = format!("{}: {}", step.title(), first_line(&step.message));
            round.failed_teardowns.push(FailedTeardown {
                test_id: Some(part.test_id.clone()),
                mutant: None,
                message,
            });
        }
        // A teardown that cannot delete what was never made has noticed nothing.
        let status = if trial.is_some_and(|trial| trial.only_teardown_failed()) {
            Status::Passed
        } else {
            part.status
        };
        round.outcomes.insert(
            part.test_id,
            CaseOutcome {
                status,
                message: first_line(&part.message),
            },
        );
    }
}

fn first_line(message: &str) -> String {
    text::excerpt(message.lines().next().unwrap_or_default(), 200)
}
