//! Rewrites the parts of an input schema that would make a provider refuse the whole request.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Map, Value, json};

use super::Dialect;

const COMBINERS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// Inlined references can grow a schema exponentially, or without end.
const MAX_INLINED: usize = 200;
const MAX_INLINE_DEPTH: usize = 4;

pub struct Adapted {
    pub schema: Value,
    pub changes: BTreeSet<String>,
    /// Argument names as offered, and as the server has them.
    pub renamed: Vec<(String, String)>,
}

pub fn adapt(original: &Value, dialect: Dialect) -> Adapted {
    let mut adapter = Adapter { original, dialect, changes: BTreeSet::new(), inlined: 0 };
    let mut root = original.as_object().cloned().unwrap_or_default();
    adapter.flatten_root(&mut root);
    let renamed = if dialect == Dialect::Anthropic { adapter.rename_arguments(&mut root) } else { Vec::new() };
    if dialect == Dialect::Gemini {
        root.retain(|key, _| key != "$defs" && key != "definitions");
    }
    let mut schema = Value::Object(root);
    adapter.visit(&mut schema, 0);
    Adapted { schema, changes: adapter.changes, renamed }
}

struct Adapter<'a> {
    original: &'a Value,
    dialect: Dialect,
    changes: BTreeSet<String>,
    inlined: usize,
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

    fn visit(&mut self, schema: &mut Value, mut inline_depth: usize) {
        let Value::Object(fields) = schema else { return };
        if self.dialect == Dialect::Gemini {
            inline_depth += usize::from(self.inline(fields, inline_depth));
            self.for_gemini(fields);
        }
        if self.dialect == Dialect::Anthropic {
            self.for_anthropic(fields);
        }
        let is_list = fields.get("type").is_some_and(|kind| {
            kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&"array".into()))
        });
        if is_list && self.dialect != Dialect::Anthropic && !fields.contains_key("items") {
            fields.insert("items".to_owned(), json!({}));
            self.note("OpenAI and Gemini refuse an array without `items`, so an empty one was added");
        }
        for (key, value) in fields {
            match (key.as_str(), value) {
                ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
                    named.values_mut().for_each(|below| self.visit(below, inline_depth))
                }
                ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(listed)) => {
                    listed.iter_mut().for_each(|below| self.visit(below, inline_depth))
                }
                ("items" | "additionalProperties" | "not", below) => self.visit(below, inline_depth),
                _ => {}
            }
        }
    }

    fn inline(&mut self, fields: &mut Map<String, Value>, depth: usize) -> bool {
        let Some(reference) = fields.shift_remove("$ref") else { return false };
        self.note("Gemini refuses `$ref`, so references were written out");
        self.inlined += 1;
        let target = self.referred(&reference).filter(|_| depth < MAX_INLINE_DEPTH && self.inlined <= MAX_INLINED);
        for (key, value) in target.and_then(Value::as_object).into_iter().flatten() {
            if !["$ref", "$defs", "definitions"].contains(&key.as_str()) {
                fields.entry(key).or_insert(value.clone());
            }
        }
        true
    }

    /// Gemini takes a subset of OpenAPI 3.0.
    fn for_gemini(&mut self, fields: &mut Map<String, Value>) {
        if let Some(only) = fields.shift_remove("const") {
            fields.insert("enum".to_owned(), json!([only]));
            self.note("Gemini refuses `const`, so it became an `enum`");
        }
        if let Some(Value::Array(mut kinds)) = fields.get("type").cloned() {
            if kinds.extract_if(.., |kind| *kind == "null").count() > 0 {
                fields.insert("nullable".to_owned(), true.into());
            }
            fields.insert("type".to_owned(), kinds.into_iter().next().unwrap_or("string".into()));
            self.note("Gemini refuses a list of types, so the first was kept");
        }
        if let Some(choices) =
            fields.get("enum").filter(|choices| choices.as_array().is_some_and(|all| !all.iter().all(Value::is_string)))
        {
            let description =
                format!("{} One of {choices}.", fields.get("description").and_then(Value::as_str).unwrap_or_default());
            fields.insert("description".to_owned(), description.trim().into());
            fields.shift_remove("enum");
            self.note("Gemini refuses an `enum` of anything but strings, so it moved into the description");
        }
        for key in ["$schema", "additionalProperties"] {
            if fields.shift_remove(key).is_some() {
                self.note(format!("Gemini refuses `{key}`, so it was left out"));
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
