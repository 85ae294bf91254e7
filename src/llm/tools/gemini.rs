//! Builds a schema for Gemini, which refuses the whole request for one keyword outside its subset of OpenAPI 3.0.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

type Schema = Map<String, Value>;

/// Inlined references can grow a schema exponentially, or without end.
const MAX_INLINED: usize = 200;
const MAX_INLINE_DEPTH: usize = 4;
const TYPES: [&str; 6] = ["string", "number", "integer", "boolean", "array", "object"];
const FORMATS: [(&str, &str); 5] = [
    ("string", "date-time"),
    ("number", "float"),
    ("number", "double"),
    ("integer", "int32"),
    ("integer", "int64"),
];
/// Refused keywords that tell a model what to write, and so move into the description.
const MOVED_TO_DESCRIPTION: [&str; 7] = [
    "enum",
    "format",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "uniqueItems",
    "examples",
];

/// `original` is what the references in `root` point into.
pub fn build(root: Schema, original: &Value, changes: &mut BTreeSet<String>) -> Value {
    let mut builder = Builder {
        original,
        changes,
        inlined: 0,
    };
    builder.build(&root.into(), 0).into()
}

struct Builder<'a> {
    original: &'a Value,
    changes: &'a mut BTreeSet<String>,
    /// How many parts have been copied into the schema so far.
    inlined: usize,
}

impl Builder<'_> {
    fn note(&mut self, refused: &str, remedy: &str) {
        self.changes.insert(format!("Gemini refuses {refused}, so {remedy}"));
    }

    fn build(&mut self, schema: &Value, depth: usize) -> Schema {
        let mut source = schema.as_object().cloned().unwrap_or_default();
        let depth = self.merge_parts(&mut source, depth);
        if let Some(only) = source.shift_remove("const") {
            source.insert("enum".to_owned(), json!([only]));
            self.note("`const`", "it became an `enum`");
        }
        let mut is_nullable = source.shift_remove("nullable").is_some_and(|nullable| nullable == true);
        if let Some(Value::Array(choices)) = source.get_mut("enum") {
            is_nullable |= choices.contains(&Value::Null);
            choices.retain(|choice| !choice.is_null());
        }
        let mut branches = self.take_branches(&mut source);
        is_nullable |= branches.iter().any(|branch| branch["type"] == "null");
        branches.retain(|branch| branch["type"] != "null");

        let mut built = if branches.is_empty() {
            self.of_one_type(source, depth)
        } else {
            self.union(&source, &branches, depth)
        };
        if is_nullable {
            built.insert("nullable".to_owned(), true.into());
        }
        built
    }

    /// Writes out `$ref` and `allOf`, and returns how many references deep that is.
    fn merge_parts(&mut self, source: &mut Schema, mut depth: usize) -> usize {
        loop {
            if let Some(reference) = source.shift_remove("$ref") {
                self.note("`$ref`", "references were written out");
                self.inlined += 1;
                depth += 1;
                let pointer = reference.as_str().and_then(|reference| reference.strip_prefix('#'));
                let Some(target) = pointer.and_then(|pointer| self.original.pointer(pointer)) else {
                    continue;
                };
                if depth <= MAX_INLINE_DEPTH && self.inlined <= MAX_INLINED {
                    merge(source, target);
                } else {
                    let kind = target.get("type").cloned().unwrap_or("object".into());
                    merge(source, &json!({"type": kind}));
                }
            } else if let Some(parts) = source.shift_remove("allOf") {
                self.note("`allOf`", "its parts were merged");
                for part in parts.as_array().into_iter().flatten() {
                    let mut part = part.as_object().cloned().unwrap_or_default();
                    depth = self.merge_parts(&mut part, depth);
                    merge(source, &part.into());
                }
            } else {
                return depth;
            }
        }
    }

    /// The alternatives of `anyOf`, `oneOf` or a list of types.
    fn take_branches(&mut self, source: &mut Schema) -> Vec<Value> {
        if let Some(Value::Array(branches)) = source.shift_remove("anyOf") {
            return branches;
        }
        if let Some(Value::Array(branches)) = source.shift_remove("oneOf") {
            self.note("`oneOf`", "it became `anyOf`");
            return branches;
        }
        let Some(Value::Array(types)) = source.get("type").cloned() else {
            return Vec::new();
        };
        source.shift_remove("type");
        self.note("a list of types", "it became `nullable` or `anyOf`");
        types
            .into_iter()
            .filter(Value::is_string)
            .map(|name| json!({"type": name}))
            .collect()
    }

    /// Nothing may stand beside `anyOf`, so each branch gets the keywords that they share.
    fn union(&mut self, shared: &Schema, branches: &[Value], depth: usize) -> Schema {
        let shared = Value::from(shared.clone());
        let mut built = Vec::new();
        for branch in branches {
            let mut whole = branch.as_object().cloned().unwrap_or_default();
            let depth = self.merge_parts(&mut whole, depth);
            // Copies of shared properties multiply as references do.
            if shared.get("properties").is_some() || shared.get("items").is_some() {
                self.inlined += 1;
            }
            if self.inlined <= MAX_INLINED || branches.len() == 1 {
                merge(&mut whole, &shared);
            }
            built.push(self.build(&whole.into(), depth));
        }
        if built.len() == 1 {
            return built.remove(0);
        }
        Schema::from_iter([("anyOf".to_owned(), built.into())])
    }

    fn of_one_type(&mut self, mut source: Schema, depth: usize) -> Schema {
        let kind = self.type_of(&source);
        source.shift_remove("type");
        let mut built = Schema::from_iter([("type".to_owned(), kind.into())]);
        match kind {
            "object" => self.add_properties(&mut source, &mut built, depth),
            "array" => self.add_items(&mut source, &mut built, depth),
            _ => {}
        }
        let mut hints = Vec::new();
        for (key, value) in source {
            if is_accepted(kind, &key, &value) {
                built.insert(key, value);
            } else if MOVED_TO_DESCRIPTION.contains(&key.as_str()) {
                self.note(&format!("`{key}` as it is used here"), "it moved into the description");
                hints.push(format!("({key}: {value})"));
            } else if key != "$defs" && key != "definitions" {
                self.note(&format!("`{key}`"), "it was left out");
            }
        }
        if !hints.is_empty() {
            let description = built.get("description").and_then(Value::as_str).unwrap_or_default();
            let description = format!("{description} {}", hints.join(" "));
            built.insert("description".to_owned(), description.trim().into());
        }
        built
    }

    fn type_of(&mut self, source: &Schema) -> &'static str {
        if let Some(named) = TYPES
            .into_iter()
            .find(|name| source.get("type").is_some_and(|kind| kind == name))
        {
            return named;
        }
        self.note("a schema without a `type`", "the likeliest one was set");
        match source.get("enum").and_then(|choices| choices.get(0)) {
            Some(Value::Bool(_)) => "boolean",
            Some(Value::Number(_)) => "number",
            _ if source.contains_key("properties") => "object",
            _ if source.contains_key("items") => "array",
            _ => "string",
        }
    }

    fn add_properties(&mut self, source: &mut Schema, built: &mut Schema, depth: usize) {
        let mut properties = Schema::new();
        if let Some(Value::Object(given)) = source.shift_remove("properties") {
            for (name, schema) in given.into_iter().filter(|(_, schema)| *schema != false) {
                properties.insert(name, self.build(&schema, depth).into());
            }
        }
        let given = source.shift_remove("required").unwrap_or_default();
        let mut required = Vec::new();
        for name in given.as_array().into_iter().flatten() {
            if name.as_str().is_some_and(|name| properties.contains_key(name)) {
                required.push(name.clone());
            } else {
                self.note("a `required` name that is no property", "it was left out");
            }
        }
        if !properties.is_empty() {
            built.insert("properties".to_owned(), properties.into());
        }
        if !required.is_empty() {
            built.insert("required".to_owned(), required.into());
        }
    }

    fn add_items(&mut self, source: &mut Schema, built: &mut Schema, depth: usize) {
        let items = source.shift_remove("items");
        let items = match source.shift_remove("prefixItems").or(items) {
            Some(Value::Array(tuple)) => {
                self.note("a tuple", "it became a list of any of its types");
                json!({"anyOf": tuple})
            }
            Some(items) => items,
            None => {
                self.note("an array without `items`", "it is offered as a list of strings");
                json!({"type": "string"})
            }
        };
        built.insert("items".to_owned(), self.build(&items, depth).into());
    }
}

fn is_accepted(kind: &str, key: &str, value: &Value) -> bool {
    match key {
        "title" | "description" => value.is_string(),
        "default" | "example" => true,
        "format" => FORMATS
            .iter()
            .any(|(its_kind, format)| *its_kind == kind && value == format),
        "enum" => {
            let is_word = |choice: &Value| choice.as_str().is_some_and(|choice| !choice.is_empty());
            kind == "string"
                && value
                    .as_array()
                    .is_some_and(|choices| !choices.is_empty() && choices.iter().all(is_word))
        }
        "pattern" => kind == "string" && value.is_string(),
        "minLength" | "maxLength" => kind == "string" && value.is_i64(),
        "minItems" | "maxItems" => kind == "array" && value.is_i64(),
        "minProperties" | "maxProperties" => kind == "object" && value.is_i64(),
        "minimum" | "maximum" => matches!(kind, "number" | "integer") && value.is_number(),
        _ => false,
    }
}

/// Adds what `other` says and `schema` does not.
fn merge(schema: &mut Schema, other: &Value) {
    for (key, value) in other.as_object().into_iter().flatten() {
        match (key.as_str(), schema.get_mut(key), value) {
            ("$defs" | "definitions", ..) => {}
            ("properties", Some(Value::Object(own)), Value::Object(more)) => {
                for (name, property) in more {
                    own.entry(name).or_insert_with(|| property.clone());
                }
            }
            ("required", Some(Value::Array(own)), Value::Array(more)) => {
                let missing: Vec<Value> = more.iter().filter(|name| !own.contains(name)).cloned().collect();
                own.extend(missing);
            }
            (_, Some(_), _) => {}
            (_, None, _) => {
                schema.insert(key.clone(), value.clone());
            }
        }
    }
}
