//! A suite that is ready to run.

use super::lineup::Lineup;
use crate::llm::RoleModels;
use crate::llm::prompts::Prompts;
use crate::mcp::ClientCapabilities;
use crate::servers::ServerEntry;
use crate::suite::{Case, ServerFile, Step, Suite, SuiteType};

pub struct Plan {
    /// The suite with only the cases that were chosen.
    pub suite: Suite,
    pub server_entries: Vec<ServerEntry>,
    pub models: SuiteModels,
    /// What the suite's shared connections offer a server.
    pub client_capabilities: ClientCapabilities,
    /// The run has other suites, whose cases may have the same ids.
    pub is_among_others: bool,
}

/// The models of a suite, and what they are told.
pub struct SuiteModels {
    /// One for each agent, and never empty.
    pub lineups: Vec<Lineup>,
    /// Gives opinions on failures.
    pub explainer: Option<RoleModels>,
    pub prompts: Prompts,
    /// The variable that chose the model, where nothing named one.
    pub chosen_by: Option<&'static str>,
    /// No model is configured, so the demo's built-in recording stands in.
    pub replays_demo: bool,
}

impl SuiteModels {
    /// The models of the lineup with the most roles, or the first such, which describe the suite as a whole.
    pub fn first(&self) -> &RoleModels {
        let mut first = &self.lineups[0].models;
        for lineup in &self.lineups[1..] {
            if lineup.models.role_count() > first.role_count() {
                first = &lineup.models;
            }
        }
        first
    }
}

impl Plan {
    pub(super) fn new(suite: Suite, servers: Vec<ServerFile>, models: SuiteModels) -> Self {
        let mut server_entries: Vec<ServerEntry> = servers.into_iter().map(ServerEntry::new).collect();
        if suite.kind == SuiteType::Security {
            for server in &mut server_entries {
                server.env.push(crate::checks::security::secret_variable());
            }
        }
        let of_fixtures = capabilities_for_steps(fixture_steps(&suite));
        let client_capabilities = cases_to_run(&suite)
            .map(client_capabilities)
            .fold(of_fixtures, Ord::max);
        Self {
            suite,
            server_entries,
            models,
            client_capabilities,
            is_among_others: false,
        }
    }
}

/// The suite's own setup and teardown.
pub(super) fn fixture_steps(suite: &Suite) -> impl Iterator<Item = &Step> {
    suite.setup.iter().chain(&suite.teardown).map(|step| &**step)
}

pub(super) fn cases_to_run(suite: &Suite) -> impl Iterator<Item = &Case> {
    suite.cases.iter().filter(|case| case.common.skip.is_none())
}

/// Of the suite's fixtures, and of the cases that will run.
pub(super) fn all_steps(suite: &Suite) -> impl Iterator<Item = &Step> {
    fixture_steps(suite).chain(cases_to_run(suite).flat_map(Case::all_steps))
}

/// A client offers a server only what the case can answer.
pub(super) fn client_capabilities(case: &Case) -> ClientCapabilities {
    if case.roles().is_empty() {
        capabilities_for_steps(case.all_steps())
    } else {
        ClientCapabilities::FormsAndSampling
    }
}

fn capabilities_for_steps<'a>(mut steps: impl Iterator<Item = &'a Step>) -> ClientCapabilities {
    if steps.any(|step| step.answer.is_some()) {
        ClientCapabilities::Forms
    } else {
        ClientCapabilities::Nothing
    }
}
