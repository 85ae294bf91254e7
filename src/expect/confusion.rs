//! Which tools the agent took for the expected ones: in their place, or on a detour before them.

use serde_json::Value;

use super::made_call::MadeCall;
use crate::record::{Confusion, Missed, ToolCall, Turn};
use crate::util::json;

/// Pairs each expected tool that was never tried with each tool that was called unforeseen.
pub fn replacements(calls: &[MadeCall], missed: &[Missed], is_foreseen: impl Fn(&ToolCall) -> bool) -> Vec<Confusion> {
    let mut confusions = Vec::new();
    for missed in missed.iter().filter(|missed| missed.is_offered && !missed.was_tried) {
        for made in calls.iter().filter(|made| !is_foreseen(made.call)) {
            confusions.push(Confusion {
                expected: missed.tool.clone(),
                called: made.call.tool_name.clone(),
                is_detour: false,
            });
        }
    }
    confusions
}

/// Pairs each unforeseen call that led nowhere with the next expected tool that the agent turned to.
pub fn detours(
    turns: &[Turn],
    is_expected: impl Fn(&ToolCall) -> bool,
    is_foreseen: impl Fn(&ToolCall) -> bool,
) -> Vec<Confusion> {
    let calls: Vec<&ToolCall> = turns.iter().flat_map(|turn| &turn.tool_calls).collect();
    let request = turns.first().map_or("", |turn| &turn.message);
    let mut confusions = Vec::new();
    for (index, call) in calls.iter().enumerate().filter(|(_, call)| !is_foreseen(call)) {
        let (earlier, later) = (&calls[..index], &calls[index + 1..]);
        let is_new = |next: &ToolCall| earlier.iter().all(|before| before.tool_name != next.tool_name);
        let Some(next) = later.iter().find(|next| is_expected(next) && is_new(next)) else {
            continue;
        };
        // Looking something up before a change is no mistake, and neither is a change before looking.
        let is_alike = call.only_reads == next.only_reads || call.server_name.is_none();
        if is_alike && !later.iter().any(|later| feeds(call, later, request)) {
            confusions.push(Confusion {
                expected: next.tool_name.clone(),
                called: call.tool_name.clone(),
                is_detour: true,
            });
        }
    }
    confusions
}

/// Whether `later` has an argument that the agent learnt from the result of `call`.
fn feeds(call: &ToolCall, later: &ToolCall, request: &str) -> bool {
    if call.error.is_some() {
        return false;
    }
    let result = call.outcome();
    let known_before = format!("{request} {}", call.input_params).to_lowercase();
    let has = |text: &str, value: &str| !json::carried::find(text, [(value, ())]).is_empty();
    let is_learnt = |value: &Value| {
        let written = json::as_text(value);
        (value.is_string() || value.is_number())
            && has(&result, &written)
            && !has(&known_before, &written.to_lowercase())
    };
    json::leaves(&later.input_params)
        .into_iter()
        .any(|(_, value)| is_learnt(value))
}
