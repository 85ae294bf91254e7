//! Invents values that fit a JSON Schema, so that a call gets past validation.

use std::cell::Cell;
use std::sync::LazyLock;

use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::{Map, Value, json};

const MAX_DEPTH: usize = 8;
/// Bounds the work on a schema that refers to itself or asks for huge values.
const MAX_NODES: usize = 2000;
const MAX_LENGTH: usize = 1000;

pub struct Sampler<'a> {
    root: &'a Value,
    /// For any string that has to be an address, so that no real host is ever named.
    url: &'a str,
    nodes: Cell<usize>,
}

/// The words of a name such as `repoPath` or `repo_path`, in lower case.
pub fn words(name: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Z]?[a-z]+|[A-Z]+").expect("a fixed pattern"));
    WORD.find_iter(name).map(|word| word.as_str().to_lowercase()).collect()
}

pub fn is_url_like(name: &str, schema: &Value) -> bool {
    matches!(schema["format"].as_str(), Some("uri" | "url" | "iri" | "uri-reference"))
        || words(name)
            .iter()
            .any(|word| matches!(word.trim_end_matches('s'), "url" | "uri" | "endpoint" | "webhook" | "link" | "href"))
}

pub fn is_host_like(name: &str) -> bool {
    words(name)
        .last()
        .is_some_and(|word| matches!(word.as_str(), "host" | "hostname" | "domain" | "site" | "server" | "ip"))
}

pub fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

pub fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

pub fn type_of(schema: &Value) -> &str {
    let listed = schema["type"].as_array().into_iter().flatten().filter_map(Value::as_str).find(|kind| *kind != "null");
    let implied = if schema.get("properties").is_some() {
        "object"
    } else if schema.get("items").is_some() {
        "array"
    } else {
        "string"
    };
    schema["type"].as_str().or(listed).unwrap_or(implied)
}

impl<'a> Sampler<'a> {
    pub fn new(root: &'a Value, url: &'a str) -> Self {
        Self { root, url, nodes: Cell::new(0) }
    }

    /// The required arguments, and no others.
    pub fn arguments(&self) -> Value {
        Some(self.value("", self.root)).filter(Value::is_object).unwrap_or_else(|| json!({}))
    }

    /// The schema with its local reference, its `allOf` and its first alternative folded in.
    pub fn flat(&self, schema: &Value) -> Value {
        let (mut flat, mut parts) = (Map::new(), vec![schema]);
        for _ in 0..MAX_DEPTH * 4 {
            let Some(part) = parts.pop() else { break };
            parts.extend(part["$ref"].as_str().and_then(|path| self.root.pointer(path.strip_prefix('#')?)));
            parts.extend(part["allOf"].as_array().into_iter().flatten());
            parts.extend(
                ["anyOf", "oneOf"]
                    .iter()
                    .filter_map(|key| part[key].as_array()?.iter().find(|choice| choice["type"] != "null")),
            );
            for (key, value) in part.as_object().into_iter().flatten() {
                match (flat.get_mut(key), value) {
                    (Some(Value::Object(known)), Value::Object(more)) if key == "properties" => {
                        known.extend(more.clone())
                    }
                    (Some(Value::Array(known)), Value::Array(more)) if key == "required" => known.extend(more.clone()),
                    (Some(_), _) => {}
                    (None, _) => _ = flat.insert(key.clone(), value.clone()),
                }
            }
        }
        flat.into()
    }

    pub fn value(&self, name: &str, schema: &Value) -> Value {
        self.nodes.set(0);
        self.below(name, schema, 0)
    }

    fn below(&self, name: &str, schema: &Value, depth: usize) -> Value {
        if depth > MAX_DEPTH || self.nodes.replace(self.nodes.get() + 1) > MAX_NODES {
            return Value::Null;
        }
        let schema = &self.flat(schema);
        let suggested =
            [&schema["default"], &schema["examples"][0]].into_iter().filter(|value| !value.to_string().contains("://"));
        if let Some(given) =
            [&schema["const"], &schema["enum"][0]].into_iter().chain(suggested).find(|value| !value.is_null())
        {
            return given.clone();
        }
        let bound = |key: &str, default: usize| {
            schema[key].as_u64().map_or(default, |bound| bound.min(MAX_LENGTH as u64) as usize)
        };
        match type_of(schema) {
            "object" => {
                required(schema).map(|key| (key, self.below(key, &schema["properties"][key], depth + 1))).collect()
            }
            "array" => match schema["prefixItems"].as_array().or(schema["items"].as_array()) {
                Some(tuple) => tuple.iter().map(|item| self.below(name, item, depth + 1)).collect(),
                None => (0..bound("minItems", 1).max(1).min(bound("maxItems", MAX_LENGTH)))
                    .map(|_| self.below(name, &schema["items"], depth + 1))
                    .collect(),
            },
            kind @ ("integer" | "number") => number(schema, kind == "integer"),
            "boolean" => false.into(),
            "null" => Value::Null,
            _ => {
                let text = self.text(name, schema);
                let fitted: String = format!("{text:a<0$}", bound("minLength", 0))
                    .chars()
                    .take(bound("maxLength", MAX_LENGTH))
                    .collect();
                let pattern = schema["pattern"]
                    .as_str()
                    .filter(|pattern| Regex::new(pattern).is_ok_and(|pattern| !pattern.is_match(&fitted)));
                pattern
                    .and_then(|pattern| regex_syntax::parse(pattern).ok())
                    .map_or(fitted, |pattern| matching(&pattern, bound("minLength", 1)))
                    .into()
            }
        }
    }

    fn text(&self, name: &str, schema: &Value) -> String {
        static EXAMPLE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i)(?:e\.g\.|example|such as)[,: ]*['"`]([^'"`:]{1,60})['"`]"#).expect("a fixed pattern")
        });
        let words = words(name);
        let last = words.last().map_or("", String::as_str);
        let example = schema["description"].as_str().and_then(|text| Some(EXAMPLE.captures(text)?.get(1)?.as_str()));
        match (schema["format"].as_str().unwrap_or_default(), last) {
            _ if is_url_like(name, schema) => self.url,
            ("date-time", _) => "2026-01-01T12:00:00Z",
            ("date", _) | ("", "date") => "2026-01-01",
            ("time", _) => "12:00:00Z",
            ("duration", _) => "PT1S",
            ("uuid", _) => "00000000-0000-4000-8000-000000000000",
            ("email", _) | ("", "email") => "test@localhost.invalid",
            ("ipv4", _) | ("", "ip") => "127.0.0.1",
            ("ipv6", _) => "::1",
            (format, _) if format == "hostname" || is_host_like(name) => "localhost",
            (_, "timezone" | "tz") => "UTC",
            (_, "time") => "12:00",
            (_, "revision" | "ref" | "commit") => "HEAD",
            _ => example.filter(|example| !example.contains('.')).unwrap_or("test"),
        }
        .to_owned()
    }
}

fn number(schema: &Value, is_integer: bool) -> Value {
    let bound = |key: &str| schema[key].as_f64();
    let step = bound("multipleOf").filter(|step| *step > 0.0).or(is_integer.then_some(1.0));
    let fits = |number: &f64| {
        bound("minimum").is_none_or(|low| *number >= low)
            && bound("exclusiveMinimum").is_none_or(|low| *number > low)
            && bound("maximum").is_none_or(|high| *number <= high)
            && bound("exclusiveMaximum").is_none_or(|high| *number < high)
    };
    let (low, high) = (bound("minimum").or(bound("exclusiveMinimum")), bound("maximum").or(bound("exclusiveMaximum")));
    let near = [Some(1.0), low.zip(high).map(|(low, high)| low.midpoint(high)), low, high].into_iter().flatten();
    let unit = step.unwrap_or(1.0);
    let mut candidates = near
        .map(|number| step.map_or(number, |step| (number / step).ceil() * step))
        .flat_map(|number| [number, number + unit, number - unit]);
    let found = candidates.find(fits).unwrap_or(1.0);
    if found.fract() == 0.0 && found.abs() < 1e15 { (found as i64).into() } else { found.into() }
}

/// A short text that the pattern matches. An open repetition is taken `stretch` times.
fn matching(pattern: &Hir, stretch: usize) -> String {
    match pattern.kind() {
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into_owned(),
        HirKind::Class(Class::Unicode(class)) => {
            let has = |c: &char| class.ranges().iter().any(|range| (range.start()..=range.end()).contains(c));
            "a1A".chars().find(has).or(class.ranges().first().map(|range| range.start())).into_iter().collect()
        }
        HirKind::Repetition(repeated) => {
            let (once, times) = (matching(&repeated.sub, 1), repeated.min as usize);
            let times = if repeated.max == Some(1) {
                times
            } else {
                times.max(stretch.min(repeated.max.map_or(stretch, |most| most as usize)))
            };
            once.repeat(times.min(MAX_LENGTH / once.len().max(1)))
        }
        HirKind::Capture(group) => matching(&group.sub, stretch),
        HirKind::Concat(parts) => parts.iter().map(|part| matching(part, stretch)).collect(),
        HirKind::Alternation(choices) => choices.first().map(|choice| matching(choice, stretch)).unwrap_or_default(),
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(_) => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn schemas() -> impl Strategy<Value = Value> {
        let patterns = ["^T-\\d{4}$", "^[A-Z]{2,3}(-[a-z]+)?$", "^(red|green)$", "^[^/]+/[^/]+$", "^\\w+@\\w+\\.com$"];
        let formats = ["date-time", "date", "time", "uuid", "email", "uri", "ipv4", "hostname", "duration"];
        let leaf = prop_oneof![
            (-50..50, 3..40, 1..4).prop_map(|(low, span, step)| json!({"type": "integer", "exclusiveMinimum": low, "maximum": low + span, "multipleOf": step})),
            (-5..5).prop_map(|low| json!({"type": "number", "exclusiveMinimum": low, "exclusiveMaximum": low + 1})),
            (0..9, 0..3).prop_map(|(low, span)| json!({"type": ["null", "string"], "minLength": low, "maxLength": low + span})),
            prop::sample::select(patterns.to_vec()).prop_map(|pattern| json!({"type": "string", "pattern": pattern})),
            prop::sample::select(formats.to_vec()).prop_map(|format| json!({"type": "string", "format": format})),
            Just(json!({"$ref": "#/$defs/colour"})),
        ];
        leaf.prop_recursive(3, 12, 3, |inner| {
            prop_oneof![
                (inner.clone(), 0..3).prop_map(|(items, least)| json!({"type": "array", "items": items, "minItems": least})),
                inner.clone().prop_map(|choice| json!({"anyOf": [{"type": "null"}, choice]})),
                (inner.clone(), inner).prop_map(|(a, b)| json!({"allOf": [{"properties": {"a": a}, "required": ["a"]}, {"properties": {"b": b}, "required": ["b"]}]})),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_sample_fits_its_schema(property in schemas()) {
            let schema = json!({"type": "object", "properties": {"x": property}, "required": ["x"], "$defs": {"colour": {"enum": ["red"]}}});
            let sample = Sampler::new(&schema, "http://localhost/").arguments();
            let validator = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
            prop_assert!(validator.is_valid(&sample), "{sample}");
        }
    }

    #[test]
    fn a_schema_that_requires_itself_still_ends() {
        let schema = json!({"properties": {"a": {"$ref": "#"}, "b": {"items": {"$ref": "#"}, "minItems": 900}}, "required": ["a", "b"], "$ref": "#"});
        assert!(Sampler::new(&schema, "").arguments().to_string().len() < 200_000);
    }
}
