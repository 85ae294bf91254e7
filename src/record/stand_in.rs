//! The agents that prove a case. What they do says nothing about any real agent.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StandIn {
    /// Plays the case's `reference`.
    Reference,
    /// Calls nothing and says nothing.
    None,
}

impl StandIn {
    pub const ALL: [Self; 2] = [Self::Reference, Self::None];

    /// As `--agent` takes it.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Stands before the evidence of its pass.
    pub fn disclaimer(self) -> &'static str {
        match self {
            Self::Reference => "the reference solution, with no real agent and no judge",
            Self::None => "an agent that did nothing, with no judge",
        }
    }
}
