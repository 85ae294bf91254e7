//! Runs cases that are in no file yet, just as `run` would run them, and stores nothing.

use std::cell::RefCell;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::record::{CaseResult, Event, StandIn};
use crate::run::{PlannedRun, RunConfig, Runner, TrialSink, TrialSpec, run_trials};
use crate::servers::{ServerAccess, ServerPool};
use crate::suite::Suite;
use crate::suite::file::{Problems, Source};

const HEAD: &str =
    r#"{"suite_id": "drafts", "name": "Drafts", "isolation": "suite", "parallelism": 1, "test_cases": ["#;

pub struct Rehearsal<'a> {
    access: &'a ServerAccess,
    suite: Suite,
}

impl<'a> Rehearsal<'a> {
    /// The cases need no ids.
    pub fn of<'c>(access: &'a ServerAccess, cases: impl IntoIterator<Item = &'c Value>) -> Result<Self, Problems> {
        let mut text = HEAD.to_owned();
        for (number, case) in cases.into_iter().enumerate() {
            let mut case = case.clone();
            case["test_id"] = format!("draft_{number}").into();
            // A result tells its checks apart by their lines.
            text += &format!("{}\n{case:#}", if number == 0 { "" } else { "," });
        }
        text += "]}";
        let source = Source::new("drafts.json".into(), &text);
        drop(text);
        let suite = Suite::read(&source, &access.variables, None)?;
        Ok(Self { access, suite })
    }

    /// The cases take turns on one connection, and each result is handed over as it comes, in their order.
    /// `agent` plays the conversations.
    pub async fn play(self, agent: Option<StandIn>, on_result: impl FnMut(CaseResult)) -> Result<(), Problems> {
        let mut config = RunConfig::default();
        config.agents.extend(agent.map(|agent| agent.name().to_owned()));
        config.identity.clone_from(&self.access.caller.identity);
        let planned = PlannedRun::of_unsaved(&config, self.suite, self.access.file.clone())?;
        let runner = Runner::new(&config, &planned, CancellationToken::new());
        let results = Results(RefCell::new(on_result));
        Box::pin(run_trials(&runner, &planned.trial_specs(), &results)).await;
        Ok(())
    }
}

struct Results<F>(RefCell<F>);

impl<F: FnMut(CaseResult)> TrialSink for Results<F> {
    fn event(&self, _: &str, _: Event) {}

    fn finished(&self, _: TrialSpec, part: CaseResult, _: &ServerPool) {
        (self.0.borrow_mut())(part);
    }
}
