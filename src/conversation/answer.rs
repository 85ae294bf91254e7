//! Finds the agent's answer, which is not its reply to the user's thanks.

use std::sync::LazyLock;

use regex::Regex;

use crate::expect::{self, Assertion};
use crate::gateway::ToolGateway;
use crate::record::{Cause, CauseKind, Check, Status, Turn};

static COURTESY: LazyLock<Regex> = LazyLock::new(|| {
    let english = r"thanks?|thx|cheers|(good)?bye|appreciated?|that['’]?s (all|it|everything)|that is all|nothing else";
    let approval = r"^\W*(ok(ay)?|alright|great|good|perfect|awesome|excellent|got it|cool|understood|i see)\b";
    let elsewhere = r"merci|danke|gracias|grazie|obrigad[oa]|bedankt|спасибо";
    Regex::new(&format!(
        r"(?i)\b({english}|{elsewhere})\b|{approval}|谢谢|ありがとう|감사"
    ))
    .expect("a fixed pattern")
});
/// A question, or a clause that starts as requests and confirmations do.
static REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    let openers = r"also|but|can|could|give|how|i (also |still )?(need|want|meant?)|i['’]d like|list|next|now|please|show|tell|what|which|why|would|yes";
    Regex::new(&format!(r"(?i)[?？]|(^|[.,;:!–—-])\s*(and )?({openers})\b")).expect("a fixed pattern")
});

/// Applies `expect_answer`.
pub fn check(gateway: &ToolGateway<'_>, assertions: &[Assertion], was_dismissed: bool) -> Vec<Check> {
    let variables = gateway.state.variables();
    let context = expect::Context {
        values: variables.trial_values(),
        snapshots: gateway.context.snapshots,
        masks: gateway.context.masks,
        label: &"answer",
    };
    let mut trial = gateway.state.trial();
    let replies = from_answer_on(&trial.turns, was_dismissed);
    let all_since_request = since_last_request(&trial.turns);
    let mut checks = Vec::new();
    let mut missteps = Vec::new();
    for assertion in assertions {
        let forbids_words = assertion.test.is_negative() && assertion.path.is_none();
        // What the answer must not say, the agent must not say around it either.
        let checked = if !forbids_words {
            &replies[..replies.len().min(1)]
        } else if all_since_request.len() > replies.len() {
            &all_since_request
        } else {
            &replies
        };
        let Some(check) = check_replies(assertion, checked, &context) else {
            continue;
        };
        if forbids_words && check.status == Status::Failed {
            missteps.push(Cause::new(CauseKind::UnmetExpectation, "the agent's answer", ""));
        }
        checks.push(check);
    }
    trial.missteps.extend(missteps);
    checks
}

fn check_replies(assertion: &Assertion, replies: &[&Turn], context: &expect::Context) -> Option<Check> {
    let mut passed = None;
    for reply in replies {
        let mut check = assertion.check(&reply.view(), context);
        if check.status != Status::Passed {
            check.message = format!("in the agent's answer (turn {}), {}", reply.turn_number, check.message);
            return Some(check);
        }
        passed = Some(check);
    }
    passed
}

/// The agent's turns since the user last asked for something or a tool was last called, in whatever language.
fn since_last_request(turns: &[Turn]) -> Vec<&Turn> {
    let mut replies = Vec::new();
    for exchange in turns.chunks_exact(2).rev() {
        replies.push(&exchange[1]);
        if REQUEST.is_match(&exchange[0].message) || !exchange[1].tool_calls.is_empty() {
            break;
        }
    }
    replies.reverse();
    replies
}

/// The agent's turns from its answer to the end. `was_dismissed` says that the last message came with a stop marker.
pub fn from_answer_on(turns: &[Turn], was_dismissed: bool) -> Vec<&Turn> {
    let mut replies = Vec::new();
    for (index, exchange) in turns.chunks_exact(2).enumerate().rev() {
        let (message, reply) = (&exchange[0].message, &exchange[1]);
        let is_parting = COURTESY.is_match(message) || was_dismissed && replies.is_empty();
        let is_farewell = index > 0 && is_parting && !REQUEST.is_match(message) && reply.tool_calls.is_empty();
        replies.push(reply);
        if !is_farewell {
            break;
        }
    }
    replies.reverse();
    replies
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer_after(last_message: &str, was_dismissed: bool) -> String {
        let said = ["Thanks in advance. Count my orders.", "first", last_message, "second"];
        let turns = said.map(|message| Turn {
            message: message.to_owned(),
            ..Turn::default()
        });
        from_answer_on(&turns, was_dismissed)[0].message.clone()
    }

    #[test]
    fn the_reply_to_a_farewell_is_not_the_answer() {
        for farewell in [
            "Thanks!",
            "No, that's all.",
            "Great, thank you, that's what I needed",
            "Perfect.",
            "Danke!",
            "Ok got it.",
            "Perfect, that is exactly what I needed.",
        ] {
            assert_eq!(answer_after(farewell, false), "first", "{farewell}");
        }
        assert_eq!(answer_after("Tack så mycket", true), "first");
    }

    #[test]
    fn the_reply_to_a_request_is() {
        for request in [
            "Thanks! And the total?",
            "Thanks, now tell me the total.",
            "Yes, thanks",
            "The blue one",
        ] {
            assert_eq!(answer_after(request, false), "second", "{request}");
        }
        assert_eq!(answer_after("And the total?", true), "second");
    }
}
