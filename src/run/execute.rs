//! A run from its configuration to its stored file.

use std::rc::Rc;
use std::time::Instant;

use tokio_util::sync::CancellationToken;

use super::config::RunConfig;
use super::error::RunError;
use super::observer::{Observer, RunStart};
use super::outcome::RunOutcome;
use super::planner::{PlannedRun, Purpose};
use super::recorder::RunRecorder;
use super::resume::EarlierRun;
use super::runner::Runner;
use super::sharing::Turns;
use super::trial_spec::TrialSpec;
use super::{agents, description, login, scheduler, selection, wordings};
use crate::llm::ReplayMode;
use crate::mcp;
use crate::mcp::Login;
use crate::record::Run;
use crate::servers::Trace;
use crate::store::{Baseline, Journal, RunStore};
use crate::util::files::overwrite;

/// Runs suites against their servers, and stores the run as JSON. It prints nothing, and handles no signal.
///
/// Cancelling `cancel` cuts off the cases in flight; their teardowns still run, and the run is stored as interrupted.
/// The future needs a Tokio runtime with I/O and time. It is not `Send`, so await it directly or on a `LocalSet`.
pub async fn execute(
    config: RunConfig,
    observer: &dyn Observer,
    cancel: CancellationToken,
) -> Result<RunOutcome, RunError> {
    // A journal that cannot be written cancels the run, and should not cancel whatever else the caller does.
    let cancel = cancel.child_token();
    let store = config.store()?;
    let planned = PlannedRun::new(&config, Purpose::Execute)?;
    let baseline = config
        .baseline
        .as_deref()
        .map(|name| store.baseline(name))
        .transpose()?;
    let asking = Box::pin(agents::ask_for_versions(&planned.plans));
    cancel.run_until_cancelled(asking).await.ok_or(RunError::Cancelled)?;
    let selected = selection::select(&config, &planned, &store, observer)?;
    check_recordings(&config, &selected.trial_specs)?;

    let mut runner = Runner::new(&config, &planned, cancel.clone());
    runner.baseline = baseline.as_ref();
    runner.results_folder = store.folder().to_owned();
    let preparing = prepare_servers(&runner, &planned, &selected);
    let turns = cancel
        .run_until_cancelled(Box::pin(preparing))
        .await
        .ok_or(RunError::Cancelled)??;

    let mut run = description::describe(&config, &planned, &selected);
    if let Some(baseline) = &baseline {
        baseline.check_suites_of(&run)?;
    }
    let trial_specs = selected.trial_specs;
    let kept_trials = selected.earlier.as_ref().map(EarlierRun::kept_trials);
    let earlier_seconds = selected
        .earlier
        .as_ref()
        .map_or(0.0, |earlier| earlier.run.summary.duration_seconds);
    let journal = open_journal(&store, &mut run, selected.earlier, baseline.as_ref())?;
    let frames = config.store_frames.then(|| journal.beside("trace.jsonl"));
    if let Some(path) = &frames {
        runner.connect_options.trace = Some(Rc::new(Trace::create(path)?));
    }

    observer.run_started(&RunStart {
        suites_held_by_state: turns.held_by_state,
        ..run_start(&run, &runner, &trial_specs, kept_trials)
    });
    let recorder = RunRecorder::new(&runner, &run, journal, observer);
    let started = Instant::now();
    let suite_ends = Box::pin(scheduler::run_in_turns(&runner, &trial_specs, turns, &recorder)).await;
    let recorded = recorder.finish()?;

    run.end(cancel.is_cancelled(), planned.halt_reason().as_ref(), started.elapsed());
    run.summary.duration_seconds += earlier_seconds;
    run.models.extend(recorded.replayed_models);
    description::add_suite_ends(&mut run, &planned.plans, &suite_ends);
    let mut outcome = RunOutcome::store(run, recorded.journal, baseline.as_ref())?;
    outcome.frames = frames;
    // The caller may exit next, and a login whose renewal is cut off is lost.
    mcp::finish_renewals().await;
    Ok(outcome)
}

fn check_recordings(config: &RunConfig, trial_specs: &[TrialSpec]) -> Result<(), RunError> {
    if let ReplayMode::Record(folder) = &config.replay_mode {
        let cases = trial_specs
            .iter()
            .map(|spec| (spec.plan.suite.id.as_str(), spec.case.id.as_str()));
        overwrite::check_recordings(folder, cases, config.force)?;
    }
    Ok(())
}

/// What has to be asked of the servers before any clock starts.
async fn prepare_servers(
    runner: &Runner<'_>,
    planned: &PlannedRun,
    selected: &selection::Selected<'_>,
) -> Result<Turns, RunError> {
    if runner.config.login == Login::IfNeeded {
        login::log_in_where_lacking(&planned.plans).await?;
    }
    wordings::check_tools(&planned.wordings, &planned.plans).await?;
    if let Some(earlier) = &selected.earlier {
        earlier.check_tools(&selected.trial_specs).await?;
    }
    Ok(scheduler::plan_turns(runner, &selected.trial_specs).await)
}

/// A resumed run takes over the id of the earlier one, and what that had found out.
fn open_journal(
    store: &RunStore,
    run: &mut Run,
    earlier: Option<EarlierRun>,
    baseline: Option<&Baseline>,
) -> Result<Journal, RunError> {
    let Some(earlier) = earlier else {
        let mut journal = Journal::start(store, run)?;
        if baseline.is_some() {
            journal.outcomes = Some(Vec::new());
        }
        return Ok(journal);
    };
    earlier.pass_on_to(run);
    Ok(earlier.into_journal(store, run, baseline.is_some())?)
}

fn run_start<'a>(run: &'a Run, runner: &Runner, trial_specs: &[TrialSpec], kept_trials: Option<usize>) -> RunStart<'a> {
    let jobs = trial_specs
        .iter()
        .map(|spec| runner.jobs(&spec.plan.suite))
        .max()
        .unwrap_or(1);
    RunStart {
        kept_trials,
        model_chosen_by: trial_specs.iter().find_map(|spec| spec.plan.models.chosen_by),
        demo_replays: trial_specs
            .iter()
            .filter(|spec| spec.plan.models.replays_demo)
            .map(|spec| spec.of)
            .max(),
        ..RunStart::new(run, trial_specs.len(), jobs)
    }
}
