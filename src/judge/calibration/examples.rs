//! Labelled transcripts: JSON lines with messages in the shape of Chat Completions.

use std::path::Path;

use serde_json::Value;

use crate::record::{Speaker, ToolCall, Trial, Turn, Verdict};
use crate::util::{files, json, secrets};

const MAX_FILE_BYTES: u64 = 256 << 20;

pub struct Example {
    pub id: String,
    pub label: Verdict,
    /// Its turns and criteria.
    pub trial: Trial,
}

pub fn read_file(path: &Path) -> Result<Vec<Example>, String> {
    let shown = path.display();
    let written = files::read_text(path, MAX_FILE_BYTES).map_err(|error| format!("cannot read {shown}: {error}"))?;
    let read = |(line, number): (&str, usize)| {
        let row = serde_json::from_str(line).map_err(|error| {
            format!("the line is not JSON from column {} on; write one whole object on each line", error.column())
        });
        row.and_then(|row| Example::read(&secrets::redacted_json(row), number))
            .map_err(|why| format!("{shown}:{number}: {why}"))
    };
    written
        .replace("\r\n", "\n")
        .split(['\n', '\r'])
        .zip(1..)
        .filter(|(line, _)| !line.trim().is_empty())
        .map(read)
        .collect()
}

fn get<'a>(object: &'a Value, key: &str) -> &'a Value {
    let mut fields = object.as_object().into_iter().flatten();
    fields.find(|(own, _)| own.trim().eq_ignore_ascii_case(key)).map_or(&Value::Null, |(_, value)| value)
}

fn word(value: &Value) -> String {
    json::as_text(value).trim().to_lowercase()
}

fn text_of(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::Array(parts) => {
            parts.iter().map(|part| json::as_text(part.get("text").unwrap_or(part))).collect::<Vec<_>>().join("\n")
        }
        other => json::as_text(other).into_owned(),
    }
}

impl Example {
    pub(super) fn read(row: &Value, number: usize) -> Result<Self, String> {
        let label = match word(get(row, "label")).as_str() {
            "pass" | "passed" => Verdict::Pass,
            "fail" | "failed" => Verdict::Fail,
            _ => return Err("`label` has to be \"pass\" or \"fail\"".to_owned()),
        };
        let criteria = json::one_or_all(get(row, "success_criteria")).iter();
        let criteria: Option<Vec<String>> =
            criteria.map(|one| one.as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned)).collect();
        let success_criteria =
            criteria.filter(|all| !all.is_empty()).ok_or("`success_criteria` has to be a text, or a list of texts")?;
        let turns = read_turns(get(row, "messages").as_array().map_or(&[], Vec::as_slice))?;
        if turns.is_empty() {
            return Err("`messages` has to be a list of messages, each with `role` and `content`".to_owned());
        }
        let id = Some(text_of(get(row, "id"))).filter(|id| !id.is_empty()).unwrap_or_else(|| format!("line {number}"));
        Ok(Self { id, label, trial: Trial { turns, success_criteria, ..Trial::default() } })
    }
}

/// The judge sees no system prompt in a run either, so it is left out.
fn read_turns(messages: &[Value]) -> Result<Vec<Turn>, String> {
    let (mut turns, mut waiting) = (Vec::<Turn>::new(), Vec::new());
    for (message, number) in messages.iter().zip(1..) {
        let (content, turn_number) =
            (text_of(get(message, "content")), turns.last().map_or(0, |turn| turn.turn_number));
        match word(get(message, "role")).as_str() {
            "system" | "developer" => {}
            "user" => turns.push(Turn { turn_number: turn_number + 1, message: content, ..Turn::default() }),
            "assistant" => {
                let mut turn =
                    turns.pop_if(|turn| turn.speaker == Speaker::Agent && turn.message.is_empty()).unwrap_or_default();
                let calls = get(message, "tool_calls").as_array().map_or(&[][..], Vec::as_slice);
                let mut said = Some(content).filter(|said| !said.is_empty());
                // Ids repeat in real logs, so a result belongs to a call of the message before it.
                waiting =
                    calls.iter().zip(turn.tool_calls.len()..).map(|(call, index)| (get(call, "id"), index)).collect();
                turn.tool_calls.extend(calls.iter().map(|call| read_call(get(call, "function"), said.take())));
                turns.push(Turn { turn_number, speaker: Speaker::Agent, message: said.unwrap_or_default(), ..turn });
            }
            "tool" => {
                let own = waiting.iter().position(|(id, _)| *id == get(message, "tool_call_id")).unwrap_or(0);
                let index = (own < waiting.len()).then(|| waiting.remove(own).1);
                let call = index.and_then(|index| turns.last_mut()?.tool_calls.get_mut(index));
                let call =
                    call.ok_or_else(|| format!("message {number} is a tool's result, and no call is waiting for it"))?;
                (call.error, call.result) =
                    (None, Some(serde_json::json!({"content": [{"type": "text", "text": content}]})));
            }
            _ => return Err(format!("the `role` of message {number} has to be user, assistant, tool or system")),
        }
    }
    Ok(turns)
}

fn read_call(function: &Value, said_before: Option<String>) -> ToolCall {
    let arguments = get(function, "arguments");
    ToolCall {
        said_before,
        tool_name: text_of(get(function, "name")),
        input_params: arguments.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(arguments.clone()),
        error: Some("no result arrived".to_owned()),
        sent: true,
        ..ToolCall::default()
    }
}
