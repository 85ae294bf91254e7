//! All that was seen in one revision.

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use crate::checks::compliance::outcome::Outcome;
use crate::checks::compliance::run::ComplianceRun;
use crate::checks::words::quoted;
use crate::mcp::verbatim::{Answer, ConnectionRecord, Frame};

pub struct Seen<'a> {
    pub run: &'a ComplianceRun<'a>,
    pub records: Vec<Rc<ConnectionRecord>>,
    /// What the server sent, each with its connection.
    received: Vec<(Rc<ConnectionRecord>, Arc<Frame>)>,
    pub answers: Vec<Rc<Answer>>,
}

impl<'a> Seen<'a> {
    pub fn in_run(run: &'a ComplianceRun<'a>) -> Self {
        let records = run.records();
        let mut received = Vec::new();
        let mut answers = Vec::new();
        for record in &records {
            for frame in record.traffic.received_since(0) {
                received.push((record.clone(), frame));
            }
            answers.extend(record.answers.borrow().iter().cloned());
        }
        Self {
            run,
            records,
            received,
            answers,
        }
    }

    pub fn note(&self, id: &'static str, outcome: Outcome) {
        self.run.note(id, outcome);
    }

    /// What the server sent.
    pub fn frames(&self) -> impl Iterator<Item = &Arc<Frame>> {
        self.received.iter().map(|(_, frame)| frame)
    }

    /// What the server sent, where that depends on the connection.
    pub fn frames_where(&self, is_wanted: impl Fn(&ConnectionRecord, &Frame) -> bool) -> Vec<&Arc<Frame>> {
        self.received
            .iter()
            .filter(|(record, frame)| is_wanted(record, frame))
            .map(|(_, frame)| frame)
            .collect()
    }

    /// The answers that have a result.
    pub fn results(&self) -> impl Iterator<Item = &Rc<Answer>> {
        self.answers.iter().filter(|answer| answer.result().is_some())
    }
}

/// The result, or null.
pub fn result_of(answer: &Answer) -> &Value {
    answer.result().unwrap_or(&Value::Null)
}

/// The method, with the name or the URI that it was sent for.
pub fn request_label(answer: &Answer) -> String {
    match answer.params()["name"].as_str().or(answer.params()["uri"].as_str()) {
        Some(name) => format!("`{}` of {}", answer.method(), quoted(name)),
        None => format!("`{}`", answer.method()),
    }
}

/// The capability that a client has to declare before a server may send it this request.
pub fn client_capability_for(method: &str) -> Option<&str> {
    method
        .split('/')
        .next()
        .filter(|first| matches!(*first, "roots" | "sampling" | "elicitation"))
}
