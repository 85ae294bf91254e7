//! The trials that a plan comes to.

use super::Plan;
use crate::llm::{Cast, Role};
use crate::suite::{Body, Case};

/// One trial of one case with one agent.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    pub plan: &'a Plan,
    pub case: &'a Case,
    pub cast: &'a Cast,
    /// The place of its result among all of the run.
    pub position: usize,
    /// From 1.
    pub number: usize,
    pub of: usize,
}

impl Unit<'_> {
    /// In the order of the results.
    pub fn all(plans: &[Plan]) -> impl Iterator<Item = Unit<'_>> {
        let cases = plans.iter().flat_map(|plan| plan.suite.cases.iter().map(move |case| (plan, case)));
        let results = cases.flat_map(|(plan, case)| {
            plan.casts
                .iter()
                .take(if case.roles().is_empty() { 1 } else { usize::MAX })
                .map(move |cast| (plan, case, cast))
        });
        results.enumerate().flat_map(|(position, (plan, case, cast))| {
            let of = if case.common.skip.is_some() { 1 } else { case.common.trials };
            (1..=of).map(move |number| Unit { plan, case, cast, position, number, of })
        })
    }

    pub fn agent(&self) -> Option<String> {
        self.cast.names().remove(&Role::Agent).filter(|_| !self.case.roles().is_empty())
    }

    /// Tells it from the others in flight.
    pub fn label(&self) -> String {
        let model = self.cast.is_in_matrix.then(|| self.agent()).flatten().map(|model| format!(" with {model}"));
        let number = (self.of > 1).then(|| format!(", trial {}", self.number));
        format!("{}{}{}", self.case.id, model.unwrap_or_default(), number.unwrap_or_default())
    }

    /// The most model requests of one attempt, apart from retries after outages and what a server asks for.
    pub fn most_requests(&self) -> usize {
        let panel = if self.case.roles().contains(&Role::Judge) { 2 * self.cast.panel().len() } else { 0 };
        match &self.case.body {
            _ if self.case.common.skip.is_some() || self.cast.is_replayed() => 0,
            Body::Conversational(body) => body.most_requests() + panel,
            _ => self.case.roles().len() * crate::security::MAX_MODEL_REQUESTS,
        }
    }

    /// Whether the case floods the server, which would disturb every other.
    pub fn runs_alone(&self) -> bool {
        matches!(&self.case.body, Body::Security(case) if case.includes(crate::suite::Group::RateLimit))
    }
}
