//! Which of the planned trials a run makes: the last failures, those of a shard, or what an earlier run left.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::config::{RunConfig, ShardChoice};
use super::observer::{Observer, RunWarning};
use super::planner::PlannedRun;
use super::resume::{EarlierRun, ResumeError};
use super::trial_spec::{self, TrialSpec, keep_with_exporters};
use super::wordings::TooFewCases;
use super::{manifest, shard, wordings};
use crate::record::{CaseId, CaseResult, RunManifest, Shard, Status};
use crate::store::{RunStore, StoreError};

/// How far `--failed` looks back for a case that the latest runs left out.
const MAX_RUNS_SEARCHED: usize = 20;

#[derive(Debug, thiserror::Error)]
pub enum SelectionError {
    #[error("--failed needs an earlier run of this suite, and there is none")]
    NoEarlierRun,
    #[error("none of these cases failed when it last ran, so there is nothing to run again")]
    NothingFailed,
    #[error(transparent)]
    TooFewCases(#[from] TooFewCases),
    #[error(transparent)]
    Resume(#[from] ResumeError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub(super) struct Selected<'a> {
    /// The trials to make now.
    pub trial_specs: Vec<TrialSpec<'a>>,
    /// The cases of the whole run, unless they are all that the suites have.
    pub cases: Option<Vec<CaseId>>,
    pub manifest: RunManifest,
    pub setting: String,
    pub shard: Option<Shard>,
    /// The run that is resumed.
    pub earlier: Option<EarlierRun>,
}

pub(super) fn select<'a>(
    config: &RunConfig,
    planned: &'a PlannedRun,
    store: &RunStore,
    observer: &dyn Observer,
) -> Result<Selected<'a>, SelectionError> {
    let selection = &config.selection;
    let mut trial_specs = planned.trial_specs();
    let mut is_narrowed = selection.only_failed || !config.cases.is_empty() || !config.tags.is_empty();
    let mut shard_choice = selection.shard;
    if selection.skip_floods {
        trial_specs.retain(|spec| !spec.floods_server());
    }
    if selection.only_failed {
        keep_failed(&mut trial_specs, store, observer)?;
    }
    if let Some(cases) = &selection.only_cases {
        let is_wanted = |spec: &TrialSpec| cases.contains(&(spec.plan.suite.id.clone(), spec.case.id.clone()));
        keep_with_exporters(&mut trial_specs, is_wanted);
        is_narrowed = true;
    }
    if planned.wordings.len() > 1 {
        wordings::narrow_to_comparison(&mut trial_specs, observer)?;
    }
    let mut earlier = selection
        .resume
        .as_deref()
        .map(|wanted| EarlierRun::open(wanted, store, observer))
        .transpose()?;
    if let Some(earlier) = &earlier {
        earlier.keep_its_cases(&mut trial_specs)?;
        is_narrowed |= earlier.run.selected.is_some();
        shard_choice = earlier.run.shard.as_ref().map(|shard| ShardChoice {
            index: shard.index,
            count: shard.count,
        });
    }

    let first_trials = trial_specs.iter().filter(|spec| spec.number == 1);
    let cases = is_narrowed.then(|| first_trials.map(TrialSpec::case_id).collect());
    let mut manifest = manifest::of_run(config, &trial_specs);
    manifest.overrides = planned.wordings.iter().map(|file| file.describe()).collect();
    let setting = manifest::setting(config, &planned.plans);
    let shard = shard_choice.map(|choice| shard::deal(&mut trial_specs, choice, &setting));
    if let Some(earlier) = &mut earlier {
        earlier.check_is_like(&manifest, &setting)?;
        earlier.keep_unfinished(&mut trial_specs)?;
    }
    Ok(Selected {
        trial_specs,
        cases,
        manifest,
        setting,
        shard,
        earlier,
    })
}

/// Keeps the cases whose latest result is a failure or an error, or was cut off.
fn keep_failed(
    trial_specs: &mut Vec<TrialSpec>,
    store: &RunStore,
    observer: &dyn Observer,
) -> Result<(), SelectionError> {
    let suite_ids: HashSet<String> = trial_specs.iter().map(|spec| spec.plan.suite.id.clone()).collect();
    let shares_a_suite = |path: &PathBuf| match RunStore::read_summary(path) {
        Ok(run) => suite_ids.iter().any(|id| run.suite_path(id).is_some()),
        Err(error) => {
            observer.warning(&RunWarning::UnreadableRun(error));
            false
        }
    };
    let mut newest_first = store
        .files()
        .into_iter()
        .filter(shares_a_suite)
        .take(MAX_RUNS_SEARCHED)
        .peekable();
    if newest_first.peek().is_none() {
        return Err(SelectionError::NoEarlierRun);
    }
    let mut has_failed_by_position: HashMap<usize, bool> = HashMap::new();
    for path in newest_first {
        let (run, results) = RunStore::read(&path)?;
        let mut has_failed_by_id: HashMap<CaseId, bool> = HashMap::new();
        for result in results.iter() {
            let result = result?;
            has_failed_by_id.insert(trial_spec::id_in(&run, &result), needs_another_run(&result));
        }
        for spec in trial_specs.iter() {
            if let Some(has_failed) = has_failed_by_id.get(&spec.id_in(&run)) {
                has_failed_by_position.entry(spec.position).or_insert(*has_failed);
            }
        }
        if trial_specs
            .iter()
            .all(|spec| has_failed_by_position.contains_key(&spec.position))
        {
            break;
        }
    }
    keep_with_exporters(trial_specs, |spec| {
        has_failed_by_position.get(&spec.position) == Some(&true)
    });
    if trial_specs.is_empty() {
        Err(SelectionError::NothingFailed)
    } else {
        Ok(())
    }
}

fn needs_another_run(result: &CaseResult) -> bool {
    matches!(result.status, Status::Failed | Status::Error) || result.was_cut_off()
}
