//! A tool as the server lists it.

use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    pub name: String,
    /// The listing, with a usable `inputSchema` in place of a broken one.
    pub definition: Value,
}

impl Tool {
    /// Keeps as much of a malformed tool as can be used, and says what was wrong with it.
    pub(super) fn read(mut definition: Value, index: usize, mut warn: impl FnMut(String)) -> Option<Self> {
        let Some(name) = definition["name"].as_str().filter(|name| !name.is_empty()).map(str::to_owned) else {
            warn(format!("a tool was left out because $.tools[{index}].name is not a name"));
            return None;
        };
        let schema = &definition["inputSchema"];
        if !schema.is_object() || !(schema["properties"].is_object() || schema.get("properties").is_none()) {
            warn(format!(
                "tool `{name}`: $.tools[{index}].inputSchema is malformed, so the tool is offered without parameters"
            ));
            definition["inputSchema"] = json!({"type": "object"});
        }
        Some(Self { name, definition })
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

    pub fn says_destructive(&self) -> bool {
        self.definition["annotations"]["destructiveHint"] == true
    }
}
