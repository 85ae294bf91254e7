//! Makes a recording of the requests in a stored run.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::format::Recording;
use crate::record::{ActionKind, CaseResult, McpCall, Phase, Run, StepRecord, ToolCall, Trial};
use crate::toolbox::exact;

/// JSON-RPC's code for an error of which no more is known.
const INTERNAL_ERROR: i64 = -32603;

impl Recording {
    /// With what its servers listed, and no steps yet.
    pub fn of_run(run: &Run) -> Self {
        Self {
            server_name: run
                .servers()
                .next()
                .and_then(|server| server.own_name())
                .map(str::to_owned),
            instructions: run.tool_lists.iter().find_map(|list| list.instructions.clone()),
            tools: run.tool_lists.iter().flat_map(|list| list.tools.clone()).collect(),
            ..Self::new()
        }
    }

    pub fn steps_of(result: &CaseResult) -> impl Iterator<Item = McpCall> {
        result.trials.iter().flat_map(requests_of_trial)
    }
}

/// In the order in which they were made. Where times are missing, the agent's calls follow the setup.
fn requests_of_trial(trial: &Trial) -> Vec<McpCall> {
    let timed_step = |step: &StepRecord| {
        let request = with_exact_reply(request_of_step(step)?, step.reply_text.as_deref());
        Some((step.timestamp, request))
    };
    let timed_call = |call: &ToolCall| {
        let request = with_exact_reply(request_of_call(call)?, call.reply_text.as_deref());
        Some((call.timestamp, request))
    };
    let mut timed = Vec::new();
    timed.extend(
        trial
            .steps
            .iter()
            .filter(|step| step.phase == Phase::Setup)
            .filter_map(timed_step),
    );
    timed.extend(trial.calls().filter_map(timed_call));
    timed.extend(
        trial
            .steps
            .iter()
            .filter(|step| step.phase != Phase::Setup)
            .filter_map(timed_step),
    );
    timed.sort_by_key(|(timestamp, _)| *timestamp);
    timed.into_iter().map(|(_, request)| request).collect()
}

/// Takes the reply from its text, as the server spelt it, if parsing has rounded a number in it.
pub fn with_exact_reply(mut request: McpCall, reply_text: Option<&str>) -> McpCall {
    if let Some(Cow::Owned(protected)) = reply_text.map(exact::protect)
        && let Ok(exact_reply) = serde_json::from_str(&protected)
        && let Some(reply) = request.result.as_mut().or(request.error.as_mut())
    {
        *reply = exact_reply;
    }
    request
}

/// `None` unless the server answered it.
pub fn request_of_call(call: &ToolCall) -> Option<McpCall> {
    if call.result.is_none() && call.rpc_error.is_none() {
        return None;
    }
    let ((kind, subject), arguments) = call.action()?;
    let (method, params) = method_and_params(kind, subject, arguments)?;
    Some(McpCall {
        method,
        params,
        result: call.result.clone(),
        error: call.rpc_error.clone(),
        ms: call.execution_time_ms,
    })
}

fn request_of_step(step: &StepRecord) -> Option<McpCall> {
    let (kind, subject) = step.action()?;
    let (method, params) = method_and_params(kind, subject, &step.input_params.value())?;
    let mut request = McpCall {
        method,
        params,
        ms: step.execution_time_ms,
        ..McpCall::default()
    };
    match step.result.value() {
        Value::Null => {
            let code = step.error_code.unwrap_or(INTERNAL_ERROR);
            request.error = Some(json!({"code": code, "message": step.error.as_ref()?}));
        }
        result => request.result = Some(result),
    }
    Some(request)
}

fn method_and_params(kind: ActionKind, subject: &str, arguments: &Value) -> Option<(String, Value)> {
    match kind {
        ActionKind::Call => Some((
            "tools/call".to_owned(),
            json!({"name": subject, "arguments": arguments}),
        )),
        ActionKind::Prompt => Some((
            "prompts/get".to_owned(),
            json!({"name": subject, "arguments": arguments}),
        )),
        ActionKind::Read => Some(("resources/read".to_owned(), json!({"uri": subject}))),
        _ => None,
    }
}
