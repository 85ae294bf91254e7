//! One conversational case, from its first message to its `verify` steps.

use std::rc::Rc;

use super::form::UserAtForm;
use super::user::Persona;
use super::{answer, dialogue, first_call, stand_in};
use crate::agent::{AgentChoice, Chat};
use crate::gateway::ToolGateway;
use crate::record::{Check, Event, Failure, Phase, Role, StopReason, SuccessCriterion};
use crate::steps::StepRunner;
use crate::suite::file::Late;
use crate::suite::{Action, Conversational, Expectations, Step};
use crate::util::secrets;

pub async fn play<'a>(gateway: &'a ToolGateway<'a>, case: &Conversational, agent: &AgentChoice) -> Result<(), Failure> {
    match &case.expectations {
        Some(expectations) => {
            let played = Box::pin(play_with_agent(gateway, case, expectations, agent)).await;
            excuse_if_user_erred(gateway, played)
        }
        None => play_steps(gateway, case).await,
    }
}

/// What follows from the simulated user's fault says nothing. But no input excuses a server that breaks down.
fn excuse_if_user_erred(gateway: &ToolGateway<'_>, played: Result<(), Failure>) -> Result<(), Failure> {
    let is_servers_fault = played.as_ref().is_err_and(|failure| failure.cause_kind.is_some());
    match &gateway.state.trial().user_fault {
        Some(fault) if !is_servers_fault => Err(fault.failure()),
        _ => played,
    }
}

async fn play_steps<'a>(gateway: &'a ToolGateway<'a>, case: &Conversational) -> Result<(), Failure> {
    let needs_no_server = |step: &Late<Step>| matches!(step.action, Action::Run(_) | Action::Wait(_));
    if case.steps.iter().chain(&case.verify).all(needs_no_server) {
        // Such a case would otherwise vouch for a server that cannot even start.
        Box::pin(gateway.connections.connect_to_all()).await?;
    }
    let steps = StepRunner::new(gateway);
    steps.run_all(&case.steps, Phase::Steps, None).await?;
    steps.run_all(&case.verify, Phase::Verify, None).await
}

async fn play_with_agent<'a>(
    gateway: &'a ToolGateway<'a>,
    case: &Conversational,
    expectations: &Expectations,
    agent: &AgentChoice,
) -> Result<(), Failure> {
    let state = &gateway.state;
    if let AgentChoice::StandIn(stand_in) = agent {
        state.trial().stand_in = Some(*stand_in);
    }
    let steps = StepRunner::new(gateway);
    let expected = state.bind(&expectations.tools)?;
    let mut chat = Chat::new(gateway, agent.start(case), expected, case.dialogue.max_tool_calls);
    if let Some((request, expected)) = case.user_message.as_ref().zip(case.first_call.as_ref()) {
        let request = state.bind(request)?;
        let expected = state.bind(expected)?;
        return first_call::play(&mut chat, &request, &expected).await;
    }
    chat.of_suite = state.bind(&case.dialogue.of_suite)?;
    let mut was_dismissed = false;
    let mut failures = Vec::new();
    if let AgentChoice::StandIn(stand_in) = agent {
        stand_in::converse(gateway, &mut chat, case, *stand_in).await?;
    } else if let Some(opening) = &case.user_message {
        let ended = dialogue::converse(&mut chat, opening, case).await?;
        was_dismissed = ended.was_dismissed;
        failures.extend(ended.failure());
    } else {
        chat.form_filler = Some(Rc::new(UserAtForm {
            persona: Persona::new(gateway, case)?,
            state: state.clone(),
        }));
        steps.run_all(&case.steps, Phase::Steps, Some(&mut chat)).await?;
        state.trial().completion_reason = Some(StopReason::ScriptEnded);
    }
    if agent.needs_model_for(Role::Judge) {
        prepare_for_judge(gateway, case, expectations)?;
    }

    let mut checks = chat.check_all_calls();
    // A recorded answer says nothing about results that have changed since.
    if !gateway.context.session.has_diverged() {
        checks.extend(answer::check(
            gateway,
            &state.bind(&expectations.answer)?,
            was_dismissed,
        ));
    }
    if let Some(budget) = &case.dialogue.token_budget
        && !matches!(agent, AgentChoice::StandIn(_))
    {
        let used = gateway.context.session.tokens(Role::Agent);
        checks.push(budget.check(used, &mut state.trial()));
    }
    failures.extend(checks.iter().filter_map(Check::failure));
    for check in &checks {
        (gateway.context.emit)(Event::Checked(check));
    }
    state.trial().assertions.extend(checks);
    failures.extend(steps.run_all(&case.verify, Phase::Verify, None).await.err());
    Failure::all(failures)?;
    if let AgentChoice::StandIn(stand_in) = agent {
        stand_in::conclude(gateway, case, *stand_in)?;
    }

    if case.verify.is_empty() {
        Ok(())
    } else {
        doubt_protected_end_state(gateway)
    }
}

/// Stores the criteria, and the values with which edited ones can be filled in later.
fn prepare_for_judge(
    gateway: &ToolGateway<'_>,
    case: &Conversational,
    expectations: &Expectations,
) -> Result<(), Failure> {
    let variables = gateway.state.variables();
    let values = variables.trial_values();
    gateway.context.session.note_values(values);
    let criteria = gateway.state.bind(&expectations.criteria)?;
    let mut facts = Vec::new();
    for text in [&case.user_goal, &case.user_facts].into_iter().flatten() {
        facts.push(gateway.state.bind(text)?.to_string());
    }
    let mut trial = gateway.state.trial();
    trial.user_facts = secrets::without_credentials(&facts.join("\n")).into_owned();
    trial.values = secrets::json_without_credentials(values.clone().into_iter().collect());
    trial.success_criteria = criteria.iter().map(SuccessCriterion::without_credentials).collect();
    Ok(())
}

/// The end state may be sound only because our guard protected it.
fn doubt_protected_end_state(gateway: &ToolGateway<'_>) -> Result<(), Failure> {
    let trial = gateway.state.trial();
    let Some((tool, hold)) = trial.holds().find(|(_, hold)| hold.prevented_destruction()) else {
        return Ok(());
    };
    let held_back = hold.for_user(tool);
    Err(Failure::error(format!(
        "{held_back}\n`verify` held, but cannot show what that call would have destroyed"
    )))
}
