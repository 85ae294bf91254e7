//! Who plays in a trial: an agent, and the models of the roles. A matrix has several side by side.

use std::rc::Rc;

use crate::agent::AgentChoice;
use crate::llm::RoleModels;
use crate::record::Role;
use crate::suite::{Body, Case, OverridesFile};

pub struct Lineup {
    pub agent: AgentChoice,
    pub models: RoleModels,
    /// The wording that its agent gets.
    pub overrides: Option<Rc<OverridesFile>>,
    /// Its neighbour differs from it only in the wording.
    pub is_compared: bool,
    /// Under `--record-stale`, the live lineup that takes over where a recording is stale.
    pub for_stale: Option<Box<Lineup>>,
}

impl Lineup {
    /// What results call it.
    pub fn name(&self) -> Option<String> {
        let agent = self.agent_name()?;
        Some(match &self.overrides {
            Some(file) if self.is_compared => format!("{agent} (overrides: {})", file.name),
            _ => agent,
        })
    }

    /// The built-in agent goes by its model.
    pub fn agent_name(&self) -> Option<String> {
        if self.agent.is_built_in() {
            self.models.names().remove(&Role::Agent)
        } else {
            Some(self.agent.name().to_owned())
        }
    }

    /// Whether it is one of several that the run compares.
    pub fn is_in_matrix(&self) -> bool {
        self.models.is_in_matrix
    }
}

/// The agent that plays the case where `chosen` was asked for. The security suite's check needs the built-in one.
pub(super) fn agent_of<'a>(case: &Case, chosen: &'a AgentChoice) -> &'a AgentChoice {
    match case.body {
        Body::Conversational(_) => chosen,
        Body::Compliance(_) | Body::Security(_) => &AgentChoice::BuiltIn,
    }
}

/// The roles of the case for which a model is asked.
pub(super) fn model_roles(case: &Case, chosen: &AgentChoice) -> Vec<Role> {
    let agent = agent_of(case, chosen);
    let mut roles = case.roles();
    roles.retain(|role| agent.needs_model_for(*role));
    roles
}
