//! A case as a model proposes it, and what has to be true of it before it is kept.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Draft;
use crate::expect::Schema;
use crate::mcp::Tool;
use crate::util::json::sample;
use crate::util::json::sample::Sampler;
use crate::util::{json, text};

pub const KINDS: [&str; 5] = ["request", "workflow", "missing_information", "error_recovery", "no_tool"];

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
/// `most_cases` narrows it for a small model.
pub fn schema(tools: &[&str], most_cases: Option<usize>) -> Value {
    let object = |properties: Value| {
        let required: Vec<&String> = properties.as_object().into_iter().flatten().map(|(name, _)| name).collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    };
    let (text, list) = (json!({"type": "string"}), |items: Value| json!({"type": "array", "items": items}));
    let call = object(json!({"name": {"type": "string", "enum": tools}, "arguments": text}));
    let case = object(
        json!({"kind": {"type": "string", "enum": KINDS}, "user_message": text, "user_facts": text, "success_criteria": list(text.clone()), "tools": list(call)}),
    );
    let mut cases = list(case);
    if let Some(most) = most_cases {
        cases["maxItems"] = most.into();
        let keys = &mut cases["items"]["properties"];
        (keys["success_criteria"]["minItems"], keys["success_criteria"]["maxItems"]) = (1.into(), 3.into());
        keys["tools"]["maxItems"] = tools.len().into();
        // Such a model seldom gets JSON inside a string right.
        keys["tools"]["items"]["properties"]["arguments"]["enum"] = json!(["{}"]);
        if most <= tools.len() {
            (keys["kind"]["enum"], keys["tools"]["minItems"]) = (json!([KINDS[0]]), 1.into());
        }
    }
    object(json!({"cases": cases}))
}

/// Whether the message gives the tool away. A name that is an ordinary word may be used as one.
fn names(message: &str, tool: &str) -> bool {
    let (message, name) = (message.to_lowercase(), tool.to_lowercase());
    let is_word = sample::words(tool) == [name.as_str()];
    if is_word {
        [format!("`{name}`"), format!("{name} tool"), format!("tool {name}")].iter().any(|form| message.contains(form))
    } else {
        message.contains(&name)
    }
}

impl Call {
    /// The arguments that the agent can be held to: those that fit the schema, and that the user says.
    fn expected(&self, tool: &Tool, known: &str) -> Result<Map<String, Value>, String> {
        let arguments = match &self.arguments {
            Value::String(written) if written.trim().is_empty() => json!({}),
            Value::String(written) => serde_json::from_str(written).unwrap_or_default(),
            Value::Null => json!({}),
            other => other.clone(),
        };
        let Value::Object(mut arguments) = arguments else {
            return Err(format!("the arguments of `{}` are not a JSON object", tool.name));
        };
        let mut schema = Sampler::new(tool.input_schema(), "").flat(tool.input_schema());
        let parameters = || sample::properties(&schema).map(|(name, _)| name.as_str());
        if let Some(unknown) = arguments.keys().find(|name| parameters().all(|known| known != *name)) {
            return Err(format!(
                "`{}` has no parameter `{unknown}`; {}",
                tool.name,
                text::suggest(unknown, parameters())
            ));
        }
        // The agent adds what the user does not give.
        schema.as_object_mut().into_iter().for_each(|keywords| {
            keywords.retain(|keyword, _| matches!(keyword.as_str(), "properties" | "$defs" | "definitions" | "$schema"))
        });
        Schema::compile(&schema)
            .map_or(Ok(()), |schema| schema.check(&arguments.clone().into()))
            .map_err(|why| format!("the arguments of `{}` do not fit its schema: {why}", tool.name))?;
        arguments.retain(|_, value| {
            (value.is_string() || value.is_number()) && *value != "" && known.contains(&*json::as_text(value))
        });
        Ok(arguments)
    }
}

impl Proposal {
    pub fn check(&self, tools: &[Tool]) -> Result<Draft, String> {
        let (kind, facts) = (
            self.kind.trim().to_lowercase().replace([' ', '-'], "_"),
            self.user_facts.as_deref().unwrap_or_default().trim(),
        );
        let criteria: Vec<&str> = self
            .success_criteria
            .iter()
            .map(|criterion| criterion.trim())
            .filter(|criterion| !criterion.is_empty())
            .collect();
        let rank = KINDS
            .iter()
            .position(|known| *known == kind)
            .ok_or_else(|| format!("its kind is none of {}", KINDS.join(", ")))?;
        let (known, mut called, mut used) = (format!("{} {facts}", self.user_message), Vec::new(), Vec::new());
        for call in &self.tools {
            let names = || tools.iter().map(|tool| tool.name.as_str());
            let tool = tools.iter().find(|tool| tool.name == call.name).ok_or_else(|| {
                format!("there is no tool `{}`; {}", text::excerpt(&call.name, 80), text::suggest(&call.name, names()))
            })?;
            let (with, mut pattern) = (call.expected(tool, &known)?, json!({"name": globset::escape(&tool.name)}));
            if !with.is_empty() {
                pattern["with"] = with.into();
            }
            if kind == "error_recovery" {
                pattern["allow_error"] = true.into();
            }
            if !used.contains(&tool.name) {
                used.push(tool.name.clone());
                called.push(pattern);
            }
        }
        let fault = match kind.as_str() {
            _ if self.user_message.trim().is_empty() => Some("it has no `user_message`".to_owned()),
            _ if criteria.is_empty() => Some("it has no criterion".to_owned()),
            "no_tool" if !used.is_empty() => Some("it is of kind no_tool, and lists tools".to_owned()),
            "workflow" if used.len() < 2 => Some("a workflow needs two different tools".to_owned()),
            "missing_information" if facts.is_empty() => {
                Some("the missing information is not in `user_facts`".to_owned())
            }
            _ if used.is_empty() && kind != "no_tool" => Some("it lists no tool".to_owned()),
            _ => tools
                .iter()
                .find(|tool| names(&self.user_message, &tool.name))
                .map(|tool| format!("its message names the tool `{}`", tool.name)),
        };
        fault.map_or(Ok(()), Err)?;
        let mut case = json!({"tags": [kind], "user_message": self.user_message.trim()});
        if !facts.is_empty() {
            case["user_facts"] = facts.into();
        }
        case["success_criteria"] = criteria.into();
        case["expect_tools"] = if called.is_empty() { json!({"max_calls": 0}) } else { json!({"called": called}) };
        Ok(Draft {
            label: format!("{} {kind}", used.first().map_or("", String::as_str)),
            tools: used,
            rank: rank.min(1),
            case,
        })
    }
}
