//! Runs the cases of a plan: scheduling, fixtures, time limits and stopping. It prints nothing.

mod attempt;
mod case_result;
mod model_choice;
mod plan;
mod probing;
mod queue;
mod rejudge;
mod trial;
mod trial_spec;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
pub use model_choice::{ModelChoice, model_settings};
pub use plan::{Overrides, Plan, Request, check_references};
pub use probing::caller_for;
use queue::Queue;
pub use rejudge::{Criteria, JudgePanel};
use tokio_util::sync::CancellationToken;
pub use trial_spec::TrialSpec;

use crate::gateway::{Guard, MutationState};
use crate::llm::Models;
use crate::record::{CaseResult, Event, Failure, Status};
use crate::servers::{ConnectOptions, ServerPool};
use crate::store::Baseline;
use crate::suite::ProbeFlags;
use crate::suite::file::Variables;

/// A server's pipes or connections, and those of the models, with room to spare.
const FILES_PER_CASE: u64 = 16;
const FILES_OF_RUN: u64 = 256;

/// Whoever follows a run.
pub trait Observer {
    fn event(&self, case: &str, event: Event);

    /// `part` is the case's result with only this trial.
    fn finished(&self, trial_spec: TrialSpec, part: CaseResult);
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
    pub manner: ConnectOptions,
    pub models: Rc<Models>,
    pub interrupt: CancellationToken,
    pub observer: &'a dyn Observer,
    pub has_failed: Cell<bool>,
    pub mutation: Option<&'a MutationState>,
}

/// A suite while its cases run.
struct Running<'a> {
    runner: &'a Runner<'a>,
    plan: &'a Plan,
    pool: &'a ServerPool<'a>,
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
            manner: ConnectOptions::default(),
            has_failed: false.into(),
            mutation: None,
            models,
            interrupt,
            observer,
        }
    }

    /// Runs one suite's trials after another's, and returns what went wrong outside their cases.
    pub async fn run(&self, trial_specs: &[TrialSpec<'_>]) -> Vec<String> {
        self.run_by_suite(trial_specs).await.into_iter().filter_map(|(_, error)| error).collect()
    }

    /// Like `run`, but gives the id of each suite that had an error or ran to its end, with that error.
    pub async fn run_by_suite(&self, trial_specs: &[TrialSpec<'_>]) -> Vec<(String, Option<String>)> {
        let mut errors = Vec::new();
        for trial_specs in trial_specs.chunk_by(|a, b| std::ptr::eq(a.plan, b.plan)) {
            let plan = trial_specs[0].plan;
            let pool = ServerPool::new(&plan.server_entries, &self.manner, &plan.suite.id);
            let (exported, setbacks, explained) = Default::default();
            let outcome =
                Running { runner: self, plan, pool: &pool, exported, setbacks, explained }.run(trial_specs).await;
            let error = outcome.err().map(|fault| format!("in the suite `{}`, {}", plan.suite.id, fault.message));
            if error.is_some()
                || self.stop().is_none() && trial_specs.iter().any(|trial_spec| trial_spec.case.common.skip.is_none())
            {
                errors.push((plan.suite.id.clone(), error));
            }
            pool.close().await;
        }
        errors
    }

    /// Why nothing more may start, if that is so.
    pub fn stop(&self) -> Option<Failure> {
        let halt = || self.models.halt.get().map(Failure::error);
        let failed_fast = || (self.fail_fast && self.has_failed.get()).then(Failure::failed_fast);
        self.interrupt.is_cancelled().then(Failure::interrupted).or_else(halt).or_else(failed_fast)
    }

    /// Ends when what is under way has to be cut off. `--fail-fast` lets it finish.
    async fn cut_off(&self) -> Failure {
        tokio::select! {
            () = self.interrupt.cancelled() => Failure::interrupted(),
            why = self.models.halt.wait() => Failure::error(why),
        }
    }
}

impl Running<'_> {
    async fn run(&self, trial_specs: &[TrialSpec<'_>]) -> Result<(), Failure> {
        let suite = &self.plan.suite;
        let mut variables = suite.variables.for_new_trial();
        let is_needed =
            self.runner.stop().is_none() && trial_specs.iter().any(|trial_spec| trial_spec.case.common.skip.is_none());
        let ready = if is_needed { Box::pin(trial::set_up_suite(self, &mut variables)).await } else { Ok(()) };
        self.pool.shared_variables.replace(Some(variables.clone()));
        self.run_trials(trial_specs, &variables, ready.err()).await;
        if is_needed { Box::pin(trial::tear_down_suite(self, variables)).await } else { Ok(()) }
    }

    async fn run_trials(&self, trial_specs: &[TrialSpec<'_>], variables: &Variables, not_ready: Option<Failure>) {
        let (runner, suite) = (self.runner, &self.plan.suite);
        let (last, together): (Vec<TrialSpec>, Vec<TrialSpec>) =
            trial_specs.iter().partition(|trial_spec| trial_spec.runs_alone());
        let mut queue = Queue::new(together.iter().map(|trial_spec| &trial_spec.case.common.locks[..]).collect());
        let run_one = async |trial_spec: TrialSpec<'_>| {
            let skip = trial_spec.case.common.skip.as_ref().map(Failure::skipped);
            let part = match skip.or_else(|| not_ready.clone()).or_else(|| runner.stop()) {
                Some(fault) => case_result::not_run(trial_spec, fault),
                None => Box::pin(trial::run_trial(self, trial_spec, variables)).await,
            };
            self.note_setback(trial_spec, &part);
            runner.observer.finished(trial_spec, part);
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
        for trial_spec in last {
            run_one(trial_spec).await;
        }
    }

    /// For `--fail-fast`, a case has failed once it can no longer pass.
    fn note_setback(&self, trial_spec: TrialSpec, part: &CaseResult) {
        let tally = part.tally();
        let is_known = || {
            part.known_failure.is_some()
                || self.runner.fail_fast && self.runner.baseline.is_some_and(|base| base.forgives(part))
        };
        if tally.error > 0 || tally.failed > 0 && !is_known() || part.status == Status::Error {
            let count =
                *self.setbacks.borrow_mut().entry(trial_spec.position).and_modify(|count| *count += 1).or_insert(1);
            self.runner.has_failed.update(|has_failed| has_failed || count + part.needed() > trial_spec.of);
        }
    }
}
