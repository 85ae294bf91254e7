//! Takes up a run that was cut off, if nothing that decides its verdicts has changed.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::observer::{Observer, RunWarning};
use super::plan::Plan;
use super::trial_spec::{self, TrialSpec, by_suite, keep_with_exporters};
use crate::record::{CaseId, CaseResult, Differences, Run, RunManifest, Status, ToolCatalogue};
use crate::servers::{ConnectOptions, ServerPool};
use crate::store::{Journal, ResultReader, RunStore, StoreError};
use crate::suite::Caller;

#[derive(Debug, thiserror::Error)]
pub enum ResumeError {
    #[error(
        "the suites, server, variables or models have changed since that run, so it cannot be resumed: {0}; give the same ones, or start a new run"
    )]
    Unlike(Differences),
    /// The earlier run has no manifest that could name the difference.
    #[error(
        "the suites, server, variables or models have changed since that run, so it cannot be resumed; give the same ones, or start a new run"
    )]
    OtherSetting,
    #[error(
        "that run has the case `{test_id}`, but the suites or flags have changed since and leave it out; give the same ones, or start a new run"
    )]
    CaseLeftOut { test_id: String },
    #[error(
        "the case `{test_id}`, its trials or its model have changed since that run, so it cannot be resumed; start a new one"
    )]
    CaseChanged { test_id: String },
    #[error(transparent)]
    Unreadable(#[from] StoreError),
}

pub(super) struct EarlierRun {
    path: PathBuf,
    pub run: Run,
    results: ResultReader,
    /// For each part of its results, the place in the new run if that trial need not be made again.
    kept: Vec<Option<TrialPlace>>,
}

impl EarlierRun {
    /// Reads as many of its results as can be read. The others are made again.
    pub fn open(wanted: &str, store: &RunStore, observer: &dyn Observer) -> Result<Self, StoreError> {
        let path = store.find(wanted)?;
        let readable = RunStore::read_despite_damage(&path)?;
        if !readable.damage.is_empty() {
            observer.warning(&RunWarning::DamagedLines {
                path: path.clone(),
                count: readable.damage.len(),
            });
        }
        Ok(Self {
            path,
            run: readable.run,
            results: readable.results,
            kept: Vec::new(),
        })
    }

    /// Keeps the cases that it was started with.
    pub fn keep_its_cases(&self, trial_specs: &mut Vec<TrialSpec>) -> Result<(), ResumeError> {
        let Some(selected) = &self.run.selected else {
            return Ok(());
        };
        let planned: HashSet<CaseId> = trial_specs.iter().map(TrialSpec::case_id).collect();
        if let Some(missing) = selected.iter().find(|case| !planned.contains(case)) {
            return Err(ResumeError::CaseLeftOut {
                test_id: missing.test_id.clone(),
            });
        }
        let selected: HashSet<&CaseId> = selected.iter().collect();
        trial_specs.retain(|spec| selected.contains(&spec.case_id()));
        Ok(())
    }

    pub fn check_is_like(&self, manifest: &RunManifest, setting: &str) -> Result<(), ResumeError> {
        match (&self.run.manifest, &self.run.setting) {
            (Some(earlier), _) => refuse_differences(earlier, manifest),
            (None, Some(earlier)) if earlier != setting => Err(ResumeError::OtherSetting),
            (None, _) => Ok(()),
        }
    }

    /// Asks the servers that have work left for their tools, and holds those to the ones that the run had seen.
    pub async fn check_tools(&self, trial_specs: &[TrialSpec<'_>]) -> Result<(), ResumeError> {
        let Some(earlier) = &self.run.manifest else {
            return Ok(());
        };
        let mut now = RunManifest {
            tool_catalogues: Vec::new(),
            ..earlier.clone()
        };
        for of_suite in by_suite(trial_specs) {
            now.tool_catalogues
                .extend(list_again(of_suite[0].plan, &earlier.tool_catalogues).await);
        }
        refuse_differences(earlier, &now)
    }

    /// Leaves the trials that are still to be made, and keeps the results of the others.
    pub fn keep_unfinished(&mut self, trial_specs: &mut Vec<TrialSpec>) -> Result<(), ResumeError> {
        let planned: HashMap<CaseId, TrialSpec> =
            trial_specs.iter().map(|spec| (spec.id_in(&self.run), *spec)).collect();
        for result in self.results.iter() {
            for part in result?.parts() {
                let Some(number) = number_of_decided_trial(&part) else {
                    self.kept.push(None);
                    continue;
                };
                let spec = planned.get(&trial_spec::id_in(&self.run, &part));
                let Some(spec) = spec.filter(|spec| is_result_of(&part, spec)) else {
                    return Err(ResumeError::CaseChanged { test_id: part.test_id });
                };
                let position = spec.position;
                self.kept.push(Some(TrialPlace { position, number }));
            }
        }
        let finished: HashSet<&TrialPlace> = self.kept.iter().flatten().collect();
        keep_with_exporters(trial_specs, |spec| !finished.contains(&TrialPlace::of(spec)));
        // A finished trial that exports values runs again, and its new result takes the place of the old.
        let to_run: HashSet<TrialPlace> = trial_specs.iter().map(TrialPlace::of).collect();
        for place in &mut self.kept {
            place.take_if(|place| to_run.contains(place));
        }
        Ok(())
    }

    pub fn kept_trials(&self) -> usize {
        self.kept.iter().flatten().count()
    }

    /// The journal of `run`, which starts with the trials that are kept.
    pub fn into_journal(self, store: &RunStore, run: &Run, wants_outcomes: bool) -> Result<Journal, StoreError> {
        let parts = self.results.into_results().flat_map(|result| match result {
            Ok(result) => result.parts().into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        });
        let kept = parts.zip(self.kept).filter_map(|(part, place)| {
            let placed = part.map(|part| {
                let position = Some(place?.position);
                Some(CaseResult { position, ..part })
            });
            placed.transpose()
        });
        Journal::resume(store, &self.path, run, kept, wants_outcomes)
    }

    /// Makes `run` the same run as this one, with what this had found out.
    pub fn pass_on_to(&self, run: &mut Run) {
        let earlier = &self.run;
        run.run_id = earlier.run_id.clone();
        run.timestamp = earlier.timestamp;
        run.errors = earlier.errors.clone();
        run.suite_errors = earlier.suite_errors.clone();
        run.set_servers(earlier.servers().cloned().collect());
        for list in &earlier.tool_lists {
            run.add_tool_list(list.clone());
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct TrialPlace {
    position: usize,
    number: usize,
}

impl TrialPlace {
    fn of(spec: &TrialSpec) -> Self {
        Self {
            position: spec.position,
            number: spec.number,
        }
    }
}

fn refuse_differences(earlier: &RunManifest, now: &RunManifest) -> Result<(), ResumeError> {
    let differences = earlier.differences(now);
    if differences.is_empty() {
        Ok(())
    } else {
        Err(ResumeError::Unlike(differences))
    }
}

/// An error is no verdict, and its cause, such as a taken port or a spent budget, may be gone by now.
fn number_of_decided_trial(part: &CaseResult) -> Option<usize> {
    let trial = part.trials.first()?;
    matches!(trial.status, Status::Passed | Status::Failed).then_some(trial.number.max(1))
}

fn is_result_of(part: &CaseResult, spec: &TrialSpec) -> bool {
    let has_same_definition = part
        .definition
        .as_ref()
        .is_none_or(|definition| *definition == spec.case.definition);
    let has_same_model = spec.is_replayed() || part.replayed || part.model == spec.agent();
    has_same_definition && has_same_model && part.planned() == spec.of
}

/// Those of the `earlier` lists that the plan's servers give again. One that cannot be had is left out, and the
/// cases will say why.
async fn list_again(plan: &Plan, earlier: &[ToolCatalogue]) -> Vec<ToolCatalogue> {
    let suite = &plan.suite;
    // Without its fixtures a server may not start, or may list other tools.
    let has_fixtures = !suite.services.is_empty()
        || !suite.setup.is_empty()
        || suite.cases.iter().any(|case| !case.services.is_empty());
    if has_fixtures {
        return Vec::new();
    }
    let connect_options = ConnectOptions::default();
    let pool = ServerPool::new(&plan.server_entries, &connect_options, &suite.id);
    let variables = suite.variables.for_new_trial();
    for (index, entry) in plan.server_entries.iter().enumerate() {
        for catalogue in earlier
            .iter()
            .filter(|catalogue| catalogue.server_name == entry.file.name)
        {
            let caller = Caller::named(catalogue.identity.clone());
            if let Ok(connection) = pool
                .connection(index, &caller, plan.client_capabilities, &variables)
                .await
            {
                // The pool notes the list.
                let _ = connection.tools().await;
            }
        }
    }
    pool.close().await;
    pool.observed()
        .iter()
        .flat_map(super::tool_lists::of_server)
        .map(|list| ToolCatalogue::of(&list))
        .collect()
}
