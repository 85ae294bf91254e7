//! One trial with its retries, and a suite's own fixtures.

use tokio::time::Instant;

use super::attempt::Attempt;
use super::jobs::Job;
use super::runner::SuiteRun;
use super::trial_spec::TrialSpec;
use super::{case_result, fixtures, restart, tool_lists};
use crate::gateway::ToolGateway;
use crate::judge;
use crate::record::{CaseResult, Emit, Event, Failure, Status, Trial, UserFault};
use crate::steps::StepRunner;
use crate::suite::file::Variables;
use crate::util::text;

pub(super) async fn set_up_suite(suite_run: &SuiteRun<'_>, variables: &mut Variables) -> Result<(), Failure> {
    let suite = &suite_run.plan.suite;
    let session = suite_run.plan.models.first().idle();
    let snapshots = fixtures::snapshots(suite_run, "suite");
    let emit = |event: Event| suite_run.sink.event(&suite.id, event);
    let context = fixtures::suite_context(suite_run, &session, &snapshots, &emit);
    let gateway = ToolGateway::new(context, variables.clone(), None);
    let work = async {
        fixtures::start_services(suite_run.pool, &suite.services, &gateway.state).await?;
        StepRunner::new(&gateway).set_up(&suite.setup).await
    };
    session.clock.set_deadline(Instant::now() + suite.timeout);
    let outcome = fixtures::until_deadline(suite_run, &session.clock, work).await;
    *variables = Variables::clone(&gateway.state.variables());
    let outcome = match outcome {
        Ok(outcome) => outcome,
        Err(fixtures::Cut::TimedOut) => Err(fixtures::out_of_time(suite.timeout, &gateway.state.activity())),
        Err(fixtures::Cut::Stopped(failure)) => return Err(failure),
    };
    outcome.map_err(|failure| failure.within("the suite could not be set up"))
}

pub(super) async fn tear_down_suite(suite_run: &SuiteRun<'_>, variables: Variables) -> Result<(), Failure> {
    let suite = &suite_run.plan.suite;
    let session = suite_run.plan.models.first().idle();
    let snapshots = fixtures::snapshots(suite_run, "suite");
    let emit = |event: Event| suite_run.sink.event(&suite.id, event);
    let gateway = ToolGateway::new(
        fixtures::suite_context(suite_run, &session, &snapshots, &emit),
        variables,
        None,
    );
    fixtures::tear_down(&gateway, &suite.teardown, suite.timeout).await
}

/// The case's result with only this trial.
pub(super) async fn run_trial(
    suite_run: &SuiteRun<'_>,
    spec: TrialSpec<'_>,
    variables: &Variables,
    job: &Job,
) -> CaseResult {
    let label = spec.label();
    let emit = |event: Event| suite_run.sink.event(&label, event);
    emit(Event::Started);
    let started = Instant::now();
    let (mut trial, retries) = run_or_record_again(Attempt {
        suite_run,
        spec,
        variables,
        job,
        emit: &emit,
    })
    .await;
    let execution_time = if trial.earlier_errors.is_empty() && trial.discarded.is_empty() {
        trial.execution_time
    } else {
        started.elapsed().as_secs_f64()
    };
    if trial.judge_not_asked {
        judge_if_wanted(suite_run, spec, &mut trial, &emit).await;
    }
    if trial.cause.is_some() && suite_run.explained.borrow_mut().insert(spec.position) {
        explain(suite_run, &mut trial, &emit).await;
    }
    let flaky = retries > 0 && trial.status != Status::Error;
    CaseResult {
        execution_time,
        flaky,
        ..case_result::of_trial(spec, trial)
    }
}

/// Under `--record-stale`, live models take over where the recording is stale.
async fn run_or_record_again(attempt: Attempt<'_>) -> (Trial, usize) {
    let (replayed, retries) = run_with_retries(attempt).await;
    let Some(lineup) = attempt.spec.lineup.for_stale.as_deref().filter(|_| replayed.stale) else {
        return (replayed, retries);
    };
    let why = replayed
        .message
        .lines()
        .next()
        .unwrap_or_default()
        .trim_end_matches(':');
    (attempt.emit)(Event::Notice(&format!("{why}; recording it again")));
    let spec = TrialSpec { lineup, ..attempt.spec };
    let (mut trial, retries) = Box::pin(run_with_retries(Attempt { spec, ..attempt })).await;
    trial.recorded_again = true;
    (trial, retries)
}

/// Also returns how many of the case's `retries` were used.
async fn run_with_retries(attempt: Attempt<'_>) -> (Trial, usize) {
    let runner = attempt.suite_run.runner;
    let allowed_retries = runner.config.retries.unwrap_or(attempt.spec.case.common.retries);
    let mut retries = 0;
    let mut trial = attempt.run().await;
    // Only errors are tried again: retrying a failure until it passes would hide it.
    while trial.status == Status::Error && !trial.stale && runner.stop_reason().is_none() {
        if !restart::is_due(&trial) {
            if retries == allowed_retries {
                break;
            }
            retries += 1;
        }
        let what_happened = trial
            .user_fault
            .as_ref()
            .map_or_else(|| trial.message.clone(), UserFault::describe);
        (attempt.emit)(Event::Notice(&format!(
            "{}; trying the case again",
            text::excerpt(&what_happened, 200)
        )));
        let earlier = std::mem::replace(&mut trial, attempt.run().await);
        restart::carry_over(earlier, &mut trial, attempt.spec.case);
    }
    (trial, retries)
}

/// Under `--judge-failures`, asks the judge although a check has failed. Either way, tells what became of the criteria.
async fn judge_if_wanted(suite_run: &SuiteRun<'_>, spec: TrialSpec<'_>, trial: &mut Trial, emit: Emit<'_>) {
    let runner = suite_run.runner;
    if runner.config.judge_failures && trial.failed_before_judge() && !spec.is_replayed() {
        let on_notice = |notice: String| emit(Event::Notice(&notice));
        let advising = judge::advise(trial, &spec.lineup.models, &spec.plan.models.prompts, &on_notice);
        runner.cancel.run_until_cancelled(Box::pin(advising)).await;
    }
    if let Some(evaluation) = &trial.evaluation {
        for criterion in &evaluation.criteria {
            emit(Event::Judged(criterion));
        }
    } else {
        for criterion in &trial.success_criteria {
            emit(Event::NotJudged(criterion));
        }
    }
}

/// Under `--explain`, asks a model for its opinion on the failure.
async fn explain(suite_run: &SuiteRun<'_>, trial: &mut Trial, emit: Emit<'_>) {
    let Some(explainer) = &suite_run.plan.models.explainer else {
        return;
    };
    let on_notice = |notice: String| emit(Event::Notice(&notice));
    let tool_lists: Vec<_> = suite_run
        .pool
        .observed()
        .iter()
        .flat_map(tool_lists::of_server)
        .collect();
    let explaining = judge::explain(
        trial,
        &tool_lists,
        explainer,
        &suite_run.plan.models.prompts,
        &on_notice,
    );
    suite_run.runner.cancel.run_until_cancelled(Box::pin(explaining)).await;
}
