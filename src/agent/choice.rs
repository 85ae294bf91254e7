//! Which agent talks to the server: what `--agent` names.

use super::interface::Agent;
use super::model_agent::ModelAgent;
use crate::record::Role;
use crate::suite::Dialogue;
use crate::suite::file::{Problem, Problems};

/// What `--agent` calls mcp-t's own loop around a model.
const BUILT_IN: &str = "model";

#[derive(Clone)]
pub enum AgentChoice {
    BuiltIn,
}

impl AgentChoice {
    pub fn named(written: &str) -> Result<Self, Problems> {
        match written {
            BUILT_IN => Ok(Self::BuiltIn),
            _ => Err(Problem::new(format!("there is no agent `{written}`"))
                .help(format!("the agents are: {BUILT_IN}"))
                .into()),
        }
    }

    /// As `--agent` takes it.
    pub fn name(&self) -> &str {
        match self {
            Self::BuiltIn => BUILT_IN,
        }
    }

    pub fn is_built_in(&self) -> bool {
        matches!(self, Self::BuiltIn)
    }

    /// Whether mcp-t asks a model to play this role in the agent's conversations.
    pub fn needs_model_for(&self, _role: Role) -> bool {
        match self {
            Self::BuiltIn => true,
        }
    }

    /// An agent for one trial.
    pub fn start(&self, dialogue: &Dialogue) -> Box<dyn Agent> {
        match self {
            Self::BuiltIn => Box::new(ModelAgent::new(dialogue.context_persistence)),
        }
    }
}
