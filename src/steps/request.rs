//! The steps that make one request of a server: `call`, `list`, `read`, `prompt` and `send`.

use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::acted::{Acted, empty_view};
use super::spelling::{self, Named};
use crate::expect::describe_error;
use crate::gateway::{StepRequest, ToolGateway};
use crate::mcp::{self, Listing, McpError, NoRequestHandler, Tool};
use crate::record::{CauseKind, Check, Effect, Failure, StepRecord, View};
use crate::servers::Connection;
use crate::suite::{Action, Caller, Step};
use crate::util::text;

pub async fn run(gateway: &ToolGateway<'_>, step: &Step, record: &mut StepRecord) -> Result<Acted, Failure> {
    let caller = gateway.connections.caller(step.caller.as_deref())?;
    record.identity = caller.label();
    let server_index = choose_server(gateway, step, &caller).await?;
    let started = Instant::now();
    let mut acted = match gateway.connections.connect(server_index, &caller).await {
        Ok(connection) => ask(gateway, &connection, step, &caller, record).await?,
        Err(error) => match refusal_view(&error, step, &caller, started.elapsed()) {
            Some(view) if step.expect_error.is_some() => Acted::of(view),
            _ => return Err(gateway.connections.unreachable(server_index, &error)),
        },
    };
    acted.server_index = Some(server_index);
    Ok(acted)
}

pub fn named_server(gateway: &ToolGateway<'_>, step: &Step) -> Result<Option<usize>, Failure> {
    let Some(name) = &step.server else { return Ok(None) };
    let names = || {
        gateway
            .context
            .pool
            .server_entries
            .iter()
            .map(|entry| entry.file.name.as_str())
    };
    match names().position(|known| known == name) {
        Some(index) => Ok(Some(index)),
        None => Err(Failure::error(format!(
            "there is no server `{name}`; {}",
            text::suggest(name, names())
        ))),
    }
}

/// The server that the step names, the only one, or the one that has its tool.
async fn choose_server(gateway: &ToolGateway<'_>, step: &Step, caller: &Caller) -> Result<usize, Failure> {
    let entries = gateway.context.pool.server_entries;
    if let Some(index) = named_server(gateway, step)? {
        return Ok(index);
    }
    if entries.len() == 1 {
        return Ok(0);
    }
    let mut owners = Vec::new();
    if let Action::Call { tool, .. } = &step.action {
        for index in 0..entries.len() {
            let connected = Box::pin(gateway.connections.connect(index, caller)).await;
            let connection = connected.map_err(|error| gateway.connections.unreachable(index, &error))?;
            if connection.tools().await?.iter().any(|listed| listed.name == *tool) {
                owners.push(index);
            }
        }
    }
    if let [only] = owners[..] {
        return Ok(only);
    }
    let names: Vec<&str> = entries.iter().map(|entry| entry.file.name.as_str()).collect();
    Err(Failure::error(format!(
        "say which server this step is for, with `server`: one of {}",
        names.join(", ")
    )))
}

/// Whether sending the step twice does no more than sending it once.
pub async fn is_repeatable(gateway: &ToolGateway<'_>, step: &Step) -> bool {
    let Action::Call { tool: name, arguments } = &step.action else {
        return true;
    };
    let look_up = async {
        let caller = gateway.connections.caller(step.caller.as_deref()).ok()?;
        let server_index = choose_server(gateway, step, &caller).await.ok()?;
        let connection = gateway.connections.connect(server_index, &caller).await.ok()?;
        let tools = connection.tools().await.ok()?;
        let tool = connection.find_in(&tools, name)?;
        let effect = connection.server.policy.classify_call(tool, &arguments.value).effect;
        Some(tool.says_idempotent() || effect == Effect::Reads)
    };
    look_up.await.unwrap_or(false)
}

async fn ask(
    gateway: &ToolGateway<'_>,
    connection: &Connection,
    step: &Step,
    caller: &Caller,
    record: &mut StepRecord,
) -> Result<Acted, Failure> {
    let tools = list_tools_for(connection, step).await?;
    let tool = match Named::of(&step.action) {
        Some(Named::Tool(name)) => connection.find_in(&tools, name),
        _ => None,
    };
    let unlisted_tool = match &step.action {
        Action::Call { tool: name, .. } if tool.is_none() => Some(name),
        _ => None,
    };
    if let Some(name) = unlisted_tool
        && step.checks_form()
    {
        Box::pin(spelling::check(gateway, step, connection, &tools)).await?;
        return Err(missing_tool(name, &tools));
    }

    let started = Instant::now();
    let reply = send(gateway, connection, step, tool, record).await?;
    let took = started.elapsed();
    if step.answer.is_some() && !record.asides.iter().any(|message| message.is_elicitation()) {
        gateway
            .state
            .warn(format!("the server showed no form for the `answer` at {}", step.at));
    }
    let acted = match reply {
        Ok(result) => read_result(connection, step, tool, result, took),
        Err(error) => Acted::of(refusal_view(&error, step, caller, took).ok_or(error)?),
    };
    if acted.view.error_message().is_none() {
        return Ok(acted);
    }

    match tool {
        Some(tool) if matches!(step.action, Action::Call { .. }) => {
            record.invalid_arguments = connection.check_input(tool, &record.input_params.value());
        }
        Some(_) => {}
        None => Box::pin(spelling::check(gateway, step, connection, &tools)).await?,
    }
    if let Some(name) = unlisted_tool
        && step.expect_error.is_none()
        && !tools.is_empty()
    {
        let mut failure = missing_tool(name, &tools);
        failure.message += &format!("\nthe call got {}", describe_error(&acted.view));
        return Err(failure);
    }
    Ok(acted)
}

fn missing_tool(name: &str, tools: &[Tool]) -> Failure {
    let advice = text::suggest(name, tools.iter().map(|tool| tool.name.as_str()));
    Failure::failed(format!("the server has no tool `{name}`; {advice}")).caused_by(CauseKind::MissingTool)
}

/// The server's tools, if the step calls one.
async fn list_tools_for(connection: &Connection, step: &Step) -> Result<Rc<[Tool]>, Failure> {
    let Some(Named::Tool(name)) = Named::of(&step.action) else {
        return Ok(Rc::default());
    };
    let listed = match connection.tools().await {
        Ok(tools) if connection.find_in(&tools, name).is_none() => connection.tools_after_call().await,
        listed => listed,
    };
    match listed {
        Ok(tools) => Ok(tools),
        // A call that is meant to be refused has no result to hold to a schema.
        Err(McpError::Rpc(_) | McpError::Http { .. }) if step.expect_error.is_some() => Ok(Rc::default()),
        Err(error @ McpError::Unreachable(_)) => Err(error.into()),
        Err(error) => Err(Failure::from(error).within("listing tools")),
    }
}

async fn send(
    gateway: &ToolGateway<'_>,
    connection: &Connection,
    step: &Step,
    tool: Option<&Tool>,
    record: &mut StepRecord,
) -> Result<Result<Value, McpError>, Failure> {
    let (method, params) = match &step.action {
        Action::List(listing) => return Box::pin(list(connection, *listing, step.timeout)).await,
        Action::Call { tool: name, arguments } => {
            let arguments = match tool {
                Some(tool) => arguments.fitting(tool.input_schema()),
                None => arguments.value.clone(),
            };
            (
                "tools/call",
                Value::from_iter([("name", name.as_str().into()), ("arguments", arguments)]),
            )
        }
        Action::Read(uri) => ("resources/read", json!({"uri": uri})),
        Action::Prompt { name, arguments } => {
            let arguments: Value = arguments.iter().cloned().collect();
            ("prompts/get", json!({"name": name, "arguments": arguments}))
        }
        Action::Send { method, params } => (method.as_str(), params.clone().into()),
        Action::Exchange(_) | Action::Say(_) | Action::Run(_) | Action::Wait(_) => {
            return Err(Failure::error("this step makes no request"));
        }
    };
    let request = StepRequest {
        connection,
        method,
        params,
        tool,
        form_answer: step.answer.as_deref(),
        is_verbatim: matches!(step.action, Action::Send { .. }),
        timeout: step.timeout,
    };
    gateway.send_step(request, record).await
}

async fn list(
    connection: &Connection,
    listing: Listing,
    timeout: Option<Duration>,
) -> Result<Result<Value, McpError>, Failure> {
    let limit = timeout.unwrap_or(Duration::MAX);
    match tokio::time::timeout(limit, connection.client.list(listing, &mut NoRequestHandler)).await {
        Ok(listed) => Ok(listed.map(Value::from)),
        Err(_) => Err(Failure::step_timed_out(limit)),
    }
}

fn read_result(connection: &Connection, step: &Step, tool: Option<&Tool>, result: Value, took: Duration) -> Acted {
    let method = match &step.action {
        Action::List(listing) => {
            let items = result.as_array().map_or(&[][..], Vec::as_slice);
            let names: Vec<&str> = items.iter().filter_map(|item| item["name"].as_str()).collect();
            return Acted::of(View::new(
                names.join("\n"),
                Some(result.clone()),
                json!({listing.key(): result}),
                took,
            ));
        }
        Action::Send { method, .. } if method != "tools/call" => {
            return Acted::of(View::new(result.to_string(), Some(result.clone()), result, took));
        }
        Action::Read(_) => "resources/read",
        Action::Prompt { .. } => "prompts/get",
        _ => "tools/call",
    };
    let mut checks = Vec::new();
    if step.checks_form() {
        let shape = mcp::check_content(connection.client.server_info.revision, method, &result);
        checks.push(Check::new(
            "has a valid shape".to_owned(),
            &step.at,
            shape.map_err(Failure::failed),
        ));
    }
    if let Some(outcome) = tool.and_then(|tool| connection.check_output(tool, &result)) {
        checks.push(Check::new("fits the tool's outputSchema".to_owned(), &step.at, outcome));
    }
    let view = if step.reads_only_text() {
        View::of_text_in(result, took)
    } else {
        View::of_result(result, took)
    };
    Acted {
        checks,
        ..Acted::of(view)
    }
}

/// The view of a refusal that a step may expect. A crash never is one, nor our own token running out.
fn refusal_view(error: &McpError, step: &Step, caller: &Caller, took: Duration) -> Option<View> {
    let refusal = match error {
        McpError::Rpc(error) => {
            let mut refusal = error.to_json();
            refusal["kind"] = "rpc".into();
            refusal
        }
        McpError::Http { status, .. } => {
            let expected = step.expect_error.as_ref()?;
            let is_about_access = matches!(status, 400 | 401 | 403);
            let is_specific = caller.identity.is_some() || !expected.is_any();
            if expected.status.is_none() && !(is_about_access && is_specific) {
                return None;
            }
            json!({"kind": "http", "status": status, "message": error.to_string()})
        }
        _ => return None,
    };
    Some(empty_view(took).with_error(Some(refusal)))
}
