//! Makes a suite of steps out of a stored conversation.

use serde_json::{Map, Value, json};

use super::original::{Original, field, fields};
use super::pinner::{PinNote, Pinner};
use crate::author::ids::{slug, title};
use crate::author::new_file::NewFile;
use crate::author::scope::Destination;
use crate::record::{ActionKind, CaseResult, Phase, Run, Speaker, Status, StepRecord, ToolCall, Trial};
use crate::suite::SearchPath;
use crate::suite::file::{Problems, UNIQUE, escaped_json, literal_text, to_yaml};
use crate::util::json::Mask;
use crate::util::secrets;

const KEPT_OF_SUITE: &[&str] = &[
    "server",
    "servers",
    "auth_required",
    "environments",
    "default_environment",
    "redact",
    "isolation",
    "lock",
    "timeout_seconds",
    "services",
    "setup",
    "teardown",
];
const KEPT_BEFORE_STEPS: &[&str] = &[
    "tags",
    "lock",
    "timeout_seconds",
    "identity",
    "headers",
    "user_context",
    "services",
    "setup",
];
const KEPT_AFTER_STEPS: &[&str] = &["verify", "teardown"];

#[derive(Debug, thiserror::Error)]
#[error("the agent sent no call in `{case}`, so there is nothing to pin")]
struct NothingToPin {
    case: String,
}

impl crate::util::UserError for NothingToPin {}

pub struct Pinned {
    pub file: NewFile,
    pub notes: Vec<PinNote>,
}

/// Writes a suite that makes the trial's calls again, with the fixtures of its case.
pub fn pin_trial(
    run: &Run,
    result: &CaseResult,
    trial: &Trial,
    masks: &[Mask],
    destination: &Destination,
) -> Result<Pinned, Problems> {
    if !trial.calls().any(|call| call.sent) {
        return Err(NothingToPin {
            case: result.test_id.clone(),
        }
        .into());
    }
    let mut notes = Vec::new();
    let mut calls: Vec<ToolCall> = Vec::new();
    let original = Original::find(run, result).unwrap_or_else(|| {
        notes.push(PinNote::CaseIsGone);
        calls.extend(
            trial
                .steps
                .iter()
                .filter(|step| step.phase == Phase::Setup)
                .filter_map(as_call),
        );
        Original::default()
    });
    let mut fixtures = fields(&original.suite, KEPT_OF_SUITE);
    let mut case = case_before_steps(result, &original);
    let script = field(&original.case, "steps")
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default();

    let masks = [&original.masks, masks].concat();
    let variables = declared_variables(trial, &original, &json!([fixtures, case, script]));
    let mut pinner = Pinner::new(&masks, variables);
    let has_several_servers = fixtures.contains_key("servers");
    for call in calls.iter().chain(trial.calls().filter(|call| call.sent)) {
        pinner.add(
            call,
            if has_several_servers {
                call.server_name.as_deref()
            } else {
                None
            },
        );
    }
    case.insert("steps".to_owned(), replace_says(script, pinner.steps(), trial).into());
    case.extend(fields(&original.case, KEPT_AFTER_STEPS));
    if !has_several_servers && let Some(server) = &run.server_argument {
        fixtures.shift_insert(0, "server".to_owned(), server.as_str().into());
    }

    let id = destination.free_id(SearchPath::Suites, &format!("{}-pinned", slug(&result.test_id)))?;
    let description = format!(
        "The calls of {} in the run {}.",
        literal_text(&result.test_id),
        run.short_id()
    );
    let mut head = json!({"suite_id": id, "name": title(&id), "description": description});
    for (key, value) in fixtures {
        head[key] = value;
    }
    let file = NewFile::suite(
        &destination.scope,
        &id,
        &to_yaml(&head)?,
        &[secrets::redacted_json(case.into())],
    )?;
    file.write()?;

    notes.extend(pinner.notes());
    if trial.status != Status::Passed {
        notes.push(PinNote::DidNotPass);
    }
    notes.push(PinNote::HowToMask);
    Ok(Pinned { file, notes })
}

fn as_call(step: &StepRecord) -> Option<ToolCall> {
    let (ActionKind::Call, tool) = step.action()? else {
        return None;
    };
    let result = step.result.value();
    Some(ToolCall {
        tool_name: tool.to_owned(),
        input_params: step.input_params.value(),
        result: (!result.is_null()).then_some(result),
        ..ToolCall::default()
    })
}

fn case_before_steps(result: &CaseResult, original: &Original) -> Map<String, Value> {
    let mut case = Map::new();
    case.insert("test_id".to_owned(), literal_text(&result.test_id).into());
    if !original.row.is_empty() {
        case.insert("each".to_owned(), json!([escaped_json(original.row.clone().into())]));
    }
    case.extend(fields(&original.case, KEPT_BEFORE_STEPS));
    case
}

/// The trial's variables that the pinned case will have too, since what it keeps of the original saves or starts them.
fn declared_variables(trial: &Trial, original: &Original, kept: &Value) -> Map<String, Value> {
    let kept = kept.to_string();
    let mut variables = trial.values.as_object().cloned().unwrap_or_default();
    variables.retain(|name, _| {
        // A service named `db` gives the variable `db_url`.
        let as_key = format!("\"{}\":", name.trim_end_matches("_url"));
        name == UNIQUE || !original.row.contains_key(name) && kept.contains(&as_key)
    });
    variables
}

/// Each `say` of a script gives way to the calls that it led to.
fn replace_says(script: Vec<Value>, pinned: Vec<Value>, trial: &Trial) -> Vec<Value> {
    let mut pinned = pinned.into_iter();
    let mut replies = trial.turns.iter().filter(|turn| turn.speaker == Speaker::Agent);
    let mut steps = Vec::new();
    for step in script {
        if field(&step, "say").is_none() {
            steps.push(step);
        } else if let Some(reply) = replies.next() {
            let calls = reply.tool_calls.iter().filter(|call| call.sent).count();
            steps.extend(pinned.by_ref().take(calls));
        }
    }
    steps.extend(pinned);
    steps
}
