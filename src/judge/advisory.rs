//! Judges a trial that has already failed a check. That shows what else went right or wrong, and decides nothing.

use super::panel::ask_panel;
use crate::llm::RoleModels;
use crate::llm::prompts::Prompts;
use crate::record::{Evaluation, Trial};

/// The trial keeps its status, message and cause. No recording holds the judge's reply, since no replay needs it.
pub async fn advise(trial: &mut Trial, judges: &RoleModels, prompts: &Prompts, on_notice: &dyn Fn(String)) {
    let session = judges.live(on_notice);
    let ruling = ask_panel(trial, &session, prompts).await;
    if ruling.evaluation.criteria.is_empty()
        && let Some(failure) = ruling.failure
    {
        trial.warn(format!("--judge-failures got no verdict: {}", failure.message));
    }
    for warning in session.warnings() {
        trial.warn(warning);
    }
    for request in session.requests() {
        *trial.usage.entry(request.role).or_default() += request.usage;
        trial.model_requests.push(request);
    }
    trial.judge_not_asked = false;
    trial.evaluation = Some(Evaluation {
        advisory: true,
        ..ruling.evaluation
    });
}
