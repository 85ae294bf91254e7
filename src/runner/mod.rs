//! Runs the cases of a plan: scheduling, fixtures, time limits and stopping. It prints nothing.

mod casting;
pub mod mutation;
mod plan;
mod probing;
mod queue;
mod rejudge;
mod trial;
mod unit;
mod verdict;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

pub use casting::{ModelChoice, model_settings};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
pub use plan::{Overrides, Plan, Request, check_references};
pub use probing::caller_for;
use queue::Queue;
pub use rejudge::{Bench, Criteria};
use tokio_util::sync::CancellationToken;
pub use unit::Unit;

use crate::conversation::Guard;
use crate::events::Event;
use crate::llm::Models;
use crate::results::{Baseline, Entry};
use crate::stage::{Manner, Sabotage, Stage};
use crate::suite::ProbeFlags;
use crate::suite::file::Variables;
use crate::transcript::{Fault, Status};

/// A server's pipes or connections, and those of the models, with room to spare.
const FILES_PER_CASE: u64 = 16;
const FILES_OF_RUN: u64 = 256;

/// Whoever follows a run.
pub trait Observer {
    fn event(&self, case: &str, event: Event);

    /// `part` is the case's result with only this trial.
    fn finished(&self, unit: Unit, part: Entry);
}

pub struct Runner<'a> {
    pub jobs: Option<usize>,
    pub retries: Option<usize>,
    pub fail_fast: bool,
    /// Its failures do not set off `fail_fast`.
    pub baseline: Option<&'a Baseline>,
    pub update_snapshots: bool,
    /// Give the server a trace context with each request.
    pub is_traced: bool,
    pub guard: Guard,
    pub probing: ProbeFlags,
    /// The folder of results.
    pub results: std::path::PathBuf,
    pub manner: Manner,
    pub models: Rc<Models>,
    pub interrupt: CancellationToken,
    pub observer: &'a dyn Observer,
    pub has_failed: Cell<bool>,
    pub sabotage: Option<&'a Sabotage>,
}

/// A suite while its cases run.
struct Running<'a> {
    runner: &'a Runner<'a>,
    plan: &'a Plan,
    stage: &'a Stage<'a>,
    /// What earlier cases have exported.
    exported: RefCell<BTreeMap<String, serde_json::Value>>,
    /// How many trials of each result have failed or erred.
    setbacks: RefCell<HashMap<usize, usize>>,
    /// The results for which an opinion has been asked.
    explained: RefCell<HashSet<usize>>,
}

impl<'a> Runner<'a> {
    pub fn new(models: Rc<Models>, interrupt: CancellationToken, observer: &'a dyn Observer) -> Self {
        Self {
            jobs: None,
            retries: None,
            fail_fast: false,
            baseline: None,
            update_snapshots: false,
            is_traced: false,
            guard: Guard::default(),
            probing: ProbeFlags::default(),
            results: Default::default(),
            manner: Manner::default(),
            has_failed: false.into(),
            sabotage: None,
            models,
            interrupt,
            observer,
        }
    }

    /// Runs one suite's trials after another's, and returns what went wrong outside their cases.
    pub async fn run(&self, units: &[Unit<'_>]) -> Vec<String> {
        self.run_by_suite(units).await.into_iter().filter_map(|(_, error)| error).collect()
    }

    /// Like `run`, but gives the id of each suite that had an error or ran to its end, with that error.
    pub async fn run_by_suite(&self, units: &[Unit<'_>]) -> Vec<(String, Option<String>)> {
        let mut errors = Vec::new();
        for units in units.chunk_by(|a, b| std::ptr::eq(a.plan, b.plan)) {
            let plan = units[0].plan;
            let stage = Stage::new(&plan.venues, &self.manner, &plan.suite.id);
            let (exported, setbacks, explained) = Default::default();
            let outcome = Running { runner: self, plan, stage: &stage, exported, setbacks, explained }.run(units).await;
            let error = outcome.err().map(|fault| format!("in the suite `{}`, {}", plan.suite.id, fault.message));
            if error.is_some() || self.stop().is_none() && units.iter().any(|unit| unit.case.common.skip.is_none()) {
                errors.push((plan.suite.id.clone(), error));
            }
            stage.close().await;
        }
        errors
    }

    /// Why nothing more may start, if that is so.
    fn stop(&self) -> Option<Fault> {
        let halt = || self.models.halt.get().map(Fault::error);
        let failed_fast = || (self.fail_fast && self.has_failed.get()).then(|| Fault::skipped(Entry::FAILED_FAST));
        self.interrupt.is_cancelled().then(|| Fault::skipped(Entry::INTERRUPTED)).or_else(halt).or_else(failed_fast)
    }

    /// Ends when what is under way has to be cut off. `--fail-fast` lets it finish.
    async fn cut_off(&self) -> Fault {
        tokio::select! {
            () = self.interrupt.cancelled() => Fault::skipped(Entry::INTERRUPTED),
            why = self.models.halt.wait() => Fault::error(why),
        }
    }
}

impl Running<'_> {
    async fn run(&self, units: &[Unit<'_>]) -> Result<(), Fault> {
        let suite = &self.plan.suite;
        let mut variables = suite.variables.for_new_trial();
        let is_needed = self.runner.stop().is_none() && units.iter().any(|unit| unit.case.common.skip.is_none());
        let ready = if is_needed { Box::pin(self.set_up(&mut variables)).await } else { Ok(()) };
        self.stage.shared_variables.replace(Some(variables.clone()));
        self.run_trials(units, &variables, ready.err()).await;
        if is_needed { Box::pin(self.tear_down(variables)).await } else { Ok(()) }
    }

    async fn run_trials(&self, units: &[Unit<'_>], variables: &Variables, not_ready: Option<Fault>) {
        let (runner, suite) = (self.runner, &self.plan.suite);
        let (last, together): (Vec<Unit>, Vec<Unit>) = units.iter().partition(|unit| unit.runs_alone());
        let mut queue = Queue::new(together.iter().map(|unit| &unit.case.common.locks[..]).collect());
        let run_one = async |unit: Unit<'_>| {
            let skip = unit.case.common.skip.as_ref().map(Fault::skipped);
            let part = match skip.or_else(|| not_ready.clone()).or_else(|| runner.stop()) {
                Some(fault) => verdict::not_run(unit, fault),
                None => Box::pin(self.run_trial(unit, variables)).await,
            };
            self.note_setback(unit, &part);
            runner.observer.finished(unit, part);
        };
        let (mut in_flight, jobs) = (FuturesUnordered::new(), runner.jobs.unwrap_or(suite.parallelism));
        crate::mcp::allow_open_files(FILES_OF_RUN + FILES_PER_CASE * jobs as u64);
        loop {
            while in_flight.len() < jobs
                && let Some(turn) = queue.take()
            {
                in_flight.push(run_one(together[turn]).map(move |()| turn));
            }
            let Some(turn) = in_flight.next().await else { break };
            queue.release(turn);
        }
        for unit in last {
            run_one(unit).await;
        }
    }

    /// For `--fail-fast`, a case has failed once it can no longer pass.
    fn note_setback(&self, unit: Unit, part: &Entry) {
        let tally = part.tally();
        let is_known = || {
            part.known_failure.is_some()
                || self.runner.fail_fast && self.runner.baseline.is_some_and(|base| base.forgives(part))
        };
        if tally.error > 0 || tally.failed > 0 && !is_known() || part.status == Status::Error {
            let count = *self.setbacks.borrow_mut().entry(unit.position).and_modify(|count| *count += 1).or_insert(1);
            self.runner.has_failed.update(|has_failed| has_failed || count + part.needed() > unit.of);
        }
    }
}
