//! Plays a draft with the two agents that need no model: one has to pass it, and the other to fail.

use serde_json::Value;

use super::flaw::Flaw;
use crate::author::generate::rehearsal::Rehearsal;
use crate::record::{CaseResult, Phase, StandIn, Status};
use crate::servers::ServerAccess;
use crate::suite::file::Problems;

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
    let not_played = |problems: Problems| Flaw::NotPlayed(problems.to_string());
    let rehearsal = Rehearsal::of(access, [case]).map_err(not_played)?;
    let mut result = None;
    let played = rehearsal.play(Some(agent), |finished| result = Some(finished)).await;
    played.map_err(not_played)?;
    result.ok_or_else(|| Flaw::NotPlayed("it has no result".to_owned()))
}
