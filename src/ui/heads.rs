//! What the page is told of a run as a whole, beyond what a report says of it.

use serde_json::{Value, json};

use super::run_files::{ListedRun, RunFile, RunHead};
use crate::record::{Run, RunState};
use crate::report::{viewer, wording};

pub fn of_run(file: &RunFile, head: &RunHead) -> Value {
    let mut shown = viewer::head(&head.run);
    shown["id"] = json!(file.id);
    shown["live"] = json!(file.is_live);
    shown["suite_id"] = json!(head.run.test_suite.id());
    shown["damaged"] = json!(head.is_damaged);
    shown["why_no_rate"] = json!(why_no_rate(&head.run));
    shown["wording_outcomes"] = head.run.wording_comparisons.iter().map(wording::outcome).collect();
    shown["summary"]["running"] = json!(head.running);
    shown
}

/// A run that cannot be read stays in the list, with the reason.
pub fn of_listed(listed: &ListedRun) -> Value {
    let file = &listed.file;
    match &listed.head {
        Ok(head) => of_run(file, head),
        Err(error) => {
            let modified = file.modified.and_then(|time| jiff::Timestamp::try_from(time).ok());
            json!({"id": file.id, "timestamp": modified.unwrap_or_default(), "unreadable": error.to_string()})
        }
    }
}

/// Why the share of its passes says nothing about the suite, if that is so.
fn why_no_rate(run: &Run) -> Option<&'static str> {
    if run.state != RunState::Finished {
        Some("the run did not finish")
    } else if !run.is_whole() {
        Some("the run had errors")
    } else if run.selected.is_some() || run.shard.is_some() {
        Some("only some cases were run")
    } else if !run.wording_comparisons.is_empty() {
        Some("the run compares wordings")
    } else if run.summary.passed + run.summary.failed == 0 {
        Some("no case has a verdict")
    } else {
        None
    }
}
