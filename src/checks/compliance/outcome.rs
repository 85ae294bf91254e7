//! What was seen of one rule, and how several such observations add up.

use crate::mcp::verbatim::{Answer, Evidence};
use crate::record::Shown;
use crate::util::text;

/// The most breaches of one rule that are worded.
const MAX_WORDED: usize = 3;

/// A later kind outweighs an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum OutcomeKind {
    /// Skipped for want of anything to look at. Any other reason says more.
    NothingSeen,
    Skipped,
    Held,
    Unknown,
    /// A breach of a MUST for which the specification itself gives an excuse.
    Excused,
    Broken,
    /// The probe crashed or hung the server.
    Fatal,
}

impl OutcomeKind {
    pub fn is_breach(self) -> bool {
        self >= Self::Excused
    }
}

#[derive(Clone)]
pub struct Outcome {
    pub kind: OutcomeKind,
    messages: Vec<String>,
    /// How many breaches there are beyond those in `messages`.
    more: usize,
    pub frames: Vec<Shown>,
}

impl Outcome {
    pub fn new(kind: OutcomeKind, message: impl ToString, evidence: impl Evidence) -> Self {
        Self {
            kind,
            messages: vec![message.to_string()],
            more: 0,
            frames: evidence.shown(),
        }
    }

    pub fn held(message: impl ToString, evidence: impl Evidence) -> Self {
        Self::new(OutcomeKind::Held, message, evidence)
    }

    pub fn broken(message: impl ToString, evidence: impl Evidence) -> Self {
        Self::new(OutcomeKind::Broken, message, evidence)
    }

    pub fn skipped(reason: impl ToString) -> Self {
        Self::new(OutcomeKind::Skipped, reason, ())
    }

    pub fn nothing_seen(reason: impl ToString) -> Self {
        Self::new(OutcomeKind::NothingSeen, reason, ())
    }

    pub fn unknown(reason: impl ToString) -> Self {
        Self::new(OutcomeKind::Unknown, reason, ())
    }

    /// Judges the answer to a probe. `sent` words the probe, and `wanted` the right answer.
    pub fn expect(answer: &Answer, is_right: bool, sent: &str, wanted: &str) -> Self {
        if is_right && !answer.is_throttled() {
            return Self::held(format!("{sent} got {}", answer.outcome()), answer);
        }
        Self::unexpected(answer, sent, wanted)
    }

    /// Judges a wrong answer. It is a breach unless something kept the probe from the server.
    pub fn unexpected(answer: &Answer, sent: &str, wanted: &str) -> Self {
        if let Some(obstacle) = answer.obstacle() {
            return Self::new(OutcomeKind::Unknown, format!("on {sent}, {obstacle}"), answer);
        }
        if answer.is_throttled() {
            return Self::new(
                OutcomeKind::Unknown,
                format!("on {sent}, the server's rate limit did not lift"),
                answer,
            );
        }
        Self::broken(
            format!("{sent} should get {wanted}, but got {}", answer.outcome()),
            answer,
        )
    }

    pub fn expect_code(answer: &Answer, code: i64, sent: &str) -> Self {
        Self::expect(answer, answer.code() == Some(code), sent, &format!("error {code}"))
    }

    pub fn expect_status(answer: &Answer, status: u16, sent: &str) -> Self {
        Self::expect(answer, answer.status() == Some(status), sent, &format!("HTTP {status}"))
    }

    pub fn expect_result(answer: &Answer, sent: &str) -> Self {
        Self::expect(answer, answer.result().is_some(), sent, "a result")
    }

    /// Judges things that were seen, each of which is a `noun`. `breach` words what is wrong with one, if anything.
    pub fn each<T: Evidence>(
        items: impl IntoIterator<Item = T>,
        noun: &str,
        mut breach: impl FnMut(&T) -> Option<String>,
    ) -> Self {
        let mut outcome = Self::nothing_seen(format!("there was no {noun} to look at"));
        let mut first_sound = None;
        let mut count = 0;
        for item in items {
            count += 1;
            match breach(&item) {
                // Only the first breach keeps its frames.
                Some(message) if outcome.kind.is_breach() => outcome = outcome.and(Self::broken(message, ())),
                Some(message) => outcome = Self::broken(message, &item),
                None => first_sound = first_sound.or(Some(item)),
            }
        }
        match first_sound {
            Some(item) => outcome.and(Self::held(format!("held for {}", counted(count, noun)), item)),
            None => outcome,
        }
    }

    /// Judges one thing, which is a `noun`, with what is wrong with it, if anything.
    pub fn one(item: impl Evidence, noun: &str, breach: Option<impl ToString>) -> Self {
        match breach {
            Some(message) => Self::broken(message, item),
            None => Self::held(format!("held for {}", counted(1, noun)), item),
        }
    }

    /// Says that the rule held for these things. Any breach among them is noted elsewhere, and outweighs this.
    pub fn held_for<T: Evidence>(items: impl IntoIterator<Item = T>, noun: &str) -> Self {
        Self::each(items, noun, |_| None)
    }

    /// Judges things that should not have been seen at all. `clean` says that none was.
    pub fn none<T: Evidence>(offenders: impl IntoIterator<Item = T>, clean: &str, word: impl Fn(&T) -> String) -> Self {
        Self::each(offenders, "", |offender| Some(word(offender))).and(Self::held(clean, ()))
    }

    /// The weightier of the two. Breaches of one kind add up; otherwise the earlier stands.
    pub fn and(mut self, other: Self) -> Self {
        if other.kind > self.kind {
            return other;
        }
        if other.kind < self.kind || !self.kind.is_breach() {
            return self;
        }
        self.more += other.more;
        for message in other.messages {
            if self.messages.contains(&message) {
                continue;
            }
            if self.messages.len() < MAX_WORDED {
                self.messages.push(message);
            } else {
                self.more += 1;
            }
        }
        self
    }

    pub fn message(&self) -> String {
        let worded = self.messages.join("; ");
        match self.more {
            0 => worded,
            more => format!("{worded}; and {more} more"),
        }
    }
}

/// Counts a noun that may have a phrase after it, as in "2 pages with tools".
fn counted(count: usize, noun: &str) -> String {
    let head_end = noun.find(" with ").or(noun.find(" of ")).unwrap_or(noun.len());
    let (head, phrase) = noun.split_at(head_end);
    format!("{}{phrase}", text::count(count, head).replace("replys", "replies"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_holds_only_if_something_was_seen() {
        assert_eq!(Outcome::held_for([(); 0], "page").kind, OutcomeKind::NothingSeen);
        assert_eq!(
            Outcome::held_for([(); 2], "page with tools").message(),
            "held for 2 pages with tools"
        );
    }

    #[test]
    fn a_doubt_outweighs_a_pass_and_a_breach_outweighs_both() {
        let doubtful = Outcome::unknown("lost").and(Outcome::held("fine", ()));
        assert_eq!(doubtful.kind, OutcomeKind::Unknown);
        assert_eq!(doubtful.and(Outcome::broken("wrong", ())).message(), "wrong");
    }

    #[test]
    fn breaches_add_up_without_repeats() {
        let mut messages = ["a", "a", "b", "c", "d", "e"].into_iter();
        let outcome = Outcome::each([(); 7], "reply", |_| messages.next().map(str::to_owned));
        assert_eq!(outcome.message(), "a; b; c; and 2 more");
    }
}
