//! What a rewrite may learn from: the server's tools, and what happened in one run of the training cases.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::pool::PooledCase;
use crate::mcp::Tool;
use crate::record::{CaseResult, CauseKind, Speaker, Status, ToolCall, Trial};
use crate::util::text;

/// Enough to show each kind of mistake, and short enough for a small model.
const MAX_FAILURES: usize = 12;
const MAX_SUCCESSES: usize = 6;
const MAX_RESULTS_OF_TOOL: usize = 2;
const MAX_CALLS_SHOWN: usize = 6;
const MAX_REQUEST_CHARS: usize = 400;
const MAX_RESULT_CHARS: usize = 300;

/// A server as it words itself.
#[derive(Default)]
pub struct ServerTexts {
    pub instructions: Option<String>,
    /// Those that an agent is offered.
    pub tools: Vec<Tool>,
}

impl ServerTexts {
    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }
}

/// One trial, as the rewriter is told of it.
pub struct Example {
    /// Those that it expected or called.
    pub tools: Vec<String>,
    pub shown: Value,
    pub may_be_about_arguments: bool,
}

#[derive(Default)]
pub struct Evidence {
    pub failures: Vec<Example>,
    pub successes: Vec<Example>,
    /// The starts of what each tool has answered.
    pub results: BTreeMap<String, BTreeSet<String>>,
    /// The arguments that cases expect, or that a tool has taken, by tool.
    pub arguments: BTreeMap<String, BTreeSet<String>>,
    /// All that users said.
    pub requests: BTreeSet<String>,
}

impl Evidence {
    pub fn of<'a>(results: impl Iterator<Item = (&'a PooledCase, &'a CaseResult)>) -> Self {
        let mut evidence = Self::default();
        for (case, result) in results {
            evidence.add_expected_arguments(case);
            for trial in &result.trials {
                evidence.add_observations(trial);
            }
            let with_status = |status| result.trials.iter().find(|trial| trial.status == status);
            if let Some(trial) = with_status(Status::Failed) {
                evidence.failures.push(example(case, trial));
            } else if let Some(trial) = with_status(Status::Passed) {
                evidence.successes.push(example(case, trial));
            }
        }
        evidence.failures = varied(evidence.failures, MAX_FAILURES);
        let involved = evidence.involved_tools();
        evidence
            .successes
            .retain(|success| success.tools.iter().any(|tool| involved.contains(tool)));
        evidence.successes = varied(evidence.successes, MAX_SUCCESSES);
        evidence
    }

    /// The tools that a failure expected or called.
    pub fn involved_tools(&self) -> BTreeSet<String> {
        self.failures.iter().flat_map(|failure| failure.tools.clone()).collect()
    }

    fn add_expected_arguments(&mut self, case: &PooledCase) {
        let Some(expected) = &case.first_call else { return };
        for tool in &expected.tools {
            let known = self.arguments.entry(tool.clone()).or_default();
            known.extend(expected.arguments.iter().map(Value::to_string));
        }
    }

    fn add_observations(&mut self, trial: &Trial) {
        self.requests.extend(requests(trial).map(str::to_owned));
        for call in trial.calls().filter(|call| call.sent) {
            let results = self.results.entry(call.tool_name.clone()).or_default();
            if results.len() < MAX_RESULTS_OF_TOOL {
                results.insert(text::excerpt(&call.outcome(), MAX_RESULT_CHARS));
            }
            if call.error.is_none() {
                let known = self.arguments.entry(call.tool_name.clone()).or_default();
                known.insert(call.input_params.to_string());
            }
        }
    }
}

fn requests(trial: &Trial) -> impl Iterator<Item = &str> {
    let of_user = trial.turns.iter().filter(|turn| turn.speaker == Speaker::User);
    of_user.map(|turn| turn.message.as_str())
}

fn example(case: &PooledCase, trial: &Trial) -> Example {
    let request = requests(trial).collect::<Vec<_>>().join(" / ");
    let calls: Vec<String> = trial.calls().take(MAX_CALLS_SHOWN).map(describe_call).collect();
    let mut shown = json!({"request": text::excerpt(&request, MAX_REQUEST_CHARS)});
    let mut tools = Vec::new();
    if let Some(expected) = &case.first_call {
        tools.clone_from(&expected.tools);
        shown["right_call"] = json!(expected.words);
    }
    if trial.status == Status::Failed || case.first_call.is_none() {
        shown["agent_called"] = json!(calls);
    }
    if trial.status == Status::Failed && case.first_call.is_none() {
        shown["failure"] = json!(text::excerpt(&trial.message, MAX_REQUEST_CHARS));
    }
    tools.extend(trial.missed.iter().map(|missed| missed.tool.clone()));
    tools.extend(trial.calls().map(|call| call.tool_name.clone()));
    let cause = trial.cause.as_ref().map(|cause| cause.kind);
    Example {
        tools,
        shown,
        may_be_about_arguments: !matches!(cause, Some(CauseKind::WrongTool | CauseKind::NoToolCalled)),
    }
}

fn describe_call(call: &ToolCall) -> String {
    let mut words = format!("{} {}", call.tool_name, call.input_params);
    if let Some(problem) = call.error.as_ref().or(call.invalid_arguments.as_ref()) {
        words += &format!(" → {problem}");
    }
    text::excerpt(&words, MAX_RESULT_CHARS)
}

/// At most `limit`, with one about each tool before a second about any.
fn varied(examples: Vec<Example>, limit: usize) -> Vec<Example> {
    let mut seen = BTreeMap::<Option<String>, usize>::new();
    let mut ranked = Vec::new();
    for example in examples {
        let earlier = seen.entry(example.tools.first().cloned()).or_default();
        *earlier += 1;
        ranked.push((*earlier, example));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().take(limit).map(|(_, example)| example).collect()
}
