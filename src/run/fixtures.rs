//! What an attempt shares with its suite's own setup and teardown: the context, services, and time limits.

use std::time::Duration;

use tokio::time::Instant;

use super::jobs::Job;
use super::runner::SuiteRun;
use crate::expect::Snapshots;
use crate::gateway::{Activity, ToolGateway, TrialContext, TrialState};
use crate::llm::{Clock, ModelSession};
use crate::process;
use crate::record::{Emit, Failure};
use crate::servers::ServerPool;
use crate::steps::StepRunner;
use crate::suite::file::{Late, Variables};
use crate::suite::{Service, Step};
use crate::util::text;

/// Why work was dropped unfinished.
pub(super) enum Cut {
    Stopped(Failure),
    TimedOut,
}

/// The context of the suite's own fixtures, from which that of a case starts.
pub(super) fn suite_context<'a>(
    suite_run: &'a SuiteRun<'a>,
    session: &'a ModelSession<'a>,
    snapshots: &'a Snapshots,
    emit: Emit<'a>,
) -> TrialContext<'a> {
    TrialContext {
        pool: suite_run.pool,
        session,
        prompts: &suite_run.plan.models.prompts,
        guard: suite_run.runner.guard,
        snapshots,
        masks: &[],
        client_capabilities: suite_run.plan.client_capabilities,
        auth_required: suite_run.plan.suite.auth_required,
        injector: None,
        emit,
    }
}

pub(super) fn snapshots(suite_run: &SuiteRun<'_>, case_id: &str) -> Snapshots {
    let suite = &suite_run.plan.suite;
    let of_suite = suite.path.with_file_name("snapshots").join(text::file_name(&suite.id));
    Snapshots::new(
        of_suite.join(text::file_name(case_id)),
        suite_run.runner.config.update_snapshots,
    )
}

pub(super) async fn start_services(
    pool: &ServerPool<'_>,
    services: &[(String, Late<Service>)],
    state: &TrialState,
) -> Result<(), Failure> {
    if services.is_empty() {
        return Ok(());
    }
    state.begin(Activity::StartingServices);
    let mut variables = Variables::clone(&state.variables());
    let started = pool.start_services(services, &mut variables).await;
    state.set_variables(variables);
    started.map_err(Failure::error)
}

/// For a trial that was let in early: connects to its servers, and waits for its turn while its clock stands still.
pub(super) async fn connect_ahead(
    suite_run: &SuiteRun<'_>,
    job: &Job,
    gateway: &ToolGateway<'_>,
) -> Result<(), Failure> {
    if !job.is_early() {
        return Ok(());
    }
    let clock = &gateway.context.session.clock;
    let connected = until_deadline(suite_run, clock, Box::pin(gateway.connections.connect_to_all())).await;
    // The turn comes soon after a stop too, since that cuts off the trials which hold the jobs.
    let started = Instant::now();
    job.await_turn().await;
    clock.excuse(started.elapsed());
    match connected {
        Ok(connected) => connected.map(drop),
        Err(Cut::Stopped(failure)) => Err(failure),
        // The case itself finds its time gone, and says so.
        Err(Cut::TimedOut) => Ok(()),
    }
}

pub(super) async fn until_deadline<T>(
    suite_run: &SuiteRun<'_>,
    clock: &Clock,
    work: impl Future<Output = T>,
) -> Result<T, Cut> {
    tokio::select! {
        biased;
        outcome = work => Ok(outcome),
        failure = suite_run.runner.cut_off() => Err(Cut::Stopped(failure)),
        () = clock.expired() => Err(Cut::TimedOut),
    }
}

pub(super) fn out_of_time(limit: Duration, activity: &Activity) -> Failure {
    Failure::error(format!(
        "timed out after {} (`timeout_seconds`), while at: {activity}",
        text::duration(limit)
    ))
}

/// Teardown goes on after a first Ctrl-C, and has a time limit of its own.
pub(super) async fn tear_down<'a>(
    gateway: &'a ToolGateway<'a>,
    steps: &[Late<Step>],
    limit: Duration,
) -> Result<(), Failure> {
    if steps.is_empty() {
        return Ok(());
    }
    let runner = StepRunner::new(gateway);
    let tearing_down = tokio::time::timeout(limit, Box::pin(runner.tear_down(steps)));
    match process::unless_forced_to_stop(tearing_down).await {
        Some(Ok(outcome)) => outcome,
        Some(Err(_)) => Err(out_of_time(limit, &gateway.state.activity())),
        None => Err(Failure::error("the teardown was cut off")),
    }
}
