//! A case as `--agent reference` and `--agent none` play it: with no simulated user and no judge.

use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use serde_json::{Value, json};

use crate::agent::Chat;
use crate::gateway::{FormFiller, ToolGateway, TrialContext, TrialState};
use crate::llm::ModelError;
use crate::record::{Failure, Phase, StandIn, StopReason};
use crate::steps::StepRunner;
use crate::suite::file::Late;
use crate::suite::{Conversational, ReferenceMove};

/// What the user says to a question when the case has no `user_facts`.
const GO_ON: &str = "Please go on.";

/// The case's `say` steps, or its opening message and then its facts for as long as the reference goes on.
pub async fn converse<'a>(
    gateway: &'a ToolGateway<'a>,
    chat: &mut Chat<'_>,
    case: &Conversational,
    stand_in: StandIn,
) -> Result<(), Failure> {
    let state = &gateway.state;
    let moves = match stand_in {
        StandIn::Reference => &case.reference[..],
        StandIn::None => &[],
    };
    chat.form_filler = Some(Rc::new(ReferenceForms {
        calls: moves.iter().filter(|entry| is_call(entry)).cloned().collect(),
        state: state.clone(),
    }));
    if let Some(opening) = &case.user_message {
        chat.say(&state.bind(opening)?, None).await?;
        let before_last = &moves[..moves.len().saturating_sub(1)];
        let questions = before_last.iter().filter(|entry| !is_call(entry)).count();
        for left in (0..questions).rev() {
            chat.say(&next_message(state, case, left)?, None).await?;
        }
    } else {
        let steps = StepRunner::new(gateway);
        steps.run_all(&case.steps, Phase::Steps, Some(chat)).await?;
    }
    state.trial().completion_reason = Some(StopReason::ScriptEnded);
    Ok(())
}

/// All that the user knows. The reference's last turns are for the further requests, if there are any.
fn next_message(state: &TrialState, case: &Conversational, turns_left: usize) -> Result<String, Failure> {
    if let Some(follow_up) = state.bind(&case.follow_ups)?.iter().rev().nth(turns_left) {
        return Ok(follow_up.clone());
    }
    let mut known = Vec::new();
    for text in [&case.user_goal, &case.user_facts].into_iter().flatten() {
        known.push(state.bind(text)?.to_string());
    }
    Ok(if known.is_empty() {
        GO_ON.to_owned()
    } else {
        known.join("\n")
    })
}

/// After every check has held. With no such check, nothing has been shown.
pub fn conclude(gateway: &ToolGateway<'_>, case: &Conversational, stand_in: StandIn) -> Result<(), Failure> {
    let mut trial = gateway.state.trial();
    let has_checked_step = trial.steps.iter().any(|step| match step.phase {
        Phase::Verify => true,
        Phase::Steps => !step.assertions.is_empty(),
        Phase::Setup | Phase::Teardown => false,
    });
    if trial.assertions.is_empty() && !has_checked_step {
        return Err(Failure::skipped(
            "only a judge can check this case; `expect_tools`, `expect_answer` or `verify` would let it be proven",
        ));
    }
    let is_nothing_the_point = !case.reference.is_empty() && !case.reference.iter().any(is_call);
    if stand_in == StandIn::None && !is_nothing_the_point {
        trial.warn("the checks hold for an agent that does nothing; unless that is the point, add one that needs the work done".to_owned());
    }
    Ok(())
}

fn is_call(entry: &Late<ReferenceMove>) -> bool {
    matches!(**entry, ReferenceMove::Call(_))
}

/// Gives a server's form the `answer` of the call that is under way.
struct ReferenceForms {
    calls: Vec<Late<ReferenceMove>>,
    state: Rc<TrialState>,
}

impl ReferenceForms {
    fn answer(&self) -> Option<Value> {
        let index = self.state.trial().calls().count().checked_sub(1)?;
        let written = self.calls.get(index)?;
        // The call's arguments may use values that only the reference has saved.
        let mut variables = self.state.variables().with_values([]);
        variables.lenient = true;
        match &*written.bind(&variables).ok()? {
            ReferenceMove::Call(call) => call.form_answer.clone(),
            ReferenceMove::Reply(_) => None,
        }
    }
}

impl FormFiller for ReferenceForms {
    fn fill_in<'a>(&'a self, _: TrialContext<'a>, _: Value) -> LocalBoxFuture<'a, Result<Value, ModelError>> {
        let answer = self.answer().unwrap_or(json!({"action": "decline"}));
        Box::pin(std::future::ready(Ok(answer)))
    }
}
