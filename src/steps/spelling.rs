//! Tells a typo in a step from a test of an unknown tool or prompt. A server refuses both alike.

use serde_json::Value;

use crate::expect::{ExpectedError, UnmatchedName};
use crate::gateway::ToolGateway;
use crate::mcp::{Listing, NoRequestHandler, Tool};
use crate::record::Failure;
use crate::servers::Connection;
use crate::suite::{Action, Step};

/// What a step asks the server for by name.
#[derive(Clone, Copy)]
pub enum Named<'a> {
    Tool(&'a str),
    Prompt(&'a str),
}

impl<'a> Named<'a> {
    pub fn of(action: &'a Action) -> Option<Self> {
        match action {
            Action::Call { tool, .. } => Some(Self::Tool(tool)),
            Action::Prompt { name, .. } => Some(Self::Prompt(name)),
            Action::Send { method, params } => {
                let name = params.get("name").and_then(Value::as_str).unwrap_or_default();
                match method.as_str() {
                    "tools/call" => Some(Self::Tool(name)),
                    "prompts/get" => Some(Self::Prompt(name)),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

/// After a refusal: an error if it passes for the expected one only because the step misspells a name.
pub async fn check(
    gateway: &ToolGateway<'_>,
    step: &Step,
    connection: &Connection,
    tools: &[Tool],
) -> Result<(), Failure> {
    let (noun, written, known): (&str, &str, Vec<String>) = match Named::of(&step.action) {
        Some(Named::Tool(name)) => ("tool", name, tools.iter().map(|tool| tool.name.clone()).collect()),
        Some(Named::Prompt(name)) => ("prompt", name, prompt_names(connection).await),
        None => return Ok(()),
    };
    let known: Vec<&str> = known.iter().map(String::as_str).collect();
    if known.is_empty() || known.contains(&written) {
        return Ok(());
    }
    let name = UnmatchedName::new(written, &known);
    let is_deliberate = step
        .expect_error
        .as_ref()
        .is_some_and(|expected| is_about_name(expected, written));
    if is_deliberate {
        return Ok(());
    }
    if name.near_miss.is_none() {
        if step.expect_error.is_some() {
            let at = &step.at;
            gateway.state.warn(format!(
                "the server does not list `{written}`, so the error may be about that ({at})"
            ));
        }
        return Ok(());
    }
    let misspelling = format!("the server has no {noun} `{written}`; {}", name.advice);
    if step.expect_error.is_some() || step.allows_error {
        return Err(Failure::error(format!(
            "{misspelling} To test an unknown {noun}, use a name unlike the real ones, or put it in the expected `message`"
        )));
    }
    gateway.state.trial().misspelling = Some(misspelling);
    Ok(())
}

/// A code alone does not tell: servers answer an unknown name and a wrong argument with the same one.
fn is_about_name(expected: &ExpectedError, name: &str) -> bool {
    let pattern = expected.matches.as_ref().map(|pattern| pattern.as_str());
    let mut texts = expected.message.as_deref().into_iter().chain(pattern);
    expected.status.is_some() || texts.any(|text| text.contains(name))
}

async fn prompt_names(connection: &Connection) -> Vec<String> {
    let prompts = connection
        .client
        .list(Listing::Prompts, &mut NoRequestHandler)
        .await
        .unwrap_or_default();
    prompts
        .iter()
        .filter_map(|prompt| Some(prompt["name"].as_str()?.to_owned()))
        .collect()
}
