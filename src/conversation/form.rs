//! The simulated user fills in the forms that a server shows.

use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use serde_json::{Value, json};

use super::invention::{self, Knowledge};
use super::user::{Persona, Utterance};
use crate::gateway::{FormFiller, TrialContext, TrialState};
use crate::llm::prompts::Prompt;
use crate::llm::{Message, ModelError, Request};
use crate::record::{Role, Speaker};
use crate::util::{json, secrets};

pub struct UserAtForm {
    pub persona: Persona,
    pub state: Rc<TrialState>,
}

impl UserAtForm {
    async fn answer(&self, context: TrialContext<'_>, form: Value) -> Result<Value, ModelError> {
        if !context.session.names().contains_key(&Role::User) {
            let warning = "a form was declined, since no model plays the user; give the `say` step an `answer`, or the case `user_facts`";
            self.state.warn(warning.to_owned());
            return Ok(json!({"action": "decline"}));
        }
        let persona = self.persona_now();
        let answer = ask(context, &persona, &form).await?;
        // A recording was accepted when it was made.
        if context.session.is_replayed() {
            return Ok(answer);
        }
        let mut trial = self.state.trial();
        let knowledge = Knowledge::new(&format!("{}\n{form}", persona.scenario()), &trial.turns);
        let Some(invented) = knowledge.invented_in_form(&answer["content"]) else {
            return Ok(answer);
        };
        let turn_number = trial.turns.last().map_or(1, |turn| turn.turn_number);
        trial.user_fault = Some(invention::fault(&invented, turn_number));
        Ok(json!({"action": "cancel"}))
    }

    /// A scripted user wants what its `say` steps have said so far.
    fn persona_now(&self) -> Persona {
        let mut persona = self.persona.clone();
        if persona.goal.is_empty() {
            let trial = self.state.trial();
            let said = trial.turns.iter().filter(|turn| turn.speaker == Speaker::User);
            persona.goal = said.map(|turn| turn.message.as_str()).collect::<Vec<_>>().join("\n");
        }
        persona
    }
}

impl FormFiller for UserAtForm {
    fn fill_in<'a>(&'a self, context: TrialContext<'a>, form: Value) -> LocalBoxFuture<'a, Result<Value, ModelError>> {
        Box::pin(self.answer(context, form))
    }
}

async fn ask(context: TrialContext<'_>, persona: &Persona, form: &Value) -> Result<Value, ModelError> {
    let system_prompt = context.prompts.render(Prompt::Elicitation, None, &persona.values())?;
    let messages = [Message::User(form.to_string())];
    for _ in 0..2 {
        let request = Request::new(&system_prompt, &messages);
        let reply = match context.session.ask(Role::User, request).await {
            Err(ModelError::Empty) => continue,
            asked => asked?,
        };
        if let Some(answer) = read_answer(&secrets::without_credentials(&reply.text)) {
            return Ok(answer);
        }
    }
    Err(ModelError::NoFormAnswer)
}

fn read_answer(reply: &str) -> Option<Value> {
    let Some((_, object)) = json::objects_in(reply).last() else {
        return Utterance::read(reply).stop.map(|_| json!({"action": "decline"}));
    };
    match object.get("action") {
        None => Some(json!({"action": "accept", "content": object})),
        Some(action) if matches!(action.as_str(), Some("accept" | "decline" | "cancel")) => Some(object),
        Some(_) => None,
    }
}
