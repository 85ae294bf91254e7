//! Carries out a step's action, and turns whatever comes back into a view.

use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};

use super::names::Named;
use crate::conversation::agent::Agent;
use crate::conversation::host::TrialRequestHandler;
use crate::conversation::{TrialState, answer_view};
use crate::gateway::Route;
use crate::llm::Overrun;
use crate::mcp::{ClientCapabilities, Listing, McpError, Tool};
use crate::process::Launch;
use crate::record::{CauseKind, Check, Failure, Outage, Phase, Raw, StepRecord, View};
use crate::servers::Connection;
use crate::suite::{Action, Caller, Step};
use crate::util::json::Loose;
use crate::util::text;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Acted {
    pub view: View,
    /// What is checked without being asked for, and a `say` step's `expect_tools`.
    pub checks: Vec<Check>,
    pub server: Option<usize>,
}

impl From<View> for Acted {
    fn from(view: View) -> Self {
        Self { view, checks: Vec::new(), server: None }
    }
}

async fn within<T>(limit: Option<Duration>, work: impl Future<Output = T>) -> Result<T, String> {
    match limit {
        Some(limit) => tokio::time::timeout(limit, work)
            .await
            .map_err(|_| format!("it timed out after {} (`timeout`)", text::duration(limit))),
        None => Ok(work.await),
    }
}

fn timed_out(why: String) -> Failure {
    Failure { outage: Some(Outage::MayHaveRun), ..Failure::failed(why).caused_by(CauseKind::ServerTimeout) }
}

fn empty_view(took: Duration) -> View {
    View::new(String::new(), None, Value::Null, took)
}

/// The view of a refusal that a step may expect. A crash never is one, nor our own token running out.
fn refusal_view(error: &McpError, step: &Step, caller: &Caller, took: Duration) -> Option<View> {
    let error = match error {
        McpError::Rpc(error) => {
            let mut error = error.to_json();
            error["kind"] = "rpc".into();
            error
        }
        McpError::Http { status, .. } => {
            let expected = step.expect_error.as_ref()?;
            let is_meant = expected.status.is_some()
                || matches!(status, 400 | 401 | 403) && (caller.identity.is_some() || !expected.is_any());
            is_meant.then(|| json!({"kind": "http", "status": status, "message": error.to_string()}))?
        }
        _ => return None,
    };
    Some(empty_view(took).with_error(Some(error)))
}

impl TrialState<'_> {
    pub(super) async fn act(
        &mut self,
        step: &Step,
        record: &mut StepRecord,
        agent: Option<&mut Agent>,
    ) -> Result<Acted, Failure> {
        record.timestamp = Some(jiff::Timestamp::now());
        let acted = match (&step.action, agent) {
            (Action::Wait(pause), _) => {
                tokio::time::sleep(*pause).await;
                empty_view(*pause).into()
            }
            (Action::Run(launch), _) => Box::pin(run(launch, step.timeout.unwrap_or(COMMAND_TIMEOUT))).await?.into(),
            (Action::Say(message), Some(agent)) => Box::pin(self.say_step(step, message, agent)).await?,
            (Action::Say(_), None) => return Err(Failure::error("`say` belongs under `steps`")),
            (Action::Exchange(exchange), _) => return Box::pin(self.exchange(step, exchange, record)).await,
            _ => return self.ask_server(step, record).await,
        };
        Ok(Acted { server: self.named_server(step)?, ..acted })
    }

    async fn say_step(&mut self, step: &Step, message: &str, agent: &mut Agent) -> Result<Acted, Failure> {
        let first = self.trial.turns.len();
        let clock = &self.setting.session.clock;
        let saying = self.say(agent, message, step.expect_tools.as_deref());
        match step.timeout {
            Some(limit) => clock.within(limit, saying).await.map_err(|overrun| self.overran(limit, overrun))??,
            None => saying.await?,
        }
        let checks =
            step.expect_tools.as_ref().map(|expected| self.check_calls(expected, first, agent)).unwrap_or_default();
        Ok(Acted { checks, ..self.trial.turns.last().map_or_else(|| empty_view(Duration::ZERO), answer_view).into() })
    }

    /// A slow tool is the server's fault, and a slow model is not.
    fn overran(&self, limit: Duration, overrun: Overrun) -> Failure {
        let why = format!("it timed out after {} (`timeout`)", text::duration(limit));
        match overrun {
            Overrun::Model(took) => Failure::error(format!("{why}, of which the model took {}", text::duration(took))),
            Overrun::Server if self.doing.starts_with("calling") => timed_out(format!("{why}, while {}", self.doing)),
            Overrun::Server => Failure::error(format!("{why}, while {}", self.doing)),
        }
    }

    fn named_server(&self, step: &Step) -> Result<Option<usize>, Failure> {
        let names = || self.setting.pool.server_entries.iter().map(|server_entry| server_entry.file.name.as_str());
        let find = |name: &String| {
            names()
                .position(|known| known == name)
                .ok_or_else(|| Failure::error(format!("there is no server `{name}`; {}", text::suggest(name, names()))))
        };
        step.server.as_ref().map(find).transpose()
    }

    /// The step's server: the one that it names, the only one, or the one that has its tool.
    pub(super) async fn server_for(&mut self, step: &Step, caller: &Caller) -> Result<usize, Failure> {
        let server_entries = self.setting.pool.server_entries;
        if let Some(index) = self.named_server(step)?.or((server_entries.len() == 1).then_some(0)) {
            return Ok(index);
        }
        let mut owners = Vec::new();
        if let Action::Call { tool, .. } = &step.action {
            for index in 0..server_entries.len() {
                let connection =
                    self.connection(index, caller).await.map_err(|error| self.unreachable(index, &error))?;
                owners.extend(connection.tools().await?.iter().any(|listed| listed.name == *tool).then_some(index));
            }
        }
        let names =
            server_entries.iter().map(|server_entry| server_entry.file.name.as_str()).collect::<Vec<_>>().join(", ");
        if let [only] = owners[..] {
            Ok(only)
        } else {
            Err(Failure::error(format!("say which server this step is for, with `server`: one of {names}")))
        }
    }

    async fn ask_server(&mut self, step: &Step, record: &mut StepRecord) -> Result<Acted, Failure> {
        let caller = self.caller(step.caller.as_deref())?;
        record.identity = caller.label();
        let (index, started) = (self.server_for(step, &caller).await?, Instant::now());
        let connection = match self.connection(index, &caller).await {
            Ok(connection) => connection,
            Err(error) => {
                let view =
                    refusal_view(&error, step, &caller, started.elapsed()).filter(|_| step.expect_error.is_some());
                return Ok(Acted {
                    server: Some(index),
                    ..view.ok_or_else(|| self.unreachable(index, &error))?.into()
                });
            }
        };

        let (tools, position) = self.find_tool(step, &connection).await?;
        let tool = position.map(|position| &tools[position]);
        if let (Action::Call { tool: name, .. }, None, true) = (&step.action, tool, step.checks_form()) {
            Box::pin(self.check_spelling(step, &connection, &tools)).await?;
            let advice = text::suggest(name, tools.iter().map(|tool| tool.name.as_str()));
            return Err(
                Failure::failed(format!("the server has no tool `{name}`; {advice}")).caused_by(CauseKind::MissingTool)
            );
        }
        // Fixtures are not under test, and a teardown has to reach the server.
        let injector = self.setting.injector.filter(|_| matches!(record.phase, Phase::Steps | Phase::Verify));
        let mut handler = TrialRequestHandler::for_step(self.setting, step.answer.as_deref());
        let _floor = if self.setting.client_capabilities != ClientCapabilities::Nothing {
            Some(connection.floor.lock().await)
        } else {
            None
        };
        let started = Instant::now();
        record.timestamp = Some(jiff::Timestamp::now());
        let route = Route { connection: &connection, injector, traceparent: self.trial.traceparent(record.timestamp) };
        let outcome =
            within(step.timeout, send(&step.action, route, tool, record, &mut handler)).await.map_err(timed_out)?;
        let took = started.elapsed();
        record.asides = handler.asides;
        if step.answer.is_some() && record.asides.iter().all(|aside| aside.kind() != "elicitation") {
            self.trial.warn(format!("the server showed no form for the `answer` at {}", step.at));
        }
        let mut checks = Vec::new();
        let view = match (outcome, &step.action) {
            (Err(error), _) => refusal_view(&error, step, &caller, took).ok_or(error)?,
            (Ok(items), Action::List(listing)) => {
                let names: Vec<&str> =
                    items.as_array().into_iter().flatten().filter_map(|item| item["name"].as_str()).collect();
                View::new(names.join("\n"), Some(items.clone()), json!({Listing::key(*listing): items}), took)
            }
            (Ok(result), Action::Send { method, .. }) if method != "tools/call" => {
                View::new(result.to_string(), Some(result.clone()), result, took)
            }
            (Ok(result), _) => {
                if step.checks_form() {
                    let method = match step.action {
                        Action::Call { .. } => "tools/call",
                        Action::Read(_) => "resources/read",
                        _ => "prompts/get",
                    };
                    let shape = crate::mcp::check_content(connection.client.server_info.revision, method, &result);
                    checks.push(Check::new("has a valid shape".to_owned(), &step.at, shape.map_err(Failure::failed)));
                }
                let output = tool.and_then(|tool| connection.check_output(tool, &result));
                checks.extend(
                    output.map(|outcome| Check::new("fits the tool's outputSchema".to_owned(), &step.at, outcome)),
                );
                View::of_result(result, took)
            }
        };
        if view.error_message().is_some() && tool.is_none() {
            Box::pin(self.check_spelling(step, &connection, &tools)).await?;
        }
        if let (Action::Call { tool: name, .. }, None, None, false) =
            (&step.action, tool, &step.expect_error, tools.is_empty())
            && view.error_message().is_some()
        {
            let advice = text::suggest(name, tools.iter().map(|tool| tool.name.as_str()));
            return Err(Failure::failed(format!(
                "the server has no tool `{name}`; {advice}\nthe call got {}",
                crate::expect::describe_error(&view)
            ))
            .caused_by(CauseKind::MissingTool));
        }
        if let (Action::Call { .. }, Some(tool), Some(_)) = (&step.action, tool, view.error_message()) {
            record.invalid_arguments = connection.check_input(tool, &record.input_params.value());
        }
        Ok(Acted { view, checks, server: Some(index) })
    }

    /// The server's tools and the place of the step's own among them, once it is clear that it may be called.
    async fn find_tool(&self, step: &Step, connection: &Connection) -> Result<(Rc<[Tool]>, Option<usize>), Failure> {
        let Some(Named::Tool(name)) = Named::of(&step.action) else { return Ok((Rc::default(), None)) };
        connection.server.policy.admits(name).map_err(Failure::error)?;
        let position = |tools: &[Tool]| tools.iter().position(|tool| tool.name == name);
        let listed = match connection.tools().await {
            Ok(tools) if position(&tools).is_none() => connection.tools_after_call().await,
            listed => listed,
        };
        let tools = match listed {
            // A call that is meant to be refused has no result to hold to a schema.
            Err(McpError::Rpc(_) | McpError::Http { .. }) if step.expect_error.is_some() => {
                return Ok((Rc::default(), None));
            }
            Err(error @ McpError::Unreachable(_)) => return Err(error.into()),
            listed => listed.map_err(|error| Failure::from(error).within("listing tools"))?,
        };
        let found = position(&tools);
        Ok((tools, found))
    }
}

async fn send(
    action: &Action,
    route: Route<'_>,
    tool: Option<&Tool>,
    record: &mut StepRecord,
    host: &mut TrialRequestHandler<'_>,
) -> Result<Value, McpError> {
    let typed =
        |arguments: &Loose| tool.map_or_else(|| arguments.value.clone(), |tool| arguments.fitting(tool.input_schema()));
    let (method, params) = match action {
        Action::List(listing) => return route.connection.client.list(*listing, host).await.map(Value::from),
        Action::Call { tool, arguments } => {
            ("tools/call", Value::from_iter([("name", tool.as_str().into()), ("arguments", typed(arguments))]))
        }
        Action::Read(uri) => ("resources/read", json!({"uri": uri})),
        Action::Prompt { name, arguments } => {
            ("prompts/get", json!({"name": name, "arguments": arguments.iter().cloned().collect::<Value>()}))
        }
        Action::Send { method, params } => (method.as_str(), params.clone().into()),
        Action::Exchange(_) | Action::Say(_) | Action::Run(_) | Action::Wait(_) => return Ok(Map::new().into()),
    };
    record.input_params =
        Raw::of(if matches!(action, Action::Send { .. }) { params.clone() } else { params["arguments"].clone() });
    if method.starts_with("notifications/") {
        return route.connection.client.notify(method, params).await.map(|()| Map::new().into());
    }
    // This is how a suite tests what a plain call to such a tool gets.
    if matches!(action, Action::Send { .. }) && tool.is_some_and(Tool::requires_task) {
        return route.connection.client.request_without_task(method, params, host).await;
    }
    route.request(method, params, tool, host).await
}

async fn run(launch: &Launch, limit: Duration) -> Result<View, Failure> {
    let started = Instant::now();
    let output = within(Some(limit), crate::process::run_to_end(launch))
        .await
        .map_err(Failure::failed)?
        .map_err(|error| Failure::error(error.to_string()))?;
    let said = if output.stderr.trim().is_empty() { &output.stdout } else { &output.stderr };
    let error = (output.code != 0).then(|| json!({"kind": "command", "code": output.code, "message": said.trim()}));
    let result = json!({"exit_code": output.code, "stdout": output.stdout, "stderr": output.stderr});
    Ok(View::new(output.stdout.trim_end_matches(['\n', '\r']).to_owned(), None, result, started.elapsed())
        .with_error(error))
}
