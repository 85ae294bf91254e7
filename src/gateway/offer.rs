//! All that an agent can call: the tools of each server, and two tools each for its resources and prompts.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use serde_json::{Value, json};

use crate::llm::ToolSpec;
use crate::mcp::{self, Listing, McpError, ServerRequestHandler, Tool};
use crate::record::{Classification, Effect, ToolCall};
use crate::servers::Connection;
use crate::suite::OverridesFile;
use crate::util::secrets;

#[derive(Clone, Copy, PartialEq)]
pub enum ToolKind {
    Tool,
    ListResources,
    ReadResource,
    ListPrompts,
    GetPrompt,
}

pub struct OfferedTool {
    /// The tool's name, with its server's in front if another server has one like it.
    pub offered_as: String,
    /// As the server lists it. Guards, records and the wire go by this, whatever the wording.
    pub tool: Tool,
    /// As the agent gets it, with `--overrides` applied.
    pub worded: Tool,
    pub kind: ToolKind,
    pub connection: Rc<Connection>,
}

/// What a call of an offered tool comes to on the wire.
pub enum ToolRequest {
    Send {
        method: &'static str,
        params: Value,
    },
    ListResources,
    ListPrompts,
    /// Nothing can be sent, and this is the result.
    Refused(Value),
}

impl OfferedTool {
    pub fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: self.offered_as.clone(),
            description: secrets::without_credentials(self.worded.description()).into_owned(),
            schema: secrets::json_without_credentials(self.worded.input_schema().clone()),
        }
    }

    /// Whether this call only reads, or without `arguments` every call.
    pub fn reads(&self, arguments: Option<&Value>) -> bool {
        let policy = &self.connection.server.policy;
        let classification = match arguments {
            Some(arguments) => policy.classify_call(&self.tool, arguments),
            None => policy.classify(&self.tool),
        };
        classification.effect == Effect::Reads
    }

    pub fn request(&self, arguments: &Value) -> ToolRequest {
        let send = |method, params| ToolRequest::Send { method, params };
        match self.kind {
            ToolKind::Tool => send("tools/call", json!({"name": self.tool.name, "arguments": arguments})),
            ToolKind::ReadResource => match mcp::uri_of_arguments(arguments) {
                Ok(uri) => send("resources/read", json!({"uri": uri})),
                Err(error) => {
                    let advice = format!("{error}; fill it in, or pass its value as another argument of this tool");
                    ToolRequest::Refused(json!({"content": [{"type": "text", "text": advice}], "isError": true}))
                }
            },
            ToolKind::GetPrompt => {
                let prompt_arguments = arguments.get("arguments").cloned().unwrap_or(json!({}));
                send(
                    "prompts/get",
                    json!({"name": arguments["name"], "arguments": prompt_arguments}),
                )
            }
            ToolKind::ListPrompts => ToolRequest::ListPrompts,
            ToolKind::ListResources => ToolRequest::ListResources,
        }
    }

    pub(super) fn qualified_name(&self) -> String {
        qualified_name(&self.connection, &self.tool)
    }
}

fn qualified_name(connection: &Connection, tool: &Tool) -> String {
    format!("{}__{}", connection.name, tool.name)
}

pub async fn list_prompts(connection: &Connection, handler: &mut impl ServerRequestHandler) -> Result<Value, McpError> {
    let prompts = connection.client.list(Listing::Prompts, handler).await?;
    Ok(as_text_result(&prompts.into()))
}

pub async fn list_resources(
    connection: &Connection,
    handler: &mut impl ServerRequestHandler,
) -> Result<Value, McpError> {
    let templates = match connection.client.list(Listing::ResourceTemplates, handler).await {
        Err(McpError::Rpc(_)) => Vec::new(),
        listed => listed?,
    };
    let resources = connection.client.list(Listing::Resources, handler).await?;
    Ok(as_text_result(&json!({"resources": resources, "templates": templates})))
}

fn as_text_result(listed: &Value) -> Value {
    json!({"content": [{"type": "text", "text": listed.to_string()}]})
}

/// The tools on offer in one trial, as they change.
#[derive(Default)]
pub struct OfferedTools {
    overrides: Option<Rc<OverridesFile>>,
    connections: RefCell<Vec<Rc<Connection>>>,
    current: RefCell<Rc<[OfferedTool]>>,
    /// Of all tools that were on offer at some point. With several servers, also their qualified names.
    names: RefCell<BTreeSet<String>>,
    /// Of all tools that the servers list, shown or not.
    listed_names: RefCell<BTreeSet<String>>,
    /// A call has been made since the last listing.
    is_stale: Cell<bool>,
}

impl OfferedTools {
    pub fn reworded_by(overrides: Option<Rc<OverridesFile>>) -> Self {
        Self {
            overrides,
            ..Self::default()
        }
    }

    pub fn overrides(&self) -> Option<&OverridesFile> {
        self.overrides.as_deref()
    }

    pub fn instructions_of(&self, connection: &Connection) -> Option<String> {
        let overridden = self.overrides().and_then(|file| file.wording.instructions.clone());
        overridden.or_else(|| connection.client.server_info.instructions.clone())
    }

    fn worded(&self, connection: &Connection, tool: &Tool) -> Tool {
        let wording = self
            .overrides()
            .and_then(|file| file.wording.of_tool(&connection.name, &tool.name));
        let Some(wording) = wording else { return tool.clone() };
        Tool {
            name: wording.name.clone().unwrap_or_else(|| tool.name.clone()),
            definition: wording.applied_to(&tool.definition).into(),
        }
    }

    pub fn connections(&self) -> Vec<Rc<Connection>> {
        self.connections.borrow().clone()
    }

    pub(super) fn use_connections(&self, connections: Vec<Rc<Connection>>) {
        self.connections.replace(connections);
    }

    pub fn current(&self) -> Rc<[OfferedTool]> {
        self.current.borrow().clone()
    }

    /// The tools on offer, as their servers list them.
    pub fn tools(&self) -> Vec<Tool> {
        self.current().iter().map(|offered| offered.tool.clone()).collect()
    }

    /// What an agent has to call the tool that a suite calls `name`, which `--overrides` may have changed.
    pub fn offered_name(&self, name: &str) -> String {
        let tools = self.current();
        let is_renamed = |offered: &&OfferedTool| offered.worded.name != offered.tool.name;
        let is_meant = |offered: &&OfferedTool| offered.tool.name == name || offered.qualified_name() == name;
        let renamed = tools.iter().filter(is_renamed).find(is_meant);
        renamed.map_or(name, |offered| &offered.offered_as).to_owned()
    }

    pub fn only_reads(&self, name: &str) -> bool {
        self.current()
            .iter()
            .any(|offered| offered.tool.name == name && offered.reads(None))
    }

    /// What a call does to the server's data, if its tool is on offer.
    pub fn classify(&self, call: &ToolCall) -> Option<Classification> {
        let tools = self.current();
        let offered = tools.iter().find(|offered| {
            offered.tool.name == call.tool_name && call.server_name.as_ref() == Some(&offered.connection.name)
        })?;
        let policy = &offered.connection.server.policy;
        Some(policy.classify_call(&offered.tool, &call.input_params))
    }

    /// The names of all tools that were on offer at some point.
    pub fn names(&self) -> Vec<String> {
        self.names.borrow().iter().cloned().collect()
    }

    pub fn listed_names(&self) -> Vec<String> {
        self.listed_names.borrow().iter().cloned().collect()
    }

    pub fn is_stale(&self) -> bool {
        self.is_stale.get()
    }

    pub(super) fn mark_stale(&self) {
        self.is_stale.set(true);
    }

    /// Lists the tools of each server. Returns a warning for each guard that matches none.
    pub(super) async fn refresh(&self) -> Result<Vec<String>, McpError> {
        let follows_call = self.is_stale.replace(false);
        let connections = self.connections();
        let mut offered = Vec::new();
        let mut warnings = Vec::new();
        for connection in &connections {
            connection.ask_for_logs().await;
            connection.survey().await;
            let listed = if follows_call {
                connection.tools_after_call().await?
            } else {
                connection.tools().await?
            };
            let (kinds, tools) = with_built_in(connection, &listed);
            warnings.extend(
                connection
                    .server
                    .policy
                    .idle_guards(&tools)
                    .iter()
                    .map(ToString::to_string),
            );
            for (kind, tool) in kinds.into_iter().zip(tools) {
                self.listed_names
                    .borrow_mut()
                    .extend([tool.name.clone(), qualified_name(connection, &tool)]);
                if connection.server.policy.shows(&tool) {
                    let worded = self.worded(connection, &tool);
                    offered.push(OfferedTool {
                        offered_as: worded.name.clone(),
                        tool,
                        worded,
                        kind,
                        connection: connection.clone(),
                    });
                }
            }
        }
        qualify_shared_names(&mut offered);
        let mut names = self.names.borrow_mut();
        names.extend(offered.iter().map(|offered| offered.tool.name.clone()));
        if connections.len() > 1 {
            names.extend(offered.iter().map(OfferedTool::qualified_name));
        }
        self.current.replace(offered.into());
        Ok(warnings)
    }
}

fn qualify_shared_names(tools: &mut [OfferedTool]) {
    let mut uses = HashMap::<String, usize>::new();
    for offered in tools.iter() {
        *uses.entry(offered.worded.name.clone()).or_default() += 1;
    }
    for offered in tools {
        if uses[&offered.worded.name] > 1 {
            offered.offered_as = qualified_name(&offered.connection, &offered.worded);
        }
    }
}

/// The server's tools, and ours for its resources and prompts unless it has a tool of the same name.
fn with_built_in(connection: &Connection, listed: &[Tool]) -> (Vec<ToolKind>, Vec<Tool>) {
    let mut wanted = Vec::new();
    if connection.has_resources.get() == Some(true) {
        wanted.extend([ToolKind::ListResources, ToolKind::ReadResource]);
    }
    if connection.has_prompts.get() == Some(true) {
        wanted.extend([ToolKind::ListPrompts, ToolKind::GetPrompt]);
    }
    let mut kinds = vec![ToolKind::Tool; listed.len()];
    let mut tools = listed.to_vec();
    for kind in wanted {
        if let Some(tool) = built_in(kind)
            && listed.iter().all(|own| own.name != tool.name)
        {
            kinds.push(kind);
            tools.push(tool);
        }
    }
    (kinds, tools)
}

fn built_in(kind: ToolKind) -> Option<Tool> {
    let tool = |name: &str, description: &str, properties: Value, required: &[&str]| Tool {
        name: name.to_owned(),
        definition: json!({
            "description": description,
            "inputSchema": {"type": "object", "properties": properties, "required": required},
            "annotations": {"readOnlyHint": true},
        })
        .into(),
    };
    Some(match kind {
        ToolKind::Tool => return None,
        ToolKind::ListResources => tool(
            "mcp_list_resources",
            "Lists the server's resources and their URI templates.",
            json!({}),
            &[],
        ),
        ToolKind::ReadResource => tool(
            "mcp_read_resource",
            "Reads a resource by its URI.",
            json!({"uri": {"type": "string"}}),
            &["uri"],
        ),
        ToolKind::ListPrompts => tool(
            "mcp_list_prompts",
            "Lists the server's prompt templates.",
            json!({}),
            &[],
        ),
        ToolKind::GetPrompt => {
            let properties = json!({
                "name": {"type": "string"},
                "arguments": {"type": "object", "description": "The prompt's arguments, each a string."},
            });
            tool(
                "mcp_get_prompt",
                "Fills in one of the server's prompt templates.",
                properties,
                &["name"],
            )
        }
    })
}
