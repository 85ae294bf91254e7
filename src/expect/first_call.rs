//! What a first-call case expects: the call with which the agent starts, or that it makes none.

use std::fmt;

use super::CallPattern;
use super::display::show;
use crate::mcp::Tool;
use crate::record::{CauseKind, Confusion, Failure, ToolCall};
use crate::util::text;

#[derive(Default)]
pub struct FirstCall {
    /// Any one of these will do.
    pub any_of: Vec<CallPattern>,
    /// The agent may answer without a call.
    pub allows_none: bool,
    pub at: String,
}

impl FirstCall {
    /// The tools that will do, as the case writes them.
    pub fn tools(&self) -> impl Iterator<Item = &str> {
        self.any_of.iter().flat_map(|pattern| pattern.name.written())
    }

    /// Refuses an expectation that no agent could meet, before one is asked. `names` are those of `tools`.
    pub fn check_is_possible(&self, names: &[String], tools: &[Tool]) -> Result<(), Failure> {
        for pattern in &self.any_of {
            let written = pattern.name.written().next().unwrap_or_default();
            if !names.iter().any(|name| pattern.name.includes(name)) {
                let advice = text::suggest(written, names.iter().map(String::as_str));
                let failure = Failure::failed(format!("the server has no tool `{written}`; {advice}"));
                return Err(failure.at(&pattern.at).caused_by(CauseKind::MissingTool));
            }
            let tool = tools.iter().find(|tool| tool.name == written);
            if let Some((with, tool)) = pattern.with.as_ref().zip(tool)
                && let Some(mistake) = with.mistakes(tool.input_schema()).first()
            {
                return Err(Failure::error(format!("`expect_first_call` {mistake}")).at(&pattern.at));
            }
        }
        Ok(())
    }

    pub fn check(&self, call: Option<&ToolCall>) -> Result<(), Failure> {
        let failed = |cause, message: String| Err(Failure::failed(message).caused_by(cause));
        let Some(call) = call else {
            if self.allows_none {
                return Ok(());
            }
            return failed(
                CauseKind::NoToolCalled,
                format!("the agent called no tool; expected {self}"),
            );
        };
        let made = format!(
            "`{}` with {}",
            text::excerpt(&call.tool_name, 100),
            show(&call.input_params)
        );
        if call.server_name.is_none() {
            return failed(
                CauseKind::WrongTool,
                format!("the agent called {made}, which it was not offered; expected {self}"),
            );
        }
        if !self.any_of.iter().any(|pattern| pattern.names(call)) {
            return failed(
                CauseKind::WrongTool,
                format!("the agent called {made}; expected {self}"),
            );
        }
        if let Some(faults) = &call.invalid_arguments {
            return failed(
                CauseKind::InvalidArguments,
                format!("the agent called {made}, which breaks its input schema: {faults}"),
            );
        }
        if !self.any_of.iter().any(|pattern| pattern.matches(call)) {
            return failed(
                CauseKind::WrongArguments,
                format!("the agent called {made}; expected {self}"),
            );
        }
        Ok(())
    }

    /// The tool that the agent took for the expected one.
    pub fn confusion(&self, call: &ToolCall) -> Option<Confusion> {
        if self.any_of.iter().any(|pattern| pattern.names(call)) {
            return None;
        }
        Some(Confusion {
            expected: self.tools().next()?.to_owned(),
            called: call.tool_name.clone(),
            is_detour: false,
        })
    }
}

impl fmt::Display for FirstCall {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut choices: Vec<String> = self.any_of.iter().map(ToString::to_string).collect();
        if self.allows_none {
            choices.push("no call".to_owned());
        }
        out.write_str(&choices.join(" or "))
    }
}
