//! All that the agent can call: the tools of each server, and two tools each for resources and prompts.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::{Value, json};

use crate::gateway::Route;
use crate::llm::ToolSpec;
use crate::mcp::{Listing, McpError, Tool};
use crate::record::Effect;
use crate::servers::Connection;
use crate::util::secrets;

#[derive(Clone, Copy, PartialEq)]
pub enum ToolKind {
    Tool,
    ListResources,
    ReadResource,
    ListPrompts,
    GetPrompt,
}

#[derive(Clone)]
pub struct Entry {
    /// The tool's name, with its server's in front if another server has one like it.
    pub offered_as: String,
    pub tool: Tool,
    pub kind: ToolKind,
    pub connection: Rc<Connection>,
}

impl Entry {
    pub fn spec(&self) -> ToolSpec {
        let description = secrets::without_credentials(self.tool.description()).into_owned();
        ToolSpec {
            name: self.offered_as.clone(),
            description,
            schema: secrets::json_without_credentials(self.tool.input_schema().clone()),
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

    pub async fn call(
        &self,
        arguments: Value,
        route: Route<'_>,
        host: &mut impl crate::mcp::ServerRequestHandler,
    ) -> Result<Value, McpError> {
        let client = &self.connection.client;
        let as_result = |listed: Value| json!({"content": [{"type": "text", "text": listed.to_string()}]});
        match self.kind {
            ToolKind::Tool => {
                route
                    .request(
                        "tools/call",
                        json!({"name": self.tool.name, "arguments": arguments}),
                        Some(&self.tool),
                        host,
                    )
                    .await
            }
            ToolKind::ReadResource => match crate::mcp::uri_of_arguments(&arguments) {
                Ok(uri) => route.request("resources/read", json!({"uri": uri}), None, host).await,
                Err(error) => {
                    let advice = format!("{error}; fill it in, or pass its value as another argument of this tool");
                    Ok(json!({"content": [{"type": "text", "text": advice}], "isError": true}))
                }
            },
            ToolKind::GetPrompt => {
                let params =
                    json!({"name": arguments["name"], "arguments": arguments.get("arguments").unwrap_or(&json!({}))});
                route.request("prompts/get", params, None, host).await
            }
            ToolKind::ListPrompts => Ok(as_result(client.list(Listing::Prompts, host).await?.into())),
            ToolKind::ListResources => {
                let templates = match client.list(Listing::ResourceTemplates, host).await {
                    Err(McpError::Rpc(_)) => Vec::new(),
                    listed => listed?,
                };
                Ok(as_result(
                    json!({"resources": client.list(Listing::Resources, host).await?, "templates": templates}),
                ))
            }
        }
    }
}

fn built_in(connection: &Connection) -> Vec<(ToolKind, Tool)> {
    let tool = |name: &str, description: &str, properties: Value, required: &[&str]| {
        let schema = json!({"type": "object", "properties": properties, "required": required});
        Tool {
            name: name.to_owned(),
            definition: json!({"description": description, "inputSchema": schema, "annotations": {"readOnlyHint": true}}),
        }
    };
    let mut tools = Vec::new();
    if connection.has_resources.get() == Some(true) {
        tools.push((
            ToolKind::ListResources,
            tool("mcp_list_resources", "Lists the server's resources and their URI templates.", json!({}), &[]),
        ));
        tools.push((
            ToolKind::ReadResource,
            tool("mcp_read_resource", "Reads a resource by its URI.", json!({"uri": {"type": "string"}}), &["uri"]),
        ));
    }
    if connection.has_prompts.get() == Some(true) {
        let properties = json!({"name": {"type": "string"}, "arguments": {"type": "object", "description": "The prompt's arguments, each a string."}});
        tools.push((
            ToolKind::ListPrompts,
            tool("mcp_list_prompts", "Lists the server's prompt templates.", json!({}), &[]),
        ));
        tools.push((
            ToolKind::GetPrompt,
            tool("mcp_get_prompt", "Fills in one of the server's prompt templates.", properties, &["name"]),
        ));
    }
    tools
}

/// The entries for these connections and the tools that they list.
pub fn gather(listed: &[(Rc<Connection>, Rc<[Tool]>)]) -> Vec<Entry> {
    let mut entries = Vec::new();
    for (connection, tools) in listed {
        let extra =
            built_in(connection).into_iter().filter(|(_, extra)| tools.iter().all(|tool| tool.name != extra.name));
        let all = tools
            .iter()
            .map(|tool| (ToolKind::Tool, tool.clone()))
            .chain(extra)
            .filter(|(_, tool)| connection.server.policy.shows(tool));
        entries.extend(all.map(|(kind, tool)| Entry {
            offered_as: tool.name.clone(),
            tool,
            kind,
            connection: connection.clone(),
        }));
    }
    let mut uses = HashMap::<String, usize>::new();
    entries.iter().for_each(|entry| *uses.entry(entry.offered_as.clone()).or_default() += 1);
    for entry in entries.iter_mut().filter(|entry| uses[&entry.tool.name] > 1) {
        entry.offered_as = format!("{}__{}", entry.connection.name, entry.tool.name);
    }
    entries
}
