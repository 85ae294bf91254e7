//! Reads `expect_first_call`, which makes a case a first-call case.

use super::file::{Field, Fields, Late, Problem};
use super::tool_expectations::read_arguments;
use crate::expect::{ArgumentPattern, CallPattern, FirstCall, ToolNames};

/// A tool of this name is written `{name: none}`.
const NO_CALL: &str = "none";
/// The keys that need more of a conversation than its first call.
const EXCLUDED: [&str; 6] = [
    "steps",
    "user_facts",
    "success_criteria",
    "expect_tools",
    "expect_answer",
    "verify",
];

pub(super) fn read_first_call(case: Field, fields: &mut Fields) -> Option<Late<FirstCall>> {
    let field = fields.get("expect_first_call")?;
    for key in EXCLUDED {
        if let Some(other) = case.peek(key) {
            let problem = Problem::new(format!("a case with `expect_first_call` cannot have `{key}`"));
            other.complain(
                problem.help("it ends at the agent's first call; for a whole conversation, use `expect_tools`"),
            );
        }
    }
    Some(field.late(read_choices))
}

pub(super) fn read_choices(field: Field) -> FirstCall {
    let mut expected = FirstCall {
        at: field.place(),
        ..FirstCall::default()
    };
    let choices = field.items();
    if choices.is_empty() {
        field.complain(Problem::new("`expect_first_call` is empty").help("name a tool, or write `none`"));
    }
    for choice in choices {
        let word = choice.text_if_scalar();
        if word.is_some_and(|word| word.trim().eq_ignore_ascii_case(NO_CALL)) {
            expected.allows_none = true;
        } else {
            expected.any_of.extend(read_call(choice));
        }
    }
    expected
}

fn read_call(field: Field) -> Option<CallPattern> {
    let (name, with) = if field.is_map() {
        field.object("the call in `expect_first_call`", read_name_and_arguments)?
    } else {
        (field.parsed(ToolNames::parse)?, None)
    };
    Some(CallPattern {
        name,
        with,
        at: field.place(),
        ..CallPattern::default()
    })
}

fn read_name_and_arguments(fields: &mut Fields) -> Option<(ToolNames, Option<ArgumentPattern>)> {
    let with = fields.get("with").filter(|with| with.json_object().is_some());
    let is_exact = with.is_some() && fields.flag("exact");
    let name = fields.require("name")?.parsed(ToolNames::parse)?;
    let with = with.map(|with| ArgumentPattern {
        is_exact,
        ..read_arguments(with)
    });
    Some((name, with))
}
