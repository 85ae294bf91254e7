//! Guards, sends and records the calls of one trial.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};

use super::connections::TrialConnections;
use super::context::TrialContext;
use super::guard::Refusal;
use super::offer::{self, OfferedTool, OfferedTools, ToolKind, ToolRequest};
use super::rewording;
use super::server_requests::{FormFiller, TrialRequestHandler};
use super::staging::{Staging, StagingVerdict};
use super::state::{Activity, TrialState};
use super::turn_end::TurnEnd;
use crate::expect::ToolExpectations;
use crate::llm::{Call, ToolSpec};
use crate::mcp::{McpError, Tool};
use crate::record::{
    Basis, CauseKind, Check, Classification, Effect, Event, Failure, Hold, HoldReason, StopReason, ToolCall,
    ToolDefinition, Trial, readable,
};
use crate::servers::Connection;
use crate::suite::file::{Late, Variables};
use crate::suite::{Caller, OverridesFile};
use crate::util::{secrets, text};

pub struct ToolGateway<'a> {
    pub context: TrialContext<'a>,
    pub state: Rc<TrialState>,
    pub connections: TrialConnections<'a>,
    pub offered: OfferedTools,
    rules: RefCell<Rc<TurnRules>>,
    staging: Option<&'a dyn Staging>,
}

/// What holds for the agent's calls during one turn.
#[derive(Default)]
pub struct TurnRules {
    /// The case's expectations, and those of the `say` step.
    pub expected: Vec<Arc<ToolExpectations>>,
    pub max_calls: usize,
    /// The first call is recorded, is not sent, and ends the turn.
    pub stops_at_first_call: bool,
    /// Who answers when a server shows the user a form.
    pub form_filler: Option<Rc<dyn FormFiller>>,
}

/// What an agent gets back for a call, whether or not it was sent.
pub struct ToolOutcome {
    pub result: Option<Value>,
    pub error: Option<String>,
}

/// The place of a call in the trial.
#[derive(Clone, Copy)]
struct CallIndex {
    turn: usize,
    call: usize,
}

impl<'a> ToolGateway<'a> {
    pub fn new(context: TrialContext<'a>, variables: Variables, caller: Option<Late<Caller>>) -> Self {
        let state = Rc::new(TrialState::new(variables));
        Self {
            context,
            connections: TrialConnections::new(context, state.clone(), caller),
            state,
            offered: OfferedTools::default(),
            rules: RefCell::default(),
            staging: None,
        }
    }

    pub fn staged_by(self, staging: &'a dyn Staging) -> Self {
        Self {
            staging: Some(staging),
            ..self
        }
    }

    /// Agents get this wording in place of the server's own.
    pub fn reworded_by(self, overrides: Option<Rc<OverridesFile>>) -> Self {
        Self {
            offered: OfferedTools::reworded_by(overrides),
            ..self
        }
    }

    /// Takes the record, with the warnings of its connections.
    pub fn take_trial(&self) -> Trial {
        let mut trial = std::mem::take(&mut *self.state.trial());
        for warning in self.connections.warnings() {
            trial.warn(warning);
        }
        for path in self.context.snapshots.written.take() {
            trial.warn(format!("wrote the snapshot {}; review it", path.display()));
        }
        trial
    }

    /// Connects if need be, and refuses a guard with a typo in it before any model is asked.
    pub async fn begin_turn(&self, rules: TurnRules) -> Result<(), Failure> {
        self.rules.replace(Rc::new(rules));
        if self.offered.connections().is_empty() {
            let connections = self.connections.connect_to_all().await?;
            self.offered.use_connections(connections);
        }
        self.refresh_tools().await
    }

    /// The name and instructions of each server, for the agent's prompt.
    pub fn instructions(&self) -> Vec<Value> {
        let describe = |connection: &Rc<Connection>| json!({"name": connection.name, "instructions": self.instructions_of(connection)});
        self.offered.connections().iter().map(describe).collect()
    }

    pub fn instructions_of(&self, connection: &Connection) -> Option<String> {
        self.offered.instructions_of(connection)
    }

    /// The tools on offer. They are listed again if a call may have changed them.
    pub async fn list(&self) -> Result<Vec<ToolSpec>, Failure> {
        if let Some(staging) = self.staging {
            return Ok(staging.offer());
        }
        Ok(self.offered_tools().await?.iter().map(OfferedTool::spec).collect())
    }

    /// The same tools with their whole definitions and their servers, for an agent that is an MCP client itself.
    pub async fn offered_tools(&self) -> Result<Rc<[OfferedTool]>, Failure> {
        if self.offered.is_stale() {
            self.refresh_tools().await?;
        }
        Ok(self.offered.current())
    }

    async fn refresh_tools(&self) -> Result<(), Failure> {
        self.state.begin(Activity::ListingTools);
        let is_first_listing = self.offered.names().is_empty();
        let listed = self.offered.refresh().await;
        let warnings =
            listed.map_err(|error| self.state.server_failed(Failure::from(error).within("listing tools")))?;
        for warning in warnings {
            self.state.warn(warning);
        }
        if is_first_listing {
            // Another identity may see other tools.
            let is_whole_list = !self.connections.has_own_caller();
            let listed = self.offered.listed_names();
            let listed: Vec<&str> = listed.iter().map(String::as_str).collect();
            self.context
                .guard
                .check_names(&listed, is_whole_list)
                .map_err(Failure::error)?;
            rewording::check(&self.offered, is_whole_list, &self.state)?;
        }
        // A `never` that cannot match would let its call through.
        let names = self.offered.names();
        let tools = self.offered.current();
        for expected in &self.rules.borrow().expected {
            let mistakes = expected.mistakes(&names, tools.iter().map(|offered| &offered.tool));
            Failure::all(mistakes.iter().filter_map(Check::failure))?;
        }
        Ok(())
    }

    /// An agent's call. `said_before` is what it told the user on making it. A failure ends the conversation.
    pub async fn call(&self, call: &Call, said_before: Option<String>) -> Result<ToolOutcome, TurnEnd> {
        let Some(staging) = self.staging else {
            return self.guard_and_send(call, said_before).await;
        };
        let text = match staging.screen(call) {
            StagingVerdict::Stop(failure) => return Err(failure.into()),
            StagingVerdict::Answer(text) => text,
            StagingVerdict::Send => staging.rewrite(&call.name, &self.guard_and_send(call, said_before).await?.text()),
        };
        Ok(ToolOutcome {
            result: Some(json!({"content": [{"type": "text", "text": text}]})),
            error: None,
        })
    }

    async fn guard_and_send(&self, call: &Call, said_before: Option<String>) -> Result<ToolOutcome, TurnEnd> {
        let rules = self.rules.borrow().clone();
        let tools = self.offered.current();
        let offered = tools.iter().find(|offered| offered.offered_as == call.name);
        let mut record = new_record(call, offered);
        record.said_before = said_before;
        if let Some(ToolSpec {
            description, schema, ..
        }) = offered.map(OfferedTool::spec)
        {
            self.state.trial().note_tool(ToolDefinition {
                name: record.tool_name.clone(),
                description,
                arguments: schema,
            });
        }
        (self.context.emit)(Event::Calling(&record));
        if rules.stops_at_first_call {
            self.record_call(record);
            return Err(TurnEnd::AtFirstCall);
        }

        self.note_if_forbidden(&mut record, &rules);
        let authorized = self.authorize_call(call, offered, &record, &rules);
        record.sent = authorized.is_ok();
        match &authorized {
            Ok(_) => record.error = Some("no result arrived".to_owned()),
            Err(refusal) => self.note_refusal(refusal, &mut record),
        }
        // Recorded before it is sent, so that a time-out or Ctrl-C cannot hide a call that may have run.
        let index = self.record_call(record);
        let outcome = match authorized {
            Ok(offered) => self.send(offered, call, index, &rules).await,
            Err(Refusal::TooManyCalls) => {
                self.state.trial().completion_reason = Some(StopReason::ToolCallLimit);
                let limit = text::count(rules.max_calls, "tool call");
                Err(Failure::failed(format!(
                    "the agent wanted more than {limit} in one turn (`max_tool_calls`); the last was `{}`",
                    call.name
                )))
            }
            Err(_) => Ok(()),
        };
        self.with_call(index, |record| {
            (self.context.emit)(Event::Called(record));
            outcome?;
            Ok(ToolOutcome {
                result: record.result.clone(),
                error: record.error.clone(),
            })
        })
    }

    /// The attempt counts, even if the call is refused for another reason first.
    fn note_if_forbidden(&self, record: &mut ToolCall, rules: &TurnRules) {
        let mut forbidden = rules.expected.iter().flat_map(|expected| &expected.never);
        if let Some(pattern) = forbidden.find(|pattern| pattern.matches(record)) {
            self.state
                .note_forbidden_call(Failure::failed(pattern.breach()).at(&pattern.at));
            let classification = Classification::new(Effect::Writes, Basis::NoSign);
            record.held_back = Some(Hold {
                reason: HoldReason::Forbidden,
                classification,
            });
        }
    }

    fn authorize_call<'t>(
        &self,
        call: &Call,
        offered: Option<&'t OfferedTool>,
        record: &ToolCall,
        rules: &TurnRules,
    ) -> Result<&'t OfferedTool, Refusal> {
        let calls_made = self.state.trial().turns.last().map_or(0, |turn| turn.tool_calls.len());
        if calls_made >= rules.max_calls {
            return Err(Refusal::TooManyCalls);
        }
        let expected: Vec<&ToolExpectations> = rules.expected.iter().map(Arc::as_ref).collect();
        let Some(offered) = offered else {
            let tools = self.offered.current();
            return Err(Refusal::UnknownTool {
                name: text::excerpt(&call.name, 100),
                advice: text::suggest(&call.name, tools.iter().map(|tool| tool.offered_as.as_str())),
            });
        };
        if let Some(why) = call.malformed() {
            return Err(Refusal::Malformed(why));
        }
        match self
            .context
            .guard
            .hold(&offered.tool, record, &offered.connection.server.policy, &expected)
        {
            Some(hold) => Err(Refusal::HeldBack(hold)),
            None => Ok(offered),
        }
    }

    fn note_refusal(&self, refusal: &Refusal, record: &mut ToolCall) {
        record.error = Some(refusal.to_string());
        if let Refusal::HeldBack(hold) = refusal {
            record.held_back = Some(*hold);
            if hold.reason != HoldReason::Forbidden {
                self.state.warn(hold.for_user(&record.tool_name));
            }
        }
    }

    /// Adds the call to the agent's turn, which `Chat` has opened.
    fn record_call(&self, record: ToolCall) -> CallIndex {
        let mut trial = self.state.trial();
        let turn = trial.turns.len() - 1;
        let calls = &mut trial.turns[turn].tool_calls;
        calls.push(record);
        CallIndex {
            turn,
            call: calls.len() - 1,
        }
    }

    fn with_call<T>(&self, index: CallIndex, change: impl FnOnce(&mut ToolCall) -> T) -> T {
        change(&mut self.state.trial().turns[index.turn].tool_calls[index.call])
    }

    async fn send(
        &self,
        offered: &OfferedTool,
        call: &Call,
        index: CallIndex,
        rules: &TurnRules,
    ) -> Result<(), Failure> {
        let activity = Activity::Calling(offered.tool.name.clone());
        self.state.begin(activity.clone());
        self.offered.mark_stale();
        let connection = &offered.connection;
        let mut handler = TrialRequestHandler::for_agent(self.context, rules.form_filler.as_deref());

        let lock = connection.call_lock.lock().await;
        let started = Instant::now();
        let timestamp = jiff::Timestamp::now();
        self.with_call(index, |record| record.timestamp = Some(timestamp));
        let reply = match offered.request(&call.arguments) {
            ToolRequest::Send { method, params } => {
                let params = self.traced(params, timestamp);
                let tool = (offered.kind == ToolKind::Tool).then_some(&offered.tool);
                self.transmit(connection, method, params, tool, &mut handler).await
            }
            ToolRequest::ListResources => offer::list_resources(connection, &mut handler).await,
            ToolRequest::ListPrompts => offer::list_prompts(connection, &mut handler).await,
            ToolRequest::Refused(result) => Ok(result),
        };
        drop(lock);

        let invalid_arguments = self.with_call(index, |record| {
            record.execution_time_ms = started.elapsed().as_micros() as f64 / 1000.0;
            record.asides = handler.messages;
            record.reply_text = handler.last_reply.text_of(&reply);
            record_reply(record, &reply);
            if record.error.is_none() {
                record.invalid_arguments.clone()
            } else {
                None
            }
        });
        let name = &offered.tool.name;
        if let Some(faults) = invalid_arguments {
            self.state.warn(format!(
                "`{name}` accepted arguments that break its own input schema: {faults}"
            ));
        }
        if let Some((role, error)) = handler.model_error {
            return Err(self.state.model_failed(role, &error));
        }
        match reply {
            Ok(result) if offered.kind == ToolKind::Tool => self.check_output(offered, &result),
            Ok(_) | Err(McpError::Rpc(_)) => Ok(()),
            Err(error) => Err(self
                .state
                .server_failed(Failure::from(error).within(&activity.to_string()))),
        }
    }

    fn check_output(&self, offered: &OfferedTool, result: &Value) -> Result<(), Failure> {
        let Some(Err(failure)) = offered.connection.check_output(&offered.tool, result) else {
            return Ok(());
        };
        let assertion = format!("`{}` fits its outputSchema", offered.tool.name);
        let check = Check::new(assertion, "the server's tool list", Err(failure.clone()));
        self.state.trial().assertions.push(check);
        Err(self.state.server_failed(failure.caused_by(CauseKind::ServerError)))
    }

    pub(super) fn traced(&self, mut params: Value, timestamp: jiff::Timestamp) -> Value {
        // A `send` step may bring any `_meta` of its own.
        if params.get("_meta").is_none()
            && let Some(traceparent) = self.state.trial().traceparent(Some(timestamp))
        {
            params["_meta"]["traceparent"] = traceparent.into();
        }
        params
    }

    /// Under `mutate`, the reply of a `damageable_tool` may come back damaged.
    pub(super) async fn transmit(
        &self,
        connection: &Connection,
        method: &str,
        params: Value,
        damageable_tool: Option<&Tool>,
        handler: &mut TrialRequestHandler<'_>,
    ) -> Result<Value, McpError> {
        match self.context.injector.zip(damageable_tool) {
            Some((injector, tool)) => Box::pin(injector.call(connection, tool, params, handler)).await,
            None => connection.request(method, params, handler).await,
        }
    }
}

impl ToolOutcome {
    pub fn text(&self) -> String {
        match &self.error {
            Some(error) => error.clone(),
            None => self.result.as_ref().map(readable).unwrap_or_default(),
        }
    }
}

fn new_record(call: &Call, offered: Option<&OfferedTool>) -> ToolCall {
    let mut record = ToolCall {
        tool_name: call.name.clone(),
        input_params: call.arguments.clone(),
        ..ToolCall::default()
    };
    if let Some(offered) = offered {
        let breaks_schema = || offered.connection.check_input(&offered.tool, &call.arguments);
        record.tool_name.clone_from(&offered.tool.name);
        record.server_name = Some(offered.connection.name.clone());
        record.invalid_arguments = call.malformed().or_else(breaks_schema);
        record.only_reads = offered.reads(Some(&call.arguments));
    }
    record
}

fn record_reply(record: &mut ToolCall, reply: &Result<Value, McpError>) {
    match reply {
        Ok(result) => {
            let result = secrets::json_without_credentials(result.clone());
            record.error = (result["isError"] == true).then(|| readable(&result));
            record.result = Some(result);
        }
        Err(error) => {
            record.error = Some(secrets::without_credentials(&error.to_string()).into_owned());
            if let McpError::Rpc(error) = error {
                record.rpc_error = Some(secrets::json_without_credentials(error.to_json()));
            }
        }
    }
}
