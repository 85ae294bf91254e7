//! What a step or a call does.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ActionKind {
    Call,
    List,
    Read,
    Prompt,
    Send,
    Exchange,
    Say,
    Run,
    Wait,
}

impl ActionKind {
    pub fn has_subject(self) -> bool {
        matches!(self, Self::Call | Self::Read | Self::Prompt | Self::Send)
    }
}
