//! Rewrites the parts of an input schema that would make a provider refuse the whole request.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Map, Value, json};

use super::gemini;
use super::names::{MAX_NAME_LENGTH, portable_name};

type Keywords = Map<String, Value>;

const REFUSED_AT_TOP: [&str; 6] = ["allOf", "anyOf", "oneOf", "$ref", "enum", "not"];

/// Whose rules a tool's schema must follow.
#[derive(Clone, Copy, PartialEq)]
pub enum SchemaDialect {
    OpenAi,
    Anthropic,
    Gemini,
}

pub struct AdaptedSchema {
    pub schema: Value,
    /// What was changed and why, for the user to read.
    pub changes: BTreeSet<String>,
    pub renamed_arguments: Vec<RenamedArgument>,
}

#[derive(Clone)]
pub struct RenamedArgument {
    pub original: String,
    pub offered: String,
}

pub fn adapt(original: &Value, dialect: SchemaDialect) -> AdaptedSchema {
    let mut adapter = Adapter {
        original,
        dialect,
        changes: BTreeSet::new(),
    };
    let mut root = original.as_object().cloned().unwrap_or_default();
    adapter.flatten_root(&mut root);
    let renamed_arguments = if dialect == SchemaDialect::Anthropic {
        adapter.rename_arguments(&mut root)
    } else {
        Vec::new()
    };
    let schema = if dialect == SchemaDialect::Gemini {
        gemini::build(root, original, &mut adapter.changes)
    } else {
        let mut schema = Value::Object(root);
        adapter.adapt_recursively(&mut schema);
        schema
    };
    AdaptedSchema {
        schema,
        changes: adapter.changes,
        renamed_arguments,
    }
}

struct Adapter<'a> {
    original: &'a Value,
    dialect: SchemaDialect,
    changes: BTreeSet<String>,
}

impl<'a> Adapter<'a> {
    fn note(&mut self, change: impl Into<String>) {
        self.changes.insert(change.into());
    }

    fn resolve(&self, reference: &Value) -> Option<&'a Value> {
        self.original.pointer(reference.as_str()?.strip_prefix('#')?)
    }

    /// Every provider wants a plain object at the top.
    fn flatten_root(&mut self, root: &mut Keywords) {
        for keyword in REFUSED_AT_TOP {
            let Some(value) = root.shift_remove(keyword) else {
                continue;
            };
            self.note(format!(
                "providers refuse `{keyword}` at the top of a schema, so it is offered as a plain object"
            ));
            let branches = if keyword == "$ref" {
                vec![json!({"$ref": value})]
            } else {
                value.as_array().cloned().unwrap_or_default()
            };
            for branch in &branches {
                let branch = self.resolve(&branch["$ref"]).unwrap_or(branch);
                merge_branch(root, branch, keyword);
            }
        }
        let earlier_type = root.insert("type".to_owned(), "object".into());
        if earlier_type.is_none_or(|kind| kind != "object") {
            self.note("providers refuse a schema without `type: object`, so that was set");
        }
        if self.dialect == SchemaDialect::OpenAi && !root.contains_key("properties") {
            root.insert("properties".to_owned(), json!({}));
            self.note("OpenAI refuses an object schema without `properties`, so an empty one was added");
        }
    }

    fn rename_arguments(&mut self, root: &mut Keywords) -> Vec<RenamedArgument> {
        let Some(Value::Object(properties)) = root.get_mut("properties") else {
            return Vec::new();
        };
        let mut taken: HashSet<String> = properties.keys().cloned().collect();
        let refused: Vec<String> = properties
            .keys()
            .filter(|name| !anthropic_accepts(name))
            .cloned()
            .collect();
        let mut renamed = Vec::new();
        for original in refused {
            let offered = portable_name(&original, &mut taken);
            let schema = properties.shift_remove(&original).unwrap_or_default();
            properties.insert(offered.clone(), schema);
            self.note(format!(
                "Anthropic refuses the argument name `{original}`, so it is offered as `{offered}`"
            ));
            renamed.push(RenamedArgument { original, offered });
        }
        if let Some(Value::Array(required)) = root.get_mut("required") {
            for name in required {
                if let Some(argument) = renamed.iter().find(|argument| *name == argument.original) {
                    *name = argument.offered.as_str().into();
                }
            }
        }
        renamed
    }

    fn adapt_recursively(&mut self, schema: &mut Value) {
        let Value::Object(keywords) = schema else { return };
        if self.dialect == SchemaDialect::Anthropic {
            self.adapt_for_anthropic(keywords);
        } else if allows_array(keywords) && !keywords.contains_key("items") {
            keywords.insert("items".to_owned(), json!({}));
            self.note("OpenAI refuses an array without `items`, so an empty one was added");
        }
        for (keyword, value) in keywords {
            for subschema in subschemas(keyword, value) {
                self.adapt_recursively(subschema);
            }
        }
    }

    /// Anthropic takes only what is valid in draft 2020-12.
    fn adapt_for_anthropic(&mut self, keywords: &mut Keywords) {
        if let Some(nullable) = keywords.shift_remove("nullable") {
            if nullable == true
                && let Some(kind) = keywords.get_mut("type")
                && kind.is_string()
                && *kind != "null"
            {
                *kind = json!([kind.take(), "null"]);
            }
            self.note("Anthropic refuses `nullable`, so it became a type that includes null");
        }
        if keywords.get("items").is_some_and(Value::is_array) {
            let tuple = keywords.shift_remove("items").unwrap_or_default();
            keywords.insert("prefixItems".to_owned(), tuple);
            self.note("Anthropic refuses a list under `items`, so it became `prefixItems`");
        }
        for keyword in ["required", "exclusiveMinimum", "exclusiveMaximum"] {
            if keywords.get(keyword).is_some_and(Value::is_boolean) {
                keywords.shift_remove(keyword);
                self.note(format!("Anthropic refuses a boolean `{keyword}`, so it was left out"));
            }
        }
    }
}

/// Moves the arguments of one branch of `keyword` into the root.
fn merge_branch(root: &mut Keywords, branch: &Value, keyword: &str) {
    if let Value::Object(properties) = root.entry("properties").or_insert(json!({})) {
        let combiner = if keyword == "allOf" { "allOf" } else { "anyOf" };
        for (name, schema) in branch["properties"].as_object().into_iter().flatten() {
            let known = properties.entry(name).or_insert(schema.clone());
            if known != schema {
                *known = json!({combiner: [known.take(), schema]});
            }
        }
    }
    // What only one alternative requires is not required of the whole.
    let always_applies = matches!(keyword, "allOf" | "$ref");
    if let Value::Array(required) = root.entry("required").or_insert(json!([]))
        && always_applies
    {
        for name in branch["required"].as_array().into_iter().flatten() {
            if !required.contains(name) {
                required.push(name.clone());
            }
        }
    }
}

fn anthropic_accepts(argument_name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    (1..=MAX_NAME_LENGTH).contains(&argument_name.len()) && argument_name.chars().all(is_allowed)
}

fn allows_array(keywords: &Keywords) -> bool {
    match keywords.get("type") {
        Some(Value::Array(kinds)) => kinds.iter().any(|kind| kind == "array"),
        Some(kind) => kind == "array",
        None => false,
    }
}

fn subschemas<'v>(keyword: &str, value: &'v mut Value) -> Vec<&'v mut Value> {
    let holds_one = matches!(keyword, "items" | "additionalProperties" | "not");
    if holds_one && value.is_object() {
        return vec![value];
    }
    match (keyword, value) {
        ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
            named.values_mut().collect()
        }
        ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(listed)) => listed.iter_mut().collect(),
        _ => Vec::new(),
    }
}
