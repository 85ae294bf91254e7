//! The forms in which a model answers, and the reading of a call that it proposes.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::flaw::Flaw;
use super::names;
use crate::expect::Schema;
use crate::llm::ModelName;
use crate::mcp::Tool;
use crate::util::json::sample::{self, Sampler};
use crate::util::text;

const MAX_SCHEMA_DEPTH: usize = 4;

/// How far an answer's schema can hold the model to the form.
#[derive(Clone, Copy, PartialEq)]
pub enum Enforcement {
    /// Only closed objects with no optional keys are taken, so arguments come as text.
    Strict,
    /// The server turns any schema into a grammar. Its models are small, and need that.
    Grammar,
}

/// The form of an answer.
pub struct Form {
    /// For the question, since not every API enforces a schema.
    pub example: String,
    pub schema: Value,
}

pub fn closed_object(properties: Value) -> Value {
    let required: Vec<&String> = properties.as_object().into_iter().flat_map(Map::keys).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

impl Enforcement {
    pub fn of(model: &ModelName) -> Self {
        if model.to_string().starts_with("llamacpp/") {
            Self::Grammar
        } else {
            Self::Strict
        }
    }

    /// A call of one of these tools.
    pub fn call(self, tools: &[&Tool]) -> Form {
        let form_for = |tools: &[&Tool], arguments: Value| {
            let names: Vec<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
            closed_object(json!({"tool": {"type": "string", "enum": names}, "arguments": arguments}))
        };
        let schema = match self {
            Self::Strict => form_for(tools, json!({"type": "string"})),
            Self::Grammar => {
                let forms = tools.iter().map(|tool| form_for(&[tool], self.arguments(tool)));
                json!({"anyOf": forms.collect::<Value>()})
            }
        };
        Form {
            example: format!(r#"{{"tool": NAME, "arguments": {}}}"#, self.arguments_example()),
            schema,
        }
    }

    pub fn arguments(self, tool: &Tool) -> Value {
        match self {
            Self::Strict => json!({"type": "string"}),
            Self::Grammar => plain_schema(&Sampler::new(tool.input_schema(), ""), tool.input_schema(), 0),
        }
    }

    pub fn arguments_example(self) -> &'static str {
        match self {
            Self::Strict => "A JSON OBJECT AS TEXT",
            Self::Grammar => "OBJECT",
        }
    }

    /// A small model goes on until it is cut off, and not every API takes a bound.
    pub fn list(self, items: Value, length: usize) -> Value {
        match self {
            Self::Strict => json!({"type": "array", "items": items}),
            Self::Grammar => json!({"type": "array", "items": items, "minItems": length, "maxItems": length}),
        }
    }
}

/// Only the keywords that every grammar takes. The whole schema is checked afterwards.
fn plain_schema(sampler: &Sampler, schema: &Value, depth: usize) -> Value {
    let flat = sampler.flat(schema);
    if flat["enum"].is_array() {
        return json!({"enum": flat["enum"]});
    }
    let kind = if depth == 0 { "object" } else { sample::type_of(&flat) };
    let mut plain = json!({"type": kind});
    if depth >= MAX_SCHEMA_DEPTH {
        return plain;
    }
    if kind == "array" {
        plain["items"] = plain_schema(sampler, &flat["items"], depth + 1);
        plain["maxItems"] = 3.into();
    } else if kind == "object" && (depth == 0 || flat["properties"].is_object()) {
        let properties = sample::properties(&flat).map(|(key, of_key)| (key, plain_schema(sampler, of_key, depth + 1)));
        plain["properties"] = Map::from_iter(properties.map(|(key, plain)| (key.clone(), plain))).into();
        plain["required"] = sample::required(&flat).collect();
        plain["additionalProperties"] = false.into();
    }
    plain
}

#[derive(Deserialize)]
pub struct ProposedCall {
    tool: String,
    #[serde(default)]
    arguments: Value,
}

impl ProposedCall {
    pub fn read<'t>(&self, offered: &[&'t Tool]) -> Result<(&'t Tool, Value), Flaw> {
        let Some(tool) = offered.iter().find(|tool| tool.name == self.tool) else {
            return Err(Flaw::UnknownTool {
                tool: self.tool.clone(),
                suggestion: text::suggest(&self.tool, offered.iter().map(|tool| tool.name.as_str())),
            });
        };
        Ok((tool, read_arguments(tool, &self.arguments)?))
    }
}

/// Takes an object or its text, if it fits the tool's schema.
pub fn read_arguments(tool: &Tool, written: &Value) -> Result<Value, Flaw> {
    let parsed = match written {
        Value::Null => Some(Map::new()),
        Value::String(text) if text.trim().is_empty() => Some(Map::new()),
        Value::String(text) => serde_json::from_str(text).ok(),
        other => other.as_object().cloned(),
    };
    let arguments = parsed.ok_or_else(|| Flaw::ArgumentsNotAnObject(tool.name.clone()))?;
    let flat = names::flat_schema(tool);
    let parameters: Vec<&str> = sample::properties(&flat).map(|(name, _)| name.as_str()).collect();
    let takes_any = parameters.is_empty() && flat["additionalProperties"] != false;
    if let Some(unknown) = arguments
        .keys()
        .find(|name| !takes_any && !parameters.contains(&name.as_str()))
    {
        return Err(Flaw::UnknownParameter {
            tool: tool.name.clone(),
            parameter: unknown.clone(),
            suggestion: text::suggest(unknown, parameters),
        });
    }
    let arguments = Value::from(arguments);
    if let Ok(schema) = Schema::compile(tool.input_schema())
        && let Err(violation) = schema.check(&arguments)
    {
        return Err(Flaw::InvalidArguments {
            tool: tool.name.clone(),
            violation: violation.to_string(),
        });
    }
    Ok(arguments)
}
