//! Trials, baselines, the measured judge, causes, `pin` and `mutate`.

mod baselines;
mod calibrate;
mod causes;
mod forgiving;
mod judge;
mod mutate;
mod pin;
mod tool_changes;
mod trials;

use serde_json::json;

use crate::support::model::*;

/// The keys of a case that passes if the agent says "yes".
const YES: &str = "user_message: Hi, max_turns: 1, expect_answer: [{equals: 'yes'}]";

/// An agent whose trials pass (`+`), fail (`-`) or get no reply (`?`), in this order.
fn trials(pattern: &str) -> Model {
    Model::new().agent(pattern.chars().map(|mark| match mark {
        '+' => say("yes"),
        '-' => say("no"),
        _ => http(400, json!({"error": {"message": "bad request"}})),
    }))
}
