//! The calls of a draft as they went, from which its case is written.

use serde_json::Value;

use super::end_state::EndState;
use super::made_call::MadeCall;
use super::own_records::OwnRecords;
use crate::mcp::Tool;

/// A call of the setup or of the solution.
pub struct TriedCall<'a> {
    pub call: MadeCall<'a>,
    pub writes: bool,
    /// The place among the records' ids of the one that it made.
    pub minted: Option<usize>,
    /// What removes the record that it made.
    pub removal: Option<(&'a Tool, Value)>,
}

pub struct Tried<'a> {
    pub records: OwnRecords,
    pub setup: Vec<TriedCall<'a>>,
    pub solution: Vec<TriedCall<'a>>,
    /// The reading call that shows the solution's write.
    pub check: Option<(MadeCall<'a>, EndState)>,
}

impl Tried<'_> {
    pub fn new() -> Self {
        Self {
            records: OwnRecords::new(),
            setup: Vec::new(),
            solution: Vec::new(),
            check: None,
        }
    }

    pub fn writes(&self) -> bool {
        self.solution.iter().any(|tried| tried.writes)
    }

    /// All that was sent and came back.
    pub fn transcript(&self) -> String {
        let describe = |TriedCall { call, .. }: &TriedCall| format!("{} {} {}\n", call.arguments, call.text, call.data);
        self.setup.iter().chain(&self.solution).map(describe).collect()
    }
}
