//! Reads `expect_tools`: the calls that an agent must make, and must not.

use std::collections::HashMap;

use serde_json::{Number, Value};

use super::assertions::{TYPES, read_tests};
use super::file::{Field, Fields, Problem};
use crate::expect::{ArgumentPattern, CallPattern, FirstCall, Test, ToolExpectations, ToolNames};
use crate::util::{json, text};

const MAX_CALLS: usize = 100_000;
/// A tool of this name is written `{name: none}`.
const NO_CALL: &str = "none";

/// The list that a call stands in, which decides the keys that it may have.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
enum CallList {
    Called,
    Never,
    InOrder,
    AnyOf,
    Only,
    First,
}

pub fn read_tool_expectations(field: Field) -> ToolExpectations {
    field.object("`expect_tools`", |fields| {
        let called = fields.list("called", |call| read_call(call, CallList::Called));
        let never = fields.list("never", |call| read_call(call, CallList::Never));
        let in_order = match fields.get("in_order") {
            Some(order) if order.is_list() => order.each(|call| read_call(call, CallList::InOrder)),
            Some(flag) if flag.boolean() == Some(true) => {
                fields.list("called", |call| read_call(call, CallList::Called))
            }
            _ => Vec::new(),
        };
        let max_calls = fields.read("max_calls", |field| field.integer(0..=MAX_CALLS));
        let expectations = ToolExpectations {
            called,
            never,
            in_order,
            first: fields.get("first").map(read_choices),
            only: fields.read("only", read_only),
            no_repeats: fields.flag("no_repeats"),
            max_calls,
            at: field.place(),
        };
        if expectations.is_empty() {
            let keys = [
                "called",
                "never",
                "in_order",
                "first",
                "only",
                "no_repeats",
                "max_calls",
            ];
            fields.complain_if_sound(Problem::new("`expect_tools` checks nothing").help(text::suggest("", keys)));
        }
        expectations
    })
}

/// Reads a suite's own `never`.
pub fn read_never(field: Field) -> ToolExpectations {
    ToolExpectations {
        never: field.each(|call| read_call(call, CallList::Never)),
        ..ToolExpectations::default()
    }
}

/// Reads the calls of which any one may come first.
pub(super) fn read_choices(field: Field) -> FirstCall {
    let mut expected = FirstCall {
        at: field.place(),
        ..FirstCall::default()
    };
    let choices = field.items();
    if choices.is_empty() {
        field.complain(Problem::new("no first call is named").help("name a tool, or write `none`"));
    }
    for choice in choices {
        let word = choice.text_if_scalar();
        if word.is_some_and(|word| word.trim().eq_ignore_ascii_case(NO_CALL)) {
            expected.allows_none = true;
        } else {
            expected.any_of.extend(read_call(choice, CallList::First));
        }
    }
    expected
}

/// The writes that are allowed besides the expected ones. `false` allows all.
fn read_only(field: Field) -> Option<Vec<CallPattern>> {
    let word = field.text_if_scalar().unwrap_or_default().trim().to_lowercase();
    if matches!(word.as_str(), "true" | "false" | "yes" | "no" | "on" | "off") {
        return field.boolean()?.then(Vec::new);
    }
    Some(field.each(|call| read_call(call, CallList::Only)))
}

fn read_any_of(fields: &mut Fields, list: CallList, at: String) -> Option<CallPattern> {
    let times = read_times(fields, list);
    let alternatives = fields.list("any_of", |call| read_call(call, CallList::AnyOf));
    if alternatives.is_empty() {
        fields.complain_if_sound(Problem::new("`any_of` is empty").help("list the calls of which any one will do"));
        return None;
    }
    Some(CallPattern {
        name: alternatives.iter().map(|call| call.name.clone()).collect(),
        alternatives,
        times,
        at,
        ..CallPattern::default()
    })
}

fn read_times(fields: &mut Fields, list: CallList) -> Option<usize> {
    if list != CallList::Called {
        return None;
    }
    fields.read("times", |field| field.integer(0..=MAX_CALLS))
}

fn read_call(field: Field, list: CallList) -> Option<CallPattern> {
    let at = field.place();
    if !field.is_map() {
        return Some(CallPattern {
            name: field.parsed(ToolNames::parse)?,
            at,
            ..CallPattern::default()
        });
    }
    field.object(&format!("a call in `{list}`"), |fields| {
        if field.has("any_of") && matches!(list, CallList::Called | CallList::InOrder) {
            read_any_of(fields, list, at)
        } else {
            read_detailed_call(fields, list, at)
        }
    })
}

fn read_detailed_call(fields: &mut Fields, list: CallList, at: String) -> Option<CallPattern> {
    let with = fields.get("with").filter(|with| with.json_object().is_some());
    let times = read_times(fields, list);
    let allow_error = !matches!(list, CallList::Never | CallList::Only | CallList::First) && fields.flag("allow_error");
    let is_exact = with.is_some() && fields.flag("exact");
    let is_forbidden = list == CallList::Never || times == Some(0);
    let name = fields.require("name")?.parsed(ToolNames::parse)?;
    let with = with.map(|with| ArgumentPattern {
        is_exact,
        ignores_quoting: is_forbidden,
        ..read_arguments(with)
    });
    Some(CallPattern {
        name,
        with,
        times,
        allow_error,
        alternatives: Vec::new(),
        at,
    })
}

fn read_arguments(with: Field) -> ArgumentPattern {
    let mut matchers = HashMap::new();
    read_matchers_below(with, "", &mut matchers);
    ArgumentPattern {
        written: with.loose_json(),
        matchers,
        ..ArgumentPattern::default()
    }
}

/// Gathers the tests that stand in place of values, by their JSON pointers.
fn read_matchers_below(field: Field, pointer: &str, matchers: &mut HashMap<String, Vec<Test>>) {
    let children = if field.is_map() {
        field.entries()
    } else if field.is_list() {
        field
            .items()
            .into_iter()
            .enumerate()
            .map(|(index, item)| (index.to_string(), item))
            .collect()
    } else {
        Vec::new()
    };
    for (key, child) in children {
        let pointer = json::below(pointer, &key);
        if child.is_map() && is_matcher(&child.json()) {
            matchers.insert(pointer, child.object("a matcher", |fields| read_tests(child, fields)));
        } else {
            read_matchers_below(child, &pointer, matchers);
        }
    }
}

/// Whether each key is a test with a value that it could take. `{type: bug}` is an argument like any other.
fn is_matcher(written: &Value) -> bool {
    let is_number = |value: &Value| json::as_text(value).parse::<Number>().is_ok();
    let is_test = |(key, value): (&String, &Value)| match key.as_str() {
        "equals" | "not_equals" | "subset" | "has_fields" | "lacks_fields" | "exists" | "absent" => true,
        "contains" | "not_contains" | "contains_all" | "contains_item" | "matches" | "not_matches" => true,
        "lt" | "lte" | "gt" | "gte" => is_number(value),
        "length" => is_number(value) || is_matcher(value),
        "type" => value.as_str().is_some_and(|name| TYPES.contains(&name)),
        "schema" => value.is_object(),
        _ => false,
    };
    written
        .as_object()
        .is_some_and(|keys| !keys.is_empty() && keys.iter().all(is_test))
}
