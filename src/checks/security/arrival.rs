//! Tells the server's own refusal from a probe that never reached what it tests.

use std::rc::Rc;

use url::Url;

use super::inconclusive::{Inconclusive, Unknown};
use crate::checks::words::got;
use crate::mcp::verbatim::Answer;

/// Whether the request ended before the server could decide on it: in the network, at a gateway or at a rate limit.
pub fn is_lost(answer: &Answer) -> bool {
    answer.no_reply.is_some() || answer.is_throttled() || matches!(answer.status(), Some(407 | 408 | 502..=504))
}

fn is_redirect(answer: &Answer) -> bool {
    matches!(answer.status(), Some(300..400))
}

/// Where a redirect points.
pub fn redirect_target(answer: &Answer, from: &Url) -> Option<Url> {
    if !is_redirect(answer) {
        return None;
    }
    from.join(answer.header("location")?).ok()
}

/// Fails unless the server decided on the request. A redirect to another page, such as a login, is a decision.
pub fn require_decision(request: &str, answer: &Rc<Answer>, endpoint: Option<&Url>) -> Result<(), Inconclusive> {
    let is_sent_in_a_circle = is_redirect(answer) && !leaves_endpoint(answer, endpoint);
    if is_lost(answer) || is_sent_in_a_circle {
        return Err(undecided(request, answer));
    }
    Ok(())
}

fn leaves_endpoint(answer: &Answer, endpoint: Option<&Url>) -> bool {
    let Some(endpoint) = endpoint else { return false };
    let Some(target) = redirect_target(answer, endpoint) else {
        return false;
    };
    target.path().trim_end_matches('/') != endpoint.path().trim_end_matches('/')
}

pub fn undecided(request: &str, answer: &Rc<Answer>) -> Inconclusive {
    Unknown::Undecided {
        request: request.to_owned(),
        got: got(answer),
    }
    .into()
}

/// The answer, unless something kept the request from the server's own logic.
pub fn require_arrival(answer: Rc<Answer>) -> Result<Rc<Answer>, Inconclusive> {
    if answer.is_throttled() {
        return Err(Unknown::Throttled.into());
    }
    if has_lost_its_session(&answer) {
        return Err(undecided("a call", &answer));
    }
    match answer.obstacle() {
        // A firewall that turns one payload away has done its job.
        Some(obstacle) if answer.status() != Some(403) => Err(Unknown::Obstacle(obstacle).into()),
        _ => Ok(answer),
    }
}

fn has_lost_its_session(answer: &Answer) -> bool {
    let is_about_the_tool = matches!(answer.code(), Some(-32601 | -32602));
    answer.method() == "tools/call" && answer.status() == Some(404) && !is_about_the_tool
}
