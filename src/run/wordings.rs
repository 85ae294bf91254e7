//! `--overrides`: one wording for a whole run, or two that it compares.

use std::rc::Rc;

use super::comparison_size::ComparisonSize;
use super::config::RunConfig;
use super::observer::{Observer, RunWarning};
use super::plan::{self, Plan};
use super::trial_spec::{TrialSpec, keep_with_exporters};
use crate::gateway;
use crate::llm::ReplayMode;
use crate::record::{WordingComparison, WordingSide};
use crate::servers::{ConnectOptions, ServerPool};
use crate::suite::file::{Problem, Problems, Variables};
use crate::suite::{Caller, Case, OverridesFile, SuiteType};
use crate::util::statistics::FEWEST_CASES;
use crate::util::text;

/// Reads the files of `--overrides`.
pub(super) fn read(config: &RunConfig, variables: &Variables) -> Result<Vec<Rc<OverridesFile>>, Problems> {
    let mut problems = Problems::default();
    let mut files = Vec::new();
    for written in &config.wordings {
        files.extend(problems.keep(OverridesFile::read(written, variables)));
    }
    problems.or(())?;
    match &mut files[..] {
        [] | [_] => {}
        [first, second] => {
            refuse_unfit_flags(config)?;
            if first.name == second.name {
                first.name.clone_from(&first.written);
                second.name.clone_from(&second.written);
            }
            if first.name == second.name {
                let problem = Problem::new(format!("--overrides {} is given twice", first.name));
                return Err(problem.help("`--overrides none` is the server's own wording").into());
            }
        }
        _ => return Err(Problem::new("--overrides can be given twice at most, to compare two wordings").into()),
    }
    Ok(files.into_iter().map(Rc::new).collect())
}

fn refuse_unfit_flags(config: &RunConfig) -> Result<(), Problem> {
    let unfit = [
        (
            config.selection.only_failed,
            "--failed",
            "cases that failed can only get better",
        ),
        (config.fail_fast, "--fail-fast", "a comparison needs its failures"),
        (
            config.selection.shard.is_some(),
            "--shard",
            "the trials of a pair run side by side",
        ),
        (
            config.baseline.is_some(),
            "--baseline",
            "the first wording is the baseline",
        ),
        (
            !matches!(config.replay_mode, ReplayMode::None),
            "--record or --replay",
            "only a live model can answer to another wording",
        ),
    ];
    match unfit.into_iter().find(|(is_given, ..)| *is_given) {
        Some((_, flag, why)) => Err(Problem::new(format!("two wordings cannot be compared with {flag}")).help(why)),
        None => Ok(()),
    }
}

/// Whether an agent of this suite reads the overrides.
fn has_reader(plan: &Plan) -> bool {
    plan.suite.kind == SuiteType::Conversational && plan::cases_to_run(&plan.suite).any(|case| !case.roles().is_empty())
}

/// Refuses overrides that nobody would read, or that could be meant for any of several servers.
pub(super) fn check_plans(files: &[Rc<OverridesFile>], plans: &[Plan]) -> Result<(), Problem> {
    if files.is_empty() {
        return Ok(());
    }
    let readers: Vec<&Plan> = plans.iter().filter(|plan| has_reader(plan)).collect();
    let Some(first) = readers.first() else {
        let problem = Problem::new("--overrides changes what an agent reads, and none of these cases has one");
        return Err(problem.help("it is for conversations and first-call cases"));
    };
    let servers = |plan: &Plan| -> Vec<_> { plan.server_entries.iter().map(|entry| entry.file.describe()).collect() };
    if readers.iter().any(|plan| servers(plan) != servers(first)) {
        let problem = Problem::new("--overrides is for one server, and these suites use different ones");
        return Err(problem.help("run the suites of one server, or give SERVER"));
    }
    if first.server_entries.len() > 1
        && let Some(file) = files.iter().find(|file| file.wording.instructions.is_some())
    {
        let message = format!("{} has `instructions`, and the suite has several servers", file.written);
        return Err(Problem::new(message).help("instructions can be overridden only in a suite with one"));
    }
    Ok(())
}

/// Holds the overrides to the servers' tools before anything is spent. Where the tools depend on fixtures or on the
/// caller, or cannot be listed, that is left to the trials.
pub(super) async fn check_tools(files: &[Rc<OverridesFile>], plans: &[Plan]) -> Result<(), Problems> {
    let Some(plan) = plans.iter().find(|plan| has_reader(plan)) else {
        return Ok(());
    };
    let suite = &plan.suite;
    let has_own_setting = |case: &Case| case.caller.is_some() || !case.services.is_empty();
    let has_fixtures = !suite.services.is_empty() || !suite.setup.is_empty();
    if files.is_empty() || has_fixtures || suite.cases.iter().any(has_own_setting) {
        return Ok(());
    }
    let connect_options = ConnectOptions::default();
    let pool = ServerPool::new(&plan.server_entries, &connect_options, &suite.id);
    let variables = suite.variables.for_new_trial();
    let caller = Caller::default();
    let mut connections = Vec::new();
    for index in 0..plan.server_entries.len() {
        connections.extend(
            pool.connection(index, &caller, plan.client_capabilities, &variables)
                .await,
        );
    }
    let mut problems = Problems::default();
    if connections.len() == plan.server_entries.len() {
        for file in files {
            for mistake in gateway::override_mistakes(file, &connections).await {
                problems.push(Problem::new(mistake.to_string()));
            }
        }
    }
    pool.close().await;
    problems.or(())
}

/// Keeps the trials on which a wording has a bearing, puts them in pairs, and says whether they are enough.
pub(super) fn narrow_to_comparison(
    trial_specs: &mut Vec<TrialSpec>,
    observer: &dyn Observer,
) -> Result<(), TooFewCases> {
    let is_compared = |spec: &TrialSpec| spec.has_agent() && spec.lineup.is_compared && !spec.is_skipped();
    keep_with_exporters(trial_specs, is_compared);
    let mut trials = Vec::new();
    for of_case in trial_specs.chunk_by_mut(|first, second| std::ptr::eq(first.case, second.case)) {
        if is_compared(&of_case[0]) {
            interleave(of_case, trials.len());
            trials.push(of_case[0].of);
        }
    }
    let size = ComparisonSize::of(&trials);
    if size.cases < FEWEST_CASES {
        return Err(TooFewCases(size));
    }
    if size.is_small() {
        observer.warning(&RunWarning::SmallComparison(size));
    }
    Ok(())
}

#[derive(Debug, thiserror::Error)]
#[error(
    "with {}, no outcome could tell two wordings apart, so nothing was run: that takes at least {FEWEST_CASES}; {}. \
     First-call cases are cheap, and `mcp-t generate` drafts them",
    text::count(.0.cases, "case"),
    .0.advice()
)]
pub struct TooFewCases(ComparisonSize);

/// Puts the trials of one case into pairs. Which wording goes first alternates, so that neither gains by it.
fn interleave(of_case: &mut [TrialSpec], case_index: usize) {
    of_case.sort_by_key(|spec| spec.number);
    for round in of_case.chunk_by_mut(|first, second| first.number == second.number) {
        if (round[0].number + case_index).is_multiple_of(2) {
            round.reverse();
        }
    }
}

/// One for each agent, with only its sides named. They are filled in when the run is stored.
pub(super) fn planned_comparisons(plans: &[Plan]) -> Vec<WordingComparison> {
    let mut comparisons: Vec<WordingComparison> = Vec::new();
    for plan in plans.iter().filter(|plan| has_reader(plan)) {
        let pairs = plan.models.lineups.as_chunks::<2>().0;
        for pair in pairs.iter().filter(|[first, _]| first.is_compared) {
            let agent = pair[0].agent_name().unwrap_or_default();
            let [before, after] = pair.each_ref().map(|lineup| WordingSide {
                wording: lineup.overrides.iter().map(|file| file.name.as_str()).collect(),
                label: lineup.name().unwrap_or_default(),
                ..WordingSide::default()
            });
            if comparisons.iter().all(|known| known.agent != agent) {
                comparisons.push(WordingComparison {
                    agent,
                    before,
                    after,
                    ..WordingComparison::default()
                });
            }
        }
    }
    comparisons
}
