//! Arguments that differ from valid ones in one field: on both sides of each edge that the schema draws.

use serde_json::{Value, json};

use crate::expect::Schema;
use crate::mcp::verbatim::FOREIGN_ORIGIN;
use crate::util::json::sample;
use crate::util::json::sample::Sampler;

const MAX_PER_TOOL: usize = 29;
/// A larger bound is usually that of the number type, and a call with it could keep a tool busy for long.
const MAX_EDGE: f64 = 10_000.0;
const MAX_TEXT_LENGTH: u64 = 300;

/// How arguments depart from valid ones, the most telling way first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Departure {
    MissingField,
    WrongType,
    Edge,
}

impl Departure {
    /// A tool's valid call has rank 0, and resources and prompts have rank 1.
    pub fn rank(self) -> usize {
        match self {
            Self::MissingField => 2,
            Self::WrongType => 3,
            Self::Edge => 4,
        }
    }
}

pub struct Variant {
    pub departure: Departure,
    pub field: String,
    pub label: String,
    pub arguments: Value,
    pub is_allowed: bool,
}

/// The variants that the schema forbids, and those at its edges that it allows.
pub fn of(input_schema: &Value, valid: &Value) -> Vec<Variant> {
    // The schema itself says which side of an edge a value is on, whatever else it has to say about it.
    let Ok(schema) = Schema::compile(input_schema) else {
        return Vec::new();
    };
    let mut kept: Vec<Variant> = Vec::new();
    for mut variant in departures(input_schema, valid) {
        variant.is_allowed = schema.check(&variant.arguments).is_ok();
        let is_new = variant.arguments != *valid && kept.iter().all(|known| known.arguments != variant.arguments);
        if is_new && (!variant.is_allowed || variant.departure == Departure::Edge) {
            kept.push(variant);
        }
    }
    kept.truncate(MAX_PER_TOOL);
    kept
}

fn departures(input_schema: &Value, valid: &Value) -> Vec<Variant> {
    let sampler = Sampler::new(input_schema, FOREIGN_ORIGIN);
    let schema = sampler.flat(input_schema);
    let mut variants = Vec::new();
    for field in sample::required(&schema) {
        // A server may fill in a default that its schema calls required.
        if schema["properties"][field].get("default").is_some() {
            continue;
        }
        let mut arguments = valid.clone();
        if let Some(fields) = arguments.as_object_mut() {
            fields.shift_remove(field);
        }
        variants.push(Variant {
            departure: Departure::MissingField,
            field: field.to_owned(),
            label: format!("without {field}"),
            is_allowed: false,
            arguments,
        });
    }
    for (field, property) in sample::properties(&schema) {
        let property = sampler.flat(property);
        let mut add = |departure, what: &str, value| {
            let mut arguments = valid.clone();
            arguments[field] = value;
            variants.push(Variant {
                departure,
                field: field.clone(),
                label: format!("{field} {what}"),
                is_allowed: false,
                arguments,
            });
        };
        add(Departure::WrongType, "wrong type", value_of_wrong_type(&property));
        for (what, value) in [
            choice_edges(&property),
            number_edges(&property),
            length_edges(&property),
        ]
        .concat()
        {
            add(Departure::Edge, what, value);
        }
    }
    variants.sort_by_key(|variant| variant.departure);
    variants
}

/// Many servers take "1" for 1 or a JSON text for a list, so this is a value that nothing converts.
fn value_of_wrong_type(schema: &Value) -> Value {
    if sample::type_of(schema) == "object" {
        json!(7)
    } else {
        json!({"wrong": "type"})
    }
}

/// Values to try, each with words for it.
type Edges = Vec<(&'static str, Value)>;

fn choice_edges(schema: &Value) -> Edges {
    let choices = schema["enum"].as_array().map_or(&[][..], Vec::as_slice);
    let (Some(first), Some(last)) = (choices.first(), choices.last()) else {
        return Vec::new();
    };
    let mut edges = vec![("first choice", first.clone()), ("last choice", last.clone())];
    if choices.iter().all(Value::is_string) {
        edges.push(("not a choice", json!("mcp-t-made-up")));
    }
    edges
}

fn number_edges(schema: &Value) -> Edges {
    const STEPS_FROM_BOUND: [(&str, f64, &str); 8] = [
        ("minimum", 0.0, "at minimum"),
        ("minimum", -1.0, "below minimum"),
        ("maximum", 0.0, "at maximum"),
        ("maximum", 1.0, "above maximum"),
        ("exclusiveMinimum", 1.0, "above minimum"),
        ("exclusiveMinimum", 0.0, "at minimum"),
        ("exclusiveMaximum", -1.0, "below maximum"),
        ("exclusiveMaximum", 0.0, "at maximum"),
    ];
    let mut edges = Vec::new();
    if !matches!(sample::type_of(schema), "integer" | "number") {
        return edges;
    }
    for (keyword, step, what) in STEPS_FROM_BOUND {
        if let Some(bound) = schema[keyword].as_f64()
            && bound.abs() <= MAX_EDGE
        {
            let number = bound + step;
            edges.push((
                what,
                if number.fract() == 0.0 {
                    json!(number as i64)
                } else {
                    json!(number)
                },
            ));
        }
    }
    edges
}

fn length_edges(schema: &Value) -> Edges {
    let mut edges = Vec::new();
    for (keyword, step, what) in [("minLength", -1, "too short"), ("maxLength", 1, "too long")] {
        if let Some(length) = schema[keyword]
            .as_u64()
            .and_then(|bound| bound.checked_add_signed(step))
            && length <= MAX_TEXT_LENGTH
        {
            edges.push((what, "a".repeat(length as usize).into()));
        }
    }
    edges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_sides_of_a_bound_are_tried_unless_it_is_huge() {
        let edges = number_edges(&json!({"type": "integer", "minimum": 1, "maximum": u32::MAX}));
        assert_eq!(edges, [("at minimum", json!(1)), ("below minimum", json!(0))]);
    }

    #[test]
    fn no_text_is_shorter_than_an_empty_one() {
        let edges = length_edges(&json!({"type": "string", "minLength": 0, "maxLength": 2}));
        assert_eq!(edges, [("too long", json!("aaa"))]);
    }
}
