//! The `tests` of a tool, a resource or a prompt.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::assertions::read_assertions;
use super::values::{read_object, read_value};
use crate::mcp::UriTemplate;
use crate::suite::file::{Field, Fields, Problem, Source, literal_text};
use crate::suite::import::shared::{read_label, unless_empty, with_distinct_ids};
use crate::util::json::as_text;
use crate::util::text;

struct Endpoint<'a> {
    kind: &'static str,
    /// A resource's is its URI.
    name: String,
    definition: Field<'a>,
}

/// `KIND/NAME` of a translated file that has tests.
pub fn endpoint_of(source: &Source) -> Option<String> {
    Some(
        source.literal()?["test_cases"][0]["metadata"]["endpoint"]
            .as_str()?
            .to_owned(),
    )
}

pub fn read(fields: &mut Fields, path: &Path) -> Vec<Value> {
    fields.ignore(&["metadata"]);
    let defined: Vec<_> = ["tool", "resource", "prompt"]
        .into_iter()
        .filter_map(|kind| Some((kind, fields.get(kind)?)))
        .collect();
    let [(kind, definition)] = defined[..] else {
        fields.complain(Problem::new(
            "an MXCP file needs one of `tool`, `resource`, `prompt` and `suite`",
        ));
        return Vec::new();
    };
    definition.object(kind, |fields| {
        // What does not bear on the tests is MXCP's to check, but a misspelt `tests` must not pass for none.
        fields.ignore(&[
            "name",
            "description",
            "tags",
            "annotations",
            "parameters",
            "return",
            "language",
            "source",
        ]);
        fields.ignore(&["policies", "mime_type", "messages", "metadata"]);
        let name_key = if kind == "resource" { "uri" } else { "name" };
        let name = fields.require(name_key).and_then(read_label).unwrap_or_default();
        let endpoint = Endpoint { kind, name, definition };
        let is_disabled = fields.read("enabled", Field::boolean) == Some(false);
        let mut cases = fields.list("tests", |test| {
            test.object("a test", |fields| endpoint.read_test(test, fields, path))
        });
        if is_disabled {
            for case in &mut cases {
                case["skip"] = format!("the {kind} has `enabled: false`").into();
            }
        }
        with_distinct_ids(cases)
    })
}

impl Endpoint<'_> {
    fn read_test(&self, test: Field, fields: &mut Fields, path: &Path) -> Option<Value> {
        let arguments = Map::from_iter(fields.list("arguments", |field| self.read_argument(field)));
        let mut step = match self.kind {
            "tool" => json!({"call": self.name, "with": arguments}),
            "prompt" => {
                let texts: Value = arguments.iter().map(|(key, value)| (key, as_text(value))).collect();
                json!({"prompt": self.name, "with": texts})
            }
            _ => self.resource_step(test, arguments),
        };
        let data_as = self.data_as();
        step["data_as"] = data_as.into();
        step["expect"] = json!(unless_empty(read_assertions(fields, data_as == "text")));
        let description = fields.read("description", read_label);
        let context = fields.read("user_context", read_object);
        let name = fields.require("name").and_then(read_label)?;
        let endpoint = format!("{}/{}", self.kind, self.name);
        Some(test.becomes(json!({
            "test_id": format!("{endpoint}: {name}"),
            "description": description,
            "metadata": {"endpoint": endpoint, "path": literal_text(&path.to_string_lossy()), "name": name},
            "user_context": context,
            "steps": [test.becomes(step)],
        })))
    }

    fn read_argument(&self, field: Field) -> Option<(String, Value)> {
        field.object("an argument", |fields| {
            let value = fields.get_even_null("value").or_else(|| fields.require("value"));
            let key = self.read_parameter_name(fields.require("key")?)?;
            Some((key, read_value(value?)))
        })
    }

    /// A server drops an argument that it does not know, where MXCP's own runner refuses it.
    fn read_parameter_name(&self, field: Field) -> Option<String> {
        let written = field.text()?;
        let key = written.trim();
        if let Some(parameters) = self.definition.peek("parameters") {
            let declared = parameters.each(|parameter| parameter.peek("name")?.word());
            if !declared.iter().any(|name| name == key) {
                let advice = text::suggest(key, declared.iter().map(String::as_str));
                return field.refuse(&written, format!("it is no parameter; {advice}"));
            }
        }
        Some(literal_text(key))
    }

    /// The text under these nested keys of the definition.
    fn declared(&self, keys: &[&'static str]) -> Option<String> {
        let mut field = self.definition;
        for key in keys {
            field = field.peek(key)?;
        }
        field.text_if_scalar()
    }

    fn is_python(&self) -> bool {
        let language = self
            .declared(&["language"])
            .or_else(|| self.declared(&["source", "language"]));
        language.as_deref() == Some("python")
            || self
                .declared(&["source", "file"])
                .is_some_and(|file| file.ends_with(".py"))
    }

    /// How its value is rebuilt from the reply. Without a `return`, SQL gives a list of rows.
    fn data_as(&self) -> &'static str {
        let return_type = self.declared(&["return", "type"]);
        let item_type = self.declared(&["return", "items", "type"]);
        match (self.kind, return_type.as_deref()) {
            ("prompt", _) => "prompt",
            (_, Some("string")) => "text",
            ("tool", Some("array")) if item_type.as_deref() == Some("string") => "text_items",
            ("tool", Some("array")) => "items",
            ("tool", None) if !self.is_python() => "items",
            _ => "json",
        }
    }

    fn resource_step(&self, test: Field, mut arguments: Map<String, Value>) -> Value {
        let template = match UriTemplate::parse(&self.name) {
            Ok(template) => template,
            Err(_) if arguments.is_empty() => return json!({"read": self.name}),
            Err(error) => {
                test.complain(Problem::new(error.to_string()));
                return json!({"read": self.name});
            }
        };
        for parameter in self.definition.peek("parameters").map(Field::items).unwrap_or_default() {
            if let Some(name) = parameter.peek("name").and_then(Field::word)
                && let Some(default) = parameter.peek("default")
                && template.variables().any(|variable| variable == name)
            {
                arguments.entry(name).or_insert(read_value(default));
            }
        }
        if let Err(error) = template.expand(&arguments) {
            test.complain(Problem::new(error.to_string()));
            return json!({"read": self.name});
        }
        if arguments.is_empty() {
            return json!({"read": self.name});
        }
        // MXCP does not decode what it takes from a URI, so `a@b` has to arrive as that, and not as `a%40b`.
        let mut uri = self.name.clone();
        for name in template.variables() {
            uri = uri.replace(&format!("{{{name}}}"), &format!("{{+{name}}}"));
        }
        json!({"read": uri, "with": arguments})
    }
}
