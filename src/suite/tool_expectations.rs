//! Reads `expect_tools`: the calls that an agent must make, and must not.

use std::collections::HashMap;

use serde_json::{Number, Value};

use super::assertions::{TYPES, read_tests};
use super::file::{Field, Fields, Problem};
use crate::expect::{ArgumentPattern, CallPattern, Test, ToolExpectations, ToolNames};
use crate::util::{json, text};

const MAX_CALLS: usize = 100_000;

/// The list that a call stands in, which decides the keys that it may have.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
enum CallList {
    Called,
    Never,
    InOrder,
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
        if called.is_empty() && never.is_empty() && in_order.is_empty() && max_calls.is_none() {
            fields.complain_if_sound(
                Problem::new("`expect_tools` checks nothing")
                    .help(text::suggest("", ["called", "never", "in_order", "max_calls"])),
            );
        }
        ToolExpectations {
            called,
            never,
            in_order,
            max_calls,
            at: field.place(),
        }
    })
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
        read_detailed_call(fields, list, at)
    })
}

fn read_detailed_call(fields: &mut Fields, list: CallList, at: String) -> Option<CallPattern> {
    let with = fields.get("with").filter(|with| with.json_object().is_some());
    let times = match list {
        CallList::Called => fields.read("times", |field| field.integer(0..=MAX_CALLS)),
        CallList::Never | CallList::InOrder => None,
    };
    let allow_error = list != CallList::Never && fields.flag("allow_error");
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
        at,
    })
}

pub(super) fn read_arguments(with: Field) -> ArgumentPattern {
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
