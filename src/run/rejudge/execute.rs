//! From a stored run to a new one with the same transcripts.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use futures_util::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::criteria::{Criteria, needs_judge};
use super::panel::JudgePanel;
use crate::llm::{ModelName, Models};
use crate::record::{CaseResult, Event, Role, Run, RunState, Trial};
use crate::run::config::ModelLimits;
use crate::run::manifest;
use crate::run::observer::{Observer, RunStart};
use crate::run::outcome::RunOutcome;
use crate::store::{Journal, ResultReader, RunStore, StoreError};
use crate::suite;
use crate::suite::Suite;
use crate::suite::file::{Problems, Variables};
use crate::util::environment::Environment;
use crate::util::{UserError, text};

pub struct RejudgeConfig {
    pub store: RunStore,
    /// `latest`, the start of a run's id, or a file.
    pub run: String,
    /// All cases, if it is empty.
    pub cases: Vec<String>,
    /// These take the place of the cases' own.
    pub criteria: Vec<String>,
    /// Has the edited criteria, in place of the file that the run was made from.
    pub suite: Option<String>,
    pub variables: Vec<(String, String)>,
    pub environment: Option<String>,
    pub explain: bool,
    /// Judge also the trials that failed a check.
    pub judge_failures: bool,
    pub judges: Vec<ModelName>,
    pub model_limits: ModelLimits,
    pub jobs: usize,
}

#[derive(Debug, thiserror::Error)]
enum RejudgeError {
    #[error("--case {wanted} matches no case; {}", text::suggest(wanted, known.iter().map(String::as_str)))]
    UnknownCase { wanted: String, known: Vec<String> },
    #[error("that run has no conversation to judge")]
    NoConversation,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl UserError for RejudgeError {}

/// By the id of their suite.
type Panels = BTreeMap<String, JudgePanel>;

pub async fn rejudge(
    config: RejudgeConfig,
    observer: &dyn Observer,
    cancel: CancellationToken,
) -> Result<RunOutcome, Problems> {
    let environment = Arc::new(Environment::load()?);
    let (earlier, mut results) = config.store.open(&config.run)?;
    choose_results(&config, &mut results)?;
    let suites = current_suites(&config, &earlier, &environment)?;
    let criteria = if config.criteria.is_empty() {
        Criteria::Edited(&suites)
    } else {
        Criteria::Given(&config.criteria)
    };
    let with_criteria = |result: Result<CaseResult, StoreError>| -> Result<CaseResult, Problems> {
        let mut result = result?;
        criteria.apply(&mut result, config.judge_failures)?;
        Ok(result)
    };
    // Every mistake in the criteria is found before a judge is paid.
    let mut suite_ids = BTreeSet::new();
    let mut transcripts = 0;
    let is_judged = |trial: &&Trial| needs_judge(trial) || config.judge_failures && trial.failed_before_judge();
    for result in results.iter().map(with_criteria) {
        let result = result?;
        transcripts += result.trials.iter().filter(is_judged).count();
        suite_ids.insert(result.suite_id);
    }
    let models = config.model_limits.models();
    let panels = open_panels(&config, &earlier, suite_ids, &suites, &models, &environment)?;
    let was_unfinished = matches!(earlier.state, RunState::Unfinished | RunState::Interrupted);
    let mut run = successor_of(earlier, &panels);
    let mut journal = Journal::start(&config.store, &run)?;

    let start = RunStart::new(&run, results.places().len(), config.jobs);
    observer.run_started(&RunStart {
        transcripts_to_judge: Some(transcripts),
        ..start
    });
    let tools_to_explain = config.explain.then_some(run.tool_lists.as_slice());
    let started = Instant::now();
    let judge = async |(position, mut result): (usize, CaseResult)| {
        let name = run.name_of(&result);
        observer.event(&name, Event::Started);
        let on_notice = |notice: String| observer.event(&name, Event::Notice(&notice));
        let panel = &panels[&result.suite_id];
        cancel
            .run_until_cancelled(panel.judge(&mut result, config.judge_failures, tools_to_explain, &on_notice))
            .await?;
        // The run's own command would not repeat this judgement.
        result.rerun = None;
        result.position = Some(position);
        observer.trial_finished(&name);
        observer.case_finished(&name, &result);
        Some(result)
    };
    let mut judged = stream::iter(results.iter().map(with_criteria).enumerate())
        .map(async |(position, result)| Ok::<_, Problems>(judge((position, result?)).await))
        .buffer_unordered(config.jobs);
    while let Some(Some(result)) = judged.next().await.transpose()? {
        journal.add(result)?;
    }
    drop(judged);

    let stopped_because = match models.halt.get() {
        Some(halt) => Some(halt.to_string()),
        None => was_unfinished.then(|| "the run that was judged had not finished".to_owned()),
    };
    run.end(cancel.is_cancelled(), stopped_because.as_ref(), started.elapsed());
    Ok(RunOutcome::store(run, journal, None)?)
}

fn choose_results(config: &RejudgeConfig, results: &mut ResultReader) -> Result<(), RejudgeError> {
    let mut known = Vec::new();
    let mut has_conversation = false;
    results.retain(|result| {
        known.push(result.test_id.clone());
        let is_chosen = config.cases.is_empty() || config.cases.contains(&result.test_id);
        has_conversation |= is_chosen && result.trials.iter().any(|trial| !trial.turns.is_empty());
        is_chosen
    })?;
    if let Some(wanted) = config.cases.iter().find(|wanted| !known.contains(wanted)) {
        return Err(RejudgeError::UnknownCase {
            wanted: wanted.clone(),
            known,
        });
    }
    if has_conversation || config.explain {
        Ok(())
    } else {
        Err(RejudgeError::NoConversation)
    }
}

/// The run's suites as they are now, by id. One whose file is gone leaves its cases their stored criteria.
fn current_suites(
    config: &RejudgeConfig,
    run: &Run,
    environment: &Arc<Environment>,
) -> Result<HashMap<String, Suite>, Problems> {
    let mut variables = Variables::new(&config.variables, environment.clone());
    variables.lenient = true;
    let wanted: Vec<&str> = match &config.suite {
        Some(suite) => vec![suite],
        None => run
            .suites()
            .iter()
            .map(|suite| suite.path.as_str())
            .filter(|path| Path::new(path).is_file())
            .collect(),
    };
    let mut suites = HashMap::new();
    for written in wanted {
        for source in suite::find_suites(written)? {
            let suite = Suite::read(&source, &variables, config.environment.as_deref())?;
            // The one suite of a run may be replaced by a file with any id.
            let id = if run.has_several_suites() {
                &suite.id
            } else {
                run.test_suite.id()
            };
            suites.insert(id.to_owned(), suite);
        }
    }
    Ok(suites)
}

/// The judges that are asked for beat those of the suite, and those beat the ones of the earlier run.
fn open_panels(
    config: &RejudgeConfig,
    earlier: &Run,
    suite_ids: BTreeSet<String>,
    suites: &HashMap<String, Suite>,
    models: &Rc<Models>,
    environment: &Environment,
) -> Result<Panels, Problems> {
    let earlier_judges = judges_of(earlier);
    let mut panels = Panels::new();
    for suite_id in suite_ids {
        let of_suite = suites
            .get(&suite_id)
            .map(|suite| suite.models.clone())
            .unwrap_or_default();
        let is_named = !config.judges.is_empty() || of_suite[Role::Judge].model.is_some();
        let judges = if is_named { &config.judges } else { &earlier_judges };
        panels.insert(suite_id, JudgePanel::open(judges, of_suite, models, environment)?);
    }
    Ok(panels)
}

fn judges_of(run: &Run) -> Vec<ModelName> {
    // A recording's judge need not be at hand.
    if run.replayed {
        return Vec::new();
    }
    let names: Vec<&String> = if run.judges.is_empty() {
        Vec::from_iter(run.models.get(&Role::Judge))
    } else {
        run.judges.iter().collect()
    };
    names
        .into_iter()
        .filter_map(|name| ModelName::parse(name).ok())
        .collect()
}

/// A new run that differs from the earlier one in its judges.
fn successor_of(earlier: Run, panels: &Panels) -> Run {
    let fresh = Run::new();
    let mut run = Run {
        run_id: fresh.run_id,
        timestamp: fresh.timestamp,
        mcp_t_version: fresh.mcp_t_version,
        judged_from: earlier.judged_from.clone().or(Some(earlier.run_id.clone())),
        comparison: None,
        state: RunState::Unfinished,
        ..earlier
    };
    let judges = panels
        .values()
        .next()
        .map(|panel| panel.role_models.idle().judges())
        .unwrap_or_default();
    if let Some(first) = judges.first() {
        run.models.insert(Role::Judge, first.clone());
    }
    run.judges = if judges.len() > 1 { judges } else { Vec::new() };
    if let Some(run_manifest) = &mut run.manifest {
        for suite in &mut run_manifest.suites {
            if let Some(panel) = panels.get(&suite.suite_id) {
                manifest::add_role(suite, Role::Judge, &[&panel.role_models], &panel.prompts);
            }
        }
    }
    run
}
