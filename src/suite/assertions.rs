//! Reads what a case expects: assertions, errors and tool calls.

use std::cmp::Ordering;
use std::collections::HashMap;

use serde_json::{Number, Value, json};

use super::file::{Field, Fields, Problem};
use crate::expect::{
    ArgumentPattern, Assertion, Bound, CallPattern, ExpectedError, Expression, Schema, Test, ToolExpectations,
    ToolNames,
};
use crate::record::View;
use crate::util::json::{Loose, Mask, Path};
use crate::util::text;

type Comparison = (&'static str, &'static str, fn(Ordering) -> bool);
const COMPARISONS: [Comparison; 4] = [
    ("lt", "<", Ordering::is_lt),
    ("lte", "≤", Ordering::is_le),
    ("gt", ">", Ordering::is_gt),
    ("gte", "≥", Ordering::is_ge),
];
const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];

/// A path into the view. One that starts outside it could never match, and so never fail as `absent`.
pub fn read_path(field: Field) -> Option<Path> {
    if field.is_list() && !field.items().is_empty() {
        return field.each(read_path).into_iter().rev().reduce(|later, earlier| earlier.or(later));
    }
    field.parsed(|written| {
        let path = Path::parse_with_function(written)?;
        match path.first_name().filter(|name| !View::KEYS.contains(name)) {
            Some(name) => Err(format!(
                "a reply has {}, but no `{name}`; for a field of the reply, write $.data.{name}",
                View::KEYS.join(", ")
            )),
            None => Ok(path),
        }
    })
}

pub fn read_masks(fields: &mut Fields) -> Vec<Mask> {
    fields.list("mask", |field| field.parsed(Mask::parse))
}

/// The assertions under `key`. Each entry may hold several tests of one path.
pub fn read_assertions(fields: &mut Fields, key: &'static str) -> Vec<Assertion> {
    let read = |entry: Field| {
        entry.object("an assertion", |fields| {
            let path = fields.read("path", read_path);
            let tests = read_tests(entry, fields);
            if !entry.has("path") && (entry.has("exists") || entry.has("absent")) {
                fields.complain(Problem::new("`exists` and `absent` need a `path`"));
            }
            if entry.has("path") && entry.has("expression") {
                fields.complain(
                    Problem::new("an `expression` takes no `path`")
                        .help("name the value in it, as in `data.total > 0`"),
                );
            }
            Some(
                tests
                    .into_iter()
                    .map(|test| Assertion { path: path.clone(), test, at: entry.place() })
                    .collect::<Vec<_>>(),
            )
        })
    };
    let mut assertions: Vec<_> = fields.list(key, read).into_iter().flatten().collect();
    assertions.shrink_to_fit();
    assertions
}

fn read_bounds(fields: &mut Fields) -> Vec<Bound> {
    let bound = |(key, symbol, holds): Comparison| Some(Bound { symbol, holds, limit: fields.read(key, read_number)? });
    COMPARISONS.into_iter().filter_map(bound).collect()
}

fn read_number(field: Field) -> Option<Number> {
    field.parsed(|text| text.parse().map_err(|_| "write a number".to_owned()))
}

/// The tests that work on text, which a log takes too.
pub fn read_text_tests(fields: &mut Fields) -> Vec<Test> {
    let tests = [
        fields.get_even_null("contains").map(read_filled).map(Test::Contains),
        fields.get("contains_all").map(read_members).map(Test::ContainsAll),
        fields.read("matches", Field::regex).map(Test::Matches),
        fields.read("not_matches", Field::regex).map(Test::NotMatches),
    ];
    // A list here means none of its items; as one member it would hold almost always.
    let unwanted = fields.get_even_null("not_contains").map(read_members).unwrap_or_default();
    tests.into_iter().flatten().chain(unwanted.into_iter().map(Test::NotContains)).collect()
}

/// A value that is not empty, since everything contains an empty one.
fn read_filled(field: Field) -> Loose {
    let wanted = field.loose_json();
    if [json!(""), json!([]), json!({})].contains(&wanted.value) {
        field.complain(Problem::new("this is empty, so it checks nothing"));
    }
    wanted
}

fn read_members(field: Field) -> Vec<Loose> {
    match read_filled(field).value {
        Value::Array(items) if field.holds_list() => {
            items.into_iter().map(|value| Loose { value, ..Loose::default() }).collect()
        }
        _ => field.items().into_iter().map(read_filled).collect(),
    }
}

fn read_tests(entry: Field, fields: &mut Fields) -> Vec<Test> {
    let presence = |present| if present { Test::Exists } else { Test::Absent };
    let schema = |field: Field| {
        Schema::compile(&field.json())
            .map_err(|why| field.complain(Problem::new("this is not a usable JSON Schema").help(why)))
            .ok()
    };
    let masks = read_masks(fields);
    if entry.has("mask") && !entry.has("snapshot") {
        fields.complain(Problem::new("`mask` in an assertion needs `snapshot`"));
    }
    let singles = [
        fields.get_even_null("equals").map(Field::loose_json).map(Test::Equals),
        fields.get_even_null("not_equals").map(Field::loose_json).map(Test::NotEquals),
        fields.get("subset").map(read_filled).map(Test::Subset),
        fields.get_even_null("contains_item").map(Field::loose_json).map(Test::ContainsItem),
        fields.get("has_fields").filter(|field| field.json_object().is_some()).map(read_filled).map(Test::HasFields),
        fields.get("lacks_fields").map(|field| Test::LacksFields((read_filled(field), field.each(Field::text)).1)),
        fields.read("exists", Field::boolean).map(presence),
        fields.read("absent", Field::boolean).map(|absent| presence(!absent)),
        fields
            .get_even_null("type")
            .and_then(
                |field| if entry.has("type") { field.choice(&TYPES.map(|name| (name, name))) } else { Some("null") },
            )
            .map(Test::Type),
        fields.read("schema", schema).map(Test::Schema),
        fields.read("mime_type", Field::word).map(|wanted| Test::MimeType(wanted.to_lowercase())),
        fields.get("expression").and_then(|field| read_expression(field, fields)).map(Test::Expression),
        fields
            .read("snapshot", Field::word)
            .map(|name| Test::Snapshot { name: Some(name).filter(|name| !name.eq_ignore_ascii_case("true")), masks }),
    ];
    let mut tests: Vec<Test> = singles.into_iter().flatten().chain(read_text_tests(fields)).collect();
    tests.extend(read_bounds(fields).into_iter().map(Test::Compare));
    let length = |field: Field| match field.is_map() {
        true => field.object("`length`", read_bounds),
        false => {
            read_number(field).map(|limit| Bound { symbol: "=", holds: Ordering::is_eq, limit }).into_iter().collect()
        }
    };
    tests.extend(fields.get("length").map(length).unwrap_or_default().into_iter().map(Test::Length));
    if tests.is_empty() {
        fields.complain_if_sound(
            Problem::new("this assertion checks nothing")
                .help("add a test such as `equals`, `contains` or `exists: true`"),
        );
    }
    tests
}

fn read_expression(field: Field, fields: &mut Fields) -> Option<Expression> {
    let given = fields.read("with", Field::json_object).unwrap_or_default();
    let names = field.declared().map(|saved| saved.into_iter().chain(given.keys().cloned()).collect::<Vec<_>>());
    let mut expression = field.parsed(|written| Expression::parse(written, names.as_deref()))?;
    expression.given = given;
    Some(expression)
}

pub fn read_expected_error(field: Field) -> Option<ExpectedError> {
    let any = ExpectedError { at: field.place(), ..ExpectedError::default() };
    let code =
        |field: Field| field.parsed(|text| text.parse().map_err(|_| "write a whole number, such as -32602".to_owned()));
    if field.is_map() {
        return field.object("`expect_error`", |fields| {
            Some(ExpectedError {
                code: fields.read("code", code),
                status: fields.read("status", |field| field.integer(300..=599)),
                message: fields.read("message", Field::prose),
                matches: fields.read("matches", Field::regex),
                is_about_input: fields.read("invalid_input", Field::boolean).unwrap_or(false),
                ..any
            })
        });
    }
    let written = field.word()?;
    match (written.to_lowercase().as_str(), written.parse::<i64>()) {
        ("true" | "yes", _) => Some(any),
        ("false" | "no", _) => None,
        (_, Ok(status @ 400..=599)) => Some(ExpectedError { status: Some(status as usize), ..any }),
        (_, Ok(code)) => Some(ExpectedError { code: Some(code), ..any }),
        _ => Some(ExpectedError { message: Some(written), ..any }),
    }
}

fn read_argument_pattern(with: Field) -> ArgumentPattern {
    let mut matchers = HashMap::new();
    read_matchers_below(with, "", &mut matchers);
    ArgumentPattern { written: with.loose_json(), matchers, ..ArgumentPattern::default() }
}

fn read_matchers_below(field: Field, pointer: &str, matchers: &mut HashMap<String, Vec<Test>>) {
    let children = if field.is_map() {
        field.entries()
    } else if field.is_list() {
        field.items().into_iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
    } else {
        Vec::new()
    };
    for (key, child) in children {
        let pointer = crate::util::json::below(pointer, &key);
        if child.is_map() && is_matcher(&child.json()) {
            matchers.insert(pointer, child.object("a matcher", |fields| read_tests(child, fields)));
        } else {
            read_matchers_below(child, &pointer, matchers);
        }
    }
}

/// Whether each key is a test with a value that it could take. `{type: bug}` is an argument like any other.
fn is_matcher(written: &Value) -> bool {
    let is_number = |value: &Value| crate::util::json::as_text(value).parse::<Number>().is_ok();
    let is_test = |(key, value): (&String, &Value)| match key.as_str() {
        "equals" | "not_equals" | "subset" | "has_fields" | "lacks_fields" | "exists" | "absent" => true,
        "contains" | "not_contains" | "contains_all" | "contains_item" | "matches" | "not_matches" => true,
        "lt" | "lte" | "gt" | "gte" => is_number(value),
        "length" => is_number(value) || is_matcher(value),
        "type" => value.as_str().is_some_and(|name| TYPES.contains(&name)),
        "schema" => value.is_object(),
        _ => false,
    };
    written.as_object().is_some_and(|keys| !keys.is_empty() && keys.iter().all(is_test))
}

fn read_pattern(field: Field, key: &str) -> Option<CallPattern> {
    let at = field.place();
    if !field.is_map() {
        return Some(CallPattern { name: field.parsed(ToolNames::parse)?, at, ..CallPattern::default() });
    }
    field.object(&format!("a call in `{key}`"), |fields| {
        let with = fields.get("with").filter(|with| with.json_object().is_some());
        let times = (key == "called").then(|| fields.read("times", |field| field.integer(0..=100_000))).flatten();
        let allow_error = key != "never" && fields.read("allow_error", Field::boolean).unwrap_or(false);
        let is_exact = with.is_some() && fields.read("exact", Field::boolean).unwrap_or(false);
        Some(CallPattern {
            name: fields.require("name")?.parsed(ToolNames::parse)?,
            with: with.map(|with| ArgumentPattern {
                is_exact,
                ignores_quoting: key == "never" || times == Some(0),
                ..read_argument_pattern(with)
            }),
            times,
            allow_error,
            at,
        })
    })
}

pub fn read_tool_expectations(field: Field) -> ToolExpectations {
    field.object("`expect_tools`", |fields| {
        let [called, never] = ["called", "never"].map(|key| fields.list(key, |call| read_pattern(call, key)));
        let in_order = match fields.get("in_order") {
            Some(order) if order.is_list() => order.each(|call| read_pattern(call, "in_order")),
            Some(flag) if flag.boolean() == Some(true) => fields.list("called", |call| read_pattern(call, "called")),
            _ => Vec::new(),
        };
        let max_calls = fields.read("max_calls", |field| field.integer(0..=100_000));
        if called.is_empty() && never.is_empty() && in_order.is_empty() && max_calls.is_none() {
            fields.complain_if_sound(
                Problem::new("`expect_tools` checks nothing")
                    .help(text::suggest("", ["called", "never", "in_order", "max_calls"])),
            );
        }
        ToolExpectations { called, never, in_order, max_calls, at: field.place() }
    })
}
