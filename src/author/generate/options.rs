//! Which cases are wanted, and how drafts become cases.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::author::ids::{first_free, slug};
use crate::mcp::Tool;
use crate::servers::ServerInventory;
use crate::suite::file::literal_json;
use crate::suite::{Action, Body, Case, Suite};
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
    /// The case without its id.
    pub case: Value,
}

pub struct GenerateOptions<'a> {
    pub focus: Option<&'a str>,
    pub count: Option<usize>,
    pub includes_writes: bool,
    /// The suite that is added to.
    pub existing: Option<&'a Suite>,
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
    pub(super) fn is_in_focus(&self, definition: &Value) -> bool {
        let Some(focus) = self.focus else { return true };
        let about = format!("{} {}", definition["name"], definition["description"]).to_lowercase();
        let is_mentioned = |word: &String| {
            word.len() > 2 && !FILLER.contains(&word.as_str()) && about.contains(word.trim_end_matches('s'))
        };
        about.contains(&focus.to_lowercase()) || sample::words(focus).iter().any(is_mentioned)
    }

    /// The drafts as cases: as many as are wanted, each with an id of its own, and switched off where it would write.
    pub(super) fn cases(&self, inventory: &ServerInventory, mut drafts: Vec<Draft>) -> Vec<Value> {
        let mut taken_ids = HashSet::new();
        if let Some(suite) = self.existing {
            taken_ids.extend(suite.cases.iter().map(|case| case.id.clone()));
            drafts.retain(|draft| draft.tools.iter().any(|tool| !self.is_covered(tool)));
        }
        let mut cases = Vec::new();
        for draft in self.best(inventory, &drafts) {
            let id = first_free(&slug(&draft.label), |id| !taken_ids.contains(id));
            taken_ids.insert(id.clone());
            let mut case = Map::new();
            case.insert("test_id".to_owned(), id.into());
            if let Some(tool) = self.writing_tool(inventory, draft) {
                let reason = format!("{tool} is not marked read-only; remove this line to run the case");
                case.insert("skip".to_owned(), reason.into());
            }
            case.extend(draft.case.as_object().cloned().unwrap_or_default());
            cases.push(literal_json(case.into()));
        }
        cases
    }

    /// As many drafts as are wanted, in their order. Those that can run are preferred, and then the lower ranks.
    fn best<'d>(&self, inventory: &ServerInventory, drafts: &'d [Draft]) -> Vec<&'d Draft> {
        let mut numbered: Vec<(usize, &Draft)> = drafts.iter().enumerate().collect();
        numbered.sort_by_cached_key(|(_, draft)| (self.writing_tool(inventory, draft).is_some(), draft.rank));
        numbered.truncate(self.max_cases());
        numbered.sort_by_key(|(position, _)| *position);
        numbered.into_iter().map(|(_, draft)| draft).collect()
    }

    /// The first tool of a draft that may write, unless writes are wanted.
    fn writing_tool<'d>(&self, inventory: &ServerInventory, draft: &'d Draft) -> Option<&'d String> {
        if self.includes_writes {
            return None;
        }
        draft.tools.iter().find(|name| {
            let tool = inventory.tools.iter().find(|tool| tool.name == **name);
            tool.is_some_and(|tool| !inventory.server.policy.only_reads(tool))
        })
    }

    /// Whether the existing suite has a case for the tool, even one that is switched off.
    fn is_covered(&self, tool: &str) -> bool {
        self.existing
            .is_some_and(|suite| suite.cases.iter().any(|case| calls_or_expects(case, tool)))
    }
}

fn calls_or_expects(case: &Case, tool: &str) -> bool {
    let Body::Conversational(body) = &case.body else {
        return false;
    };
    let mut steps = body.steps.iter().chain(&body.verify);
    if steps.any(|step| matches!(&step.action, Action::Call { tool: called, .. } if called == tool)) {
        return true;
    }
    let of_case = body.expectations.as_ref().map(|expectations| &*expectations.tools);
    let of_steps = body.steps.iter().filter_map(|step| step.expect_tools.as_deref());
    let mut patterns = of_steps
        .chain(of_case)
        .flat_map(|expected| expected.called.iter().chain(&expected.in_order));
    patterns.any(|pattern| pattern.name.includes(tool))
}
