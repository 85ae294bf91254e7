//! Which cases are wanted, and how drafts become cases.

use std::collections::HashSet;

use heck::ToSnakeCase;
use serde_json::{Map, Value};

use super::existing::Existing;
use super::explore::Calls;
use super::summary::{Fault, Proof, Summary};
use crate::author::ids::{first_free, slug};
use crate::mcp::Tool;
use crate::servers::{ServerAccess, ServerInventory};
use crate::util::json::sample;

/// Words of a focus that would match almost any tool.
const FILLER: [&str; 8] = ["the", "and", "for", "with", "that", "tool", "tools", "only"];

pub struct Draft {
    /// The start of its id.
    pub label: String,
    /// The tools that it needs.
    pub tools: Vec<String>,
    /// With `--count`, lower ranks are kept first.
    pub rank: usize,
    /// The case without its id, as the suite will have it: redacted, and with variables only where they are meant.
    pub case: Value,
    pub proof: Proof,
}

impl Draft {
    /// Such a case calls nothing, and so covers no tool.
    pub fn is_first_call(&self) -> bool {
        !self.case["expect_first_call"].is_null()
    }

    pub fn is_skipped(&self) -> bool {
        !self.case["skip"].is_null()
    }
}

pub struct GenerateOptions<'a> {
    pub access: &'a ServerAccess,
    pub calls: Calls,
    pub focus: Option<&'a str>,
    pub count: Option<usize>,
    pub includes_writes: bool,
    pub existing: Option<&'a Existing<'a>>,
}

impl GenerateOptions<'_> {
    pub(super) fn max_cases(&self) -> usize {
        self.count.unwrap_or(usize::MAX)
    }

    /// The tools that need cases, those that only read first.
    pub(super) fn tools<'i>(&self, inventory: &'i ServerInventory) -> Vec<&'i Tool> {
        let policy = &inventory.server.policy;
        let mut tools: Vec<&Tool> = inventory.tools.iter().collect();
        tools.retain(|tool| !policy.deny.includes(&tool.name) && !self.is_covered(&tool.name));
        tools.sort_by_key(|tool| !policy.only_reads(tool));
        tools
    }

    /// Without a model to understand it, a focus is words to look for.
    pub(super) fn is_in_focus(&self, name: &str, description: &str) -> bool {
        let Some(focus) = self.focus else { return true };
        let about = format!("{name} {description}").to_lowercase();
        let is_mentioned = |word: &String| {
            word.len() > 2 && !FILLER.contains(&word.as_str()) && about.contains(word.trim_end_matches('s'))
        };
        about.contains(&focus.to_lowercase()) || sample::words(focus).iter().any(is_mentioned)
    }

    /// The drafts as cases: as many as are wanted, each with an id of its own. `summary` gets their counts.
    pub(super) fn cases(
        &self,
        inventory: &ServerInventory,
        mut drafts: Vec<Draft>,
        summary: &mut Summary,
    ) -> Vec<Value> {
        let mut taken_ids = HashSet::new();
        if let Some(existing) = self.existing {
            taken_ids.extend(existing.suite.cases.iter().map(|case| case.id.clone()));
            drafts.retain(|draft| draft.tools.iter().any(|tool| !self.is_covered(tool)));
        }
        let mut used = HashSet::new();
        let mut cases = Vec::new();
        for mut draft in best(drafts, self.max_cases()) {
            let id = first_free(&slug(&draft.label.to_snake_case()), |id| !taken_ids.contains(id));
            taken_ids.insert(id.clone());
            count(&draft, &id, summary);
            if !draft.is_skipped() && !draft.is_first_call() {
                used.extend(draft.tools);
            }
            let mut case = Map::new();
            case.insert("test_id".to_owned(), id.into());
            // A reason that stands first is seen first.
            for key in ["skip", "known_failure"] {
                case.extend(draft.case.get(key).map(|reason| (key.to_owned(), reason.clone())));
            }
            if let Value::Object(fields) = &mut draft.case {
                case.append(fields);
            }
            cases.push(case.into());
        }
        let unused = self
            .tools(inventory)
            .into_iter()
            .filter(|tool| self.is_in_focus(&tool.name, tool.description()) && !used.contains(&tool.name));
        summary.uncovered = unused.map(|tool| tool.name.clone()).collect();
        cases
    }

    pub(super) fn is_covered(&self, tool: &str) -> bool {
        self.existing.is_some_and(|existing| existing.covers(tool))
    }
}

/// At most `count` drafts, in their order. Those that can run are preferred, and then the lower ranks.
pub(super) fn best<T: AsRef<Draft>>(drafts: Vec<T>, count: usize) -> Vec<T> {
    let mut numbered: Vec<(usize, T)> = drafts.into_iter().enumerate().collect();
    numbered.sort_by_key(|(_, draft)| (draft.as_ref().is_skipped(), draft.as_ref().rank));
    numbered.truncate(count);
    numbered.sort_by_key(|(position, _)| *position);
    numbered.into_iter().map(|(_, draft)| draft).collect()
}

impl AsRef<Draft> for Draft {
    fn as_ref(&self) -> &Draft {
        self
    }
}

fn count(draft: &Draft, id: &str, summary: &mut Summary) {
    match &draft.proof {
        Proof::Untried => summary.untried += usize::from(!draft.is_skipped()),
        Proof::Passed => summary.kept += 1,
        Proof::KnownFailure => {
            summary.kept += 1;
            summary.known_failures += 1;
        }
        Proof::Repaired => {
            summary.kept += 1;
            summary.repaired += 1;
        }
        Proof::FindsFault(reason) => {
            summary.kept += 1;
            summary.faults.push(Fault {
                test_id: id.to_owned(),
                reason: reason.clone(),
            });
        }
    }
}
