//! A passage that the judge quoted, who said it, and where it stands in the trial.

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Quote {
    /// The passage as its source has it.
    pub text: String,
    pub turn_number: Option<usize>,
    /// Absent in runs of the first release, as is `place`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speaker: Option<QuoteSpeaker>,
    /// The tool that was called, or what the `verify` step did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<QuotePlace>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuoteSpeaker {
    User,
    Agent,
    /// The name or the arguments of the agent's call.
    Call,
    Result,
    Error,
    /// Why a call was held back.
    NotSent,
    /// What the server asked the user during a call.
    Form,
    /// What a `verify` step found.
    EndState,
}

/// All of these count from 0.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QuotePlace {
    /// In the trial's `turns`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<usize>,
    /// In that turn's `tool_calls`. There the agent's words are `said_before`, and the user's answer a form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<usize>,
    /// In the trial's `steps`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<usize>,
    /// In the characters of the text, before any redaction.
    pub start: usize,
}

impl Quote {
    /// Such as "result of create_order, turn 2".
    pub fn attribution(&self) -> String {
        let tool = self.tool.as_deref().unwrap_or_default();
        let speaker = self.speaker.map(|speaker| match speaker {
            QuoteSpeaker::User => "user".to_owned(),
            QuoteSpeaker::Agent => "agent".to_owned(),
            QuoteSpeaker::Call => format!("agent's call of {tool}"),
            QuoteSpeaker::Result => format!("result of {tool}"),
            QuoteSpeaker::Error => format!("error of {tool}"),
            QuoteSpeaker::NotSent => format!("mcp-t, holding back {tool}"),
            QuoteSpeaker::Form => format!("question from {tool}"),
            QuoteSpeaker::EndState => format!("end state, by {tool}"),
        });
        let turn = self.turn_number.map(|number| format!("turn {number}"));
        speaker.into_iter().chain(turn).collect::<Vec<_>>().join(", ")
    }
}
