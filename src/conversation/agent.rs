//! The agent: a model with the servers' tools, which calls them until it has an answer.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};

use super::host::TrialRequestHandler;
use super::toolbox::{Entry, ToolKind};
use super::user::Persona;
use super::{TrialState, toolbox};
use crate::expect::ToolExpectations;
use crate::gateway::Route;
use crate::llm::prompts::Prompt;
use crate::llm::{Call, Media, Message, ModelError, Request, ToolOffer, ToolResult};
use crate::mcp::{McpError, Tool};
use crate::record::{
    Cause, CauseKind, Check, Event, Failure, HoldReason, Role, Speaker, StopReason, ToolCall, Turn, readable,
};
use crate::servers::Connection;
use crate::suite::Dialogue;
use crate::util::{secrets, text};

/// The most of one result that the model gets. Assertions and the stored transcript have all of it.
const MAX_RESULT_CHARS: usize = 50_000;
/// The smallest limit among the providers, in base64.
const MAX_MEDIA_BYTES: usize = 5 << 20;

pub struct Agent {
    pub dialogue: Dialogue,
    pub expected: Arc<ToolExpectations>,
    /// Who answers when a server asks the user something.
    pub persona: Option<Persona>,
    /// The names of all tools that were on offer at some point.
    pub offered: Vec<String>,
    /// The simulated user ended the conversation with its last message.
    pub was_dismissed: bool,
    system: String,
    connections: Vec<Rc<Connection>>,
    entries: Vec<Entry>,
    offer: Option<ToolOffer>,
    history: Vec<Message>,
}

impl Agent {
    pub fn only_reads(&self, name: &str) -> bool {
        self.entries.iter().any(|entry| entry.tool.name == name && entry.reads(None))
    }

    pub fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.entries.iter().map(|entry| &entry.tool)
    }

    pub fn new(dialogue: Dialogue, expected: Arc<ToolExpectations>) -> Self {
        Self {
            dialogue,
            expected,
            persona: None,
            offered: Vec::new(),
            was_dismissed: false,
            system: String::new(),
            connections: Vec::new(),
            entries: Vec::new(),
            offer: None,
            history: Vec::new(),
        }
    }
}

impl TrialState<'_> {
    /// Gives the agent one message, and lets it work until it answers. `also` are a step's own expectations.
    pub(super) async fn say(
        &mut self,
        agent: &mut Agent,
        message: &str,
        also: Option<&ToolExpectations>,
    ) -> Result<(), Failure> {
        self.equip(agent, false).await?;
        if let Some(expected) = also {
            Failure::all(expected.mistakes(&agent.offered, agent.tools()).iter().filter_map(Check::fault))?;
        }
        self.setting.session.note_values(self.variables.trial_values());
        let message = secrets::without_credentials(message).into_owned();
        let turn_number = self.trial.turns.last().map_or(1, |turn| turn.turn_number + 1);
        let turn = |speaker, message| Turn {
            turn_number,
            speaker,
            message,
            timestamp: jiff::Timestamp::now(),
            ..Turn::default()
        };
        (self.setting.emit)(Event::Said(Speaker::User, &message));
        self.trial.turns.extend([turn(Speaker::User, message.clone()), turn(Speaker::Agent, String::new())]);
        if !agent.dialogue.context_persistence {
            agent.history.clear();
            agent.offer.iter_mut().for_each(|offer| offer.since_message = 0);
        }
        agent.history.push(Message::User(message));
        let started = Instant::now();
        let outcome = self.work(agent, also).await;
        self.current_turn().duration_seconds = started.elapsed().as_secs_f64();
        outcome
    }

    fn current_turn(&mut self) -> &mut Turn {
        let last = self.trial.turns.len() - 1;
        &mut self.trial.turns[last]
    }

    /// Connects if need be, and brings the tools on offer up to date.
    async fn equip(&mut self, agent: &mut Agent, after_calls: bool) -> Result<(), Failure> {
        if agent.connections.is_empty() {
            agent.connections = self.connect_to_all().await?;
            let servers: Vec<Value> = agent
                .connections
                .iter()
                .map(|connection| json!({"name": connection.name, "instructions": connection.client.server_info.instructions}))
                .collect();
            let values = json!({"several": servers.len() > 1, "servers": servers});
            agent.system = self
                .setting
                .prompts
                .render(Prompt::Agent, self.setting.session.system_prompt(Role::Agent), &values)
                .map_err(Failure::error)?;
        }
        "listing the server's tools".clone_into(&mut self.doing);
        let mut listed = Vec::new();
        for connection in &agent.connections {
            connection.ask_for_logs().await;
            connection.survey().await;
            let tools = if after_calls { connection.tools_after_call().await } else { connection.tools().await };
            let tools = tools.map_err(|error| self.server_broke(Failure::from(error).within("listing tools")))?;
            for idle in connection.server.policy.idle_guards(&tools) {
                // The tools that we add for resources and prompts can be named too.
                if !idle.name.written.starts_with("mcp_") {
                    self.trial.warn(idle.to_string());
                }
            }
            listed.push((connection.clone(), tools));
        }
        if agent.offer.is_none() {
            self.check_allowed_names(&listed)?;
        }
        agent.entries = toolbox::gather(&listed);
        let specs: Vec<_> = agent.entries.iter().map(Entry::spec).collect();
        if agent.offer.as_ref().is_none_or(|offer| !offer.originals().eq(&specs)) {
            let mut offer = self.setting.session.offer(specs);
            offer.since_message = agent.history.len();
            offer.warnings.drain(..).for_each(|warning| self.trial.warn(warning));
            if agent.entries.is_empty() {
                self.trial.warn("the agent has no tools: the server offers none".to_owned());
            }
            let qualified = agent
                .entries
                .iter()
                .filter(|_| agent.connections.len() > 1)
                .map(|entry| format!("{}__{}", entry.connection.name, entry.tool.name));
            agent.offered.extend(agent.entries.iter().map(|entry| entry.tool.name.clone()).chain(qualified));
            agent.offered.sort();
            agent.offered.dedup();
            agent.offer = Some(offer);
            // Before the model is asked, since a `never` that cannot match lets the call through.
            let mistakes = agent.expected.mistakes(&agent.offered, agent.tools());
            Failure::all(mistakes.iter().filter_map(Check::fault))?;
        }
        Ok(())
    }

    fn check_allowed_names(&self, listed: &[(Rc<Connection>, Rc<[Tool]>)]) -> Result<(), Failure> {
        let mut names = Vec::new();
        for (connection, tools) in listed {
            names.extend(tools.iter().map(|tool| tool.name.clone()));
            names.extend(tools.iter().map(|tool| format!("{}__{}", connection.name, tool.name)));
        }
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        // Another identity may see other tools.
        let is_whole_list = self.caller.is_none();
        self.setting.guard.check_names(&names, is_whole_list).map_err(|idle| Failure::error(idle.to_string()))
    }

    async fn work(&mut self, agent: &mut Agent, also: Option<&ToolExpectations>) -> Result<(), Failure> {
        loop {
            "waiting for the agent's model".clone_into(&mut self.doing);
            let request = Request { tools: agent.offer.as_ref(), ..Request::new(&agent.system, &agent.history) };
            let reply = self
                .setting
                .session
                .ask(Role::Agent, request)
                .await
                .map_err(|error| self.model_broke(Role::Agent, &error))?;
            if !reply.text.is_empty() || reply.calls.is_empty() {
                (self.setting.emit)(Event::Said(Speaker::Agent, &reply.text));
            }
            if reply.calls.is_empty() {
                let turn = self.current_turn();
                (turn.message, turn.real_message) = (reply.text.clone(), reply.real_text.clone());
                agent.history.push(Message::Assistant(reply));
                return Ok(());
            }
            // One after the other, since tools share state.
            let (mut results, mut said) = (Vec::new(), Some(reply.text.clone()).filter(|text| !text.is_empty()));
            for call in &reply.calls {
                results.push(self.make_call(agent, call, said.take(), also).await?);
            }
            agent.history.extend([Message::Assistant(reply), Message::Results(results)]);
            self.equip(agent, true).await?;
        }
    }

    async fn make_call(
        &mut self,
        agent: &Agent,
        call: &Call,
        said_before: Option<String>,
        also: Option<&ToolExpectations>,
    ) -> Result<ToolResult, Failure> {
        let entry = agent.entries.iter().find(|entry| entry.offered_as == call.name);
        let mut record = ToolCall {
            said_before,
            tool_name: entry.map_or(&call.name, |entry| &entry.tool.name).clone(),
            server_name: entry.map(|entry| entry.connection.name.clone()),
            input_params: secrets::json_without_credentials(call.arguments.clone()),
            real_params: Some(call.arguments.clone()),
            invalid_arguments: entry.and_then(|entry| {
                call.malformed().or_else(|| entry.connection.check_input(&entry.tool, &call.arguments))
            }),
            only_reads: entry.is_some_and(|entry| entry.reads(Some(&call.arguments))),
            ..ToolCall::default()
        };
        (self.setting.emit)(Event::Calling(&record));
        let limit = agent.dialogue.max_tool_calls;
        let over_limit = self.current_turn().tool_calls.len() >= limit;
        let cleared = if over_limit {
            Err("not sent: too many calls in one turn".to_owned())
        } else {
            self.clear(agent, entry, call, &mut record, also)
        };
        // Recorded before it is sent, so that a time-out or Ctrl-C cannot hide a call that may have run.
        (record.sent, record.error) =
            (cleared.is_ok(), Some(cleared.as_ref().map_or_else(Clone::clone, |_| "no result arrived".to_owned())));
        self.current_turn().tool_calls.push(record);
        let outcome = match cleared {
            Ok(entry) => self.send(agent, entry, call).await,
            Err(_) if over_limit => {
                self.trial.completion_reason = Some(StopReason::ToolCallLimit);
                Err(Failure::failed(format!(
                    "the agent wanted more than {} in one turn (`max_tool_calls`); the last was `{}`",
                    text::count(limit, "tool call"),
                    call.name
                )))
            }
            Err(_) => Ok(()),
        };
        let emit = self.setting.emit;
        let record = self.current_call();
        emit(Event::Called(record));
        outcome.map(|()| for_model(record, call))
    }

    fn current_call(&mut self) -> &mut ToolCall {
        let calls = &mut self.current_turn().tool_calls;
        let last = calls.len() - 1;
        &mut calls[last]
    }

    /// The tool to call, or what to tell the model in place of a result.
    fn clear<'e>(
        &mut self,
        agent: &Agent,
        entry: Option<&'e Entry>,
        call: &Call,
        record: &mut ToolCall,
        also: Option<&ToolExpectations>,
    ) -> Result<&'e Entry, String> {
        let expected: Vec<&ToolExpectations> = [&*agent.expected].into_iter().chain(also).collect();
        let forbidding = expected.iter().flat_map(|expected| &expected.never).find(|pattern| pattern.matches(record));
        if let (None, Some(pattern)) = (&self.breach, forbidding) {
            self.breach = Some(Failure::failed(format!("{} ({})", pattern.breach(), pattern.at)));
            let step =
                format!("turn {}, call {}", self.current_turn().turn_number, text::excerpt(&record.tool_name, 100));
            self.trial.cause = Some(Cause {
                kind: CauseKind::WrongTool,
                step,
                detail: "it is under `never`".to_owned(),
                model_opinion: None,
            });
        }
        let names = agent.entries.iter().map(|entry| entry.offered_as.as_str());
        let entry = entry.ok_or_else(|| {
            format!("unknown tool `{}`; {}", text::excerpt(&call.name, 100), text::suggest(&call.name, names))
        })?;
        if let Some(why) = call.malformed() {
            return Err(why);
        }

        let Some(hold) = self.setting.guard.hold(&entry.tool, record, &entry.connection.server.policy, &expected)
        else {
            return Ok(entry);
        };
        record.held_back = Some(hold);
        if hold.reason != HoldReason::Forbidden {
            self.trial.warn(hold.for_user(&entry.tool.name));
        }
        Err(format!("the call was not sent: {}", hold.for_model()))
    }

    async fn send(&mut self, agent: &Agent, entry: &Entry, call: &Call) -> Result<(), Failure> {
        let name = &entry.tool.name;
        self.doing = format!("calling `{name}`");
        let mut handler = TrialRequestHandler::for_agent(self.setting, agent.persona.as_ref());
        let floor = entry.connection.floor.lock().await;
        let (started, timestamp) = (Instant::now(), Some(jiff::Timestamp::now()));
        self.current_call().timestamp = timestamp;
        let route = Route {
            connection: &entry.connection,
            injector: self.setting.injector,
            traceparent: self.trial.traceparent(timestamp),
        };
        let outcome = entry.call(call.arguments.clone(), route, &mut handler).await;
        drop(floor);
        let record = self.current_call();
        (record.execution_time_ms, record.asides) = (started.elapsed().as_micros() as f64 / 1000.0, handler.asides);
        let output = outcome
            .as_ref()
            .ok()
            .filter(|_| entry.kind == ToolKind::Tool)
            .and_then(|result| entry.connection.check_output(&entry.tool, result));
        record.result = outcome.as_ref().ok().cloned().map(secrets::json_without_credentials);
        record.error = match &outcome {
            Ok(result) => record.result.as_ref().filter(|_| result["isError"] == true).map(readable),
            Err(error) => Some(secrets::without_credentials(&error.to_string()).into_owned()),
        };
        if let (None, Some(faults)) = (&record.error, record.invalid_arguments.clone()) {
            self.trial.warn(format!("`{name}` accepted arguments that break its own input schema: {faults}"));
        }
        if let Some((role, error)) = handler.model_error {
            return Err(self.model_broke(role, &error));
        }
        match (outcome, output) {
            (Ok(_), Some(Err(fault))) => {
                self.trial.assertions.push(Check::new(
                    format!("`{name}` fits its outputSchema"),
                    "the server's tool list",
                    Err(fault.clone()),
                ));
                Err(self.server_broke(fault.caused_by(CauseKind::ServerError)))
            }
            (Ok(_) | Err(McpError::Rpc(_)), _) => Ok(()),
            (Err(error), _) => Err(self.server_broke(Failure::from(error).within(&self.doing.clone()))),
        }
    }

    fn server_broke(&mut self, fault: Failure) -> Failure {
        self.trial.completion_reason = Some(StopReason::ServerError);
        fault
    }

    pub(super) fn model_broke(&mut self, role: Role, error: &ModelError) -> Failure {
        let largest = || {
            self.trial
                .turns
                .iter()
                .flat_map(|turn| &turn.tool_calls)
                .map(|call| (call.outcome().len(), &call.tool_name))
                .max()
        };
        let (ending, more) = match error {
            ModelError::Overflow(_) => (
                StopReason::ContextOverflow,
                largest()
                    .map(|(size, tool)| format!("; the largest tool result is that of `{tool}`, with {size} bytes")),
            ),
            ModelError::Refused(_) => (StopReason::Refusal, None),
            ModelError::Rejected(why)
                if why.contains("array_above_max_length") || why.contains("maximum length 128") =>
            {
                (
                    StopReason::ModelError,
                    Some("; offer fewer tools with the server's `tools.include` or `tools.exclude`".to_owned()),
                )
            }
            _ => (StopReason::ModelError, None),
        };
        self.trial.completion_reason = Some(ending);
        match error {
            ModelError::Fatal(why) | ModelError::Mismatch(why) => Failure::error(why),
            _ => Failure::error(format!("no reply from the {role}: {error}{}", more.unwrap_or_default())),
        }
    }
}

fn for_model(record: &ToolCall, call: &Call) -> ToolResult {
    let result = record.result.as_ref().unwrap_or_default();
    let blocks = ["content", "contents"].into_iter().filter_map(|key| result[key].as_array()).flatten();
    let media = |block: &Value| {
        let block = block.get("resource").unwrap_or(block);
        let (mime_type, data) = (block["mimeType"].as_str()?, block["data"].as_str().or(block["blob"].as_str())?);
        let is_media = mime_type.starts_with("image/") || mime_type.starts_with("audio/");
        (is_media && data.len() <= MAX_MEDIA_BYTES)
            .then(|| Media { mime_type: mime_type.to_owned(), data: data.to_owned() })
    };
    let outcome = record.outcome();
    ToolResult {
        call_id: call.id.clone(),
        text: if outcome.trim().is_empty() {
            "(empty result)".to_owned()
        } else {
            text::cut_middle(&outcome, MAX_RESULT_CHARS).into_owned()
        },
        is_error: record.error.is_some(),
        media: blocks.filter_map(media).collect(),
        data: result
            .get("structuredContent")
            .filter(|data| serde_json::from_str::<Value>(&outcome).ok().as_ref() != Some(data))
            .cloned(),
    }
}
