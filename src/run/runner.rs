//! What the trials of a run, and those of one suite, share while they run.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

use super::config::RunConfig;
use super::jobs::Jobs;
use super::plan::Plan;
use super::planner::PlannedRun;
use super::trial_spec::TrialSpec;
use crate::gateway::{Guard, MutationState};
use crate::llm::Models;
use crate::record::{CaseResult, Event, Failure, Status};
use crate::servers::{ConnectOptions, ServerPool};
use crate::store::Baseline;
use crate::suite::Suite;

/// Takes the trials from the scheduler as they happen.
pub trait TrialSink {
    fn event(&self, label: &str, event: Event);

    /// `part` is the case's result with only this trial, and `pool` has the servers of its suite.
    fn finished(&self, spec: TrialSpec, part: CaseResult, pool: &ServerPool);
}

pub struct Runner<'a> {
    pub config: &'a RunConfig,
    pub guard: &'a Guard,
    pub cancel: CancellationToken,
    pub connect_options: ConnectOptions,
    pub results_folder: PathBuf,
    /// Its failures do not set off `fail_fast`.
    pub baseline: Option<&'a Baseline>,
    /// Present under `mutate`.
    pub mutation: Option<&'a MutationState>,
    models: &'a Models,
    has_failed: Cell<bool>,
}

impl<'a> Runner<'a> {
    pub fn new(config: &'a RunConfig, planned: &'a PlannedRun, cancel: CancellationToken) -> Self {
        Self {
            config,
            guard: &planned.guard,
            cancel,
            connect_options: ConnectOptions {
                login: config.login.clone(),
                trace: None,
            },
            results_folder: PathBuf::new(),
            baseline: None,
            mutation: None,
            models: &planned.models,
            has_failed: Cell::new(false),
        }
    }

    /// How many cases of the suite run at once.
    pub fn jobs(&self, suite: &Suite) -> usize {
        self.config.jobs.unwrap_or(suite.parallelism).max(1)
    }

    /// Why nothing more may start, if that is so.
    pub fn stop_reason(&self) -> Option<Failure> {
        if self.cancel.is_cancelled() {
            return Some(Failure::interrupted());
        }
        if let Some(halt) = self.models.halt.get() {
            return Some(Failure::error(halt));
        }
        (self.config.fail_fast && self.has_failed.get()).then(Failure::failed_fast)
    }

    /// Ends when what is under way has to be cut off. `--fail-fast` lets it finish.
    pub(super) async fn cut_off(&self) -> Failure {
        tokio::select! {
            () = self.cancel.cancelled() => Failure::interrupted(),
            halt = self.models.halt.wait() => Failure::error(halt),
        }
    }

    fn expects_failure_of(&self, part: &CaseResult) -> bool {
        let is_known = part.known_failure.is_some() && part.unknown_breakdown().is_none();
        is_known || self.baseline.is_some_and(|baseline| baseline.forgives(part))
    }
}

/// A suite while its cases run.
pub(super) struct SuiteRun<'a> {
    pub runner: &'a Runner<'a>,
    pub sink: &'a dyn TrialSink,
    pub plan: &'a Plan,
    pub pool: &'a ServerPool<'a>,
    /// Under `--jobs`, those of the whole run.
    pub jobs: &'a Jobs,
    /// What earlier cases have exported.
    pub exported: RefCell<BTreeMap<String, serde_json::Value>>,
    /// The positions of the results for which an opinion has been asked.
    pub explained: RefCell<HashSet<usize>>,
    /// How many trials have failed or erred, by the position of their result.
    lost_trials: RefCell<HashMap<usize, usize>>,
}

impl<'a> SuiteRun<'a> {
    pub fn new(
        runner: &'a Runner<'a>,
        sink: &'a dyn TrialSink,
        plan: &'a Plan,
        pool: &'a ServerPool<'a>,
        jobs: &'a Jobs,
    ) -> Self {
        Self {
            runner,
            sink,
            plan,
            pool,
            jobs,
            exported: RefCell::default(),
            explained: RefCell::default(),
            lost_trials: RefCell::default(),
        }
    }

    /// For `--fail-fast`, a case has failed once it can no longer pass.
    pub fn note_for_fail_fast(&self, spec: TrialSpec, part: &CaseResult) {
        if !self.runner.config.fail_fast {
            return;
        }
        let tally = part.tally();
        let has_erred = tally.error > 0 || part.status == Status::Error;
        let has_failed_unexpectedly = tally.failed > 0 && !self.runner.expects_failure_of(part);
        if !has_erred && !has_failed_unexpectedly {
            return;
        }
        let mut lost_trials = self.lost_trials.borrow_mut();
        let lost = lost_trials.entry(spec.position).or_default();
        *lost += 1;
        if *lost + part.needed() > spec.of {
            self.runner.has_failed.set(true);
        }
    }
}
