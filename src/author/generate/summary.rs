//! What became of the drafts.

use std::collections::BTreeSet;

use serde::Serialize;

/// What running a draft has shown.
#[derive(Clone, PartialEq)]
pub enum Proof {
    /// It is switched off, or no call was allowed.
    Untried,
    Passed,
    /// It passed once it was changed.
    Repaired,
    /// The server accepts what its schema forbids, and the case says so.
    KnownFailure,
    /// It fails, and the server seems to be at fault.
    FindsFault(String),
}

/// A draft, with why it was dropped or why it fails.
#[derive(Clone, Serialize)]
pub struct Dropped {
    pub label: String,
    pub reason: String,
}

#[derive(Default, Serialize)]
pub struct Summary {
    /// The cases that were run and kept, with those that were repaired and those that found a fault.
    pub kept: usize,
    pub repaired: usize,
    pub dropped: Vec<Dropped>,
    /// The cases that are switched on without having been run.
    pub untried: usize,
    /// The cases with input that the schema forbids and the server accepts.
    pub known_failures: usize,
    pub faults: Vec<Fault>,
    /// The tools that were asked for, and that no case which runs makes use of.
    pub uncovered: Vec<String>,
    /// The tools, resources and prompts that drafting has called.
    pub called: BTreeSet<String>,
}

/// A case that is kept because it fails.
#[derive(Serialize)]
pub struct Fault {
    pub test_id: String,
    pub reason: String,
}
