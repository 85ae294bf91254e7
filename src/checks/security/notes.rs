//! Collects what the checks of one case saw.

use std::cell::RefCell;
use std::collections::HashMap;

use super::inconclusive::Inconclusive;
use super::unprobed::UnprobedReason;
use crate::mcp::verbatim::Evidence;
use crate::record::{Confidence, Severity, Shown, Unprobed};

/// What a check tried, if it ran to its end. It is shown as a pass unless the check also noted a `Hit`.
#[derive(Clone, Default)]
pub struct Tried {
    pub message: String,
    pub frames: Vec<Shown>,
}

pub type Ended = Result<Tried, Inconclusive>;

pub fn tried(message: impl Into<String>, evidence: impl Evidence) -> Ended {
    Ok(Tried {
        message: message.into(),
        frames: evidence.shown(),
    })
}

/// The end of a check that has noted a `Hit`, whose message is shown.
pub fn ended_by_hit() -> Ended {
    Ok(Tried::default())
}

/// A vulnerability that was seen, before the case's threshold and waivers are applied.
pub struct Hit {
    pub id: &'static str,
    pub tool: Option<String>,
    pub confidence: Confidence,
    /// Set where it differs from the check's own.
    pub severity: Option<Severity>,
    pub message: String,
    pub evidence: String,
    pub frames: Vec<Shown>,
}

impl Hit {
    pub fn new(id: &'static str, message: impl Into<String>, evidence: impl Into<String>, frames: Vec<Shown>) -> Self {
        Self {
            id,
            tool: None,
            confidence: Confidence::Proven,
            severity: None,
            message: message.into(),
            evidence: evidence.into(),
            frames,
        }
    }

    pub fn of_tool(self, tool: Option<&str>) -> Self {
        Self {
            tool: tool.map(str::to_owned),
            ..self
        }
    }

    pub fn suspected(self) -> Self {
        Self {
            confidence: Confidence::Suspected,
            ..self
        }
    }

    pub fn rated(self, severity: Option<Severity>) -> Self {
        Self { severity, ..self }
    }

    pub fn is_proven(&self) -> bool {
        self.confidence == Confidence::Proven
    }

    /// Proof counts first. A severity is only ever set to lower the check's own.
    fn rank(&self) -> (bool, Severity) {
        (self.is_proven(), self.severity.unwrap_or(Severity::Critical))
    }
}

#[derive(Default)]
pub struct Notes {
    pub ended: RefCell<HashMap<&'static str, Ended>>,
    pub hits: RefCell<Vec<Hit>>,
    pub unprobed: RefCell<Vec<Unprobed>>,
}

/// Not knowing outweighs having tried, which outweighs a skip.
fn weight(ended: &Ended) -> u8 {
    match ended {
        Err(Inconclusive::Skipped(_)) => 0,
        Ok(_) => 1,
        Err(Inconclusive::Unknown(_)) => 2,
    }
}

impl Notes {
    /// Keeps, of a check's endings, the first of the greatest weight.
    pub fn end(&self, id: &'static str, ended: Ended) {
        let mut all = self.ended.borrow_mut();
        if all.get(id).is_none_or(|known| weight(known) < weight(&ended)) {
            all.insert(id, ended);
        }
    }

    /// Ends checks that share a probe, when that probe could not go on.
    pub fn end_all(&self, ids: &[&'static str], reason: &Inconclusive) {
        for id in ids {
            self.end(id, Err(reason.clone()));
        }
    }

    /// Keeps one hit for each check and tool: the best proven, and then the gravest.
    pub fn hit(&self, hit: Hit) {
        let mut hits = self.hits.borrow_mut();
        match hits
            .iter_mut()
            .find(|known| known.id == hit.id && known.tool == hit.tool)
        {
            Some(known) if hit.rank() > known.rank() => *known = hit,
            Some(_) => {}
            None => hits.push(hit),
        }
    }

    pub fn has_proven(&self, id: &str, tool: Option<&str>) -> bool {
        self.hits
            .borrow()
            .iter()
            .any(|hit| hit.id == id && hit.tool.as_deref() == tool && hit.is_proven())
    }

    /// Notes that a tool was not probed. The first reason is kept.
    pub fn leave_unprobed(&self, tool: &str, reason: UnprobedReason) {
        let mut unprobed = self.unprobed.borrow_mut();
        if unprobed.iter().all(|known| known.tool != tool) {
            let remedy = reason.remedy().to_owned();
            unprobed.push(Unprobed {
                tool: tool.to_owned(),
                reason: reason.to_string(),
                remedy,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::security::inconclusive::{Skip, Unknown};

    #[test]
    fn a_pass_replaces_a_skip_but_never_a_doubt() {
        let notes = Notes::default();
        notes.end("A", Err(Skip::NoSessions.into()));
        notes.end("A", tried("fine", ()));
        notes.end("B", Err(Unknown::Throttled.into()));
        notes.end("B", tried("fine", ()));

        let ended = notes.ended.take();
        assert!(ended["A"].is_ok());
        assert!(matches!(ended["B"], Err(Inconclusive::Unknown(_))));
    }

    #[test]
    fn proof_replaces_a_graver_suspicion_about_the_same_tool() {
        let hit = |message: &str, tool| Hit::new("A", message, "", Vec::new()).of_tool(Some(tool));
        let notes = Notes::default();
        notes.hit(hit("suspected", "one").suspected());
        notes.hit(hit("proven", "one").rated(Some(Severity::Low)));
        notes.hit(hit("suspected again", "one").suspected());
        notes.hit(hit("elsewhere", "two").suspected());

        let messages: Vec<String> = notes.hits.take().into_iter().map(|hit| hit.message).collect();
        assert_eq!(messages, ["proven", "elsewhere"]);
    }
}
