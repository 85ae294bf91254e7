//! Tells what a model says from the reasoning and the tool calls that an endpoint left in its text.
//!
//! An answer may also speak of such marks. They count as mentioned inside code, quotes or a running sentence.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::error::ModelError;
use super::message::Reply;
use super::tools::ToolOffer;
use crate::util::text;

/// The marks that open and close reasoning.
const REASONING: [(&str, &str); 13] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("<mm:think>", "</mm:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
    ("<|start|>assistant<|channel|>analysis", "<|channel|>final<|message|>"),
];
/// The marks that some models put around the answer that follows their reasoning.
const AROUND_ANSWER: [(&str, &str); 4] = [
    ("", "<|return|>"),
    ("", "<|end|>"),
    ("<|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|begin_of_solution|>", "<|end_of_solution|>"),
];
const MAX_BLOCKS: usize = 100;

static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s:```.*?```)|`[^`\n]+`|(?-u:\B)"(?:[^"\\\n]|\\.)*"|“[^”\n]*”"#).expect("a fixed pattern")
});

/// The start of a tool call, as the chat templates of open models write one.
static CALL: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"<(?:[a-z]+:)?(?:tool_calls?|function_calls?|tool_use|TOOLCALL)>(?:\s*(?:[{\[]|<[a-z]|\z)|[ \t]*\n)",
        r"<tool_call>(?:\s*[A-Za-z0-9_.-]+(?:\(|\s*\{|\s*<arg_key>)|[A-Za-z0-9_.-]+\s*(?:</tool_call>|\z))",
        r"\A<tool_call>",
        r"\A\s*\{[^<]*\}\s*</tool_call>",
        r"<function=[A-Za-z0-9_.-]+>",
        r#"<invoke name=""#,
        r"\[TOOL_CALLS\](?:\s*[{\[]|[A-Za-z_])",
        r"<\|(?:python_tag|tool_call|tool_call_start|tool_calls_section_begin|START_ACTION)\|?>(?:\s*[{\[<]|[A-Za-z_])",
        r"<｜(?:tool▁calls▁begin｜>|DSML｜[a-z_]+>)\s*<",
        r"commentary to=functions\.",
        r"```tool_(?:code|call)",
    ];
    Regex::new(&forms.join("|")).expect("a fixed pattern")
});

/// The text without the model's reasoning.
pub fn without_reasoning(text: &str) -> String {
    let mut speech = text.trim().to_owned();
    // Harmony's channels, from an endpoint that drops special tokens.
    if let Some((_, answer)) = text
        .strip_prefix("analysis")
        .and_then(|rest| rest.rsplit_once("assistantfinal"))
    {
        speech = answer.to_owned();
    }
    let mut had_reasoning = false;
    for _ in 0..MAX_BLOCKS {
        let Some(block) = first_reasoning(&speech) else { break };
        speech.replace_range(block, "");
        had_reasoning = true;
    }
    let mut speech = speech.trim();
    if had_reasoning {
        for (open, close) in AROUND_ANSWER {
            if let Some(answer) = speech.strip_prefix(open).and_then(|rest| rest.strip_suffix(close)) {
                speech = answer.trim();
            }
        }
    }
    // A model that is stuck in a loop of marks has said nothing.
    if first_reasoning(speech).is_some() {
        String::new()
    } else {
        speech.to_owned()
    }
}

fn first_reasoning(text: &str) -> Option<Range<usize>> {
    let present = REASONING
        .iter()
        .filter(|(open, close)| text.contains(open) || text.contains(close));
    present
        .filter_map(|(open, close)| reasoning_between(text, open, close))
        .min_by_key(|block| block.start)
}

fn reasoning_between(text: &str, open: &str, close: &str) -> Option<Range<usize>> {
    let quoted = quoted_parts(text);
    let unquoted = |mark| places_of(mark, text).filter(|at| part_at(&quoted, *at).is_none());
    if let Some(start) = unquoted(open).find(|at| starts_sentence(&text[..*at])) {
        // Reasoning may hold a stray quote, so here only a backtick right before it makes the mark a mention.
        let rest = &text[start..];
        let closed_at = places_of(close, rest).find(|at| !is_inline_code(rest, *at, close));
        let length = closed_at.map_or(rest.len(), |at| at + close.len());
        return Some(start..start + length);
    }
    // Many chat templates write the opening mark themselves, so the reply has only the closing one.
    let closed_at = unquoted(close).find(|at| !is_in_sentence(&text[..*at], &text[at + close.len()..]))?;
    let end = closed_at + close.len();
    match unquoted(open).take_while(|at| *at < closed_at).last() {
        Some(start) if is_in_sentence(&text[..start], &text[end..]) => None,
        Some(start) => Some(start..end),
        None => Some(0..end),
    }
}

fn places_of<'a>(mark: &'a str, text: &'a str) -> impl Iterator<Item = usize> + 'a {
    text.match_indices(mark).map(|(at, _)| at)
}

fn quoted_parts(text: &str) -> Vec<Range<usize>> {
    QUOTED.find_iter(text).map(|part| part.range()).collect()
}

/// The part that holds this place after its own opening quote.
fn part_at(parts: &[Range<usize>], at: usize) -> Option<&Range<usize>> {
    let parts_before = parts.partition_point(|part| part.end <= at);
    parts.get(parts_before).filter(|part| part.start < at)
}

fn is_inline_code(text: &str, at: usize, mark: &str) -> bool {
    text[..at].ends_with('`') && text[at + mark.len()..].starts_with('`')
}

fn starts_sentence(before: &str) -> bool {
    let before = before.trim_end_matches([' ', '\t']);
    before.is_empty() || before.ends_with(['\n', '.', '!', '?'])
}

/// Whether the words before and after a mark are those of one sentence.
fn is_in_sentence(before: &str, after: &str) -> bool {
    let follows_word = before.ends_with([' ', '(', '\'', '‘', '*']) && !starts_sentence(before);
    let goes_on = after.starts_with(['.', ',', ';', ':', ')', '?', '!', '\'', '’', '*'])
        || after
            .strip_prefix(' ')
            .is_some_and(|rest| rest.starts_with(char::is_lowercase));
    follows_word && goes_on
}

/// Refuses a reply that says nothing, or that has a call to one of `tools` in its text.
pub fn check(reply: &Reply, tools: Option<&ToolOffer>) -> Result<(), ModelError> {
    if reply.calls.is_empty() && !reply.text.chars().any(is_visible) {
        return Err(ModelError::Empty);
    }
    let Some(tools) = tools else { return Ok(()) };
    let names: Vec<&str> = tools.adapted().map(|tool| tool.name.as_str()).collect();
    // Some endpoints read a call and still leave it in the text.
    let was_read = |at: &usize| {
        reply
            .calls
            .iter()
            .any(|call| start_of(&reply.text[*at..]).contains(&call.name))
    };
    match calls_in(&reply.text, &names).into_iter().find(|at| !was_read(at)) {
        Some(at) => Err(ModelError::CallInText {
            call: text::excerpt(&reply.text[at..], 200),
        }),
        None => Ok(()),
    }
}

/// Whether the text holds a tool call in the form of a chat template.
pub fn has_call(text: &str) -> bool {
    !calls_in(text, &[]).is_empty()
}

fn is_visible(c: char) -> bool {
    !c.is_whitespace() && !c.is_control() && !matches!(c, '\u{200b}'..='\u{200d}' | '\u{feff}')
}

/// Where the calls in a text start.
fn calls_in(text: &str, tools: &[&str]) -> Vec<usize> {
    if is_bare_call(text, tools) {
        return vec![0];
    }
    if !text.contains(['<', '[', '=', '`']) {
        return Vec::new();
    }
    let quoted = quoted_parts(text);
    let is_meant = |at: &usize| match part_at(&quoted, *at) {
        // Small models put their calls in a fence, but an example there calls no tool that is on offer.
        Some(part) if text[part.clone()].starts_with("```") => tools
            .iter()
            .any(|tool| start_of(&text[*at..]).contains(&format!("\"{tool}\""))),
        Some(_) => false,
        None => true,
    };
    CALL.find_iter(text).map(|call| call.start()).filter(is_meant).collect()
}

/// Enough of a call to hold the tool's name.
fn start_of(call: &str) -> &str {
    match call.char_indices().nth(200) {
        Some((end, _)) => &call[..end],
        None => call,
    }
}

/// Whether the whole text is JSON such as `{"name": "search", "arguments": {}}`.
fn is_bare_call(text: &str, tools: &[&str]) -> bool {
    let unfenced = text.trim_start_matches("```json").trim_matches('`');
    let Ok(json) = serde_json::from_str::<Value>(unfenced) else {
        return false;
    };
    let call = json.get(0).unwrap_or(&json);
    let names_tool = call["name"].as_str().is_some_and(|name| tools.contains(&name));
    let has_arguments = call.get("arguments").or(call.get("parameters")).is_some();
    // With a description it is the tool's definition, which a user may ask for.
    names_tool && has_arguments && call.get("description").is_none()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn reasoning_goes_and_the_answer_stays(
            marks in prop::sample::select(&REASONING[..]),
            thought in "[a-zé界 \n.\"{<]{0,30}",
            answer in "[A-Z][a-zé界 .\"{<]{0,30}[.]",
        ) {
            let (open, close) = marks;
            prop_assert_eq!(&without_reasoning(&format!("{open}{thought}{close}{answer}")), &answer);
            prop_assert_eq!(without_reasoning(&format!("{open}{thought}")), "");
            let mention = format!("Write `{open}` and `{close}`. {answer}");
            prop_assert_eq!(&without_reasoning(&mention), &mention);
        }

        #[test]
        fn no_mix_of_marks_panics(text in "(<think>|</think>|◁think▷|◁/think▷|<tool_call>|```|[`\"é. \n{]){0,12}") {
            prop_assert!(without_reasoning(&text).len() <= text.len());
            prop_assert!(calls_in(&text, &["é"]).iter().all(|at| text.is_char_boundary(*at)));
        }
    }
}
