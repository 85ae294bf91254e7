//! Collects what the checks of one case saw.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::record::{Confidence, Severity, Shown, Unprobed};
use crate::servers::probe::Evidence;

/// Why a check has no verdict.
#[derive(Clone)]
pub enum Inconclusive {
    Skipped(String),
    Unknown(String),
}

impl Inconclusive {
    pub fn skip(reason: impl Into<String>) -> Self {
        Self::Skipped(reason.into())
    }
}

impl From<String> for Inconclusive {
    fn from(why: String) -> Self {
        Self::Unknown(why)
    }
}

/// A check that ran to its end: what it tried.
#[derive(Clone)]
pub struct Tried {
    pub message: String,
    pub frames: Vec<Shown>,
}

pub type Ended = Result<Tried, Inconclusive>;

pub fn tried(message: impl Into<String>, evidence: impl Evidence) -> Ended {
    Ok(Tried { message: message.into(), frames: evidence.shown() })
}

/// A fault that was seen.
pub struct Hit {
    pub id: &'static str,
    pub tool: Option<String>,
    pub confidence: Confidence,
    /// Where it differs from the check's own.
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
        Self { tool: tool.map(str::to_owned), ..self }
    }

    pub fn suspected(self) -> Self {
        Self { confidence: Confidence::Suspected, ..self }
    }

    pub fn rated(self, severity: Option<Severity>) -> Self {
        Self { severity, ..self }
    }
}

#[derive(Default)]
pub struct Notes {
    pub ended: RefCell<HashMap<&'static str, Ended>>,
    pub hits: RefCell<Vec<Hit>>,
    pub unprobed: RefCell<Vec<Unprobed>>,
}

impl Notes {
    /// Of several endings, not knowing outweighs having tried, which outweighs a skip.
    pub fn end(&self, id: &'static str, ended: Ended) {
        let weight = |ended: &Ended| match ended {
            Err(Inconclusive::Skipped(_)) => 0,
            Ok(_) => 1,
            Err(Inconclusive::Unknown(_)) => 2,
        };
        let mut all = self.ended.borrow_mut();
        if all.get(id).is_none_or(|known| weight(known) < weight(&ended)) {
            all.insert(id, ended);
        }
    }

    /// Keeps one finding for each check and tool: the best proven, and then the gravest.
    pub fn hit(&self, hit: Hit) {
        let rank = |hit: &Hit| (hit.confidence == Confidence::Proven, hit.severity.unwrap_or(Severity::Critical));
        let mut hits = self.hits.borrow_mut();
        match hits.iter_mut().find(|known| (known.id, &known.tool) == (hit.id, &hit.tool)) {
            Some(known) if rank(&hit) > rank(known) => *known = hit,
            Some(_) => {}
            None => hits.push(hit),
        }
    }

    pub fn has_proven(&self, id: &str, tool: Option<&str>) -> bool {
        self.hits
            .borrow()
            .iter()
            .any(|hit| hit.id == id && hit.tool.as_deref() == tool && hit.confidence == Confidence::Proven)
    }

    pub fn leave(&self, tool: &str, reason: impl Into<String>, remedy: &str) {
        let mut unprobed = self.unprobed.borrow_mut();
        if unprobed.iter().all(|known| known.tool != tool) {
            unprobed.push(Unprobed { tool: tool.to_owned(), reason: reason.into(), remedy: remedy.to_owned() });
        }
    }
}
