//! The texts that an agent reads about a server, and what takes their place under `--overrides`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::util::json::argument_places;

/// What `--overrides` calls the server's own wording.
pub const OWN_WORDING: &str = "none";

/// An overrides file. The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wording {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// By the server's name for the tool, or by `SERVER__TOOL`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, ToolWording>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolWording {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The description of each argument. A nested one goes by its path, such as `filter.status`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub arguments: BTreeMap<String, String>,
}

/// A wording as a manifest records it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NamedWording {
    /// Of its file.
    pub name: String,
    #[serde(flatten)]
    pub wording: Wording,
}

impl Wording {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn of_tool(&self, server_name: &str, tool_name: &str) -> Option<&ToolWording> {
        self.tools
            .get(&format!("{server_name}__{tool_name}"))
            .or_else(|| self.tools.get(tool_name))
    }

    /// A listed tool as the agent gets to see it.
    pub fn applied_to(&self, server_name: &str, definition: &Value) -> Value {
        let name = definition["name"].as_str().unwrap_or_default();
        match self.of_tool(server_name, name) {
            Some(wording) => wording.applied_to(definition),
            None => definition.clone(),
        }
    }
}

impl ToolWording {
    pub fn applied_to(&self, definition: &Value) -> Value {
        let mut reworded = definition.clone();
        if !reworded.is_object() {
            return reworded;
        }
        if let Some(name) = &self.name {
            reworded["name"] = json!(name);
        }
        if let Some(description) = &self.description {
            reworded["description"] = json!(description);
        }
        for place in argument_places(&definition["inputSchema"]) {
            let Some(description) = self.arguments.get(&place.path) else {
                continue;
            };
            match reworded["inputSchema"].pointer_mut(&place.pointer) {
                Some(schema @ Value::Object(_)) => schema["description"] = json!(description),
                Some(schema @ Value::Bool(true)) => *schema = json!({"description": description}),
                _ => {}
            }
        }
        reworded
    }
}

/// One text that the agent reads differently in two runs or wordings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextChange {
    /// Only where there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    #[serde(flatten)]
    pub place: TextPlace,
    /// Empty where there was no text.
    pub before: String,
    pub after: String,
}

/// `tool` is the server's own name for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "part", rename_all = "snake_case")]
pub enum TextPlace {
    Instructions,
    Name { tool: String },
    Description { tool: String },
    Argument { tool: String, argument: String },
}

impl std::fmt::Display for TextPlace {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Instructions => write!(out, "the server's instructions"),
            Self::Name { tool } => write!(out, "the name of `{tool}`"),
            Self::Description { tool } => write!(out, "the description of `{tool}`"),
            Self::Argument { tool, argument } => write!(out, "the argument `{argument}` of `{tool}`"),
        }
    }
}
