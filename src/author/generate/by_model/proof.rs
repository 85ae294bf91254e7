//! Plays a draft with the two agents that need no model: one has to pass it, and the other to fail.

use serde_json::Value;

use super::flaw::Flaw;
use crate::author::generate::rehearsal::rehearse_with;
use crate::record::{CaseResult, Phase, StandIn, Status};
use crate::servers::ServerAccess;

/// `needs_work` is false where doing nothing is the point of the case.
pub async fn prove(access: &ServerAccess, case: &Value, needs_work: bool) -> Result<(), Flaw> {
    let solved = play(access, case, StandIn::Reference).await?;
    if solved.status != Status::Passed {
        return Err(Flaw::ReferenceFails(solved.message));
    }
    if !needs_work {
        return Ok(());
    }
    let idle = play(access, case, StandIn::None).await?;
    match idle.status {
        Status::Failed => {}
        Status::Passed => return Err(Flaw::NothingPasses),
        // Such as a setup that works only once.
        _ => return Err(Flaw::NotPlayed(idle.message)),
    }
    // `expect_tools` alone fails an idle agent, and would hide a `verify` that checks nothing.
    let steps = idle.trials.iter().flat_map(|trial| &trial.steps);
    let mut verified = steps.filter(|step| step.phase == Phase::Verify).peekable();
    if verified.peek().is_some() && verified.all(|step| step.status == Status::Passed) {
        return Err(Flaw::VerifyAlwaysHolds);
    }
    Ok(())
}

async fn play(access: &ServerAccess, case: &Value, agent: StandIn) -> Result<CaseResult, Flaw> {
    let results = rehearse_with(access, &[case], Some(agent)).await;
    let mut results = results.map_err(|problems| Flaw::NotPlayed(problems.to_string()))?;
    results
        .pop()
        .ok_or_else(|| Flaw::NotPlayed("it has no result".to_owned()))
}
