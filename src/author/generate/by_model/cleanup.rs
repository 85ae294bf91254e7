//! Finds the call that removes a record which a draft has made.

use serde_json::{Map, Value, json};

use super::made_call::MadeCall;
use super::names;
use super::own_records::OwnRecords;
use super::toolset::ToolSet;
use crate::mcp::Tool;
use crate::record::Effect;
use crate::util::json::{changing, sample};

/// `id` is that of the record, if the server gave it one.
pub fn removal<'a>(
    creation: &MadeCall,
    id: Option<&Value>,
    tools: &ToolSet<'a>,
    records: &OwnRecords,
) -> Option<(&'a Tool, Value)> {
    let is_its_remover = |tool: &&Tool| names::removes(tool) && names::share_noun(&tool.name, &creation.tool.name);
    tools.all.iter().copied().filter(is_its_remover).find_map(|tool| {
        let arguments = arguments_from(tool, creation, id)?;
        records
            .admits(tool, &arguments, Effect::Destroys)
            .then_some((tool, arguments))
    })
}

/// The required arguments of `tool`, if an earlier call and the id of its record have them all.
pub fn arguments_from(tool: &Tool, call: &MadeCall, id: Option<&Value>) -> Option<Value> {
    let schema = names::flat_schema(tool);
    let last_word = |key: &str| names::singular(&changing::last_word(key));
    let mut arguments = Map::new();
    for key in names::required(tool) {
        let given = call.values();
        let alike = given.iter().find(|(pointer, _)| last_word(pointer) == last_word(&key));
        let own_id = id.filter(|_| names::is_id(&key));
        let value = call.arguments.get(&key).or(own_id).or(alike.map(|(_, value)| *value))?;
        let fitting = match (sample::type_of(&schema["properties"][&key]), value) {
            ("array", single) if !single.is_array() => json!([single]),
            ("integer" | "number", Value::String(text)) => serde_json::from_str(text).ok()?,
            _ => value.clone(),
        };
        arguments.insert(key, fitting);
    }
    Some(arguments.into())
}
