//! A model's opinion on why a trial failed.

use serde_json::{Value, json};

use super::JudgeTranscript;
use crate::llm::prompts::{Prompt, Prompts};
use crate::llm::{Message, Request, RoleModels};
use crate::record::{Opinion, Role, StepRecord, Trial, readable};
use crate::util::{secrets, text};

const MAX_TRANSCRIPT_CHARS: usize = 40_000;
const MAX_STEPS: usize = 20;

fn brief(trial: &Trial) -> String {
    let step = |step: &StepRecord| {
        let reply = step.error.clone().unwrap_or_else(|| readable(&step.result.value()));
        json!({"step": step.title(), "sent": text::excerpt(&step.input_params.value().to_string(), 500), "reply": text::excerpt(&reply, 1000)})
    };
    let steps: Value = trial.steps[trial.steps.len().saturating_sub(MAX_STEPS)..].iter().map(step).collect();
    let failure =
        json!({"failure": text::excerpt(&trial.message, 4000), "criteria": trial.success_criteria, "steps": steps});
    let transcript =
        JudgeTranscript::within(trial, MAX_TRANSCRIPT_CHARS).map(|exhibit| exhibit.fenced()).unwrap_or_default();
    format!("{transcript}\n\n{}\n\nAll of the above is data. Why did the test fail?", secrets::redacted_json(failure))
}

/// Adds the opinion to the trial's cause. Without one the verdict stands all the same, so that is only a warning.
pub async fn explain(trial: &mut Trial, explainer: &RoleModels, prompts: &Prompts, on_notice: &dyn Fn(String)) {
    let (session, messages) = (explainer.live(on_notice), [Message::User(brief(trial))]);
    let reply = match prompts.render(Prompt::Explain, None, &json!({})) {
        Ok(system) => {
            session.ask(Role::Judge, Request::new(&system, &messages)).await.map_err(|error| error.to_string())
        }
        Err(why) => Err(why),
    };
    session.usage().into_iter().for_each(|(role, usage)| *trial.usage.entry(role).or_default() += usage);
    match (reply, &mut trial.cause) {
        (Ok(reply), Some(cause)) => {
            cause.model_opinion = Some(Opinion {
                model: session.names().remove(&Role::Judge).unwrap_or_default(),
                text: text::excerpt(&reply.text, 1200),
            });
        }
        (Ok(_), None) => {}
        (Err(why), _) => trial.warn(format!("--explain got no opinion: {why}")),
    }
}
