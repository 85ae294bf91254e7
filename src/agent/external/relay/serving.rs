//! Answers an agent's MCP requests from the gateway. Each server appears as itself, with the tools on offer.

use std::rc::Rc;

use rmcp::model::ErrorCode;
use serde_json::{Value, json};

use super::listener::{Listener, Request};
use crate::agent::external::error::ExternalError;
use crate::agent::external::speech::{self, Said};
use crate::gateway::{OfferedTool, ToolGateway, ToolKind, TurnEnd};
use crate::llm::Call;
use crate::mcp::{Listing, McpError, NoRequestHandler, RpcError};
use crate::record::{Event, Failure, Revision, Speaker};
use crate::servers::Connection;
use crate::util::secrets;

/// Programs put it in front of each tool's name, and models take names of 64 characters.
const MAX_NAME_CHARS: usize = 24;

/// The inner error goes to the agent, and the outer one ends the conversation.
type Answer = Result<Result<Value, RpcError>, TurnEnd>;

pub struct Relay {
    listener: Listener,
    servers: Vec<RelayedServer>,
}

struct RelayedServer {
    name: String,
    connection: Rc<Connection>,
    /// The tools as the agent last heard of them, once it has asked.
    listed: Option<Vec<Value>>,
}

impl Relay {
    pub async fn open(gateway: &ToolGateway<'_>) -> Result<Self, ExternalError> {
        let mut servers: Vec<RelayedServer> = Vec::new();
        for connection in gateway.offered.connections() {
            let mut name = plain_name(&connection.name);
            while servers.iter().any(|server| server.name == name) {
                name += &(servers.len() + 1).to_string();
            }
            servers.push(RelayedServer {
                name,
                connection,
                listed: None,
            });
        }
        let listener = Listener::open(servers.len()).await.map_err(ExternalError::NoPort)?;
        Ok(Self { listener, servers })
    }

    pub fn names(&self) -> Vec<String> {
        self.servers.iter().map(|server| server.name.clone()).collect()
    }

    /// The name and the address of each server.
    pub fn addresses(&self) -> impl Iterator<Item = (&str, String)> {
        let servers = self.servers.iter().enumerate();
        servers.map(|(index, server)| (server.name.as_str(), self.listener.url(index)))
    }

    /// A server whose tools the agent has not asked for.
    pub fn unlisted(&self) -> Option<&str> {
        let server = self.servers.iter().find(|server| server.listed.is_none())?;
        Some(&server.name)
    }

    /// Cancelling it loses nothing.
    pub async fn next(&mut self) -> Request {
        match self.listener.requests.recv().await {
            Some(request) => request,
            None => std::future::pending().await,
        }
    }

    /// A request that has already arrived.
    pub fn waiting(&mut self) -> Option<Request> {
        self.listener.requests.try_recv().ok()
    }

    /// A call takes what was `said` before it into its record.
    pub async fn serve(&mut self, request: Request, gateway: &ToolGateway<'_>, said: &mut Said) -> Result<(), TurnEnd> {
        let Request {
            server,
            message,
            replies,
        } = request;
        let server = &mut self.servers[server];
        let method = message["method"].as_str().unwrap_or_default();
        let activity = gateway.state.activity();
        let answer = server.answer(method, &message["params"], gateway, said).await?;
        let mut messages = Vec::new();
        if method == "tools/call" && server.notice_other_tools(gateway).await? {
            messages.push(json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}));
        }
        messages.push(match answer {
            Ok(result) => json!({"jsonrpc": "2.0", "id": message["id"], "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": message["id"], "error": error.to_json()}),
        });
        gateway.state.begin(activity);
        // An agent that has stopped waiting is none the worse.
        let _ = replies.send(messages);
        Ok(())
    }
}

impl RelayedServer {
    async fn answer(&mut self, method: &str, params: &Value, gateway: &ToolGateway<'_>, said: &mut Said) -> Answer {
        let (kind, arguments) = match method {
            "initialize" => return Ok(Ok(self.introduction(params, gateway).await?)),
            "tools/list" => {
                let tools = self.listed.insert(self.definitions(gateway).await?);
                return Ok(Ok(json!({"tools": tools})));
            }
            "resources/list" => return self.list(Listing::Resources, ToolKind::ListResources, gateway).await,
            "resources/templates/list" => {
                return self
                    .list(Listing::ResourceTemplates, ToolKind::ListResources, gateway)
                    .await;
            }
            "prompts/list" => return self.list(Listing::Prompts, ToolKind::ListPrompts, gateway).await,
            "tools/call" => return self.call_tool(params, gateway, said).await,
            "resources/read" => (ToolKind::ReadResource, json!({"uri": params["uri"]})),
            "prompts/get" => {
                let arguments = params.get("arguments").cloned().unwrap_or(json!({}));
                let prompt = json!({"name": params["name"], "arguments": arguments});
                (ToolKind::GetPrompt, prompt)
            }
            _ => return Ok(Err(not_served(method))),
        };
        let Some(name) = self.offered_as(gateway, |offered| offered.kind == kind).await? else {
            return Ok(Err(not_served(method)));
        };
        Ok(match call(name, arguments, gateway, said).await? {
            Called::Result(result) => Ok(result),
            Called::Error(error) => Err(error),
            Called::NotSent(why) => Err(RpcError::new(ErrorCode::INVALID_REQUEST, why)),
        })
    }

    async fn introduction(&self, params: &Value, gateway: &ToolGateway<'_>) -> Result<Value, Failure> {
        let asked = params["protocolVersion"].as_str().and_then(|text| text.parse().ok());
        let revision = asked.filter(|revision: &Revision| !revision.is_modern());
        let info = &self.connection.client.server_info;
        let mut result = json!({
            "protocolVersion": revision.unwrap_or(Revision::NEWEST_LEGACY).as_str(),
            "capabilities": {"tools": {"listChanged": true}},
            "serverInfo": {
                "name": info.name.as_ref().unwrap_or(&self.name),
                "version": info.version.as_deref().unwrap_or("0"),
            },
        });
        for (capability, kind) in [
            ("resources", ToolKind::ListResources),
            ("prompts", ToolKind::ListPrompts),
        ] {
            if self.offers(kind, gateway).await? {
                result["capabilities"][capability] = json!({});
            }
        }
        if let Some(instructions) = gateway.instructions_of(&self.connection) {
            result["instructions"] = instructions.into();
        }
        Ok(secrets::json_without_credentials(result))
    }

    fn owns(&self, offered: &OfferedTool) -> bool {
        Rc::ptr_eq(&offered.connection, &self.connection)
    }

    /// The gateway's name for the tool of this server that is wanted.
    async fn offered_as(
        &self,
        gateway: &ToolGateway<'_>,
        is_wanted: impl Fn(&OfferedTool) -> bool,
    ) -> Result<Option<String>, Failure> {
        let tools = gateway.offered_tools().await?;
        let found = tools.iter().find(|offered| self.owns(offered) && is_wanted(offered));
        Ok(found.map(|offered| offered.offered_as.clone()))
    }

    async fn offers(&self, kind: ToolKind, gateway: &ToolGateway<'_>) -> Result<bool, Failure> {
        let name = self.offered_as(gateway, |offered| offered.kind == kind).await?;
        Ok(name.is_some())
    }

    async fn definitions(&self, gateway: &ToolGateway<'_>) -> Result<Vec<Value>, Failure> {
        let tools = gateway.offered_tools().await?;
        let own = tools
            .iter()
            .filter(|offered| self.owns(offered) && offered.kind == ToolKind::Tool);
        Ok(own.map(definition).collect())
    }

    /// True once for each change.
    async fn notice_other_tools(&mut self, gateway: &ToolGateway<'_>) -> Result<bool, Failure> {
        let now = self.definitions(gateway).await?;
        let Some(listed) = &mut self.listed else {
            return Ok(false);
        };
        Ok(std::mem::replace(listed, now) != *listed)
    }

    /// Programs list these as they start, so it is not recorded as a call that the model chose to make.
    async fn list(&self, listing: Listing, kind: ToolKind, gateway: &ToolGateway<'_>) -> Answer {
        if !self.offers(kind, gateway).await? {
            return Ok(Err(not_served(listing.method())));
        }
        match self.connection.client.list(listing, &mut NoRequestHandler).await {
            Ok(items) => Ok(Ok(secrets::json_without_credentials(json!({listing.key(): items})))),
            Err(McpError::Rpc(error)) => Ok(Err(rpc_error(&secrets::json_without_credentials(error.to_json())))),
            Err(error) => {
                let failure = Failure::from(error).within(listing.method());
                Err(gateway.state.server_failed(failure).into())
            }
        }
    }

    async fn call_tool(&self, params: &Value, gateway: &ToolGateway<'_>, said: &mut Said) -> Answer {
        let asked = params["name"].as_str().unwrap_or_default();
        let name = self.offered_as(gateway, |offered| offered.worded.name == asked).await?;
        let arguments = match &params["arguments"] {
            Value::Null => json!({}),
            object @ Value::Object(_) => object.clone(),
            // As text, which is how the gateway knows malformed arguments.
            other => other.to_string().into(),
        };
        // The gateway refuses and records a name that is not on offer.
        let name = name.unwrap_or_else(|| asked.to_owned());
        Ok(match call(name, arguments, gateway, said).await? {
            Called::Result(result) => Ok(result),
            Called::Error(error) => Err(error),
            Called::NotSent(why) => Ok(json!({"content": [{"type": "text", "text": why}], "isError": true})),
        })
    }
}

enum Called {
    Result(Value),
    Error(RpcError),
    NotSent(String),
}

async fn call(
    name: String,
    mut arguments: Value,
    gateway: &ToolGateway<'_>,
    said: &mut Said,
) -> Result<Called, TurnEnd> {
    speech::restore_in(&mut arguments);
    let said_before = said.take();
    if let Some(text) = &said_before {
        (gateway.context.emit)(Event::Said(Speaker::Agent, text));
    }
    let call = Call {
        id: String::new(),
        name,
        arguments,
    };
    let outcome = gateway.call(&call, said_before).await?;
    if let Some(mut result) = outcome.result {
        // These belong to the revision that the server speaks, which the agent may not.
        if let Some(fields) = result.as_object_mut() {
            fields.retain(|key, _| !["resultType", "ttlMs", "cacheScope"].contains(&key.as_str()));
        }
        return Ok(Called::Result(result));
    }
    let trial = gateway.state.trial();
    let refusal = trial.calls().next_back().and_then(|call| call.rpc_error.as_ref());
    Ok(match refusal {
        Some(error) => Called::Error(rpc_error(error)),
        None => Called::NotSent(outcome.error.unwrap_or_default()),
    })
}

/// The tool as its server lists it, so that a program treats it as it would treat the server's.
fn definition(offered: &OfferedTool) -> Value {
    let mut definition = secrets::json_without_credentials(Value::clone(&offered.worded.definition));
    definition["name"] = offered.worded.name.as_str().into();
    // The gateway runs a task to its end, and the agent gets a plain result.
    if let Some(fields) = definition.as_object_mut() {
        fields.shift_remove("execution");
    }
    definition
}

fn rpc_error(error: &Value) -> RpcError {
    RpcError {
        code: error["code"].as_i64().unwrap_or_default(),
        message: error["message"].as_str().unwrap_or_default().to_owned(),
        data: error.get("data").cloned().map(Box::new),
    }
}

fn not_served(method: &str) -> RpcError {
    RpcError::new(
        ErrorCode::METHOD_NOT_FOUND,
        format!("this server does not serve {method}"),
    )
}

/// A name that every program takes for a server. Gemini CLI would read an underscore as the end of it.
fn plain_name(name: &str) -> String {
    let words: Vec<&str> = name
        .split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let mut plain = words.join("-");
    plain.truncate(MAX_NAME_CHARS);
    if plain.is_empty() { "server".to_owned() } else { plain }
}
