//! Where each argument of a tool stands in its input schema, at any depth.

use serde_json::Value;

use super::values::below;

/// Schemas can refer to each other in ways that multiply the paths.
const MAX_VISITS: usize = 20_000;
const MAX_DEPTH: usize = 24;

pub struct ArgumentPlace {
    /// Such as `filter.status`. The fields of a list's items stand directly below the list.
    pub path: String,
    /// The JSON pointer of its schema.
    pub pointer: String,
}

/// An argument that several alternatives have comes once for each.
pub fn argument_places(schema: &Value) -> Vec<ArgumentPlace> {
    let mut search = Search {
        root: schema,
        open: Vec::new(),
        visits: 0,
        found: Vec::new(),
    };
    search.visit("", String::new());
    search.found
}

struct Search<'a> {
    root: &'a Value,
    /// The pointers of the schemas that hold the current one.
    open: Vec<String>,
    visits: usize,
    found: Vec<ArgumentPlace>,
}

impl Search<'_> {
    fn visit(&mut self, path: &str, pointer: String) {
        self.visits += 1;
        if self.visits > MAX_VISITS || self.open.len() > MAX_DEPTH || self.open.contains(&pointer) {
            return;
        }
        let Some(schema) = self.root.pointer(&pointer) else {
            return;
        };
        self.open.push(pointer.clone());
        for (name, _) in schema["properties"].as_object().into_iter().flatten() {
            let inner_path = if path.is_empty() {
                name.clone()
            } else {
                format!("{path}.{name}")
            };
            let inner_pointer = below(&format!("{pointer}/properties"), name);
            self.found.push(ArgumentPlace {
                path: inner_path.clone(),
                pointer: inner_pointer.clone(),
            });
            self.visit(&inner_path, inner_pointer);
        }
        if let Some(referred) = schema["$ref"]
            .as_str()
            .and_then(|reference| reference.strip_prefix('#'))
        {
            self.visit(path, referred.to_owned());
        }
        if schema["items"].is_object() {
            self.visit(path, format!("{pointer}/items"));
        }
        for key in ["anyOf", "oneOf", "allOf"] {
            for index in 0..schema[key].as_array().map_or(0, Vec::len) {
                self.visit(path, format!("{pointer}/{key}/{index}"));
            }
        }
        self.open.pop();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_are_found_through_lists_alternatives_and_circular_references() {
        let schema = json!({
            "properties": {"a/b": {}, "nodes": {"items": {"anyOf": [{"$ref": "#/$defs/node"}, {"type": "null"}]}}},
            "$defs": {"node": {"properties": {"next": {"$ref": "#/$defs/node"}}}},
        });
        let places = argument_places(&schema);
        let found: Vec<(&str, &str)> = places.iter().map(|place| (&*place.path, &*place.pointer)).collect();
        assert_eq!(
            found,
            [
                ("a/b", "/properties/a~1b"),
                ("nodes", "/properties/nodes"),
                ("nodes.next", "/$defs/node/properties/next")
            ]
        );
    }
}
