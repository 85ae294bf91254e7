//! Rules that need no probe of their own: they are judged on everything that was seen.

mod definitions;
mod http;
mod messages;
mod notifications;
mod results;
mod shapes;

use std::rc::Rc;
use std::sync::Arc;

use super::rule_results::Outcome;
use super::run::ComplianceRun;
use crate::record::Transport;
use crate::servers::probe::{Answer, Frame, Negotiation, ProbeTarget, Record, Refusal};
use crate::util::text;

/// All that was seen in one revision.
struct Seen<'a> {
    run: &'a ComplianceRun<'a>,
    records: Vec<Rc<Record>>,
    /// What the server sent, each with its connection.
    frames: Vec<(Rc<Record>, Arc<Frame>)>,
    answers: Vec<Rc<Answer>>,
}

impl Seen<'_> {
    fn note(&self, id: &'static str, outcome: Outcome) {
        self.run.rule_results.note(id, outcome);
    }

    fn frames(&self) -> impl Iterator<Item = &Arc<Frame>> {
        self.frames.iter().map(|(_, frame)| frame)
    }

    fn results(&self) -> impl Iterator<Item = &Rc<Answer>> {
        self.answers.iter().filter(|answer| answer.result().is_some())
    }
}

pub fn all(run: &ComplianceRun, earlier: &[Rc<Record>]) {
    let records = run.records();
    let frames_of = |record: &Rc<Record>| {
        record.tape.received_since(0).into_iter().map(|frame| (record.clone(), frame)).collect::<Vec<_>>()
    };
    let frames = records.iter().flat_map(frames_of).collect();
    let answers = records.iter().flat_map(|record| record.answers.borrow().clone()).collect();
    let seen = Seen { run, records, frames, answers };
    messages::watch(&seen, earlier);
    shapes::watch(&seen);
    results::watch(&seen);
    notifications::watch(&seen);
    http::watch(&seen);
    definitions::watch(run);
}

pub fn survives_discovery(probe_target: &ProbeTarget, negotiation: &Negotiation) -> Outcome {
    Outcome::each(&negotiation.discovery, "first request", |answer| {
        probe_target.dies_of_discovery.get().then(|| {
            format!("the server had to be started anew after `server/discover`, which got {}", answer.outcome())
        })
    })
}

/// Notes the rule that a failed opening breaks, if the server is there at all.
pub fn failed_opening(run: &ComplianceRun, refusal: &Refusal) {
    let Refusal::Answered(answer) = refusal else { return };
    let stream = answer.http.as_ref().filter(|http| http.is_stream() && run.transport() == Transport::Sse);
    if stream.is_some() {
        run.rule_results.note("SSE-1", Outcome::broken(refusal.to_string(), answer));
    } else if refusal.reply().is_some() && answer.method() == "initialize" && run.probe_target.server.revision.is_none()
    {
        run.rule_results.note("LIFE-1", Outcome::broken(format!("no revision can be agreed: {refusal}"), answer));
    }
}

/// What a server that never answered wrote to stdout, ready to append to a message.
pub fn stray_output(negotiation: &Negotiation) -> String {
    let frames = negotiation.records.last().map(|record| record.tape.received_since(0)).unwrap_or_default();
    let first = frames.iter().find_map(|frame| frame.text.as_ref().filter(|text| !text.trim().is_empty()));
    first
        .map(|line| format!("\nit sent something that is no MCP message: `{}`", text::excerpt(line, 200)))
        .unwrap_or_default()
}

fn quoted(frame: &Frame) -> String {
    format!("`{}`", text::excerpt(&frame.veiled(None), 100))
}

/// `tools/call of `name``, or the method alone.
fn named(answer: &Answer) -> String {
    match answer.params()["name"].as_str().or(answer.params()["uri"].as_str()) {
        Some(name) => format!("`{}` of `{}`", answer.method(), text::excerpt(name, 80)),
        None => format!("`{}`", answer.method()),
    }
}
