//! A case as a model proposes it, and what has to be true of it before it is kept.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use strum::VariantNames;

use super::options::Draft;
use crate::expect::Schema;
use crate::mcp::Tool;
use crate::util::json::sample;
use crate::util::json::sample::Sampler;
use crate::util::{json, text};

pub const KIND_COUNT: usize = CaseKind::VARIANTS.len();

#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
enum CaseKind {
    Request,
    Workflow,
    MissingInformation,
    ErrorRecovery,
    NoTool,
}

/// Why a proposal is not kept.
#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error("its kind is none of {}", CaseKind::VARIANTS.join(", "))]
    UnknownKind,
    #[error("there is no tool `{}`; {suggestion}", text::excerpt(tool, 80))]
    UnknownTool { tool: String, suggestion: String },
    #[error("the arguments of `{0}` are not a JSON object")]
    ArgumentsNotAnObject(String),
    #[error("`{tool}` has no parameter `{parameter}`; {suggestion}")]
    UnknownParameter {
        tool: String,
        parameter: String,
        suggestion: String,
    },
    #[error("the arguments of `{tool}` do not fit its schema: {violation}")]
    InvalidArguments { tool: String, violation: String },
    #[error("it has no `user_message`")]
    NoMessage,
    #[error("it has no criterion")]
    NoCriterion,
    #[error("it is of kind no_tool, and lists tools")]
    UnwantedTools,
    #[error("a workflow needs two different tools")]
    ShortWorkflow,
    #[error("the missing information is not in `user_facts`")]
    NoFacts,
    #[error("it lists no tool")]
    NoTools,
    #[error("its message names the tool `{0}`")]
    NamesTool(String),
    #[error("the agent may not use `{0}`")]
    ForbiddenTool(String),
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Proposal {
    kind: String,
    pub user_message: String,
    user_facts: Option<String>,
    success_criteria: Vec<String>,
    tools: Vec<Call>,
}

#[derive(Deserialize)]
struct Call {
    name: String,
    #[serde(default)]
    arguments: Value,
}

/// The JSON Schema of a model's answer. Some APIs take only closed objects, which is why arguments come as text.
/// `max_cases` narrows it for a small model.
pub fn schema(tools: &[&str], max_cases: Option<usize>) -> Value {
    let call = closed_object(json!({"name": {"type": "string", "enum": tools}, "arguments": {"type": "string"}}));
    let case = closed_object(json!({
        "kind": {"type": "string", "enum": CaseKind::VARIANTS},
        "user_message": {"type": "string"},
        "user_facts": {"type": "string"},
        "success_criteria": {"type": "array", "items": {"type": "string"}},
        "tools": {"type": "array", "items": call},
    }));
    let mut cases = json!({"type": "array", "items": case});
    if let Some(max_cases) = max_cases {
        cases["maxItems"] = max_cases.into();
        let keys = &mut cases["items"]["properties"];
        keys["success_criteria"]["minItems"] = 1.into();
        keys["success_criteria"]["maxItems"] = 3.into();
        keys["tools"]["maxItems"] = tools.len().into();
        // Such a model seldom gets JSON inside a string right.
        keys["tools"]["items"]["properties"]["arguments"]["enum"] = json!(["{}"]);
        if max_cases <= tools.len() {
            keys["kind"]["enum"] = json!([CaseKind::Request.to_string()]);
            keys["tools"]["minItems"] = 1.into();
        }
    }
    closed_object(json!({"cases": cases}))
}

fn closed_object(properties: Value) -> Value {
    let required: Vec<&String> = properties.as_object().into_iter().flat_map(Map::keys).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// Whether the message gives the tool away. A name that is an ordinary word may be used as one.
fn names_tool(message: &str, tool: &str) -> bool {
    let message = message.to_lowercase();
    let name = tool.to_lowercase();
    let is_ordinary_word = sample::words(tool) == [name.as_str()];
    if !is_ordinary_word {
        return message.contains(&name);
    }
    [format!("`{name}`"), format!("{name} tool"), format!("tool {name}")]
        .iter()
        .any(|form| message.contains(form))
}

impl Call {
    fn tool<'t>(&self, tools: &'t [Tool]) -> Result<&'t Tool, Flaw> {
        tools
            .iter()
            .find(|tool| tool.name == self.name)
            .ok_or_else(|| Flaw::UnknownTool {
                tool: self.name.clone(),
                suggestion: text::suggest(&self.name, tools.iter().map(|tool| tool.name.as_str())),
            })
    }

    fn parsed_arguments(&self) -> Option<Map<String, Value>> {
        match &self.arguments {
            Value::Null => Some(Map::new()),
            Value::String(written) if written.trim().is_empty() => Some(Map::new()),
            Value::String(written) => serde_json::from_str(written).ok(),
            other => other.as_object().cloned(),
        }
    }

    /// The arguments that the agent can be held to: those that fit the schema, and that the user says.
    fn expected_arguments(&self, tool: &Tool, said_by_user: &str) -> Result<Map<String, Value>, Flaw> {
        let mut arguments = self
            .parsed_arguments()
            .ok_or_else(|| Flaw::ArgumentsNotAnObject(tool.name.clone()))?;
        let mut schema = Sampler::new(tool.input_schema(), "").flat(tool.input_schema());
        let parameters: Vec<&str> = sample::properties(&schema).map(|(name, _)| name.as_str()).collect();
        if let Some(unknown) = arguments.keys().find(|name| !parameters.contains(&name.as_str())) {
            let suggestion = text::suggest(unknown, parameters);
            return Err(Flaw::UnknownParameter {
                tool: tool.name.clone(),
                parameter: unknown.clone(),
                suggestion,
            });
        }
        // The agent adds what the user does not give, so nothing is required.
        if let Some(keywords) = schema.as_object_mut() {
            keywords
                .retain(|keyword, _| matches!(keyword.as_str(), "properties" | "$defs" | "definitions" | "$schema"));
        }
        if let Ok(schema) = Schema::compile(&schema)
            && let Err(violation) = schema.check(&json!(arguments))
        {
            return Err(Flaw::InvalidArguments {
                tool: tool.name.clone(),
                violation: violation.to_string(),
            });
        }
        arguments.retain(|_, value| {
            let is_plain = value.is_string() || value.is_number();
            is_plain && *value != "" && said_by_user.contains(&*json::as_text(value))
        });
        Ok(arguments)
    }
}

impl Proposal {
    pub fn check(&self, tools: &[Tool]) -> Result<Draft, Flaw> {
        let kind = self.kind.trim().to_lowercase().replace([' ', '-'], "_");
        let kind: CaseKind = kind.parse().map_err(|_| Flaw::UnknownKind)?;
        let said_by_user = format!("{} {}", self.user_message, self.facts());
        let mut used = Vec::new();
        let mut patterns = Vec::new();
        for call in &self.tools {
            let tool = call.tool(tools)?;
            let arguments = call.expected_arguments(tool, &said_by_user)?;
            if !used.contains(&tool.name) {
                used.push(tool.name.clone());
                patterns.push(call_pattern(tool, arguments, kind));
            }
        }
        self.check_complete(kind, used.len())?;
        if let Some(tool) = tools.iter().find(|tool| names_tool(&self.user_message, &tool.name)) {
            return Err(Flaw::NamesTool(tool.name.clone()));
        }

        let mut case = json!({"tags": [kind.to_string()], "user_message": self.user_message.trim()});
        if !self.facts().is_empty() {
            case["user_facts"] = self.facts().into();
        }
        case["success_criteria"] = self.criteria().into();
        case["expect_tools"] = if patterns.is_empty() {
            json!({"max_calls": 0})
        } else {
            json!({"called": patterns})
        };
        let label = format!("{} {kind}", used.first().map_or("", String::as_str));
        let rank = if kind == CaseKind::Request { 0 } else { 1 };
        Ok(Draft {
            proof: super::summary::Proof::Untried,
            label,
            tools: used,
            rank,
            case,
        })
    }

    fn facts(&self) -> &str {
        self.user_facts.as_deref().unwrap_or_default().trim()
    }

    fn criteria(&self) -> Vec<&str> {
        self.success_criteria
            .iter()
            .map(|criterion| criterion.trim())
            .filter(|criterion| !criterion.is_empty())
            .collect()
    }

    /// Whether it has all that its kind needs.
    fn check_complete(&self, kind: CaseKind, tool_count: usize) -> Result<(), Flaw> {
        if self.user_message.trim().is_empty() {
            return Err(Flaw::NoMessage);
        }
        if self.criteria().is_empty() {
            return Err(Flaw::NoCriterion);
        }
        match kind {
            CaseKind::NoTool if tool_count > 0 => Err(Flaw::UnwantedTools),
            CaseKind::NoTool => Ok(()),
            CaseKind::Workflow if tool_count < 2 => Err(Flaw::ShortWorkflow),
            CaseKind::MissingInformation if self.facts().is_empty() => Err(Flaw::NoFacts),
            _ if tool_count == 0 => Err(Flaw::NoTools),
            _ => Ok(()),
        }
    }
}

/// An entry of `expect_tools.called`.
fn call_pattern(tool: &Tool, arguments: Map<String, Value>, kind: CaseKind) -> Value {
    let mut pattern = json!({"name": globset::escape(&tool.name)});
    if !arguments.is_empty() {
        pattern["with"] = arguments.into();
    }
    if kind == CaseKind::ErrorRecovery {
        pattern["allow_error"] = true.into();
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::names_tool;

    #[test]
    fn an_ordinary_word_does_not_give_a_tool_away() {
        assert!(!names_tool("Please search for teas", "search"));
        assert!(names_tool("Use the search tool", "search"));
        assert!(names_tool("Call Get_Order for me", "get_order"));
    }
}
