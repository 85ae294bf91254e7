//! Keeps the tools in one order. Some servers shuffle theirs, and a provider caches only a prompt that stays the same.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};

use super::offer::ToolSpec;

/// A server has few different lists: one for each identity, say.
const MAX_LISTS: usize = 8;

/// The latest lists of tools, each as it first came.
#[derive(Default)]
pub struct KnownToolLists(RefCell<VecDeque<Vec<ToolSpec>>>);

impl KnownToolLists {
    /// The list as it first came, if it differs from that only in the order of its tools or of their schemas' keys.
    pub fn as_first_seen(&self, tools: Vec<ToolSpec>) -> Vec<ToolSpec> {
        let mut known = self.0.borrow_mut();
        if let Some(first) = known.iter().find(|first| has_same_tools(first, &tools)) {
            return first.clone();
        }
        known.push_front(tools.clone());
        known.truncate(MAX_LISTS);
        tools
    }
}

fn has_same_tools(first: &[ToolSpec], later: &[ToolSpec]) -> bool {
    let mut unmatched: HashMap<&str, &ToolSpec> = first.iter().map(|tool| (tool.name.as_str(), tool)).collect();
    let is_matched = |tool: &ToolSpec| unmatched.remove(tool.name.as_str()) == Some(tool);
    first.len() == later.len() && later.iter().all(is_matched)
}
