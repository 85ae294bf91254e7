//! Reads `expect_first_call`, which makes a case a first-call case.

use super::file::{Field, Fields, Late, Problem};
use super::tool_expectations::read_choices;
use crate::expect::FirstCall;

/// The keys that need more of a conversation than its first call.
const EXCLUDED: [&str; 9] = [
    "steps",
    "user_facts",
    "user_goal",
    "user_follow_up",
    "token_budget",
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
