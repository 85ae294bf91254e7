//! Which agent talks to the server: what `--agent` names.

use super::external::ExternalAgent;
use super::interface::Agent;
use super::model_agent::ModelAgent;
use super::reference::ReferenceAgent;
use crate::record::{Role, StandIn};
use crate::suite::Conversational;
use crate::suite::file::{Problems, Variables};
use crate::util::environment::Environment;

/// What `--agent` calls mcp-t's own loop around a model.
const BUILT_IN: &str = "model";

#[derive(Clone)]
pub enum AgentChoice {
    StandIn(StandIn),
    BuiltIn,
    External(ExternalAgent),
}

impl AgentChoice {
    pub fn named(written: &str, variables: &Variables, environment: &Environment) -> Result<Self, Problems> {
        if let Some(stand_in) = StandIn::ALL.into_iter().find(|stand_in| stand_in.name() == written) {
            return Ok(Self::StandIn(stand_in));
        }
        let mut own_names = vec![BUILT_IN];
        own_names.extend(StandIn::ALL.map(StandIn::name));
        match written {
            BUILT_IN => Ok(Self::BuiltIn),
            _ => ExternalAgent::find(written, &own_names, variables, environment).map(Self::External),
        }
    }

    /// As `--agent` takes it.
    pub fn name(&self) -> &str {
        match self {
            Self::StandIn(stand_in) => stand_in.name(),
            Self::BuiltIn => BUILT_IN,
            Self::External(agent) => agent.name(),
        }
    }

    pub fn is_built_in(&self) -> bool {
        matches!(self, Self::BuiltIn)
    }

    pub fn external(&self) -> Option<&ExternalAgent> {
        match self {
            Self::External(agent) => Some(agent),
            _ => None,
        }
    }

    /// Whether mcp-t asks a model to play this role in the agent's conversations.
    pub fn needs_model_for(&self, role: Role) -> bool {
        match self {
            Self::StandIn(_) => false,
            Self::BuiltIn => true,
            Self::External(_) => role != Role::Agent,
        }
    }

    /// Why this agent cannot play the case, if that is so.
    pub fn reason_to_skip(&self, case: &Conversational) -> Option<&'static str> {
        let needs_reference = matches!(self, Self::StandIn(StandIn::Reference)) && case.expectations.is_some();
        (needs_reference && case.reference.is_empty()).then_some("it has no `reference` to play")
    }

    /// An agent for one trial.
    pub fn start(&self, case: &Conversational) -> Box<dyn Agent> {
        let dialogue = &case.dialogue;
        match self {
            Self::StandIn(StandIn::Reference) => Box::new(ReferenceAgent::new(&case.reference)),
            Self::StandIn(StandIn::None) => Box::new(ReferenceAgent::default()),
            Self::BuiltIn if case.first_call.is_some() => Box::new(ModelAgent::for_one_request()),
            Self::BuiltIn => Box::new(ModelAgent::new(dialogue.context_persistence)),
            Self::External(agent) => agent.start(dialogue.context_persistence),
        }
    }
}
