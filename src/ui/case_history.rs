//! One case over all stored runs: its verdicts, when it began to fail, and what changed then.

use std::rc::Rc;

use serde_json::{Value, json};

use super::changes::{Changes, Occasion};
use super::run_files::{CaseEntry, ListedRun};
use crate::record::{Digest, Run, ServerDescription, ServerManifest, Status};
use crate::report::viewer;
use crate::util::text;

/// How many runs of the suite are searched, since each has to be read whole.
const MAX_RUNS: usize = 200;

/// The case as the page has it open.
pub struct Question<'a> {
    pub run: &'a Run,
    pub case: &'a CaseEntry,
    /// One suite may be run on several servers, whose verdicts say nothing of each other.
    pub on_any_server: bool,
}

impl Question<'_> {
    /// Each agent of a matrix has a history of its own. Otherwise another agent is one more change.
    fn case_in(&self, run: &Run, cases: Vec<CaseEntry>) -> Option<CaseEntry> {
        let is_matrix = !self.run.agents.is_empty() || !run.agents.is_empty();
        cases
            .into_iter()
            .find(|case| !is_matrix || case.model == self.case.model)
    }
}

struct Entry<'a> {
    id: &'a str,
    run: &'a Run,
    case: CaseEntry,
}

impl Entry<'_> {
    fn occasion(&self) -> Occasion<'_> {
        Occasion {
            run: self.run,
            case: &self.case,
        }
    }

    fn is(&self, status: Status) -> bool {
        self.case.status == status
    }

    fn describe(&self, earlier: Option<&Self>) -> Value {
        let Occasion { run, case } = self.occasion();
        json!({
            "run": self.id,
            "timestamp": run.timestamp,
            "name": case.name,
            "status": if case.is_running { "running" } else { case.status.word() },
            "reason": case.reason,
            "trials": case.trials,
            "planned": case.planned,
            "model": case.model,
            "servers": servers_of(run, &case.suite_id),
            "replayed": case.is_replayed,
            "stale": case.is_stale,
            "discarded": case.discarded,
            "judged_again": run.judged_from.is_some(),
            "changes": earlier.map(|earlier| Changes::between(earlier.occasion(), self.occasion())),
        })
    }
}

#[derive(Default)]
struct Search<'a> {
    /// The oldest first.
    entries: Vec<Entry<'a>>,
    on_other_servers: usize,
    unreadable: usize,
    unsearched: usize,
}

impl<'a> Search<'a> {
    fn of(question: &Question, newest_first: &'a [Rc<ListedRun>]) -> Self {
        let suite_id = &question.case.suite_id;
        let servers = servers_of(question.run, suite_id);
        let mut search = Self::default();
        let mut searched = 0;
        for listed in newest_first {
            let Ok(head) = &listed.head else {
                search.unreadable += 1;
                continue;
            };
            let run = &head.run;
            if run.suite_path(suite_id).is_none() {
                continue;
            }
            if servers_of(run, suite_id) != servers {
                search.on_other_servers += 1;
                if !question.on_any_server {
                    continue;
                }
            }
            if searched == MAX_RUNS {
                search.unsearched += 1;
                continue;
            }
            searched += 1;
            let cases = listed.entries_of(suite_id, &question.case.test_id);
            search.unreadable += usize::from(cases.is_none() || head.is_damaged);
            if let Some(case) = question.case_in(run, cases.unwrap_or_default()) {
                search.entries.push(Entry {
                    id: &listed.file.id,
                    run,
                    case,
                });
            }
        }
        search.entries.reverse();
        search
    }

    fn gaps(&self) -> Vec<String> {
        let mut gaps = Vec::new();
        if self.unreadable > 0 {
            let runs = text::count(self.unreadable, "damaged run");
            gaps.push(format!("Verdicts may be missing, because of {runs}."));
        }
        if self.unsearched > 0 {
            let runs = text::count(self.unsearched, "older run");
            gaps.push(format!(
                "Only the newest {MAX_RUNS} runs of the suite were searched, which leaves out {runs}."
            ));
        }
        gaps
    }
}

pub fn answer(question: &Question, newest_first: &[Rc<ListedRun>]) -> Value {
    let search = Search::of(question, newest_first);
    let mut entries = Vec::new();
    let mut earlier = None;
    for entry in &search.entries {
        entries.push(entry.describe(earlier));
        earlier = Some(entry);
    }
    json!({
        "suite_id": question.case.suite_id,
        "servers": servers_of(question.run, &question.case.suite_id),
        "entries": entries,
        "onset": onset(&search.entries),
        "on_other_servers": search.on_other_servers,
        "gaps": search.gaps(),
    })
}

/// The start of the latest series of failures. A run without a verdict neither starts nor ends one.
fn onset(entries: &[Entry]) -> Option<Value> {
    let last_failure = entries.iter().rposition(|entry| entry.is(Status::Failed))?;
    let last_pass = entries[..last_failure]
        .iter()
        .rposition(|entry| entry.is(Status::Passed));
    let series = &entries[last_pass.map_or(0, |index| index + 1)..=last_failure];
    let first_failure = series.iter().find(|entry| entry.is(Status::Failed))?;
    let last_pass = last_pass.map(|index| &entries[index]);
    let recovery = entries[last_failure..].iter().find(|entry| entry.is(Status::Passed));
    let changes = last_pass.map(|entry| Changes::between(entry.occasion(), first_failure.occasion()));
    let case = &first_failure.case;
    Some(json!({
        "first_failure": first_failure.id,
        "failures": series.iter().filter(|entry| entry.is(Status::Failed)).count(),
        "last_pass": last_pass.map(|entry| entry.id),
        "recovery": recovery.map(|entry| entry.id),
        "texts": viewer::rewordings(changes.as_ref().map_or(&[], |changes| &changes.texts)),
        "changes": changes,
        "may_be_chance": case.model.is_some() && !case.is_replayed,
    }))
}

/// The names of the servers that one of the run's suites used.
fn servers_of(run: &Run, suite_id: &str) -> String {
    let mut manifests = run.manifest.iter().flat_map(|manifest| &manifest.suites);
    let Some(suite) = manifests.find(|suite| run.has_several_suites() && suite.suite_id == suite_id) else {
        return run.server_names();
    };
    let is_used = |server: &&ServerDescription| {
        let own = ServerManifest::new(server, Digest::default());
        suite
            .servers
            .iter()
            .any(|used| used.command == own.command && used.url == own.url)
    };
    let mut names: Vec<&str> = run
        .servers()
        .filter(is_used)
        .map(|server| server.name.as_str())
        .collect();
    names.dedup();
    if names.is_empty() {
        run.server_names()
    } else {
        names.join(", ")
    }
}
