//! Reads what a case expects: assertions and errors.

use std::cmp::Ordering;

use serde_json::{Number, Value};

use super::file::{Field, Fields, Problem};
use crate::expect::{Assertion, Bound, ExpectedError, Expression, Schema, Test};
use crate::record::View;
use crate::util::json::{Loose, Mask, Path};

/// A key, its symbol in messages, and when it holds.
type Comparison = (&'static str, &'static str, fn(Ordering) -> bool);
const COMPARISONS: [Comparison; 4] = [
    ("lt", "<", Ordering::is_lt),
    ("lte", "≤", Ordering::is_le),
    ("gt", ">", Ordering::is_gt),
    ("gte", "≥", Ordering::is_ge),
];
pub const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];

/// A path into the view. One that starts outside it could never match, and so never fail as `absent`.
pub fn read_path(field: Field) -> Option<Path> {
    if field.is_list() && !field.items().is_empty() {
        // Of several, the first that matches counts.
        return field
            .each(read_path)
            .into_iter()
            .rev()
            .reduce(|later, earlier| earlier.or(later));
    }
    let path = field.parsed(Path::parse_with_function)?;
    match path.first_name() {
        Some(name) if !View::KEYS.contains(&name) => {
            let parts = View::KEYS.join(", ");
            let help = format!("a reply has {parts}, but no `{name}`; for a field of the reply, write $.data.{name}");
            field.refuse(&field.text()?, help)
        }
        _ => Some(path),
    }
}

pub fn read_masks(fields: &mut Fields) -> Vec<Mask> {
    fields.list("mask", |field| field.parsed(Mask::parse))
}

/// The assertions under `key`. Each entry may hold several tests of one path.
pub fn read_assertions(fields: &mut Fields, key: &'static str) -> Vec<Assertion> {
    let mut assertions = Vec::new();
    for entry in fields.list(key, Some) {
        assertions.extend(entry.object("an assertion", |fields| read_entry(entry, fields)));
    }
    // A large suite holds many of these lists, most with one item.
    assertions.shrink_to_fit();
    assertions
}

fn read_entry(entry: Field, fields: &mut Fields) -> Vec<Assertion> {
    let path = fields.read("path", read_path);
    let tests = read_tests(entry, fields);
    if !entry.has("path") && (entry.has("exists") || entry.has("absent")) {
        fields.complain(Problem::new("`exists` and `absent` need a `path`"));
    }
    if entry.has("path") && entry.has("expression") {
        fields.complain(
            Problem::new("an `expression` takes no `path`").help("name the value in it, as in `data.total > 0`"),
        );
    }
    tests
        .into_iter()
        .map(|test| Assertion {
            path: path.clone(),
            test,
            at: entry.place(),
        })
        .collect()
}

fn read_bounds(fields: &mut Fields) -> Vec<Bound> {
    let mut bounds = Vec::new();
    for (key, symbol, holds) in COMPARISONS {
        if let Some(limit) = fields.read(key, read_number) {
            bounds.push(Bound { symbol, holds, limit });
        }
    }
    bounds
}

fn read_number(field: Field) -> Option<Number> {
    field.parsed_or("write a number", |text| text.parse().ok())
}

/// The tests that work on text, which a log takes too.
pub fn read_text_tests(fields: &mut Fields) -> Vec<Test> {
    let mut tests = Vec::new();
    tests.extend(fields.get_even_null("contains").map(read_filled).map(Test::Contains));
    tests.extend(fields.get("contains_all").map(read_members).map(Test::ContainsAll));
    tests.extend(fields.read("matches", Field::regex).map(Test::Matches));
    tests.extend(fields.read("not_matches", Field::regex).map(Test::NotMatches));
    // A list here means none of its items; as one member it would hold almost always.
    if let Some(unwanted) = fields.get_even_null("not_contains") {
        tests.extend(read_members(unwanted).into_iter().map(Test::NotContains));
    }
    tests
}

/// A value that is not empty, since everything contains an empty one.
fn read_filled(field: Field) -> Loose {
    let wanted = field.loose_json();
    let is_empty = match &wanted.value {
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    };
    if is_empty {
        field.complain(Problem::new("this is empty, so it checks nothing"));
    }
    wanted
}

fn read_members(field: Field) -> Vec<Loose> {
    match read_filled(field).value {
        Value::Array(items) if field.holds_list() => items
            .into_iter()
            .map(|value| Loose {
                value,
                ..Loose::default()
            })
            .collect(),
        _ => field.items().into_iter().map(read_filled).collect(),
    }
}

/// Every test that the map `entry` has.
pub fn read_tests(entry: Field, fields: &mut Fields) -> Vec<Test> {
    let presence = |present| if present { Test::Exists } else { Test::Absent };
    let masks = read_masks(fields);
    if entry.has("mask") && !entry.has("snapshot") {
        fields.complain(Problem::new("`mask` in an assertion needs `snapshot`"));
    }
    let mut tests = Vec::new();
    tests.extend(fields.get_even_null("equals").map(Field::loose_json).map(Test::Equals));
    tests.extend(
        fields
            .get_even_null("not_equals")
            .map(Field::loose_json)
            .map(Test::NotEquals),
    );
    tests.extend(fields.get("subset").map(read_filled).map(Test::Subset));
    tests.extend(
        fields
            .get_even_null("contains_item")
            .map(Field::loose_json)
            .map(Test::ContainsItem),
    );
    tests.extend(fields.read("has_fields", read_filled_object).map(Test::HasFields));
    tests.extend(fields.get("lacks_fields").map(read_field_names).map(Test::LacksFields));
    tests.extend(fields.read("exists", Field::boolean).map(presence));
    tests.extend(fields.read("absent", Field::boolean).map(|absent| presence(!absent)));
    tests.extend(read_type(entry, fields).map(Test::Type));
    tests.extend(fields.read("schema", read_schema).map(Test::Schema));
    tests.extend(
        fields
            .read("mime_type", Field::word)
            .map(|wanted| Test::MimeType(wanted.to_lowercase())),
    );
    tests.extend(read_expression(fields).map(Test::Expression));
    if let Some(written) = fields.read("snapshot", Field::word) {
        let name = if written.eq_ignore_ascii_case("true") {
            None
        } else {
            Some(written)
        };
        tests.push(Test::Snapshot { name, masks });
    }
    tests.extend(read_text_tests(fields));
    tests.extend(read_bounds(fields).into_iter().map(Test::Compare));
    if let Some(length) = fields.get("length") {
        tests.extend(read_length(length).into_iter().map(Test::Length));
    }
    if tests.is_empty() {
        fields.complain_if_sound(
            Problem::new("this assertion checks nothing")
                .help("add a test such as `equals`, `contains` or `exists: true`"),
        );
    }
    tests
}

fn read_filled_object(field: Field) -> Option<Loose> {
    field.json_object()?;
    Some(read_filled(field))
}

fn read_field_names(field: Field) -> Vec<String> {
    // Only to report an empty list.
    read_filled(field);
    field.each(Field::text)
}

fn read_type(entry: Field, fields: &mut Fields) -> Option<&'static str> {
    let field = fields.get_even_null("type")?;
    // YAML reads `type: null` as no value at all.
    if entry.has("type") {
        field.one_of(TYPES)
    } else {
        Some("null")
    }
}

fn read_schema(field: Field) -> Option<Schema> {
    match Schema::compile(&field.json()) {
        Ok(schema) => Some(schema),
        Err(error) => {
            field.complain(Problem::new("this is not a usable JSON Schema").help(error.to_string()));
            None
        }
    }
}

/// An exact length, or a map of bounds.
fn read_length(field: Field) -> Vec<Bound> {
    if field.is_map() {
        return field.object("`length`", read_bounds);
    }
    let Some(limit) = read_number(field) else {
        return Vec::new();
    };
    vec![Bound {
        symbol: "=",
        holds: Ordering::is_eq,
        limit,
    }]
}

fn read_expression(fields: &mut Fields) -> Option<Expression> {
    let field = fields.get("expression")?;
    let given = fields.read("with", Field::json_object).unwrap_or_default();
    let names = field
        .declared()
        .map(|saved| saved.into_iter().chain(given.keys().cloned()).collect::<Vec<_>>());
    let mut expression = field.parsed(|written| Expression::parse(written, names.as_deref()))?;
    expression.given = given;
    Some(expression)
}

pub fn read_expected_error(field: Field) -> Option<ExpectedError> {
    let any = ExpectedError {
        at: field.place(),
        ..ExpectedError::default()
    };
    let code = |field: Field| field.parsed_or("write a whole number, such as -32602", |text| text.parse().ok());
    if field.is_map() {
        return field.object("`expect_error`", |fields| {
            Some(ExpectedError {
                code: fields.read("code", code),
                status: fields.read("status", |field| field.integer(300..=599)),
                message: fields.read("message", Field::prose),
                matches: fields.read("matches", Field::regex),
                is_about_input: fields.flag("invalid_input"),
                ..any
            })
        });
    }
    let written = field.word()?;
    match (written.to_lowercase().as_str(), written.parse::<i64>()) {
        ("true" | "yes", _) => Some(any),
        ("false" | "no", _) => None,
        (_, Ok(status @ 400..=599)) => Some(ExpectedError {
            status: Some(status as usize),
            ..any
        }),
        (_, Ok(code)) => Some(ExpectedError {
            code: Some(code),
            ..any
        }),
        _ => Some(ExpectedError {
            message: Some(written),
            ..any
        }),
    }
}
