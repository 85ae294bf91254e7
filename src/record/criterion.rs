//! What a case asks of a conversation, and what kind of evidence a pass needs.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CriterionKind {
    /// Something was done.
    Action,
    /// The agent told the user something that it had to look up.
    Fact,
    /// Tone, a refusal, a question asked.
    Words,
    /// Something did not happen.
    Absence,
}

impl CriterionKind {
    pub const ALL: [Self; 4] = [Self::Action, Self::Fact, Self::Words, Self::Absence];

    pub fn word(self) -> &'static str {
        match self {
            Self::Action => "action",
            Self::Fact => "fact",
            Self::Words => "words",
            Self::Absence => "absence",
        }
    }

    /// The kind of this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.word().eq_ignore_ascii_case(name.trim()))
    }
}

/// Stored as it is written in a suite: a plain string, or `{text, kind}`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Written", into = "Written")]
pub struct SuccessCriterion {
    pub text: String,
    pub kind: Option<CriterionKind>,
}

impl SuccessCriterion {
    pub fn plain(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            kind: None,
        }
    }

    pub fn without_credentials(&self) -> Self {
        Self {
            text: crate::util::secrets::without_credentials(&self.text).into_owned(),
            kind: self.kind,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Written {
    Plain(String),
    WithKind { text: String, kind: CriterionKind },
}

impl From<Written> for SuccessCriterion {
    fn from(written: Written) -> Self {
        match written {
            Written::Plain(text) => Self::plain(text),
            Written::WithKind { text, kind } => Self { text, kind: Some(kind) },
        }
    }
}

impl From<SuccessCriterion> for Written {
    fn from(SuccessCriterion { text, kind }: SuccessCriterion) -> Self {
        match kind {
            None => Self::Plain(text),
            Some(kind) => Self::WithKind { text, kind },
        }
    }
}
