//! Reads labelled transcripts: JSON lines with messages in the shape of Chat Completions.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::example::Example;
use crate::record::{CriterionKind, Speaker, SuccessCriterion, ToolCall, Trial, Turn, Verdict};
use crate::util::{UserError, files, json, secrets};

const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ExampleFileError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}:{line}: {cause}", path.display())]
    BadLine {
        path: PathBuf,
        line: usize,
        cause: ExampleError,
    },
}

impl UserError for ExampleFileError {}

#[derive(Debug, thiserror::Error)]
pub enum ExampleError {
    #[error("the line is not JSON from column {column} on; write one whole object on each line")]
    NotJson { column: usize },
    #[error("`label` has to be \"pass\" or \"fail\"")]
    BadLabel,
    #[error("`success_criteria` has to be a text, an object with `text` and `kind`, or a list of those")]
    BadCriteria,
    #[error("the `kind` of a criterion has to be action, fact, words or absence")]
    BadKind,
    #[error("`messages` has to be a list of messages, each with `role` and `content`")]
    NoMessages,
    #[error("message {number} is a tool's result, and no call is waiting for it")]
    ResultWithoutCall { number: usize },
    #[error("the `role` of message {number} has to be user, assistant, tool or system")]
    UnknownRole { number: usize },
}

pub fn read_file(path: &Path) -> Result<Vec<Example>, ExampleFileError> {
    let written = files::read_text(path, MAX_FILE_BYTES).map_err(|cause| ExampleFileError::Unreadable {
        path: path.to_owned(),
        cause,
    })?;
    let written = written.replace("\r\n", "\n");
    let mut examples = Vec::new();
    for (line, text) in (1..).zip(written.split(['\n', '\r'])) {
        if text.trim().is_empty() {
            continue;
        }
        let example = read_line(text, line);
        examples.push(example.map_err(|cause| ExampleFileError::BadLine {
            path: path.to_owned(),
            line,
            cause,
        })?);
    }
    Ok(examples)
}

fn read_line(text: &str, line: usize) -> Result<Example, ExampleError> {
    let row = serde_json::from_str(text).map_err(|error| ExampleError::NotJson { column: error.column() })?;
    let mut example = read_example(&secrets::redacted_json(row))?;
    if example.id.is_empty() {
        example.id = format!("line {line}");
    }
    Ok(example)
}

pub fn read_example(row: &Value) -> Result<Example, ExampleError> {
    let label = match lower_case_word(field(row, "label")).as_str() {
        "pass" | "passed" => Verdict::Pass,
        "fail" | "failed" => Verdict::Fail,
        _ => return Err(ExampleError::BadLabel),
    };
    let success_criteria = read_criteria(field(row, "success_criteria"))?;
    let turns = read_turns(list_of(field(row, "messages")))?;
    Ok(Example {
        id: text_of(field(row, "id")),
        label,
        trial: Trial {
            turns,
            success_criteria,
            ..Trial::default()
        },
    })
}

fn read_criteria(written: &Value) -> Result<Vec<SuccessCriterion>, ExampleError> {
    let mut criteria = Vec::new();
    for criterion in json::one_or_all(written) {
        let text = criterion.as_str().or(field(criterion, "text").as_str());
        let text = text
            .filter(|text| !text.trim().is_empty())
            .ok_or(ExampleError::BadCriteria)?;
        let kind = match field(criterion, "kind") {
            Value::Null => None,
            name => Some(CriterionKind::named(&json::as_text(name)).ok_or(ExampleError::BadKind)?),
        };
        criteria.push(SuccessCriterion {
            text: text.to_owned(),
            kind,
        });
    }
    if criteria.is_empty() {
        Err(ExampleError::BadCriteria)
    } else {
        Ok(criteria)
    }
}

fn read_turns(messages: &[Value]) -> Result<Vec<Turn>, ExampleError> {
    let mut reader = TurnReader::default();
    for (number, message) in (1..).zip(messages) {
        let content = text_of(field(message, "content"));
        match lower_case_word(field(message, "role")).as_str() {
            // The judge sees no system prompt in a run either.
            "system" | "developer" => {}
            "user" => reader.add_user_message(content),
            "assistant" => reader.add_agent_message(content, list_of(field(message, "tool_calls"))),
            "tool" => {
                let call = reader.take_waiting_call(field(message, "tool_call_id"));
                let call = call.ok_or(ExampleError::ResultWithoutCall { number })?;
                call.error = (*field(message, "is_error") == true).then(|| content.clone());
                call.result = Some(json!({"content": [{"type": "text", "text": content}]}));
            }
            _ => return Err(ExampleError::UnknownRole { number }),
        }
    }
    if reader.turns.is_empty() {
        Err(ExampleError::NoMessages)
    } else {
        Ok(reader.turns)
    }
}

#[derive(Default)]
struct TurnReader<'a> {
    turns: Vec<Turn>,
    /// Ids repeat in real logs, so only the calls of the agent's latest message can get a result.
    waiting: Vec<WaitingCall<'a>>,
}

struct WaitingCall<'a> {
    id: &'a Value,
    /// Among the calls of its turn.
    index: usize,
}

impl<'a> TurnReader<'a> {
    fn turn_number(&self) -> usize {
        self.turns.last().map_or(0, |turn| turn.turn_number)
    }

    fn add_user_message(&mut self, message: String) {
        self.turns.push(Turn {
            turn_number: self.turn_number() + 1,
            message,
            ..Turn::default()
        });
    }

    /// The agent's turn goes on until it says something without a call.
    fn add_agent_message(&mut self, content: String, calls: &'a [Value]) {
        let turn_number = self.turn_number();
        let unfinished = self
            .turns
            .pop_if(|turn| turn.speaker == Speaker::Agent && turn.message.is_empty());
        let mut turn = unfinished.unwrap_or(Turn {
            turn_number,
            speaker: Speaker::Agent,
            ..Turn::default()
        });
        let mut said = if content.is_empty() { None } else { Some(content) };
        self.waiting.clear();
        for call in calls {
            self.waiting.push(WaitingCall {
                id: field(call, "id"),
                index: turn.tool_calls.len(),
            });
            turn.tool_calls.push(read_call(field(call, "function"), said.take()));
        }
        turn.message = said.unwrap_or_default();
        self.turns.push(turn);
    }

    /// The call with this id, or else the first that is waiting.
    fn take_waiting_call(&mut self, id: &Value) -> Option<&mut ToolCall> {
        if self.waiting.is_empty() {
            return None;
        }
        let position = self.waiting.iter().position(|call| call.id == id).unwrap_or(0);
        let index = self.waiting.remove(position).index;
        self.turns.last_mut()?.tool_calls.get_mut(index)
    }
}

fn read_call(function: &Value, said_before: Option<String>) -> ToolCall {
    let arguments = field(function, "arguments");
    let parsed = arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
    ToolCall {
        said_before,
        tool_name: text_of(field(function, "name")),
        input_params: parsed.unwrap_or_else(|| arguments.clone()),
        error: Some("no result arrived".to_owned()),
        sent: true,
        ..ToolCall::default()
    }
}

/// The field, whatever the letter case of its key, or null.
fn field<'a>(object: &'a Value, wanted: &str) -> &'a Value {
    let Value::Object(fields) = object else {
        return &Value::Null;
    };
    let found = fields.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(wanted));
    found.map_or(&Value::Null, |(_, value)| value)
}

fn list_of(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

fn lower_case_word(value: &Value) -> String {
    json::as_text(value).trim().to_lowercase()
}

fn text_of(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::Array(parts) => {
            let texts: Vec<_> = parts
                .iter()
                .map(|part| json::as_text(part.get("text").unwrap_or(part)))
                .collect();
            texts.join("\n")
        }
        other => json::as_text(other).into_owned(),
    }
}
