//! The turns between the simulated user and the agent.

use std::rc::Rc;

use super::user::{self, Persona, Utterance};
use crate::agent::Chat;
use crate::gateway::{Activity, ToolGateway};
use crate::llm::prompts::Prompt;
use crate::llm::{ModelError, Request, SystemPrompt};
use crate::record::{Event, Failure, Role, StopReason};
use crate::suite::file::Late;
use crate::suite::{Conversational, Dialogue};
use crate::util::secrets;

pub struct Ended {
    /// The user's last message came with a stop marker.
    pub was_dismissed: bool,
}

pub async fn converse(chat: &mut Chat<'_>, opening: &Late<String>, case: &Conversational) -> Result<Ended, Failure> {
    let gateway = chat.gateway;
    let opening = gateway.state.bind(opening)?;
    let facts = match &case.user_facts {
        Some(facts) => gateway.state.bind(facts)?,
        None => Default::default(),
    };
    gateway.state.trial().user_facts = secrets::without_credentials(&facts).into_owned();
    let persona = Persona::new(&opening, &facts, &case.dialogue);
    let own_prompt = gateway.context.session.system_prompt(Role::User);
    let system_prompt = gateway
        .context
        .prompts
        .render(Prompt::User, own_prompt, &persona.values)
        .map_err(Failure::error)?;
    chat.form_filler = Some(Rc::new(persona));

    let mut utterance = Utterance {
        message: opening.to_string(),
        stop: None,
    };
    let mut messages_sent = 0;
    let mut stop_reason = None;
    while stop_reason.is_none() {
        if utterance.message.is_empty() {
            stop_reason = utterance.stop;
            break;
        }
        chat.say(&utterance.message, None).await?;
        messages_sent += 1;
        stop_reason = utterance
            .stop
            .or_else(|| limit_reached(gateway, &case.dialogue, messages_sent));
        if stop_reason.is_none() {
            utterance = hear_user(gateway, &system_prompt).await?;
        }
    }
    gateway.state.trial().completion_reason = stop_reason;
    if let Some(stop_reason) = stop_reason {
        (gateway.context.emit)(Event::Ended(stop_reason));
    }
    Ok(Ended {
        was_dismissed: utterance.stop.is_some() && !utterance.message.is_empty(),
    })
}

fn limit_reached(gateway: &ToolGateway<'_>, dialogue: &Dialogue, messages_sent: usize) -> Option<StopReason> {
    if messages_sent == dialogue.max_turns {
        return Some(StopReason::MaxTurns);
    }
    let stalled_turns = user::stalled_turns(&gateway.state.trial().turns);
    (stalled_turns > dialogue.patience.stalled_turns()).then_some(StopReason::OutOfPatience)
}

async fn hear_user(gateway: &ToolGateway<'_>, system_prompt: &SystemPrompt) -> Result<Utterance, Failure> {
    let state = &gateway.state;
    let session = gateway.context.session;
    state.begin(Activity::WaitingForModel(Role::User));
    let history = user::history(&state.trial().turns);
    for _ in 0..2 {
        let reply = match session.ask(Role::User, Request::new(system_prompt, &history)).await {
            Ok(reply) => reply,
            Err(ModelError::Empty) => continue,
            Err(error) => return Err(state.model_failed(Role::User, &error)),
        };
        let role_break = user::role_break(&reply, &state.trial().turns);
        // A recording was accepted when it was made, and would only say the same again.
        if let Some(role_break) = role_break
            && !session.is_replayed()
        {
            state.trial().completion_reason = Some(StopReason::UserLeftRole);
            return Err(Failure::error(format!(
                "{}: {role_break}",
                StopReason::UserLeftRole.describe()
            )));
        }
        let utterance = Utterance::read(&reply.text);
        if !utterance.message.is_empty() || utterance.stop.is_some() {
            return Ok(utterance);
        }
    }
    Err(state.model_failed(Role::User, &ModelError::EmptyTwice))
}
