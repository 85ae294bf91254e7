//! A first-call case: one request, and a look at the call with which the agent starts. No tool is run.

use crate::agent::Chat;
use crate::expect::FirstCall;
use crate::gateway::TurnRules;
use crate::record::{Check, Event, Failure, StopReason};

pub async fn play(chat: &mut Chat<'_>, request: &str, expected: &FirstCall) -> Result<(), Failure> {
    let gateway = chat.gateway;
    gateway.begin_turn(TurnRules::default()).await?;
    expected.check_is_possible(&gateway.offered.names(), &gateway.offered.tools())?;

    chat.stops_at_first_call = true;
    chat.say(request, None).await?;
    let mut trial = gateway.state.trial();
    let call = trial.calls().next();
    let check = Check::new(format!("starts with {expected}"), &expected.at, expected.check(call));
    let outcome = expected.check(call).map_err(|failure| failure.at(&expected.at));
    let confusion = call.and_then(|call| expected.confusion(call));

    (gateway.context.emit)(Event::Checked(&check));
    trial.assertions.push(check);
    trial.confusions.extend(confusion);
    trial.completion_reason = Some(StopReason::FirstReply);
    outcome
}
