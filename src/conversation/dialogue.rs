//! The turns between the simulated user and the agent.

use std::rc::Rc;

use super::form::UserAtForm;
use super::invention::{self, Knowledge};
use super::patience;
use super::user::{self, Persona, Utterance};
use crate::agent::Chat;
use crate::gateway::{Activity, ToolGateway};
use crate::llm::prompts::Prompt;
use crate::llm::{Message, ModelError, Request, Reuse, SystemPrompt};
use crate::record::{Event, Failure, Role, StopReason, UserFault, UserFaultKind};
use crate::suite::file::Late;
use crate::suite::{Conversational, Dialogue};
use crate::util::text;

const KEEP_GOING: &str = "(Do not end the chat yet. Answer the assistant from what you know. \
If you do not know, say so, and ask it to go on without that.)";
/// What is said for a user who finds no words for it.
const DO_NOT_KNOW: &str = "I don't know. Please go on without that, if you can.";

pub struct Ended {
    pub stop_reason: StopReason,
    /// The user's last message came with a stop marker.
    pub was_dismissed: bool,
    /// The first `user_follow_up` that was never sent.
    unsent: Option<String>,
}

impl Ended {
    /// A case cannot pass on a request that was never made.
    pub fn failure(&self) -> Option<Failure> {
        let request = text::excerpt(self.unsent.as_ref()?, 100);
        let message = format!("the `user_follow_up` “{request}” was never sent");
        Some(match self.stop_reason {
            StopReason::UserGaveUp | StopReason::OutOfPatience => Failure::failed(message),
            other => Failure::error(format!("{message}, since {}", other.describe())),
        })
    }
}

pub async fn converse(chat: &mut Chat<'_>, opening: &Late<String>, case: &Conversational) -> Result<Ended, Failure> {
    let gateway = chat.gateway;
    let state = &gateway.state;
    let opening = state.bind(opening)?;
    let mut persona = Persona::new(gateway, case)?;
    let hidden_goal = case.user_goal.as_ref().map(|goal| state.bind(goal)).transpose()?;
    persona.take_up(&opening, hidden_goal.as_deref().map(String::as_str));
    let mut ended = pursue(chat, &opening, &persona, &case.dialogue).await?;
    for follow_up in state.bind(&case.follow_ups)?.iter() {
        let messages_sent = messages_sent(gateway);
        if ended.stop_reason == StopReason::UserDone && messages_sent == case.dialogue.max_turns {
            ended.stop_reason = StopReason::MaxTurns;
        }
        if ended.stop_reason != StopReason::UserDone {
            ended.unsent = Some(follow_up.clone());
            break;
        }
        state.trial().follow_up_turns.push(messages_sent + 1);
        persona.take_up(follow_up, None);
        ended = pursue(chat, follow_up, &persona, &case.dialogue).await?;
    }
    state.trial().completion_reason = Some(ended.stop_reason);
    (gateway.context.emit)(Event::Ended(ended.stop_reason));
    Ok(ended)
}

fn messages_sent(gateway: &ToolGateway<'_>) -> usize {
    gateway.state.trial().turns.last().map_or(0, |turn| turn.turn_number)
}

/// Makes one request, and talks until the user has no more to say about it.
async fn pursue(chat: &mut Chat<'_>, request: &str, persona: &Persona, dialogue: &Dialogue) -> Result<Ended, Failure> {
    let gateway = chat.gateway;
    chat.form_filler = Some(Rc::new(UserAtForm {
        persona: persona.clone(),
        state: gateway.state.clone(),
    }));
    let mut user = SimulatedUser::new(gateway, persona)?;
    let mut utterance = Utterance {
        message: request.to_owned(),
        stop: None,
    };
    let stop_reason = loop {
        if !utterance.message.is_empty() {
            chat.say(&utterance.message, None).await?;
            user.check_what_was_passed_on()?;
        }
        if let Some(stop_reason) = utterance.stop.or_else(|| user.limit_reached(dialogue)) {
            break stop_reason;
        }
        utterance = user.hear().await?;
    };
    Ok(Ended {
        stop_reason,
        was_dismissed: utterance.stop.is_some() && !utterance.message.is_empty(),
        unsent: None,
    })
}

/// The user while it pursues one request.
struct SimulatedUser<'a> {
    gateway: &'a ToolGateway<'a>,
    system_prompt: SystemPrompt,
    scenario: String,
    /// The index of the turn that makes the request.
    first_turn: usize,
    /// How many calls had succeeded when it last said that it does not know.
    did_not_know_at: Option<usize>,
}

impl<'a> SimulatedUser<'a> {
    fn new(gateway: &'a ToolGateway<'a>, persona: &Persona) -> Result<Self, Failure> {
        let context = gateway.context;
        let own_prompt = context.session.system_prompt(Role::User);
        let system_prompt = context.prompts.render(Prompt::User, own_prompt, &persona.values());
        Ok(Self {
            gateway,
            system_prompt: system_prompt.map_err(Failure::error)?,
            scenario: persona.scenario(),
            first_turn: gateway.state.trial().turns.len(),
            did_not_know_at: None,
        })
    }

    fn limit_reached(&self, dialogue: &Dialogue) -> Option<StopReason> {
        if messages_sent(self.gateway) == dialogue.max_turns {
            return Some(StopReason::MaxTurns);
        }
        let trial = self.gateway.state.trial();
        let stalled_turns = patience::stalled_turns(&trial.turns[self.first_turn..], &self.scenario);
        (stalled_turns > dialogue.patience.stalled_turns()).then_some(StopReason::OutOfPatience)
    }

    /// A lacking fact ends the chat only once the agent has been told so, and has got no further without it.
    async fn hear(&mut self) -> Result<Utterance, Failure> {
        let state = &self.gateway.state;
        let mut history = user::history(&state.trial().turns);
        let mut utterance = self.ask(&history).await?;
        let successes = state.trial().calls().filter(|call| call.error.is_none()).count();
        if utterance.stop != Some(StopReason::OutOfScope) || self.did_not_know_at == Some(successes) {
            return Ok(utterance);
        }
        self.did_not_know_at = Some(successes);
        if utterance.message.is_empty() {
            history.push(Message::assistant(user::OUT_OF_SCOPE));
            history.push(Message::Framing(KEEP_GOING.to_owned()));
            utterance = self.ask(&history).await?;
        }
        if utterance.stop == Some(StopReason::OutOfScope) {
            utterance.stop = None;
            if utterance.message.is_empty() {
                utterance.message = DO_NOT_KNOW.to_owned();
            }
        }
        Ok(utterance)
    }

    async fn ask(&self, history: &[Message]) -> Result<Utterance, Failure> {
        let state = &self.gateway.state;
        let session = self.gateway.context.session;
        state.begin(Activity::WaitingForModel(Role::User));
        // Its prompt is this request's alone, and most users leave at the first answer.
        let has_talked_on = state.trial().turns[self.first_turn..].len() > 2;
        let request = Request {
            reuse: if has_talked_on {
                Reuse::Conversation
            } else {
                Reuse::Nothing
            },
            ..Request::new(&self.system_prompt, history)
        };
        for _ in 0..2 {
            let reply = match session.ask(Role::User, request).await {
                Ok(reply) => reply,
                Err(ModelError::Empty) => continue,
                Err(error) => return Err(state.model_failed(Role::User, &error)),
            };
            let turn_number = messages_sent(self.gateway) + 1;
            let role_break = user::role_break(&reply, &state.trial().turns);
            self.refuse(role_break.map(|role_break| UserFault {
                kind: UserFaultKind::LeftRole,
                turn_number,
                detail: role_break.to_string(),
            }))?;
            let utterance = Utterance::read(&reply.text);
            let knowledge = Knowledge::new(&self.scenario, &state.trial().turns);
            let invented = knowledge.invented_in(&utterance.message);
            self.refuse(invented.map(|value| invention::fault(&value, turn_number)))?;
            if !utterance.message.is_empty() || utterance.stop.is_some() {
                return Ok(utterance);
            }
        }
        Err(state.model_failed(Role::User, &ModelError::EmptyTwice))
    }

    fn check_what_was_passed_on(&self) -> Result<(), Failure> {
        let state = &self.gateway.state;
        let in_form = state.trial().user_fault.take();
        let fault = in_form.or_else(|| invention::passed_on(&self.scenario, &state.trial().turns));
        self.refuse(fault)
    }

    /// Ends the attempt if the user erred. A recording was accepted when it was made, and would say the same again.
    fn refuse(&self, fault: Option<UserFault>) -> Result<(), Failure> {
        let Some(fault) = fault else { return Ok(()) };
        if self.gateway.context.session.is_replayed() {
            return Ok(());
        }
        let failure = fault.failure();
        let mut trial = self.gateway.state.trial();
        trial.completion_reason = Some(StopReason::UserLeftRole);
        trial.user_fault = Some(fault);
        Err(failure)
    }
}
