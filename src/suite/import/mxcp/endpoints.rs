//! The `tests` of a tool, a resource or a prompt.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::{read_context, read_label, read_value};
use crate::mcp::UriTemplate;
use crate::suite::file::{Field, Fields, Problem, Source, literal_text};
use crate::util::json::as_text;

struct Endpoint<'a> {
    kind: &'static str,
    /// A resource's is its URI.
    name: String,
    definition: Field<'a>,
}

/// `KIND/NAME` of a translated file that has tests.
pub fn endpoint_of(source: &Source) -> Option<String> {
    Some(source.literal()?["test_cases"][0]["metadata"]["endpoint"].as_str()?.to_owned())
}

pub fn read(fields: &mut Fields, path: &Path) -> Vec<Value> {
    fields.ignore(&["metadata"]);
    let defined: Vec<_> =
        ["tool", "resource", "prompt"].into_iter().filter_map(|kind| Some((kind, fields.get(kind)?))).collect();
    let [(kind, definition)] = defined[..] else {
        fields.complain(Problem::new("an MXCP file needs one of `tool`, `resource`, `prompt` and `suite`"));
        return Vec::new();
    };
    definition.object(kind, |fields| {
        // What does not bear on the tests is MXCP's to check, but a misspelt `tests` must not pass for none.
        fields.ignore(&["name", "description", "tags", "annotations", "parameters", "return", "language", "source"]);
        fields.ignore(&["policies", "mime_type", "messages", "metadata"]);
        let name =
            fields.require(if kind == "resource" { "uri" } else { "name" }).and_then(read_label).unwrap_or_default();
        let (endpoint, is_off) =
            (Endpoint { kind, name, definition }, fields.read("enabled", Field::boolean) == Some(false));
        let mut cases =
            fields.list("tests", |test| test.object("a test", |fields| endpoint.read_test(test, fields, path)));
        cases
            .iter_mut()
            .filter(|_| is_off)
            .for_each(|case| case["skip"] = format!("the {kind} has `enabled: false`").into());
        crate::suite::import::with_own_ids(cases)
    })
}

impl Endpoint<'_> {
    fn read_test(&self, test: Field, fields: &mut Fields, path: &Path) -> Option<Value> {
        let read_argument = |field: Field| {
            field.object("an argument", |fields| {
                let value = fields.get_even_null("value").or_else(|| fields.require("value"));
                Some((fields.require("key")?.parsed(|key| self.parameter(key))?, read_value(value?)))
            })
        };
        let arguments: Map<String, Value> = fields.list("arguments", read_argument).into_iter().collect();
        let mut step = match self.kind {
            "tool" => json!({"call": self.name, "with": arguments}),
            "prompt" => {
                json!({"prompt": self.name, "with": arguments.iter().map(|(key, value)| (key, as_text(value))).collect::<Value>()})
            }
            _ => self.read_step(test, arguments),
        };
        let expect = read_assertions(fields, self.reading() == "text");
        (step["data_as"], step["expect"]) =
            (self.reading().into(), json!(Some(expect).filter(|expect| !expect.is_empty())));
        let (description, context) =
            (fields.read("description", read_label), fields.read("user_context", read_context));
        let (endpoint, name) = (format!("{}/{}", self.kind, self.name), fields.require("name").and_then(read_label)?);
        Some(test.becomes(json!({
            "test_id": format!("{endpoint}: {name}"),
            "description": description,
            "metadata": {"endpoint": endpoint, "path": literal_text(&path.to_string_lossy()), "name": name},
            "user_context": context,
            "steps": [test.becomes(step)],
        })))
    }

    /// A server drops an argument that it does not know, where MXCP's own runner refuses it.
    fn parameter(&self, key: &str) -> Result<String, String> {
        let declared =
            self.definition.peek("parameters").map(|all| all.each(|parameter| parameter.peek("name")?.word()));
        match declared.filter(|declared| declared.iter().all(|name| name != key)) {
            Some(declared) => Err(format!(
                "it is no parameter; {}",
                crate::util::text::suggest(key, declared.iter().map(String::as_str))
            )),
            None => Ok(literal_text(key)),
        }
    }

    /// How its value is rebuilt from the reply. Without a `return`, SQL gives a list of rows.
    fn reading(&self) -> &'static str {
        let declared = |keys: &[&'static str]| {
            keys.iter().try_fold(self.definition, |within, key| within.peek(key))?.text_if_scalar()
        };
        let is_python =
            declared(&["language"]).or(declared(&["source", "language"])).is_some_and(|language| language == "python")
                || declared(&["source", "file"]).is_some_and(|file| file.ends_with(".py"));
        match (self.kind, declared(&["return", "type"]).as_deref()) {
            ("prompt", _) => "prompt",
            (_, Some("string")) => "text",
            ("tool", Some("array")) if declared(&["return", "items", "type"]).is_some_and(|kind| kind == "string") => {
                "text_items"
            }
            ("tool", Some("array")) => "items",
            ("tool", None) if !is_python => "items",
            _ => "json",
        }
    }

    fn read_step(&self, test: Field, mut arguments: Map<String, Value>) -> Value {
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

fn read_assertions(fields: &mut Fields, is_text: bool) -> Vec<Value> {
    let on_data = |field: Field, mut tests: Value| {
        tests["path"] = "$.data".into();
        field.becomes(tests)
    };
    let holds = |field: Field, expression: String| field.becomes(json!({"expression": expression}));
    let has_item = |field: Field| {
        let mut assertion = on_data(field, json!({"type": "array"}));
        assertion[if field.is_map() { "has_fields" } else { "contains" }] = read_value(field);
        assertion
    };
    let mut all = Vec::new();
    // An empty list and null both come as no content at all.
    all.extend(fields.get_even_null("result").map(|field| match read_value(field) {
        Value::Null => holds(field, "data is none or result.content == []".to_owned()),
        empty if empty == json!([]) => holds(field, "data == [] or result.content == []".to_owned()),
        value => on_data(field, json!({"equals": value})),
    }));
    all.extend(fields.get("result_contains").map(|field| match field.is_map() {
        true => on_data(field, json!({"has_fields": read_value(field)})),
        false => has_item(field),
    }));
    all.extend(
        fields.get("result_not_contains").map(|field| on_data(field, json!({"lacks_fields": field.each(read_label)}))),
    );
    all.extend(fields.get("result_contains_item").map(has_item));
    if let Some(field) = fields.get("result_contains_all") {
        if field.items().is_empty() {
            field.complain(Problem::new("this is empty, so it checks nothing"));
        }
        all.extend(field.items().into_iter().map(has_item));
    }
    all.extend(fields.read("result_length", |field| {
        Some(on_data(field, json!({"type": "array", "length": field.integer(0..=usize::MAX)?})))
    }));
    all.extend(fields.read("result_contains_text", |field| {
        let wanted = field.prose()?;
        let quoted = literal_text(&Value::from(wanted.as_str()).to_string());
        Some(match is_text {
            true => on_data(field, json!({"contains": literal_text(&wanted)})),
            false => holds(field, format!("{quoted} in (data | json_text) or {quoted} in (data | python_text)")),
        })
    }));
    all
}
