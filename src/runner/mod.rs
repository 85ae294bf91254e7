//! Runs the cases of a plan: scheduling, fixtures, time limits and stopping. It prints nothing.

mod plan;
mod probing;
mod queue;
mod trial;
mod verdict;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
pub use plan::{Overrides, Plan, Request, check_references, model_settings};
pub use probing::caller_for;
use queue::Queue;
use tokio_util::sync::CancellationToken;

use crate::conversation::Guard;
use crate::events::Event;
use crate::llm::Models;
use crate::results::Entry;
use crate::stage::{Manner, Stage};
use crate::suite::file::Variables;
use crate::suite::{Case, ProbeFlags};
use crate::transcript::{Fault, Status};

/// Whoever follows a run.
pub trait Observer {
    fn event(&self, case: &str, event: Event);

    /// `place` is the case's place among all results.
    fn finished(&self, place: usize, plan: &Plan, entry: Entry);
}

pub struct Runner<'a> {
    pub jobs: Option<usize>,
    pub retries: Option<usize>,
    pub fail_fast: bool,
    pub update_snapshots: bool,
    pub guard: Guard,
    pub probing: ProbeFlags,
    /// The folder of results.
    pub results: std::path::PathBuf,
    pub manner: Manner,
    pub models: Rc<Models>,
    pub interrupt: CancellationToken,
    pub observer: &'a dyn Observer,
    pub has_failed: Cell<bool>,
}

/// A suite while its cases run.
struct Running<'a> {
    runner: &'a Runner<'a>,
    plan: &'a Plan,
    stage: &'a Stage<'a>,
    /// What earlier cases have exported.
    exported: RefCell<BTreeMap<String, serde_json::Value>>,
}

impl Runner<'_> {
    /// Runs the suites one after another, and returns what went wrong outside their cases.
    pub async fn run(&self, plans: &[Plan]) -> Vec<String> {
        let (mut first_place, mut errors) = (0, Vec::new());
        for plan in plans {
            let stage = Stage::new(&plan.venues, &self.manner, &plan.suite.id);
            let outcome =
                Running { runner: self, plan, stage: &stage, exported: RefCell::default() }.run(first_place).await;
            errors.extend(outcome.err().map(|fault| format!("in the suite `{}`, {}", plan.suite.id, fault.message)));
            stage.close().await;
            first_place += plan.suite.cases.len();
        }
        errors
    }

    /// Why nothing more may start, if that is so.
    fn stop(&self) -> Option<Fault> {
        let skip = |why: &str| Fault { status: Status::Skipped, message: why.to_owned() };
        let halt = || self.models.halt.get().map(Fault::error);
        let failed_fast = || (self.fail_fast && self.has_failed.get()).then(|| skip("not run, because of --fail-fast"));
        self.interrupt.is_cancelled().then(|| skip("interrupted")).or_else(halt).or_else(failed_fast)
    }

    /// Ends when what is under way has to be cut off. `--fail-fast` lets it finish.
    async fn cut_off(&self) -> Fault {
        tokio::select! {
            () = self.interrupt.cancelled() => Fault { status: Status::Skipped, message: "interrupted".to_owned() },
            why = self.models.halt.wait() => Fault::error(why),
        }
    }
}

impl Running<'_> {
    async fn run(&self, first_place: usize) -> Result<(), Fault> {
        let suite = &self.plan.suite;
        let mut variables = suite.variables.for_new_trial();
        let is_needed = self.runner.stop().is_none() && suite.cases.iter().any(|case| case.common.skip.is_none());
        let ready = if is_needed { Box::pin(self.set_up(&mut variables)).await } else { Ok(()) };
        self.stage.shared_variables.replace(Some(variables.clone()));
        self.run_cases(first_place, &variables, ready.err()).await;
        if is_needed { Box::pin(self.tear_down(variables)).await } else { Ok(()) }
    }

    async fn run_cases(&self, first_place: usize, variables: &Variables, not_ready: Option<Fault>) {
        let (runner, suite) = (self.runner, &self.plan.suite);
        let (last, together): (Vec<usize>, Vec<usize>) =
            (0..suite.cases.len()).partition(|index| self.plan.runs_alone(*index));
        let mut queue = Queue::new(together.iter().map(|index| &suite.cases[*index].common.locks[..]).collect());
        let run_one = async |index: usize| {
            let case: &Case = &suite.cases[index];
            let skip = case.common.skip.as_ref().map(|why| Fault { status: Status::Skipped, message: why.clone() });
            let entry = match skip.or_else(|| not_ready.clone()).or_else(|| runner.stop()) {
                Some(fault) => self.not_run(case, fault),
                None => Box::pin(self.run_case(case, variables)).await,
            };
            runner.has_failed.set(runner.has_failed.get() || matches!(entry.status, Status::Failed | Status::Error));
            runner.observer.finished(first_place + index, self.plan, entry);
        };
        let mut in_flight = FuturesUnordered::new();
        loop {
            while in_flight.len() < runner.jobs.unwrap_or(suite.parallelism)
                && let Some(turn) = queue.take()
            {
                in_flight.push(run_one(together[turn]).map(move |()| turn));
            }
            let Some(turn) = in_flight.next().await else { break };
            queue.release(turn);
        }
        for index in last {
            run_one(index).await;
        }
    }
}
