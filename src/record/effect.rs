//! What a tool does to the data behind its server.

use serde::{Deserialize, Serialize};

/// In the order of the harm that a call can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Reads,
    Writes,
    Destroys,
}

/// Where a classification comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    ServerFile,
    Hints,
    Name,
    Description,
    Arguments,
    NoSign,
}

impl Basis {
    pub fn words(self) -> &'static str {
        match self {
            Self::ServerFile => "the server's file",
            Self::Hints => "its annotations",
            Self::Name => "its name",
            Self::Description => "its description",
            Self::Arguments => "its arguments",
            Self::NoSign => "default",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Classification {
    pub effect: Effect,
    pub basis: Basis,
}

impl Classification {
    pub fn new(effect: Effect, basis: Basis) -> Self {
        Self { effect, basis }
    }

    /// The user or the server has said that it only reads. Hostile input is sent on no weaker ground.
    pub fn is_declared_reading(self) -> bool {
        self.effect == Effect::Reads && matches!(self.basis, Basis::ServerFile | Basis::Hints)
    }
}
