//! Invents values that fit a JSON Schema, so that a call gets past validation.

use std::cell::Cell;
use std::sync::LazyLock;

use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::{Map, Value, json};

use super::values::{items_of, referred_schema};

const MAX_DEPTH: usize = 8;
/// Bounds the work on a schema that refers to itself or asks for huge values.
const MAX_NODES: usize = 2000;
const MAX_LENGTH: usize = 1000;

pub struct Sampler<'a> {
    root: &'a Value,
    /// For any string that has to be an address, so that no real host is ever named.
    url: &'a str,
    /// How many values have been made for the current sample.
    nodes: Cell<usize>,
}

/// The words of a name such as `repoPath` or `repo_path`, in lower case.
pub fn words(name: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Z]?[a-z]+|[A-Z]+").expect("a fixed pattern"));
    WORD.find_iter(name).map(|word| word.as_str().to_lowercase()).collect()
}

pub fn is_url_like(name: &str, schema: &Value) -> bool {
    let has_url_format = matches!(schema["format"].as_str(), Some("uri" | "url" | "iri" | "uri-reference"));
    let is_url_word = |word: &String| {
        matches!(
            word.trim_end_matches('s'),
            "url" | "uri" | "endpoint" | "webhook" | "link" | "href"
        )
    };
    has_url_format || words(name).iter().any(is_url_word)
}

pub fn is_host_like(name: &str) -> bool {
    words(name)
        .last()
        .is_some_and(|word| matches!(word.as_str(), "host" | "hostname" | "domain" | "site" | "server" | "ip"))
}

pub fn required(schema: &Value) -> impl Iterator<Item = &str> {
    items_of(&schema["required"]).iter().filter_map(Value::as_str)
}

pub fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

pub fn type_of(schema: &Value) -> &str {
    let listed = items_of(&schema["type"])
        .iter()
        .filter_map(Value::as_str)
        .find(|kind| *kind != "null");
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
        Self {
            root,
            url,
            nodes: Cell::new(0),
        }
    }

    /// The required arguments, and no others.
    pub fn arguments(&self) -> Value {
        let arguments = self.value("", self.root);
        if arguments.is_object() { arguments } else { json!({}) }
    }

    /// The schema with its local reference, its `allOf` and its first alternative folded in.
    pub fn flat(&self, schema: &Value) -> Value {
        let mut flat = Map::new();
        let mut parts = vec![schema];
        for _ in 0..MAX_DEPTH * 4 {
            let Some(part) = parts.pop() else { break };
            parts.extend(referred_schema(part, self.root));
            parts.extend(items_of(&part["allOf"]));
            for key in ["anyOf", "oneOf"] {
                parts.extend(items_of(&part[key]).iter().find(|choice| choice["type"] != "null"));
            }
            fold_in(&mut flat, part);
        }
        flat.into()
    }

    pub fn value(&self, name: &str, schema: &Value) -> Value {
        self.nodes.set(0);
        self.value_at(name, schema, 0)
    }

    fn value_at(&self, name: &str, schema: &Value, depth: usize) -> Value {
        if depth > MAX_DEPTH || self.nodes.get() > MAX_NODES {
            return Value::Null;
        }
        self.nodes.set(self.nodes.get() + 1);
        let schema = &self.flat(schema);
        if let Some(given) = given_value(schema) {
            return given.clone();
        }
        match type_of(schema) {
            "object" => required(schema)
                .map(|key| (key, self.value_at(key, &schema["properties"][key], depth + 1)))
                .collect(),
            "array" => self.array(name, schema, depth),
            "integer" => number(schema, true),
            "number" => number(schema, false),
            "boolean" => false.into(),
            "null" => Value::Null,
            _ => self.string(name, schema).into(),
        }
    }

    fn array(&self, name: &str, schema: &Value, depth: usize) -> Value {
        if let Some(tuple) = schema["prefixItems"].as_array().or(schema["items"].as_array()) {
            return tuple.iter().map(|item| self.value_at(name, item, depth + 1)).collect();
        }
        let fewest = length_bound(schema, "minItems").unwrap_or(1).max(1);
        let length = fewest.min(length_bound(schema, "maxItems").unwrap_or(MAX_LENGTH));
        (0..length)
            .map(|_| self.value_at(name, &schema["items"], depth + 1))
            .collect()
    }

    fn string(&self, name: &str, schema: &Value) -> String {
        let shortest = length_bound(schema, "minLength");
        let longest = length_bound(schema, "maxLength").unwrap_or(MAX_LENGTH);
        let padded = format!(
            "{:a<width$}",
            self.plausible_text(name, schema),
            width = shortest.unwrap_or(0)
        );
        let text: String = padded.chars().take(longest).collect();
        if let Some(pattern) = schema["pattern"].as_str()
            && Regex::new(pattern).is_ok_and(|pattern| !pattern.is_match(&text))
            && let Ok(pattern) = regex_syntax::parse(pattern)
        {
            return matching(&pattern, shortest.unwrap_or(1));
        }
        text
    }

    /// Text that suits the format, the name or an example in the description.
    fn plausible_text(&self, name: &str, schema: &Value) -> String {
        static EXAMPLE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i)(?:e\.g\.|example|such as)[,: ]*['"`]([^'"`:]{1,60})['"`]"#).expect("a fixed pattern")
        });
        let words = words(name);
        let last = words.last().map_or("", String::as_str);
        let example = schema["description"]
            .as_str()
            .and_then(|text| Some(EXAMPLE.captures(text)?.get(1)?.as_str()));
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

/// Properties and required names add up. Of any other key, the first one stays.
fn fold_in(flat: &mut Map<String, Value>, part: &Value) {
    let Value::Object(part) = part else { return };
    for (key, value) in part {
        match (flat.get_mut(key), value) {
            (Some(Value::Object(known)), Value::Object(more)) if key == "properties" => known.extend(more.clone()),
            (Some(Value::Array(known)), Value::Array(more)) if key == "required" => known.extend(more.clone()),
            (Some(_), _) => {}
            (None, _) => {
                flat.insert(key.clone(), value.clone());
            }
        }
    }
}

/// A value that the schema demands or suggests. A suggested address is passed over, as it may name a real host.
fn given_value(schema: &Value) -> Option<&Value> {
    let demanded = [&schema["const"], &schema["enum"][0]];
    let suggested = [&schema["default"], &schema["examples"][0]];
    let harmless = suggested.into_iter().filter(|value| !value.to_string().contains("://"));
    demanded.into_iter().chain(harmless).find(|value| !value.is_null())
}

fn length_bound(schema: &Value, key: &str) -> Option<usize> {
    Some(schema[key].as_u64()?.min(MAX_LENGTH as u64) as usize)
}

/// 1 if that fits, and else a number near the middle or an end of the range.
fn number(schema: &Value, is_integer: bool) -> Value {
    let bound = |key: &str| schema[key].as_f64();
    let step = bound("multipleOf")
        .filter(|step| *step > 0.0)
        .or(is_integer.then_some(1.0));
    let fits = |number: &f64| {
        bound("minimum").is_none_or(|low| *number >= low)
            && bound("exclusiveMinimum").is_none_or(|low| *number > low)
            && bound("maximum").is_none_or(|high| *number <= high)
            && bound("exclusiveMaximum").is_none_or(|high| *number < high)
    };
    let low = bound("minimum").or(bound("exclusiveMinimum"));
    let high = bound("maximum").or(bound("exclusiveMaximum"));
    let middle = low.zip(high).map(|(low, high)| low.midpoint(high));
    let unit = step.unwrap_or(1.0);
    let mut candidates = Vec::new();
    for start in [Some(1.0), middle, low, high].into_iter().flatten() {
        let rounded = step.map_or(start, |step| (start / step).ceil() * step);
        candidates.extend([rounded, rounded + unit, rounded - unit]);
    }
    let found = candidates.into_iter().find(fits).unwrap_or(1.0);
    if found.fract() == 0.0 && found.abs() < 1e15 {
        (found as i64).into()
    } else {
        found.into()
    }
}

/// A short text that the pattern matches. An open repetition is taken `stretch` times.
fn matching(pattern: &Hir, stretch: usize) -> String {
    match pattern.kind() {
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into_owned(),
        HirKind::Class(Class::Unicode(class)) => {
            let has = |c: &char| {
                class
                    .ranges()
                    .iter()
                    .any(|range| (range.start()..=range.end()).contains(c))
            };
            let first = class.ranges().first().map(|range| range.start());
            "a1A".chars().find(has).or(first).map(String::from).unwrap_or_default()
        }
        HirKind::Repetition(repeated) => {
            let once = matching(&repeated.sub, 1);
            let fewest = repeated.min as usize;
            let times = match repeated.max {
                Some(1) => fewest,
                Some(most) => fewest.max(stretch.min(most as usize)),
                None => fewest.max(stretch),
            };
            once.repeat(times.min(MAX_LENGTH / once.len().max(1)))
        }
        HirKind::Capture(group) => matching(&group.sub, stretch),
        HirKind::Concat(parts) => parts.iter().map(|part| matching(part, stretch)).collect(),
        HirKind::Alternation(choices) => choices
            .first()
            .map(|choice| matching(choice, stretch))
            .unwrap_or_default(),
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(_) => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn schemas() -> impl Strategy<Value = Value> {
        let patterns = [
            "^T-\\d{4}$",
            "^[A-Z]{2,3}(-[a-z]+)?$",
            "^(red|green)$",
            "^[^/]+/[^/]+$",
            "^\\w+@\\w+\\.com$",
        ];
        let formats = [
            "date-time",
            "date",
            "time",
            "uuid",
            "email",
            "uri",
            "ipv4",
            "hostname",
            "duration",
        ];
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
