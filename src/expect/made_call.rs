//! The agent's calls with their places, and how a failed check lists them.

use super::display::show;
use crate::record::{Cause, CauseKind, Failure, HoldReason, ToolCall, Turn};
use crate::util::text;

#[derive(Clone, Copy)]
pub struct MadeCall<'a> {
    pub turn_number: usize,
    pub call: &'a ToolCall,
}

impl<'a> MadeCall<'a> {
    pub fn all_in(turns: &'a [Turn]) -> Vec<Self> {
        let mut calls = Vec::new();
        for turn in turns {
            calls.extend(turn.tool_calls.iter().map(|call| Self {
                turn_number: turn.turn_number,
                call,
            }));
        }
        calls
    }

    pub fn place(&self) -> String {
        format!(
            "turn {}, call {}",
            self.turn_number,
            text::excerpt(&self.call.tool_name, 100)
        )
    }

    pub fn cause(&self, kind: CauseKind, detail: &str) -> Cause {
        Cause::new(kind, self.place(), detail)
    }

    pub fn was_held_as(&self, reason: HoldReason) -> bool {
        self.call.held_back.is_some_and(|hold| hold.reason == reason)
    }

    pub fn is_successful_write(&self) -> bool {
        !self.call.only_reads && self.call.error.is_none()
    }
}

fn describe_calls(calls: &[MadeCall]) -> String {
    const SHOWN: usize = 10;
    if calls.is_empty() {
        return "; it called no tool".to_owned();
    }
    let mut lines = "\nits calls were:".to_owned();
    for MadeCall { call, .. } in calls.iter().take(SHOWN) {
        lines += &format!("\n  {} {}", call.tool_name, show(&call.input_params));
        if let Some(error) = &call.error {
            lines += &format!(" → {}", text::excerpt(error, 160));
        }
    }
    if calls.len() > SHOWN {
        lines += "\n  …";
    }
    lines
}

/// A failure names the calls that were made.
pub fn ensure(holds: bool, otherwise: String, calls: &[MadeCall]) -> Result<(), Failure> {
    if holds {
        Ok(())
    } else {
        Err(Failure::failed(otherwise + &describe_calls(calls)))
    }
}
