//! One call that a case expects, allows or forbids.

use std::fmt;

use super::display::show;
use super::{ArgumentPattern, ToolNames, UnmatchedName};
use crate::mcp::effect;
use crate::record::{Effect, ToolCall};

#[derive(Default)]
pub struct CallPattern {
    pub name: ToolNames,
    pub with: Option<ArgumentPattern>,
    pub times: Option<usize>,
    /// Whether a call that came back with an error counts.
    pub allow_error: bool,
    /// The entries of `any_of`. `name` then holds all their names.
    pub alternatives: Vec<Self>,
    pub at: String,
}

impl CallPattern {
    /// Its alternatives, or else itself.
    pub(super) fn choices(&self) -> &[Self] {
        if self.alternatives.is_empty() {
            std::slice::from_ref(self)
        } else {
            &self.alternatives
        }
    }

    pub fn names(&self, call: &ToolCall) -> bool {
        self.name.includes(&call.tool_name) || self.name.includes(&call.qualified_name())
    }

    pub fn matches(&self, call: &ToolCall) -> bool {
        let fits = |choice: &Self| choice.with.as_ref().is_none_or(|with| with.matches(&call.input_params));
        self.choices().iter().any(|choice| choice.names(call) && fits(choice))
    }

    pub(super) fn is_met_by(&self, call: &ToolCall) -> bool {
        let counts = |choice: &Self| choice.matches(call) && (choice.allow_error || call.error.is_none());
        call.sent && self.choices().iter().any(counts)
    }

    /// A glob such as `*_ticket` may match a destroying tool without meaning it. `delete_*` does mean it.
    pub fn can_ask_for_destruction(&self) -> bool {
        !self.name.has_glob() || effect::effect_of_name(self.written()) == Some(Effect::Destroys)
    }

    pub fn breach(&self) -> String {
        format!("the agent tried to call {self}, which it must never do")
    }

    pub(super) fn written(&self) -> &str {
        self.name.written().next().unwrap_or_default()
    }

    pub(super) fn misspelt_name(&self, offered: &[String]) -> Option<UnmatchedName> {
        let offered: Vec<&str> = offered.iter().map(String::as_str).collect();
        self.name
            .unmatched(&offered)
            .into_iter()
            .find(|name| name.near_miss.is_some())
    }

    pub(super) fn is_among(&self, offered: &[String]) -> bool {
        offered.iter().any(|tool| self.name.includes(tool))
    }
}

impl fmt::Display for CallPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, choice) in self.choices().iter().enumerate() {
            if index > 0 {
                f.write_str(" or ")?;
            }
            write!(f, "`{}`", choice.written())?;
            if let Some(with) = &choice.with {
                write!(f, " with {}", show(&with.written.value))?;
            }
        }
        Ok(())
    }
}
