//! Drafts cases from what a server offers. No tool is called.

mod by_model;
mod by_schema;
mod proposal;

use std::collections::HashSet;

pub use by_model::Drafter;
pub use by_schema::drafts as by_schema;
use serde_json::{Value, json};

use super::{NewFile, Scope, templates};
use crate::mcp::Tool;
use crate::servers::ServerInventory;
use crate::suite::file::{Problems, literal_json, to_yaml};
use crate::suite::{Action, Body, Suite};
use crate::util::json::sample;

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
    /// The tools that need cases, those that only read first.
    pub fn tools<'o>(&self, offer: &'o ServerInventory) -> Vec<&'o Tool> {
        let policy = &offer.server.policy;
        let mut tools: Vec<&Tool> = offer
            .tools
            .iter()
            .filter(|tool| {
                !policy.deny.includes(&tool.name) && !self.existing.is_some_and(|suite| covers(suite, &tool.name))
            })
            .collect();
        tools.sort_by_key(|tool| !policy.only_reads(tool));
        tools
    }

    /// Without a model to understand it, a focus is words to look for.
    pub fn is_in_focus(&self, definition: &Value) -> bool {
        let about = format!("{} {}", definition["name"], definition["description"]).to_lowercase();
        const FILLER: [&str; 8] = ["the", "and", "for", "with", "that", "tool", "tools", "only"];
        let is_mentioned = |word: &String| {
            word.len() > 2 && !FILLER.contains(&word.as_str()) && about.contains(word.trim_end_matches('s'))
        };
        self.focus
            .is_none_or(|focus| about.contains(&focus.to_lowercase()) || sample::words(focus).iter().any(is_mentioned))
    }

    /// The drafts as cases: as many as are wanted, each with an id of its own, and switched off where it would write.
    pub fn cases(&self, offer: &ServerInventory, drafts: Vec<Draft>) -> Vec<Value> {
        let obstacle = |name: &String| {
            let tool = offer.tools.iter().find(|tool| tool.name == *name)?;
            let may_write = !self.includes_writes && !offer.server.policy.only_reads(tool);
            may_write.then(|| format!("{name} is not marked read-only; remove this line to run the case"))
        };
        let is_new =
            |draft: &Draft| self.existing.is_none_or(|suite| draft.tools.iter().any(|tool| !covers(suite, tool)));
        let mut drafts: Vec<_> = drafts
            .into_iter()
            .filter(is_new)
            .enumerate()
            .map(|(place, draft)| (place, draft.tools.iter().find_map(obstacle), draft))
            .collect();
        drafts.sort_by_key(|(place, skip, draft)| (skip.is_some(), draft.rank, *place));
        drafts.truncate(self.count.unwrap_or(usize::MAX));
        drafts.sort_by_key(|(place, ..)| *place);
        let mut taken: HashSet<String> =
            self.existing.iter().flat_map(|suite| &suite.cases).map(|case| case.id.clone()).collect();
        let finish = |(_, skip, Draft { label, case, .. }): (usize, Option<String>, Draft)| {
            let stem = slug(&label);
            let id = (1..)
                .map(|number| if number == 1 { stem.clone() } else { format!("{stem}_{number}") })
                .find(|id| taken.insert(id.clone()));
            let head = [("test_id".to_owned(), json!(id))]
                .into_iter()
                .chain(skip.map(|reason| ("skip".to_owned(), reason.into())));
            literal_json(head.chain(case.as_object().cloned().unwrap_or_default()).collect())
        };
        drafts.into_iter().map(finish).collect()
    }
}

/// Whether a case calls or expects the tool, even one that is switched off.
fn covers(suite: &Suite, tool: &str) -> bool {
    suite.cases.iter().any(|case| {
        let Body::Conversational(body) = &case.body else { return false };
        let expected = body
            .expectations
            .iter()
            .map(|expectations| &*expectations.tools)
            .chain(body.steps.iter().filter_map(|step| step.expect_tools.as_deref()));
        body.steps
            .iter()
            .chain(&body.verify)
            .any(|step| matches!(&step.action, Action::Call { tool: called, .. } if called == tool))
            || expected
                .flat_map(|expected| expected.called.iter().chain(&expected.in_order))
                .any(|pattern| pattern.name.includes(tool))
    })
}

pub fn slug(label: &str) -> String {
    let words: Vec<&str> = label.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug: String = words.join("_").to_lowercase().chars().take(80).collect();
    if slug.is_empty() { "case".to_owned() } else { slug }
}

pub fn new_suite(
    scope: &Scope,
    id: &str,
    server: Option<&str>,
    by: &str,
    cases: &[Value],
) -> Result<NewFile, Problems> {
    let mut head = json!({"suite_id": id, "name": templates::title(id), "description": format!("Drafted {by}."), "suite_type": "conversational"});
    server.into_iter().for_each(|server| head["server"] = server.into());
    let mut text = to_yaml(&head)?;
    // Many servers are slow to start, and some allow only one process.
    if cases.iter().all(|case| case["steps"].is_array()) {
        text += "# The cases take turns on one connection. Without these two lines, a crash spoils only its own case.\nisolation: suite\nparallelism: 1\n";
    }
    NewFile::suite(scope, id, &text, cases)
}
