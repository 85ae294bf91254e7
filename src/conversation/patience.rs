//! Tells a conversation that moves from one that only finds new words.

use std::collections::HashSet;

use crate::record::{ToolCall, Turn};

/// How many of the agent's latest replies brought nothing. `turns` start with a request; `scenario` is the case's text.
pub fn stalled_turns(turns: &[Turn], scenario: &str) -> usize {
    let mut untold = words(scenario);
    let mut earlier_calls: Vec<&ToolCall> = Vec::new();
    let mut stalled = 0;
    for (index, exchange) in turns.chunks_exact(2).enumerate() {
        let (message, reply) = (&exchange[0], &exchange[1]);
        let has_new_fact = take_told(&mut untold, &message.message);
        take_told(&mut untold, &reply.message);
        let has_moved = if reply.tool_calls.is_empty() {
            // Words alone move things on only as the first reply to a request or to a new fact.
            !reply.message.is_empty() && (index == 0 || has_new_fact)
        } else {
            reply.tool_calls.iter().any(|call| brings_news(call, &earlier_calls))
        };
        earlier_calls.extend(&reply.tool_calls);
        stalled = if has_moved { 0 } else { stalled + 1 };
    }
    stalled
}

fn brings_news(call: &ToolCall, earlier_calls: &[&ToolCall]) -> bool {
    let is_repeated_by_call = |earlier: &&ToolCall| earlier.is_same_request_as(call) && earlier.result == call.result;
    call.error.is_none() && !earlier_calls.iter().any(is_repeated_by_call)
}

/// Removes the words of `message` from `untold`, and says whether there were any.
fn take_told(untold: &mut HashSet<String>, message: &str) -> bool {
    let before = untold.len();
    for word in words(message) {
        untold.remove(&word);
    }
    untold.len() < before
}

/// The words that can carry a fact. Scripts without spaces give each pair of characters.
fn words(text: &str) -> HashSet<String> {
    let is_unspaced = |c: char| matches!(c, '\u{0e00}'..='\u{0eff}' | '\u{3040}'..='\u{9fff}');
    let text = text.to_lowercase();
    let spaced = text.split(|c: char| !c.is_alphanumeric() || is_unspaced(c));
    let mut words: HashSet<String> = spaced
        .filter(|word| word.chars().count() >= 3 || word.contains(char::is_numeric))
        .map(str::to_owned)
        .collect();
    let characters: Vec<char> = text.chars().collect();
    let pairs = characters
        .windows(2)
        .filter(|pair| pair.iter().copied().all(is_unspaced));
    words.extend(pairs.map(String::from_iter));
    words
}
