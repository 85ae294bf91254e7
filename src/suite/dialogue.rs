//! The settings of a conversation that a suite gives to its cases.

use super::file::{Field, Fields, Late};
use super::tool_expectations::read_never;
use crate::expect::{TokenBudget, ToolExpectations};

/// The patience of the simulated user.
#[derive(Clone, Copy, Default, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Patience {
    Low,
    #[default]
    Medium,
    High,
}

impl Patience {
    pub fn word(self) -> &'static str {
        self.into()
    }

    /// How many turns in a row may bring no progress before the user leaves.
    pub fn stalled_turns(self) -> usize {
        match self {
            Self::Low => 1,
            Self::Medium => 3,
            Self::High => 5,
        }
    }
}

/// Settings that a suite gives to all its cases, and that a case can change.
#[derive(Clone)]
pub struct Dialogue {
    pub patience: Patience,
    pub style: String,
    pub max_turns: usize,
    pub max_tool_calls: usize,
    pub context_persistence: bool,
    /// The most tokens that the agent may use in the whole conversation.
    pub token_budget: Option<TokenBudget>,
    /// The suite's own `never`, which no case can change.
    pub of_suite: Late<ToolExpectations>,
}

impl Default for Dialogue {
    fn default() -> Self {
        Self {
            patience: Patience::default(),
            style: "natural".to_owned(),
            max_turns: 10,
            max_tool_calls: 25,
            context_persistence: true,
            token_budget: None,
            of_suite: Late::default(),
        }
    }
}

impl Dialogue {
    pub(super) fn read_for_suite(fields: &mut Fields) -> Self {
        let of_suite = fields.get("never").map(|field| field.late(read_never));
        Self {
            of_suite: of_suite.unwrap_or_default(),
            ..Self::default().read(fields)
        }
    }

    pub(super) fn read(&self, fields: &mut Fields) -> Self {
        let levels = [Patience::Low, Patience::Medium, Patience::High].map(|level| (level.word(), level));
        Self {
            patience: fields
                .read("user_patience_level", |field| field.choice(&levels))
                .unwrap_or(self.patience),
            style: fields
                .read("conversation_style", Field::word)
                .unwrap_or_else(|| self.style.clone()),
            max_turns: fields
                .read("max_turns", |field| field.integer(1..=1000))
                .unwrap_or(self.max_turns),
            max_tool_calls: fields
                .read("max_tool_calls", |field| field.integer(1..=1000))
                .unwrap_or(self.max_tool_calls),
            context_persistence: fields
                .read("context_persistence", Field::boolean)
                .unwrap_or(self.context_persistence),
            token_budget: fields
                .read("token_budget", read_token_budget)
                .or_else(|| self.token_budget.clone()),
            of_suite: self.of_suite.clone(),
        }
    }
}

fn read_token_budget(field: Field) -> Option<TokenBudget> {
    Some(TokenBudget {
        limit: field.integer(1..=u32::MAX as usize)? as u64,
        at: field.place(),
    })
}
