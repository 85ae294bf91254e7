//! Collects what probes and watchers saw, rule by rule.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::record::Shown;
use crate::servers::probe::{Answer, Evidence};
use crate::util::text;

/// The most breaches of one rule that are worded.
const MAX_WORDED: usize = 3;

/// A later kind outweighs an earlier one.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum OutcomeKind {
    /// Skipped for want of anything to look at. Any other reason says more.
    Vacant,
    Skipped,
    Held,
    Unknown,
    /// A breach of a MUST for which the specification itself gives an excuse.
    Mild,
    Broken,
    /// The probe crashed or hung the server.
    Fatal,
}

#[derive(Clone)]
pub struct Outcome {
    pub kind: OutcomeKind,
    messages: Vec<String>,
    /// Breaches beyond those in `messages`.
    more: usize,
    pub frames: Vec<Shown>,
}

impl Outcome {
    pub fn new(kind: OutcomeKind, message: impl Into<String>, evidence: impl Evidence) -> Self {
        Self { kind, messages: vec![message.into()], more: 0, frames: evidence.shown() }
    }

    pub fn held(message: impl Into<String>, evidence: impl Evidence) -> Self {
        Self::new(OutcomeKind::Held, message, evidence)
    }

    pub fn broken(message: impl Into<String>, evidence: impl Evidence) -> Self {
        Self::new(OutcomeKind::Broken, message, evidence)
    }

    pub fn skipped(reason: impl Into<String>) -> Self {
        Self::new(OutcomeKind::Skipped, reason, ())
    }

    pub fn vacant(reason: impl Into<String>) -> Self {
        Self::new(OutcomeKind::Vacant, reason, ())
    }

    pub fn unknown(reason: impl Into<String>) -> Self {
        Self::new(OutcomeKind::Unknown, reason, ())
    }

    /// Judges the answer to a probe. `sent` words the probe, and `wanted` the right answer.
    pub fn expect(answer: &Answer, is_right: bool, sent: &str, wanted: &str) -> Self {
        match answer
            .obstacle()
            .or_else(|| answer.is_throttled().then(|| "the server's rate limit did not lift".to_owned()))
        {
            _ if is_right && !answer.is_throttled() => Self::held(format!("{sent} got {}", answer.outcome()), answer),
            Some(obstacle) => Self::new(OutcomeKind::Unknown, format!("on {sent}, {obstacle}"), answer),
            None => Self::broken(format!("{sent} should get {wanted}, but got {}", answer.outcome()), answer),
        }
    }

    pub fn expect_code(answer: &Answer, code: i64, sent: &str) -> Self {
        Self::expect(answer, answer.code() == Some(code), sent, &format!("error {code}"))
    }

    pub fn expect_result(answer: &Answer, sent: &str) -> Self {
        Self::expect(answer, answer.result().is_some(), sent, "a result")
    }

    /// Judges things that were seen, each of which is a `noun`.
    pub fn each<T: Evidence>(
        items: impl IntoIterator<Item = T>,
        noun: &str,
        mut fault: impl FnMut(&T) -> Option<String>,
    ) -> Self {
        let (mut outcome, mut first, mut count) = (Self::vacant(format!("there was no {noun} to look at")), None, 0);
        for item in items {
            count += 1;
            match fault(&item) {
                // Only the first breach keeps its frames.
                Some(message) if outcome.kind == OutcomeKind::Broken => {
                    outcome = outcome.and(Self::broken(message, ()))
                }
                Some(message) => outcome = Self::broken(message, &item),
                None => _ = first.get_or_insert(item),
            }
        }
        match first {
            Some(first) => outcome.and(Self::held(format!("held for {}", counted(count, noun)), first)),
            None => outcome,
        }
    }

    /// Judges things that should not have been seen at all.
    pub fn none<T: Evidence>(offenders: impl IntoIterator<Item = T>, clean: &str, word: impl Fn(&T) -> String) -> Self {
        Self::each(offenders, "", |offender| Some(word(offender))).and(Self::held(clean, ()))
    }

    pub fn and(mut self, other: Self) -> Self {
        if other.kind > self.kind {
            return other;
        }
        if other.kind == self.kind && self.kind >= OutcomeKind::Mild {
            self.more += other.more;
            for message in other.messages {
                match (self.messages.contains(&message), self.messages.len() < MAX_WORDED) {
                    (true, _) => {}
                    (_, true) => self.messages.push(message),
                    (_, false) => self.more += 1,
                }
            }
        }
        self
    }

    pub fn message(&self) -> String {
        let more = (self.more > 0).then(|| format!("and {} more", self.more));
        self.messages.iter().cloned().chain(more).collect::<Vec<_>>().join("; ")
    }
}

/// Counts a noun that may have a phrase after it, as in "2 pages with tools".
fn counted(count: usize, noun: &str) -> String {
    let (head, phrase) = noun.split_at(noun.find(" with ").or(noun.find(" of ")).unwrap_or(noun.len()));
    format!("{}{phrase}", text::count(count, head).replace("replys", "replies"))
}

#[derive(Default)]
pub struct RuleResults(RefCell<HashMap<&'static str, Outcome>>);

impl RuleResults {
    pub fn note(&self, id: &'static str, outcome: Outcome) {
        let merged = match self.0.borrow_mut().remove(id) {
            Some(known) => known.and(outcome),
            None => outcome,
        };
        self.0.borrow_mut().insert(id, merged);
    }

    pub fn note_all(&self, ids: &[&'static str], outcome: &Outcome) {
        ids.iter().for_each(|id| self.note(id, outcome.clone()));
    }

    pub fn get(&self, id: &str) -> Option<Outcome> {
        self.0.borrow().get(id).cloned()
    }
}
