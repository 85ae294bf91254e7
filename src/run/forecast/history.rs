//! What the planned cases used in earlier runs.

use std::collections::HashMap;
use std::path::Path;

use super::likely::Basis;
use super::sample::Sample;
use crate::record::{CaseResult, Role, Run, RunManifest, Status, SuiteManifest, Trial};
use crate::run::trial_spec::TrialSpec;
use crate::store::{RunStore, StoreError};
use crate::util::secrets;

/// Older runs are not looked at.
const MAX_RUNS: usize = 50;
/// With this many trials of a case, older runs add only what may be out of date.
const ENOUGH_TRIALS: usize = 5;

pub struct History<'a> {
    manifest: &'a RunManifest,
    judges_failures: bool,
    /// By the ids of the suite and the case, as runs store them. A case has one entry for each of its agents.
    wanted: HashMap<(String, String), Vec<Wanted<'a>>>,
}

struct Wanted<'a> {
    spec: TrialSpec<'a>,
    of_same_models: Sample,
    of_other_models: Sample,
}

impl<'a> History<'a> {
    /// `specs` has one trial of each result. `manifest` is that of the planned run.
    pub fn read(store: &RunStore, specs: &[TrialSpec<'a>], manifest: &'a RunManifest, judges_failures: bool) -> Self {
        let mut wanted = HashMap::<_, Vec<Wanted>>::new();
        for spec in specs {
            wanted.entry(key_of(spec)).or_default().push(Wanted {
                spec: *spec,
                of_same_models: Sample::default(),
                of_other_models: Sample::default(),
            });
        }
        let mut history = Self {
            manifest,
            judges_failures,
            wanted,
        };
        if !specs.is_empty() {
            for path in store.files().iter().take(MAX_RUNS) {
                // A damaged run is no reason to refuse a forecast.
                if let Err(error) = history.add_run(path) {
                    tracing::debug!(%error, "a run is left out of the forecast");
                }
            }
        }
        history
    }

    pub fn sample_for(&self, spec: &TrialSpec) -> Option<(Sample, Basis)> {
        let of_case = self.wanted.get(&key_of(spec))?;
        let wanted = of_case.iter().find(|wanted| wanted.spec.position == spec.position)?;
        let other = &wanted.of_other_models;
        if wanted.of_same_models.trials > 0 {
            Some((wanted.of_same_models.clone(), Basis::EarlierRuns))
        } else if other.trials > 0 && other.has_token_counts() {
            Some((other.uncached(), Basis::OtherModel))
        } else {
            None
        }
    }

    fn add_run(&mut self, path: &Path) -> Result<(), StoreError> {
        let head = RunStore::read_head(path)?;
        let suites = self.telling_suites(&head);
        if suites.is_empty() {
            return Ok(());
        }
        let (_, results) = RunStore::read(path)?;
        for result in results.iter() {
            let result = result?;
            if suites.contains(&result.suite_id.as_str()) {
                self.add_result(&result, head.judges.len().max(1));
            }
        }
        Ok(())
    }

    /// The ids of the run's suites that had the planned servers, and have a case of which too little is known.
    fn telling_suites<'r>(&self, run: &'r Run) -> Vec<&'r str> {
        // A run that was judged again repeats the conversations of another.
        let Some(manifest) = run.manifest.as_ref().filter(|_| run.judged_from.is_none()) else {
            return Vec::new();
        };
        let mut suites = Vec::new();
        for earlier in &manifest.suites {
            let mut planned = self.manifest.suites.iter();
            let is_planned =
                planned.any(|suite| suite.suite_id == earlier.suite_id && has_same_servers(suite, earlier));
            if is_planned && self.lacks_trials_of(earlier) {
                suites.push(earlier.suite_id.as_str());
            }
        }
        suites
    }

    fn lacks_trials_of(&self, earlier: &SuiteManifest) -> bool {
        earlier.cases.iter().any(|case| {
            let of_case = self.wanted.get(&(earlier.suite_id.clone(), case.test_id.clone()));
            of_case.into_iter().flatten().any(|wanted| {
                wanted.spec.case.definition == case.definition && wanted.of_same_models.trials < ENOUGH_TRIALS
            })
        })
    }

    fn add_result(&mut self, result: &CaseResult, judges: usize) {
        let trials: Vec<&Trial> = result.trials.iter().filter(|trial| self.is_typical(trial)).collect();
        let of_case = self.wanted.get_mut(&(result.suite_id.clone(), result.test_id.clone()));
        for wanted in of_case.into_iter().flatten() {
            if result.definition.as_ref() == Some(&wanted.spec.case.definition) {
                wanted.add(result, &trials, judges);
            }
        }
    }

    /// Whether live models played it to a verdict, and its judge was asked as this run would ask it.
    fn is_typical(&self, trial: &Trial) -> bool {
        let has_verdict = matches!(trial.status, Status::Passed | Status::Failed);
        let is_judged_alike = !trial.failed_before_judge() || trial.evaluation.is_some() == self.judges_failures;
        has_verdict && is_judged_alike && !trial.model_requests.is_empty()
    }
}

impl Wanted<'_> {
    fn add(&mut self, result: &CaseResult, trials: &[&Trial], judges: usize) {
        let Some(first) = trials.first() else { return };
        let names = self.spec.lineup.models.names();
        let has_same_model = |role: &Role| first.models.get(role) == names.get(role);
        let is_same_agent = result.model == self.spec.agent();
        // An agent program works in its own way, so it stands for no other agent.
        let are_built_in = self.spec.agent_choice().is_built_in() && first.models.contains_key(&Role::Agent);
        let sample = if (is_same_agent || are_built_in) && self.spec.roles().iter().all(has_same_model) {
            &mut self.of_same_models
        } else if is_same_agent || are_built_in {
            &mut self.of_other_models
        } else {
            return;
        };
        if sample.trials < ENOUGH_TRIALS {
            for trial in trials {
                sample.add(trial, judges);
            }
        }
    }
}

fn key_of(spec: &TrialSpec) -> (String, String) {
    let id = spec.case_id();
    (id.suite_id, id.test_id)
}

fn has_same_servers(planned: &SuiteManifest, earlier: &SuiteManifest) -> bool {
    let mut pairs = planned.servers.iter().zip(&earlier.servers);
    planned.servers.len() == earlier.servers.len()
        && pairs.all(|(now, then)| stored(&now.command) == then.command && stored(&now.url) == then.url)
}

/// As a run's file would hold it.
fn stored(text: &Option<String>) -> Option<String> {
    text.as_deref().map(|text| secrets::redact(text).into_owned())
}
