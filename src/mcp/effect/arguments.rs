//! The effect that a tool's arguments suggest: an operation to pick, a switch, SQL, or a program.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::words::{effect_of_name, is_among, words_of};
use crate::mcp::tool::Tool;
use crate::record::Effect;
use crate::util::json;

const PICKS_OPERATION: &str = "action cmd command method mode op operation subcommand verb";
const HOLDS_PROGRAM: &str = "cmd code command commands script";
const RUNS_PROGRAMS: &str = "bash eval evaluate exec execute powershell process run sh shell ssh terminal";
const SHELLS: &str = "bash powershell shell ssh terminal";
const HOLDS_QUERY: &str = "queries query statement statements";
const QUERY_LANGUAGES: &str = "cypher duckdb mysql postgres postgresql sql sqlite";
const DESTROYING_SWITCHES: &str = "delete destroy overwrite prune purge wipe";

#[derive(Default)]
pub(super) struct ArgumentEffect {
    pub effect: Option<Effect>,
    /// The call names one of several operations that the tool has.
    pub picks_operation: bool,
}

/// What one parameter is for.
enum Purpose {
    Program,
    Sql,
    Operation,
    DestroyingSwitch,
}

/// For these `arguments`, or without them for the worst that the schema allows.
pub(super) fn effect(tool: &Tool, arguments: Option<&Value>) -> ArgumentEffect {
    let mut found = ArgumentEffect::default();
    for (name, schema) in json::sample::properties(tool.input_schema()) {
        let Some(purpose) = purpose(tool, name, schema) else {
            continue;
        };
        let effect = match arguments {
            None => worst_allowed(&purpose, schema),
            Some(arguments) => {
                let given = arguments.get(name).or(schema.get("default"));
                given.and_then(|given| effect_of_value(&purpose, given))
            }
        };
        // Only a choice that could have been the destroying one shows that this call is not.
        let could_destroy = worst_allowed(&purpose, schema) == Some(Effect::Destroys);
        if arguments.is_some()
            && effect.is_some()
            && could_destroy
            && matches!(purpose, Purpose::Operation | Purpose::Sql)
        {
            found.picks_operation = true;
        }
        found.effect = found.effect.max(effect);
    }
    if arguments.is_some_and(|arguments| asks_for_destruction(tool, arguments)) {
        found.effect = Some(Effect::Destroys);
    }
    found
}

/// Looks at the values themselves, at any depth and whatever the schema says of them.
fn asks_for_destruction(tool: &Tool, arguments: &Value) -> bool {
    static DESTROYING_SQL: LazyLock<Regex> = LazyLock::new(|| {
        let statements = r"delete\s+from|truncate|drop\s+(table|database|schema|index|view|user)";
        Regex::new(&format!(r"(?i)(^|;)\s*({statements})\s+\S")).expect("a fixed pattern")
    });
    json::leaves(arguments).into_iter().any(|(pointer, leaf)| {
        let Some(text) = leaf.as_str() else { return false };
        let is_index = |segment: &&str| segment.parse::<usize>().is_ok();
        let name = pointer
            .rsplit('/')
            .find(|segment| !is_index(segment))
            .unwrap_or_default();
        let is_query = speaks_of(name, HOLDS_QUERY) || speaks_of(name, "sql");
        // A search may well be about SQL.
        let runs_query = is_query && !speaks_of(&tool.name, "find search");
        let is_operation = speaks_of(name, PICKS_OPERATION);
        (runs_query && DESTROYING_SQL.is_match(text))
            || (is_operation && effect_of_name(text) == Some(Effect::Destroys))
    })
}

fn speaks_of(text: &str, list: &str) -> bool {
    words_of(text).iter().any(|word| is_among(word, list))
}

fn holds_program(tool: &Tool, last_word: &str, schema: &Value) -> bool {
    let is_shell = speaks_of(&tool.name, SHELLS) || speaks_of(tool.description(), SHELLS);
    let is_named_so = is_among(last_word, HOLDS_PROGRAM) && (is_shell || speaks_of(&tool.name, RUNS_PROGRAMS));
    let is_shell_input = is_among(last_word, "input line") && speaks_of(&tool.name, SHELLS);
    schema.get("enum").is_none() && (is_named_so || is_shell_input)
}

fn purpose(tool: &Tool, name: &str, schema: &Value) -> Option<Purpose> {
    let words = words_of(name);
    let last = words.last()?;
    let is_about_sql = || {
        let texts = [
            &tool.name,
            tool.description(),
            schema["description"].as_str().unwrap_or_default(),
        ];
        texts.iter().any(|text| speaks_of(text, QUERY_LANGUAGES))
    };
    if speaks_of(name, "sql") || (is_among(last, HOLDS_QUERY) && is_about_sql()) {
        Some(Purpose::Sql)
    } else if holds_program(tool, last, schema) {
        Some(Purpose::Program)
    } else if is_among(last, PICKS_OPERATION) {
        Some(Purpose::Operation)
    } else if is_switch(schema) && speaks_of(name, DESTROYING_SWITCHES) {
        Some(Purpose::DestroyingSwitch)
    } else {
        None
    }
}

/// Whether this parameter of the tool takes SQL.
pub fn holds_sql(tool: &Tool, name: &str, schema: &Value) -> bool {
    matches!(purpose(tool, name, schema), Some(Purpose::Sql))
}

fn is_switch(schema: &Value) -> bool {
    json::leaves(schema).iter().any(|(_, leaf)| *leaf == "boolean")
}

fn worst_allowed(purpose: &Purpose, schema: &Value) -> Option<Effect> {
    let Purpose::Operation = purpose else {
        return Some(Effect::Destroys);
    };
    let leaves = json::leaves(schema);
    let choices = leaves
        .iter()
        .filter(|(pointer, _)| pointer.contains("/enum/") || pointer.ends_with("/const"));
    choices.filter_map(|(_, choice)| effect_of_name(choice.as_str()?)).max()
}

fn effect_of_value(purpose: &Purpose, given: &Value) -> Option<Effect> {
    let texts = json::one_or_all(given).iter().filter_map(Value::as_str);
    match purpose {
        // There is no telling what a program does.
        Purpose::Program => Some(Effect::Destroys),
        Purpose::Sql => texts.map(effect_of_sql).max(),
        Purpose::Operation => texts.filter_map(effect_of_name).max(),
        Purpose::DestroyingSwitch => (*given == true || *given == "true").then_some(Effect::Destroys),
    }
}

fn effect_of_sql(sql: &str) -> Effect {
    static TEXT_OR_COMMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)'[^'\\]*'|--[^\n]*|/\*[^!].*?\*/").expect("a fixed pattern"));
    let code = TEXT_OR_COMMENT.replace_all(sql, " ").to_lowercase();
    let words: Vec<&str> = code
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .collect();
    let has = |list: &str| words.iter().any(|word| is_among(word, list));
    let starts_reading = words
        .first()
        .is_some_and(|word| is_among(word, "describe explain match select show with"));
    if has("delete drop truncate") {
        Effect::Destroys
    } else if starts_reading && !has("alter call create grant insert into merge set update") {
        Effect::Reads
    } else {
        Effect::Writes
    }
}
