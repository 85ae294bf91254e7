//! The trials that a plan comes to.

use super::Plan;
use crate::llm::RoleModels;
use crate::record::Role;
use crate::suite::{Body, Case};

/// One trial of one case with one agent.
#[derive(Clone, Copy)]
pub struct TrialSpec<'a> {
    pub plan: &'a Plan,
    pub case: &'a Case,
    pub role_models: &'a RoleModels,
    /// The place of its result among all of the run.
    pub position: usize,
    /// From 1.
    pub number: usize,
    pub of: usize,
}

impl TrialSpec<'_> {
    /// In the order of the results.
    pub fn all(plans: &[Plan]) -> impl Iterator<Item = TrialSpec<'_>> {
        let cases = plans.iter().flat_map(|plan| plan.suite.cases.iter().map(move |case| (plan, case)));
        let results = cases.flat_map(|(plan, case)| {
            plan.model_lineups
                .iter()
                .take(if case.roles().is_empty() { 1 } else { usize::MAX })
                .map(move |role_models| (plan, case, role_models))
        });
        results.enumerate().flat_map(|(position, (plan, case, role_models))| {
            let of = if case.common.skip.is_some() { 1 } else { case.common.trials };
            (1..=of).map(move |number| TrialSpec { plan, case, role_models, position, number, of })
        })
    }

    pub fn agent(&self) -> Option<String> {
        self.role_models.names().remove(&Role::Agent).filter(|_| !self.case.roles().is_empty())
    }

    /// Tells it from the others in flight.
    pub fn label(&self) -> String {
        let model = self.role_models.is_in_matrix.then(|| self.agent()).flatten().map(|model| format!(" with {model}"));
        let number = (self.of > 1).then(|| format!(", trial {}", self.number));
        format!("{}{}{}", self.case.id, model.unwrap_or_default(), number.unwrap_or_default())
    }

    /// The most model requests of one attempt, apart from retries after outages and what a server asks for.
    pub fn most_requests(&self) -> usize {
        let panel = if self.case.roles().contains(&Role::Judge) { 2 * self.role_models.panel().len() } else { 0 };
        match &self.case.body {
            _ if self.case.common.skip.is_some() || self.role_models.is_replayed() => 0,
            Body::Conversational(body) => body.most_requests() + panel,
            _ => self.case.roles().len() * crate::checks::security::MAX_MODEL_REQUESTS,
        }
    }

    /// Whether the case floods the server, which would disturb every other.
    pub fn runs_alone(&self) -> bool {
        matches!(&self.case.body, Body::Security(case) if case.includes(crate::catalogue::Group::RateLimit))
    }
}
