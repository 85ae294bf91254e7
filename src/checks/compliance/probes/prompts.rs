//! Getting prompts.

use serde_json::{Value, json};

use super::samples::spread;
use crate::checks::compliance::outcome::Outcome;
use crate::checks::compliance::sequence::ProbeSequence;
use crate::checks::words::quoted;
use crate::mcp::Listing;
use crate::mcp::verbatim::{MADE_UP, ProbeSession};

/// The arguments of a prompt that have a name.
pub fn arguments_of(prompt: &Value) -> impl Iterator<Item = &Value> {
    let all = prompt["arguments"].as_array().map_or(&[][..], Vec::as_slice);
    all.iter().filter(|argument| argument["name"].is_string())
}

fn required(prompt: &Value) -> impl Iterator<Item = &str> {
    let required = arguments_of(prompt).filter(|argument| argument["required"] == true);
    required.filter_map(|argument| argument["name"].as_str())
}

pub async fn run(sequence: &mut ProbeSequence<'_>) {
    let run = sequence.run;
    if !run.require_capability("prompts", &["PROMPT-4", "PROMPT-5"]) {
        return;
    }
    let prompts: Vec<&Value> = run
        .items(Listing::Prompts)
        .iter()
        .filter(|prompt| prompt["name"].is_string())
        .collect();
    for prompt in spread(&prompts) {
        sequence
            .probe_always("PROMPT-2", async |session| get(session, prompt).await)
            .await;
    }
    sequence.probe("PROMPT-4", made_up_prompt).await;
    sequence
        .probe("PROMPT-5", async |session| without_arguments(session, &prompts).await)
        .await;
}

/// A result is judged with all other frames.
async fn get(session: &ProbeSession, prompt: &Value) -> Outcome {
    // "1" passes for a number as well as for text.
    let arguments: Value = required(prompt).map(|name| (name, "1")).collect();
    let question = session.question("prompts/get", json!({"name": prompt["name"], "arguments": arguments}));
    let answer = question.sample().with_progress().send().await;
    Outcome::skipped(format!("with our arguments, `prompts/get` got {}", answer.outcome()))
}

async fn made_up_prompt(session: &ProbeSession) -> Outcome {
    let answer = session.ask("prompts/get", json!({"name": MADE_UP})).await;
    Outcome::expect_code(&answer, -32602, "a made-up prompt")
}

async fn without_arguments(session: &ProbeSession, prompts: &[&Value]) -> Outcome {
    let Some(prompt) = prompts.iter().find(|prompt| required(prompt).next().is_some()) else {
        return Outcome::skipped("no prompt has a required argument");
    };
    let name = prompt["name"].as_str().unwrap_or_default();
    let answer = session.ask("prompts/get", json!({"name": name, "arguments": {}})).await;
    Outcome::expect_code(&answer, -32602, &format!("{} without its arguments", quoted(name)))
}
