//! Runs cases that are in no file yet, just as `run` would run them, and stores nothing.

use std::cell::RefCell;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::record::{CaseResult, Event, StandIn};
use crate::run::{PlannedRun, RunConfig, Runner, TrialSink, TrialSpec, run_trials};
use crate::servers::{ServerAccess, ServerPool};
use crate::suite::Suite;
use crate::suite::file::{Problems, Source};

/// The cases take turns on one connection. They need no ids, and their results come in their order.
pub async fn rehearse(access: &ServerAccess, cases: &[&Value]) -> Result<Vec<CaseResult>, Problems> {
    rehearse_with(access, cases, None).await
}

/// The same for conversations, which `agent` plays.
pub async fn rehearse_with(
    access: &ServerAccess,
    cases: &[&Value],
    agent: Option<StandIn>,
) -> Result<Vec<CaseResult>, Problems> {
    if cases.is_empty() {
        return Ok(Vec::new());
    }
    let with_id = |(number, case): (usize, &&Value)| {
        let mut case = (*case).clone();
        case["test_id"] = format!("draft_{number}").into();
        case
    };
    let document = json!({
        "suite_id": "drafts",
        "name": "Drafts",
        "isolation": "suite",
        "parallelism": 1,
        "test_cases": cases.iter().enumerate().map(with_id).collect::<Value>(),
    });
    let source = Source::new("drafts.json".into(), &format!("{document:#}"));
    let suite = Suite::read(&source, &access.variables, None)?;
    let mut config = RunConfig::default();
    config.agents.extend(agent.map(|agent| agent.name().to_owned()));
    config.identity.clone_from(&access.caller.identity);
    let planned = PlannedRun::of_unsaved(&config, suite, access.file.clone())?;
    let runner = Runner::new(&config, &planned, CancellationToken::new());
    let results = Results::default();
    Box::pin(run_trials(&runner, &planned.trial_specs(), &results)).await;
    let mut results = results.0.into_inner();
    results.sort_by_key(|(position, _)| *position);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

#[derive(Default)]
struct Results(RefCell<Vec<(usize, CaseResult)>>);

impl TrialSink for Results {
    fn event(&self, _: &str, _: Event) {}

    fn finished(&self, spec: TrialSpec, part: CaseResult, _: &ServerPool) {
        self.0.borrow_mut().push((spec.position, part));
    }
}
