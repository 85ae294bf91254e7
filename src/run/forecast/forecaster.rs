//! Puts today's models and prices to what a case is known or guessed to use.

use std::rc::Rc;

use super::history::History;
use super::likely::{Basis, Likely};
use super::shape::{self, Opening};
use crate::llm::Models;
use crate::record::{Role, RunManifest};
use crate::run::config::RunConfig;
use crate::run::trial_spec::TrialSpec;
use crate::store::RunStore;
use crate::util::environment::Environment;

pub struct Forecaster<'a> {
    history: History<'a>,
    models: Rc<Models>,
    environment: Environment,
}

impl<'a> Forecaster<'a> {
    pub fn new(
        config: &RunConfig,
        store: &RunStore,
        trial_specs: &[TrialSpec<'a>],
        manifest: &'a RunManifest,
        environment: Environment,
    ) -> Self {
        let specs: Vec<TrialSpec> = live_results(trial_specs).map(|(spec, _)| spec).collect();
        Self {
            history: History::read(store, &specs, manifest, config.judge_failures),
            models: config.model_limits.models(),
            environment,
        }
    }

    /// For all trials of one case. The basis is the least sure of its agents', and absent if no model would be asked.
    pub fn of_case(&self, trial_specs: &[TrialSpec], opening: Option<Opening>) -> (Likely, Option<Basis>) {
        let mut parts = Vec::new();
        let mut least_sure = None;
        for (spec, trials) in live_results(trial_specs) {
            let (sample, basis) = self
                .history
                .sample_for(&spec)
                .unwrap_or_else(|| (shape::sample(&spec, opening), Basis::Shape));
            least_sure = least_sure.max(Some(basis));
            for role in Role::ALL {
                let times = trials as f64 / sample.plays_of(role) as f64;
                for price in spec.lineup.models.prices(role, &self.models, &self.environment) {
                    parts.push(Likely::of(&sample.usage[role], times, price));
                }
            }
        }
        (parts.into_iter().sum(), least_sure)
    }
}

/// One trial of each result that asks live models, and how many it has. Under `--record-stale` any of them may.
fn live_results<'a>(trial_specs: &[TrialSpec<'a>]) -> impl Iterator<Item = (TrialSpec<'a>, usize)> {
    let results = trial_specs.chunk_by(|first, second| first.position == second.position);
    results.filter(|trials| trials[0].most_requests() > 0).map(|trials| {
        let spec = trials[0];
        let lineup = spec.lineup.for_stale.as_deref().unwrap_or(spec.lineup);
        (TrialSpec { lineup, ..spec }, trials.len())
    })
}
