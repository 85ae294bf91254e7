//! Runs suites as their turns come, and the trials of all that are under way in one pool of jobs.

use std::collections::BTreeMap;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::jobs::Jobs;
use super::plan::Plan;
use super::queue::Queue;
use super::runner::{Runner, SuiteRun, TrialSink};
use super::sharing::Turns;
use super::trial_spec::{TrialSpec, by_suite};
use super::{case_result, trial};
use crate::record::Failure;
use crate::servers::{ObservedServer, ServerPool};
use crate::suite::file::Variables;

/// What a suite leaves besides the results of its cases.
pub struct SuiteEnd<'a> {
    pub plan: &'a Plan,
    /// Whether it had cases to run, and nothing stopped it.
    pub is_complete: bool,
    pub teardown_failure: Option<Failure>,
    /// In the order of the plan's servers.
    pub servers: Vec<ObservedServer>,
}

impl SuiteEnd<'_> {
    /// What went wrong outside its cases, in words for the stored run.
    pub fn error_message(&self) -> Option<String> {
        let failure = self.teardown_failure.as_ref()?;
        Some(format!("in the suite `{}`, {}", self.plan.suite.id, failure.message))
    }
}

/// Runs one suite after another.
pub async fn run_trials<'a>(
    runner: &Runner<'_>,
    trial_specs: &[TrialSpec<'a>],
    sink: &dyn TrialSink,
) -> Vec<SuiteEnd<'a>> {
    let turns = Turns::one_after_another(by_suite(trial_specs).count());
    run_in_turns(runner, trial_specs, turns, sink).await
}

/// Suites overlap only under `--jobs`. Without it, each has the machine and its own `parallelism` to itself.
pub(super) async fn plan_turns(runner: &Runner<'_>, trial_specs: &[TrialSpec<'_>]) -> Turns {
    let plans: Vec<&Plan> = by_suite(trial_specs).map(|of_suite| of_suite[0].plan).collect();
    if plans.len() > 1 && runner.config.jobs.is_some_and(|jobs| jobs > 1) {
        Turns::side_by_side(&plans, &runner.connect_options).await
    } else {
        Turns::one_after_another(plans.len())
    }
}

/// The ends are in the order of the suites, whichever finished first.
pub(super) async fn run_in_turns<'a>(
    runner: &Runner<'_>,
    trial_specs: &[TrialSpec<'a>],
    mut turns: Turns,
    sink: &dyn TrialSink,
) -> Vec<SuiteEnd<'a>> {
    let suites: Vec<&[TrialSpec]> = by_suite(trial_specs).collect();
    let jobs = runner.config.jobs.map(|count| Jobs::new(count.max(1)));
    let most_under_way = jobs.as_ref().map_or(1, |jobs| jobs.count);
    let mut under_way = FuturesUnordered::new();
    let mut ends = BTreeMap::new();
    loop {
        // Each suite under way may keep servers and services running.
        while under_way.len() < most_under_way
            && let Some(index) = turns.take()
        {
            under_way.push(run_and_close(runner, suites[index], jobs.as_ref(), sink).map(move |end| (index, end)));
        }
        let Some((index, end)) = under_way.next().await else {
            break;
        };
        ends.insert(index, end);
        turns.release(index);
    }
    ends.into_values().collect()
}

async fn run_and_close<'a>(
    runner: &Runner<'_>,
    trial_specs: &[TrialSpec<'a>],
    jobs_of_run: Option<&Jobs>,
    sink: &dyn TrialSink,
) -> SuiteEnd<'a> {
    let plan = trial_specs[0].plan;
    let pool = ServerPool::new(&plan.server_entries, &runner.connect_options, &plan.suite.id);
    let own_jobs = Jobs::new(runner.jobs(&plan.suite));
    let jobs = jobs_of_run.unwrap_or(&own_jobs);
    let torn_down = run_suite(&SuiteRun::new(runner, sink, plan, &pool, jobs), trial_specs).await;
    let is_complete = has_work(runner, trial_specs);
    pool.close().await;
    SuiteEnd {
        plan,
        is_complete,
        teardown_failure: torn_down.err(),
        servers: pool.observed(),
    }
}

fn has_work(runner: &Runner, trial_specs: &[TrialSpec]) -> bool {
    runner.stop_reason().is_none() && !trial_specs.iter().all(TrialSpec::is_skipped)
}

/// A failed setup becomes the result of each case; only a failed teardown is returned.
async fn run_suite(suite_run: &SuiteRun<'_>, trial_specs: &[TrialSpec<'_>]) -> Result<(), Failure> {
    let mut variables = suite_run.plan.suite.variables.for_new_trial();
    let job = suite_run.jobs.whole().await;
    let needs_fixtures = has_work(suite_run.runner, trial_specs);
    let mut setup_failure = None;
    if needs_fixtures {
        setup_failure = Box::pin(trial::set_up_suite(suite_run, &mut variables)).await.err();
    }
    drop(job);
    suite_run.pool.shared_variables.replace(Some(variables.clone()));
    schedule(suite_run, trial_specs, &variables, setup_failure.as_ref()).await;
    if needs_fixtures && !suite_run.plan.suite.teardown.is_empty() {
        let _job = suite_run.jobs.whole().await;
        Box::pin(trial::tear_down_suite(suite_run, variables)).await?;
    }
    Ok(())
}

async fn schedule(
    suite_run: &SuiteRun<'_>,
    trial_specs: &[TrialSpec<'_>],
    variables: &Variables,
    setup_failure: Option<&Failure>,
) {
    let (alone, together): (Vec<TrialSpec>, Vec<TrialSpec>) = trial_specs.iter().partition(|spec| spec.floods_server());
    // Each trial that is being judged may have one beside it that starts its servers.
    let most_in_flight = suite_run.jobs.count * if may_start_early(suite_run) { 2 } else { 1 };
    let mut queue = Queue::new(together.iter().map(|spec| &spec.case.common.locks[..]).collect());
    let mut in_flight = FuturesUnordered::new();
    loop {
        while in_flight.len() < most_in_flight
            && let Some(index) = queue.take()
        {
            in_flight.push(run_or_skip(suite_run, together[index], variables, setup_failure).map(move |()| index));
        }
        let Some(index) = in_flight.next().await else { break };
        queue.release(index);
    }
    for spec in alone {
        run_or_skip(suite_run, spec, variables, setup_failure).await;
    }
}

/// One job means one thing at a time, and `--fail-fast` wants each verdict before anything more starts.
fn may_start_early(suite_run: &SuiteRun<'_>) -> bool {
    suite_run.jobs.count > 1 && !suite_run.runner.config.fail_fast
}

async fn run_or_skip(
    suite_run: &SuiteRun<'_>,
    spec: TrialSpec<'_>,
    variables: &Variables,
    setup_failure: Option<&Failure>,
) {
    let job = if may_start_early(suite_run) && spec.only_needs_servers_to_begin() {
        suite_run.jobs.early().await
    } else {
        suite_run.jobs.whole().await
    };
    let reason_not_to_run = match spec.reason_to_skip() {
        Some(reason) => Some(Failure::skipped(reason)),
        None => setup_failure.cloned().or_else(|| suite_run.runner.stop_reason()),
    };
    let part = match reason_not_to_run {
        Some(reason) => case_result::not_run(spec, reason),
        None => Box::pin(trial::run_trial(suite_run, spec, variables, &job)).await,
    };
    suite_run.note_for_fail_fast(spec, &part);
    suite_run.sink.finished(spec, part, suite_run.pool);
}
