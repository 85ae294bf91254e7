//! What is known of one server in one revision, and what has been seen of each rule.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value;
use tokio::sync::Mutex;

use super::options::ComplianceOptions;
use super::outcome::Outcome;
use crate::catalogue::compliance;
use crate::mcp::verbatim::{Answer, ConnectionRecord, Pages};
use crate::mcp::{Listing, Tool};
use crate::record::{Revision, Transport};
use crate::servers::ProbeTarget;

pub struct ComplianceRun<'a> {
    pub target: &'a ProbeTarget<'a>,
    pub options: &'a ComplianceOptions<'a>,
    pub revision: Revision,
    /// The first connection, whose opening says what the server declares.
    pub first: OnceCell<Rc<ConnectionRecord>>,
    pub lists: OnceCell<Vec<Pages>>,
    /// Held while it is tried whether a second process can run. No other starts or leaves meanwhile.
    pub trying_second: Mutex<()>,
    outcomes: Rc<RefCell<HashMap<&'static str, Outcome>>>,
}

impl<'a> ComplianceRun<'a> {
    pub fn new(target: &'a ProbeTarget<'a>, options: &'a ComplianceOptions<'a>, revision: Revision) -> Self {
        Self {
            target,
            options,
            revision,
            first: OnceCell::new(),
            lists: OnceCell::new(),
            trying_second: Mutex::new(()),
            outcomes: Rc::default(),
        }
    }

    /// The same run for another process, which has to read its own lists: their items may be of that process alone.
    pub fn for_another_process(&self) -> Self {
        Self {
            first: self.first.clone(),
            outcomes: self.outcomes.clone(),
            ..Self::new(self.target, self.options, self.revision)
        }
    }

    /// Adds to what has been seen of a rule.
    pub fn note(&self, id: &'static str, outcome: Outcome) {
        let mut outcomes = self.outcomes.borrow_mut();
        let merged = match outcomes.remove(id) {
            Some(known) => known.and(outcome),
            None => outcome,
        };
        outcomes.insert(id, merged);
    }

    pub fn note_all(&self, ids: &[&'static str], outcome: &Outcome) {
        for id in ids {
            self.note(id, outcome.clone());
        }
    }

    pub fn outcome(&self, id: &str) -> Option<Outcome> {
        self.outcomes.borrow().get(id).cloned()
    }

    pub fn transport(&self) -> Transport {
        self.target.transport.get()
    }

    /// Whether a rule is selected, and applies in this revision and on this transport.
    pub fn wants(&self, id: &str) -> bool {
        let Some(rule) = compliance::rules().find(|rule| rule.id == id) else {
            return false;
        };
        self.options.selects(rule) && rule.exemption(self.revision, self.transport()).is_none()
    }

    pub fn wants_any(&self, ids: &[&str]) -> bool {
        ids.iter().any(|id| self.wants(id))
    }

    /// The answer to the first connection's opening request.
    pub fn opening(&self) -> Option<&Rc<Answer>> {
        self.first.get()?.server_info.get()
    }

    pub fn declares(&self, capability: &str) -> bool {
        self.first.get().is_some_and(|first| first.declares(capability))
    }

    /// Skips these rules unless the server declares `capability`, and tells whether it does.
    pub fn require_capability(&self, capability: &str, ids: &[&'static str]) -> bool {
        let is_declared = self.declares(capability);
        if !is_declared {
            self.note_all(
                ids,
                &Outcome::skipped(format!("the server does not declare `{capability}`")),
            );
        }
        is_declared
    }

    pub fn all_pages(&self) -> &[Pages] {
        self.lists.get().map_or(&[], Vec::as_slice)
    }

    pub fn pages(&self, listing: Listing) -> Option<&Pages> {
        self.all_pages().iter().find(|pages| pages.listing == listing)
    }

    pub fn items(&self, listing: Listing) -> &[Value] {
        self.pages(listing).map_or(&[], |pages| &pages.items)
    }

    /// The method of a list that the server is known to serve.
    pub fn served_list(&self) -> Option<&'static str> {
        let served = self
            .all_pages()
            .iter()
            .find(|pages| pages.answers[0].success().is_some())?;
        Some(served.listing.method())
    }

    /// A method that a modern server should answer with a result.
    pub fn served_method(&self) -> &'static str {
        self.served_list().unwrap_or("server/discover")
    }

    /// Of these tools, those that probes may call.
    pub fn callable(&self, listed: &[Value]) -> Vec<Tool> {
        let policy = &self.target.server.policy;
        let ComplianceOptions { flags, guard, .. } = self.options;
        Tool::read_all_where(listed, |tool| {
            let is_barred = policy.deny.includes(&tool.name) || flags.excluded_tools.includes(&tool.name);
            let is_allowed = policy.allow.includes(&tool.name) || guard.allow.includes(&tool.name);
            let may_write = is_allowed && !guard.read_only;
            !is_barred && (policy.only_reads(tool) || may_write)
        })
    }

    pub fn callable_tools(&self) -> Vec<Tool> {
        self.callable(self.items(Listing::Tools))
    }

    /// The connections that were made in this revision.
    pub fn records(&self) -> Vec<Rc<ConnectionRecord>> {
        let all = self.target.records.borrow();
        all.iter()
            .filter(|record| record.revision() == Some(self.revision))
            .cloned()
            .collect()
    }
}
