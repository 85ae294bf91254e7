//! Runs the drafts on a server that is started anew. One that fails is repaired from its failure, or else dropped.

use std::collections::BTreeSet;

use serde_json::Value;

use super::expectation;
use super::narrowing::{Narrowed, narrowed};
use super::unproven::{Outlook, Unproven};
use crate::author::generate::explore::Reply;
use crate::author::generate::options::Draft;
use crate::author::generate::rehearsal::Rehearsal;
use crate::author::generate::summary::{Dropped, Proof, Summary};
use crate::record::{CaseResult, Phase, Status, StepRecord};
use crate::servers::ServerAccess;
use crate::suite::file::Problems;
use crate::util::text;

const MAX_REPAIRS: usize = 6;
/// More cases than this are run in parts, which bounds the memory. Each part starts the server and lists its tools, so
/// their number is bounded too.
const CASES_AT_ONCE: usize = 2000;
const MAX_PARTS: usize = 5;
const ACCEPTS_INVALID: &str = "the server accepts this input, which its schema forbids";

enum Verdict {
    Keep(Proof),
    /// It was changed, and has to run again.
    Retry,
    Drop(String),
}

struct Entry {
    unproven: Unproven,
    repairs: usize,
    verdict: Verdict,
    /// It leaves the server unable to answer the cases after it.
    ends_server: bool,
}

pub async fn prove(
    access: &ServerAccess,
    drafts: Vec<Unproven>,
    summary: &mut Summary,
) -> Result<Vec<Draft>, Problems> {
    let mut entries: Vec<Entry> = drafts.into_iter().map(Entry::new).collect();
    let part = CASES_AT_ONCE.max(entries.len().div_ceil(MAX_PARTS));
    loop {
        let open: Vec<&mut Entry> = entries
            .iter_mut()
            .filter(|entry| matches!(entry.verdict, Verdict::Retry))
            .take(part)
            .collect();
        if open.is_empty() {
            break;
        }
        let rehearsal = Rehearsal::of(access, open.iter().map(|entry| &entry.unproven.draft.case))?;
        let mut waiting = open.into_iter();
        let mut has_results = false;
        let mut may_have_ended = false;
        let take_result = |result: CaseResult| {
            let Some(entry) = waiting.next() else { return };
            has_results = true;
            summary.called.extend(subjects(&result));
            if result.status == Status::Passed || !may_have_ended {
                entry.verdict = entry.judge(&result);
                may_have_ended |= entry.ends_server;
            }
        };
        rehearsal.play(None, take_result).await?;
        if !has_results {
            break;
        }
    }
    entries.sort_by_key(|entry| entry.ends_server);
    let mut kept = Vec::new();
    for Entry { unproven, verdict, .. } in entries {
        match verdict {
            Verdict::Keep(proof) => kept.push(Draft {
                proof,
                ..unproven.draft
            }),
            Verdict::Drop(reason) => summary.dropped.push(Dropped {
                label: unproven.draft.label.trim().to_owned(),
                reason,
            }),
            Verdict::Retry => kept.push(unproven.draft),
        }
    }
    Ok(kept)
}

/// The tools that a case has called. Its resources and prompts were all asked before.
fn subjects(result: &CaseResult) -> BTreeSet<String> {
    let steps = result.trials.iter().flat_map(|trial| &trial.steps);
    let calls = steps.filter(|step| step.kind == Some(crate::record::ActionKind::Call));
    calls.map(|step| step.subject.clone()).collect()
}

impl Entry {
    fn new(unproven: Unproven) -> Self {
        let verdict = if unproven.draft.is_skipped() {
            Verdict::Keep(Proof::Untried)
        } else {
            Verdict::Retry
        };
        Self {
            unproven,
            repairs: 0,
            verdict,
            ends_server: false,
        }
    }

    fn judge(&mut self, result: &CaseResult) -> Verdict {
        if result.status == Status::Passed {
            return Verdict::Keep(if self.repairs == 0 {
                Proof::Passed
            } else {
                Proof::Repaired
            });
        }
        let message = text::excerpt(&result.message, 240);
        let mut steps = result.trials.iter().flat_map(|trial| &trial.steps);
        let Some(step) = steps.find(|step| matches!(step.status, Status::Failed | Status::Error)) else {
            return Verdict::Drop(message);
        };
        self.ends_server = step.result.is_none() && step.error.is_none();
        let case = &mut self.unproven.draft.case;
        let is_last = step.phase == Phase::Steps && Some(step.number) == case["steps"].as_array().map(Vec::len);
        match &self.unproven.outlook {
            Outlook::FindsFault(reason) if is_last && step.status == Status::Failed => {
                return Verdict::Keep(Proof::FindsFault(reason.clone()));
            }
            Outlook::IsRefused { writes } if !self.ends_server && step.error.is_none() => {
                case[if *writes { "skip" } else { "known_failure" }] = ACCEPTS_INVALID.into();
                return Verdict::Keep(if *writes { Proof::Untried } else { Proof::KnownFailure });
            }
            Outlook::IsRefused { .. } if step.status == Status::Failed => {
                return Verdict::Keep(Proof::FindsFault(message));
            }
            _ if breaks_protocol(step) => return Verdict::Keep(Proof::FindsFault(message)),
            _ => {}
        }
        self.repairs += 1;
        if self.repairs <= MAX_REPAIRS && self.repair(step) {
            Verdict::Retry
        } else {
            Verdict::Drop(message)
        }
    }

    /// Returns whether anything was changed.
    fn repair(&mut self, failed: &StepRecord) -> bool {
        let case = &mut self.unproven.draft.case;
        let phase = if failed.phase == Phase::Steps { "steps" } else { "setup" };
        let reply = Reply::of_result(failed.result.value());
        if failed.phase != Phase::Teardown
            && failed.error.is_none()
            && reply.is_success()
            && let Some(expect) = case.pointer_mut(&format!("/{phase}/{}/expect", failed.number - 1))
            && let Some(repaired) = repaired(expect, failed, &reply)
        {
            *expect = repaired.into();
            return true;
        }
        self.unproven.fallback.take().map(|fallback| *case = fallback).is_some()
    }
}

/// A step checks a reply against the tool's output schema before it comes to its own assertions.
fn breaks_protocol(step: &StepRecord) -> bool {
    let has_own = step.assertions.iter().any(|check| check.at != step.at);
    has_own
        && step
            .assertions
            .first()
            .is_some_and(|check| check.at == step.at && check.status == Status::Failed)
}

fn repaired(expect: &Value, failed: &StepRecord, reply: &Reply) -> Option<Vec<Value>> {
    let entries = expect.as_array()?;
    let checks: Vec<_> = failed.assertions.iter().filter(|check| check.at != failed.at).collect();
    if checks.len() != entries.len() {
        return None;
    }
    let mut kept = Vec::new();
    for (entry, check) in entries.iter().zip(checks) {
        if check.status == Status::Passed {
            kept.push(entry.clone());
            continue;
        }
        match narrowed(entry, reply) {
            Narrowed::To(entry) => kept.push(entry),
            Narrowed::Away => {}
            Narrowed::Essential => return None,
        }
    }
    if kept.is_empty() {
        kept.push(expectation::anything(reply));
    }
    (kept != *entries).then_some(kept)
}
