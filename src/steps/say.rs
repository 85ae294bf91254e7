//! The `say` step: one scripted message to the agent.

use std::time::Duration;

use super::acted::{Acted, empty_view};
use crate::agent::Chat;
use crate::gateway::Activity;
use crate::llm::Overrun;
use crate::record::{Failure, Turn};
use crate::suite::Step;
use crate::util::text;

pub async fn say(chat: &mut Chat<'_>, step: &Step, message: &str) -> Result<Acted, Failure> {
    let gateway = chat.gateway;
    let first_turn = gateway.state.trial().turns.len();
    let saying = chat.say(message, step.expect_tools.as_ref());
    match step.timeout {
        Some(limit) => match gateway.context.session.clock.within(limit, saying).await {
            Ok(said) => said?,
            Err(overrun) => return Err(blame_overrun(limit, overrun, &gateway.state.activity())),
        },
        None => saying.await?,
    }
    let view = gateway
        .state
        .trial()
        .turns
        .last()
        .map_or_else(|| empty_view(Duration::ZERO), Turn::view);
    let mut acted = Acted::of(view);
    if let Some(expected) = &step.expect_tools {
        acted.checks = chat.check_calls(expected, first_turn);
    }
    Ok(acted)
}

/// A slow tool is the server's fault, and a slow model is not.
fn blame_overrun(limit: Duration, overrun: Overrun, activity: &Activity) -> Failure {
    let mut failure = Failure::step_timed_out(limit);
    match (overrun, activity) {
        (Overrun::Model(took), _) => Failure::error(format!(
            "{}, of which the model took {}",
            failure.message,
            text::duration(took)
        )),
        (Overrun::Server, Activity::Calling(_)) => {
            failure.message += &format!(", while {activity}");
            failure
        }
        (Overrun::Server, _) => Failure::error(format!("{}, while {activity}", failure.message)),
    }
}
