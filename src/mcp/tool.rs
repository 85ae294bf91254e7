//! A tool as the server lists it.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::task;

#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    pub name: String,
    /// The listing, with a usable `inputSchema` in place of a broken one. Every trial in flight holds copies.
    pub definition: Arc<Value>,
}

/// What is wrong with a listed tool. `index` is its place in the list.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ToolDefect {
    #[error("a tool was left out because $.tools[{index}].name is not a name")]
    NoName { index: usize },
    #[error("tool `{name}`: $.tools[{index}].inputSchema is malformed, so the tool is offered without parameters")]
    MalformedSchema { name: String, index: usize },
}

impl Tool {
    /// Keeps as much of a malformed tool as can be used, and says what was wrong with it.
    pub(super) fn read(mut definition: Value, index: usize, mut warn: impl FnMut(ToolDefect)) -> Option<Self> {
        let name = definition["name"].as_str().unwrap_or_default().to_owned();
        if name.is_empty() {
            warn(ToolDefect::NoName { index });
            return None;
        }
        let schema = &definition["inputSchema"];
        let is_usable = schema.is_object() && schema.get("properties").is_none_or(Value::is_object);
        if !is_usable {
            warn(ToolDefect::MalformedSchema {
                name: name.clone(),
                index,
            });
            definition["inputSchema"] = json!({"type": "object"});
        }
        Some(Self {
            name,
            definition: definition.into(),
        })
    }

    /// The listed tools that are wanted. A name that is listed twice is taken once, and only if both are wanted.
    pub fn read_all_where(listed: &[Value], is_wanted: impl Fn(&Self) -> bool) -> Vec<Self> {
        let all = listed
            .iter()
            .filter_map(|definition| Self::read(definition.clone(), 0, drop));
        let (mut wanted, others): (Vec<Self>, Vec<Self>) = all.partition(is_wanted);
        let mut taken: HashSet<String> = others.into_iter().map(|tool| tool.name).collect();
        wanted.retain(|tool| taken.insert(tool.name.clone()));
        wanted
    }

    pub fn requires_task(&self) -> bool {
        task::is_required_by(&self.definition)
    }

    pub fn description(&self) -> &str {
        self.definition["description"].as_str().unwrap_or_default()
    }

    pub fn input_schema(&self) -> &Value {
        &self.definition["inputSchema"]
    }

    pub fn says_read_only(&self) -> bool {
        self.definition["annotations"]["readOnlyHint"] == true
    }

    pub fn says_idempotent(&self) -> bool {
        self.definition["annotations"]["idempotentHint"] == true
    }

    /// MCP Apps lets a server keep a tool for its own user interface, and hosts must then hide it from the model.
    pub fn is_for_models(&self) -> bool {
        let audiences = self.definition["_meta"]["ui"]["visibility"].as_array();
        audiences.is_none_or(|audiences| audiences.iter().any(|audience| audience == "model"))
    }
}
