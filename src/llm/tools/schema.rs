//! Rewrites the parts of an input schema that would make a provider refuse the whole request.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Map, Value, json};

use super::{Dialect, gemini};

const COMBINERS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

pub struct Adapted {
    pub schema: Value,
    pub changes: BTreeSet<String>,
    /// Argument names as offered, and as the server has them.
    pub renamed: Vec<(String, String)>,
}

pub fn adapt(original: &Value, dialect: Dialect) -> Adapted {
    let mut adapter = Adapter { original, dialect, changes: BTreeSet::new() };
    let mut root = original.as_object().cloned().unwrap_or_default();
    adapter.flatten_root(&mut root);
    let renamed = if dialect == Dialect::Anthropic { adapter.rename_arguments(&mut root) } else { Vec::new() };
    let schema = if dialect == Dialect::Gemini {
        gemini::build(root, original, &mut adapter.changes)
    } else {
        let mut schema = Value::Object(root);
        adapter.visit(&mut schema);
        schema
    };
    Adapted { schema, changes: adapter.changes, renamed }
}

struct Adapter<'a> {
    original: &'a Value,
    dialect: Dialect,
    changes: BTreeSet<String>,
}

impl<'a> Adapter<'a> {
    fn note(&mut self, change: impl Into<String>) {
        self.changes.insert(change.into());
    }

    fn referred(&self, reference: &Value) -> Option<&'a Value> {
        self.original.pointer(reference.as_str()?.strip_prefix('#')?)
    }

    /// Every provider wants a plain object at the top.
    fn flatten_root(&mut self, root: &mut Map<String, Value>) {
        for key in COMBINERS.into_iter().chain(["$ref", "enum", "not"]) {
            let Some(value) = root.shift_remove(key) else { continue };
            self.note(format!("providers refuse `{key}` at the top of a schema, so it is offered as a plain object"));
            let branches = if key == "$ref" {
                vec![json!({"$ref": value})]
            } else {
                value.as_array().cloned().unwrap_or_default()
            };
            for branch in &branches {
                let branch = self.referred(&branch["$ref"]).unwrap_or(branch);
                if let Value::Object(properties) = root.entry("properties").or_insert(json!({})) {
                    for (name, schema) in branch["properties"].as_object().into_iter().flatten() {
                        let known = properties.entry(name).or_insert(schema.clone());
                        if known != schema {
                            *known = json!({if key == "allOf" { "allOf" } else { "anyOf" }: [known.take(), schema]});
                        }
                    }
                }
                if let (Value::Array(required), "allOf" | "$ref") = (root.entry("required").or_insert(json!([])), key) {
                    let more: Vec<Value> = branch["required"]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .filter(|name| !required.contains(name))
                        .cloned()
                        .collect();
                    required.extend(more);
                }
            }
        }
        if root.insert("type".to_owned(), "object".into()).is_none_or(|kind| kind != "object") {
            self.note("providers refuse a schema without `type: object`, so that was set");
        }
        if self.dialect == Dialect::OpenAi && !root.contains_key("properties") {
            root.insert("properties".to_owned(), json!({}));
            self.note("OpenAI refuses an object schema without `properties`, so an empty one was added");
        }
    }

    fn rename_arguments(&mut self, root: &mut Map<String, Value>) -> Vec<(String, String)> {
        let names: Vec<String> =
            root.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys).cloned().collect();
        let mut taken: HashSet<String> = names.iter().cloned().collect();
        let is_accepted = |name: &String| {
            (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
        };
        let mut renamed = Vec::new();
        for name in names.into_iter().filter(|name| !is_accepted(name)) {
            let offered = super::portable_name(&name, &mut taken);
            if let Some(Value::Object(properties)) = root.get_mut("properties") {
                let schema = properties.shift_remove(&name).unwrap_or_default();
                properties.insert(offered.clone(), schema);
            }
            let required = root.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten();
            required.filter(|required| **required == *name).for_each(|required| *required = offered.as_str().into());
            self.note(format!("Anthropic refuses the argument name `{name}`, so it is offered as `{offered}`"));
            renamed.push((offered, name));
        }
        renamed
    }

    fn visit(&mut self, schema: &mut Value) {
        let Value::Object(fields) = schema else { return };
        if self.dialect == Dialect::Anthropic {
            self.for_anthropic(fields);
        }
        let is_list = fields.get("type").is_some_and(|kind| {
            kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&"array".into()))
        });
        if is_list && self.dialect != Dialect::Anthropic && !fields.contains_key("items") {
            fields.insert("items".to_owned(), json!({}));
            self.note("OpenAI refuses an array without `items`, so an empty one was added");
        }
        for (key, value) in fields {
            match (key.as_str(), value) {
                ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
                    named.values_mut().for_each(|below| self.visit(below))
                }
                ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(listed)) => {
                    listed.iter_mut().for_each(|below| self.visit(below))
                }
                ("items" | "additionalProperties" | "not", below) => self.visit(below),
                _ => {}
            }
        }
    }

    /// Anthropic takes only what is valid in draft 2020-12.
    fn for_anthropic(&mut self, fields: &mut Map<String, Value>) {
        if let Some(nullable) = fields.shift_remove("nullable") {
            if let Some(kind) =
                fields.get_mut("type").filter(|kind| nullable == true && kind.is_string() && **kind != "null")
            {
                *kind = json!([kind.take(), "null"]);
            }
            self.note("Anthropic refuses `nullable`, so it became a type that includes null");
        }
        if let Some(tuple) =
            fields.get("items").is_some_and(Value::is_array).then(|| fields.shift_remove("items")).flatten()
        {
            fields.insert("prefixItems".to_owned(), tuple);
            self.note("Anthropic refuses a list under `items`, so it became `prefixItems`");
        }
        for key in ["required", "exclusiveMinimum", "exclusiveMaximum"] {
            if fields.get(key).is_some_and(Value::is_boolean) {
                fields.shift_remove(key);
                self.note(format!("Anthropic refuses a boolean `{key}`, so it was left out"));
            }
        }
    }
}
