//! A run as OpenTelemetry traces, one for each trial: lines of OTLP/JSON, with the GenAI and MCP conventions.
//! Messages, arguments and results stay out, as those conventions ask.

use std::io::{self, Write};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::reporter::{Reporter, Spool};
use super::words;
use crate::record::{ActionKind, CaseResult, ModelRequestRecord, Run, Status, StepRecord, ToolCall, Trial};
use crate::util::text;

/// Keeps a request far below the 4 MiB that collectors take.
const SPANS_PER_LINE: usize = 2000;
const INTERNAL: u8 = 1;
const CLIENT: u8 = 3;

pub struct Otlp<'a> {
    run: &'a Run,
    spans: Vec<Value>,
    lines: Spool,
}

struct Span {
    name: String,
    kind: u8,
    start: Timestamp,
    seconds: f64,
    attributes: Value,
    error: Option<String>,
}

fn attributes(all: &Value) -> Value {
    let typed = |value: &Value| match value {
        Value::String(text) => Some(json!({"stringValue": text})),
        Value::Bool(is_so) => Some(json!({"boolValue": is_so})),
        Value::Number(number) => Some(json!({"intValue": number.to_string()})),
        _ => None,
    };
    all.as_object()
        .into_iter()
        .flatten()
        .filter_map(|(key, value)| Some(json!({"key": key, "value": typed(value)?})))
        .collect()
}

impl Span {
    fn encode(&self, trace_id: &str, id: &str, parent: &str) -> Value {
        let start = self.start.as_nanosecond();
        json!({
            "traceId": trace_id, "spanId": id, "parentSpanId": parent, "name": self.name, "kind": self.kind,
            "startTimeUnixNano": start.to_string(), "endTimeUnixNano": (start + (self.seconds * 1e9) as i128).to_string(),
            "attributes": attributes(&self.attributes),
            "status": self.error.as_ref().map_or(json!({}), |message| json!({"code": 2, "message": message})),
        })
    }

    fn of_model(asked: &ModelRequestRecord) -> Self {
        let (provider, model) = asked.model.split_once('/').unwrap_or_default();
        let provider = match provider {
            "openai-chat" | "openai-responses" => "openai",
            "gemini" => "gcp.gemini",
            "azure" => "azure.ai.openai",
            other => other,
        };
        let attributes = json!({
            "gen_ai.operation.name": "chat", "gen_ai.provider.name": provider, "gen_ai.request.model": model, "mcp_t.role": asked.role,
            "gen_ai.usage.input_tokens": asked.usage.input_tokens, "gen_ai.usage.output_tokens": asked.usage.output_tokens,
        });
        Self {
            name: format!("chat {model}"),
            kind: CLIENT,
            start: asked.timestamp,
            seconds: asked.usage.seconds,
            attributes,
            error: None,
        }
    }

    /// `action` is a step's, with what it names.
    fn of_request(
        (action, subject): (ActionKind, &str),
        start: Timestamp,
        ms: f64,
        error: Option<&String>,
        has_result: bool,
    ) -> Option<Self> {
        let (method, target, mut attributes) = match action {
            ActionKind::Call => {
                ("tools/call", subject, json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": subject}))
            }
            ActionKind::Prompt => ("prompts/get", subject, json!({"gen_ai.prompt.name": subject})),
            ActionKind::Read => ("resources/read", "", json!({"mcp.resource.uri": subject})),
            ActionKind::Send => (subject, "", json!({})),
            _ => return None,
        };
        attributes["mcp.method.name"] = method.into();
        attributes["error.type"] = error.map(|_| if has_result { "tool_error" } else { "_OTHER" }).into();
        let name = format!("{method} {target}").trim_end().to_owned();
        Some(Self {
            name,
            kind: CLIENT,
            start,
            seconds: ms / 1000.0,
            attributes,
            error: error.map(|error| words::first_line(error)),
        })
    }

    fn of_call(call: &ToolCall) -> Option<Self> {
        let (action, _) = call.action()?;
        Self::of_request(action, call.timestamp?, call.execution_time_ms, call.error.as_ref(), call.result.is_some())
    }

    fn of_step(step: &StepRecord) -> Option<Self> {
        let error =
            step.error.as_ref().or((step.status != Status::Passed && step.result.is_none()).then_some(&step.message));
        Self::of_request(step.action()?, step.timestamp?, step.execution_time_ms, error, !step.result.is_none())
    }
}

impl<'a> Otlp<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self { run, spans: Vec::new(), lines: Spool::new() }
    }

    fn add_trial(&mut self, entry: &CaseResult, trial: &Trial) -> io::Result<()> {
        let (name, start) = (self.run.name_of(entry), trial.timestamp.unwrap_or(self.run.timestamp));
        let derived = || {
            (0..4).map(|part| text::short_hash(&format!("{part}{}{name}{}", self.run.run_id, trial.number))).collect()
        };
        let trace_id: String = trial.trace_id.clone().unwrap_or_else(derived);
        let result = [Some("pass"), Some("fail"), None, None][trial.status as usize];
        let attributes = json!({
            "test.suite.name": entry.suite_id, "test.case.name": entry.test_id, "test.case.result.status": result, "mcp_t.status": trial.status,
            "mcp_t.run.id": self.run.run_id, "mcp_t.trial": trial.number.max(1), "mcp_t.replayed": entry.replayed,
            "mcp_t.cause": trial.cause.as_ref().map(|cause| cause.kind),
        });
        let error = (trial.status != Status::Passed).then(|| words::first_line(&trial.message));
        let root = &trace_id[..trace_id.floor_char_boundary(16)];
        self.spans.push(
            Span { name, kind: INTERNAL, start, seconds: trial.execution_time, attributes, error }
                .encode(&trace_id, root, ""),
        );
        let requests = trial.steps.iter().filter_map(Span::of_step).chain(trial.calls().filter_map(Span::of_call));
        for span in requests.chain(trial.model_requests.iter().map(Span::of_model)) {
            self.spans.push(span.encode(&trace_id, &Trial::span_id(&trace_id, span.start), root));
            self.flush(SPANS_PER_LINE)?;
        }
        self.flush(SPANS_PER_LINE)
    }

    fn flush(&mut self, at_least: usize) -> io::Result<()> {
        if self.spans.len() < at_least {
            return Ok(());
        }
        let (version, spans) = (&self.run.mcp_t_version, std::mem::take(&mut self.spans));
        let resource = json!({"attributes": attributes(&json!({"service.name": "mcp-t", "service.version": version}))});
        let scope = json!({"scope": {"name": "mcp-t", "version": version}, "spans": spans});
        writeln!(self.lines.0, "{}", json!({"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]}))
    }
}

impl Reporter for Otlp<'_> {
    fn add(&mut self, entry: &CaseResult) -> io::Result<()> {
        entry
            .trials
            .iter()
            .filter(|trial| trial.status != Status::Skipped)
            .try_for_each(|trial| self.add_trial(entry, trial))
    }

    fn write(mut self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        self.flush(1)?;
        self.lines.pour(out)
    }
}
