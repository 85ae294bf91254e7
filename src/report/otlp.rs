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
const STATUS_ERROR: u8 = 2;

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

/// The fields of an object as OTLP's typed pairs, without the nulls.
fn encode_attributes(attributes: &Value) -> Vec<Value> {
    let mut pairs = Vec::new();
    for (key, value) in attributes.as_object().into_iter().flatten() {
        let typed = match value {
            Value::String(text) => json!({"stringValue": text}),
            Value::Bool(flag) => json!({"boolValue": flag}),
            Value::Number(number) => json!({"intValue": number.to_string()}),
            _ => continue,
        };
        pairs.push(json!({"key": key, "value": typed}));
    }
    pairs
}

/// A request to the server, by a step or by the agent.
struct McpRequest<'a> {
    action: ActionKind,
    /// The tool, prompt, resource or method that the action names.
    subject: &'a str,
    start: Timestamp,
    ms: f64,
    error: Option<&'a str>,
    has_result: bool,
}

impl<'a> McpRequest<'a> {
    fn of_call(call: &'a ToolCall) -> Option<Self> {
        let ((action, subject), _) = call.action()?;
        Some(Self {
            action,
            subject,
            start: call.timestamp?,
            ms: call.execution_time_ms,
            error: call.error.as_deref(),
            has_result: call.result.is_some(),
        })
    }

    fn of_step(step: &'a StepRecord) -> Option<Self> {
        let (action, subject) = step.action()?;
        let has_result = !step.result.is_none();
        let error = match &step.error {
            None if step.status != Status::Passed && !has_result => Some(step.message.as_str()),
            error => error.as_deref(),
        };
        Some(Self {
            action,
            subject,
            start: step.timestamp?,
            ms: step.execution_time_ms,
            error,
            has_result,
        })
    }
}

impl Span {
    fn encode(&self, trace_id: &str, id: &str, parent: &str) -> Value {
        let start = self.start.as_nanosecond();
        let end = start + (self.seconds * 1e9) as i128;
        let status = match &self.error {
            Some(message) => json!({"code": STATUS_ERROR, "message": message}),
            None => json!({}),
        };
        json!({
            "traceId": trace_id,
            "spanId": id,
            "parentSpanId": parent,
            "name": self.name,
            "kind": self.kind,
            "startTimeUnixNano": start.to_string(),
            "endTimeUnixNano": end.to_string(),
            "attributes": encode_attributes(&self.attributes),
            "status": status,
        })
    }

    fn of_trial(run: &Run, result: &CaseResult, trial: &Trial) -> Self {
        let verdict = match trial.status {
            Status::Passed => Some("pass"),
            Status::Failed => Some("fail"),
            Status::Error | Status::Skipped => None,
        };
        Self {
            name: run.name_of(result),
            kind: INTERNAL,
            start: trial.timestamp.unwrap_or(run.timestamp),
            seconds: trial.execution_time,
            attributes: json!({
                "test.suite.name": result.suite_id,
                "test.case.name": result.test_id,
                "test.case.result.status": verdict,
                "mcp_t.status": trial.status,
                "mcp_t.run.id": run.run_id,
                "mcp_t.trial": trial.number.max(1),
                "mcp_t.replayed": result.replayed,
                "mcp_t.cause": trial.cause.as_ref().map(|cause| cause.kind),
            }),
            error: (trial.status != Status::Passed).then(|| words::first_line(&trial.message)),
        }
    }

    fn of_model_request(request: &ModelRequestRecord) -> Self {
        let (provider, model) = request.model.split_once('/').unwrap_or_default();
        let provider = match provider {
            "openai-chat" | "openai-responses" => "openai",
            "gemini" => "gcp.gemini",
            "azure" => "azure.ai.openai",
            other => other,
        };
        Self {
            name: format!("chat {model}"),
            kind: CLIENT,
            start: request.timestamp,
            seconds: request.usage.seconds,
            attributes: json!({
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": provider,
                "gen_ai.request.model": model,
                "mcp_t.role": request.role,
                "gen_ai.usage.input_tokens": request.usage.input_tokens,
                "gen_ai.usage.cache_read.input_tokens": request.usage.cached_tokens,
                "gen_ai.usage.output_tokens": request.usage.output_tokens,
            }),
            error: None,
        }
    }

    /// `None` for an action that is not one request.
    fn of_mcp_request(request: McpRequest) -> Option<Self> {
        let subject = request.subject;
        let (method, target, mut attributes) = match request.action {
            ActionKind::Call => (
                "tools/call",
                subject,
                json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": subject}),
            ),
            ActionKind::Prompt => ("prompts/get", subject, json!({"gen_ai.prompt.name": subject})),
            ActionKind::Read => ("resources/read", "", json!({"mcp.resource.uri": subject})),
            ActionKind::Send => (subject, "", json!({})),
            _ => return None,
        };
        attributes["mcp.method.name"] = method.into();
        if request.error.is_some() {
            attributes["error.type"] = if request.has_result { "tool_error" } else { "_OTHER" }.into();
        }
        Some(Self {
            name: format!("{method} {target}").trim_end().to_owned(),
            kind: CLIENT,
            start: request.start,
            seconds: request.ms / 1000.0,
            attributes,
            error: request.error.map(words::first_line),
        })
    }
}

impl<'a> Otlp<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            spans: Vec::new(),
            lines: Spool::new(),
        }
    }

    /// A trial that was not traced as it ran gets the same 32 digits in every export.
    fn trace_id(&self, result: &CaseResult, trial: &Trial) -> String {
        if let Some(id) = &trial.trace_id {
            return id.clone();
        }
        let seed = format!("{}{}{}", self.run.run_id, self.run.name_of(result), trial.number);
        (0..4).map(|part| text::short_hash(&format!("{part}{seed}"))).collect()
    }

    fn add_trial(&mut self, result: &CaseResult, trial: &Trial) -> io::Result<()> {
        let trace_id = self.trace_id(result, trial);
        let root_id = &trace_id[..trace_id.floor_char_boundary(16)];
        self.push(Span::of_trial(self.run, result, trial).encode(&trace_id, root_id, ""))?;

        let by_steps = trial.steps.iter().filter_map(McpRequest::of_step);
        let by_agent = trial.calls().filter_map(McpRequest::of_call);
        let to_server = by_steps.chain(by_agent).filter_map(Span::of_mcp_request);
        let to_models = trial.model_requests.iter().map(Span::of_model_request);
        for span in to_server.chain(to_models) {
            self.push(span.encode(&trace_id, &Trial::span_id(&trace_id, span.start), root_id))?;
        }
        Ok(())
    }

    fn push(&mut self, span: Value) -> io::Result<()> {
        self.spans.push(span);
        if self.spans.len() >= SPANS_PER_LINE {
            self.end_line()?;
        }
        Ok(())
    }

    fn end_line(&mut self) -> io::Result<()> {
        let version = &self.run.mcp_t_version;
        let service = json!({"service.name": "mcp-t", "service.version": version});
        let line = json!({"resourceSpans": [{
            "resource": {"attributes": encode_attributes(&service)},
            "scopeSpans": [{"scope": {"name": "mcp-t", "version": version}, "spans": std::mem::take(&mut self.spans)}],
        }]});
        writeln!(self.lines, "{line}")
    }
}

impl Reporter for Otlp<'_> {
    fn add(&mut self, result: &CaseResult) -> io::Result<()> {
        for trial in &result.trials {
            if trial.status != Status::Skipped {
                self.add_trial(result, trial)?;
            }
        }
        Ok(())
    }

    fn write(mut self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        if !self.spans.is_empty() {
            self.end_line()?;
        }
        self.lines.copy_to(out)
    }
}
