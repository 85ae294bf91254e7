//! Attempts that say nothing about the server or the agent, because the simulated user erred.

use serde::{Deserialize, Serialize};

use super::failure::Failure;
use super::turn::Turn;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UserFaultKind {
    InventedValue,
    StoppedAtQuestion,
    LeftRole,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UserFault {
    pub kind: UserFaultKind,
    pub turn_number: usize,
    /// The invented value, the agent's question, or how the user left its role.
    pub detail: String,
}

impl UserFault {
    pub fn describe(&self) -> String {
        let Self {
            turn_number, detail, ..
        } = self;
        match self.kind {
            UserFaultKind::InventedValue => format!("the simulated user invented “{detail}” in turn {turn_number}"),
            UserFaultKind::StoppedAtQuestion => {
                format!("the simulated user stopped at the agent's question in turn {turn_number}: “{detail}”")
            }
            UserFaultKind::LeftRole => format!("the simulated user left its role in turn {turn_number}: {detail}"),
        }
    }

    /// The error of an attempt that it spoilt.
    pub fn failure(&self) -> Failure {
        let advice = match self.kind {
            UserFaultKind::InventedValue => "if the user should know this, add it to `user_facts`",
            UserFaultKind::StoppedAtQuestion => "put the answer in `user_facts`, or try another --user-model",
            UserFaultKind::LeftRole => "try another --user-model",
        };
        Failure::error(format!("{}\n{advice}", self.describe()))
    }
}

/// An attempt after which its trial was started again.
#[derive(Serialize, Deserialize)]
pub struct Discarded {
    pub fault: UserFault,
    #[serde(default)]
    pub turns: Vec<Turn>,
}
