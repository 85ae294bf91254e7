//! The `say` step: one scripted message to the agent.

use std::rc::Rc;
use std::time::Duration;

use super::acted::{Acted, empty_view};
use super::form::WrittenAnswer;
use crate::agent::Chat;
use crate::gateway::Activity;
use crate::llm::Overrun;
use crate::record::{Failure, Turn};
use crate::suite::Step;
use crate::util::text;

pub async fn say(chat: &mut Chat<'_>, step: &Step, message: &str) -> Result<Acted, Failure> {
    let gateway = chat.gateway;
    let usual_filler = chat.form_filler.clone();
    if let Some(answer) = &step.answer {
        chat.form_filler = Some(Rc::new(WrittenAnswer((**answer).clone())));
    }
    let said = say_in_time(chat, step, message).await;
    chat.form_filler = usual_filler;
    said?;
    let view = gateway
        .state
        .trial()
        .turns
        .last()
        .map_or_else(|| empty_view(Duration::ZERO), Turn::view);
    let mut acted = Acted::of(view);
    if let Some(expected) = &step.expect_tools {
        acted.checks = chat.check_latest_calls(expected);
    }
    Ok(acted)
}

async fn say_in_time(chat: &mut Chat<'_>, step: &Step, message: &str) -> Result<(), Failure> {
    let gateway = chat.gateway;
    let saying = chat.say(message, step.expect_tools.as_ref());
    let Some(limit) = step.timeout else {
        return saying.await;
    };
    let said = gateway.context.session.clock.within(limit, saying).await;
    said.map_err(|overrun| blame_overrun(limit, overrun, &gateway.state.activity()))?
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
