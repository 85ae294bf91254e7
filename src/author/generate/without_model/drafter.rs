//! Looks at the server, drafts the cases that need no model, and proves them.

use super::reads::Reads;
use super::unproven::Unproven;
use super::{filters, proving, writes};
use crate::author::generate::explore::{self, Calls, Findings, Operation, Prober};
use crate::author::generate::options::{self, Draft, GenerateOptions};
use crate::author::generate::summary::Summary;
use crate::record::Basis;
use crate::servers::ServerInventory;
use crate::suite::file::Problems;

pub struct PlainDrafts {
    /// For a model to go on with. Empty if the tools are covered here.
    pub findings: Findings,
    pub drafts: Vec<Draft>,
    /// Has what was called and what was dropped.
    pub summary: Summary,
    pub notes: Vec<String>,
}

/// Without `covers_tools`, only resources and prompts get cases.
pub async fn draft(
    inventory: &ServerInventory,
    options: &GenerateOptions<'_>,
    covers_tools: bool,
) -> Result<PlainDrafts, Problems> {
    let operations = Operation::all_of(inventory);
    let is_wanted = |operation: &Operation| {
        let is_open = match operation.tool() {
            Some(tool) => covers_tools && !options.is_covered(tool),
            None => options.existing.is_none(),
        };
        is_open && options.is_in_focus(&operation.listed_name, operation.description())
    };
    let work = async |prober: &mut Prober<'_>| {
        let findings = explore::explore(prober, inventory, &operations).await;
        let mut written = writes::Written::default();
        if options.includes_writes && options.calls != Calls::None {
            written = Box::pin(writes::draft(prober, &operations, &findings, &is_wanted)).await;
        }
        // Reading again after the writes shows which values hold while the data changes.
        let reads = Reads {
            operations: &operations,
            findings: &findings,
            has_state: operations.iter().any(|operation| !operation.reads()),
        };
        let mut drafts = Vec::new();
        let mut held_back = Vec::new();
        for (position, operation) in operations
            .iter()
            .enumerate()
            .filter(|(_, operation)| is_wanted(operation))
        {
            let is_used = written.used.contains(&operation.label);
            if !options.calls.counts_as_reading(operation.classification) {
                if !is_used && !written.explained.contains(&operation.label) {
                    held_back.push(Unproven::placeholder(operation, &why_held_back(operation, options)));
                }
            } else if options.calls == Calls::None {
                drafts.extend(reads.draft_unseen(prober, operation));
            } else if let Some(seen) = findings.of(position) {
                drafts.extend(reads.draft(prober, seen).await);
                drafts.extend(filters::draft(&reads, prober, seen).await);
            } else if let Some(obstacle) = findings.obstacles.get(&position).filter(|_| !is_used) {
                drafts.push(Unproven::blocked(operation, obstacle));
            }
        }
        drafts.extend(written.drafts);
        drafts.extend(held_back);
        (findings, drafts, written.notes)
    };
    let ((mut findings, unproven, notes), called) =
        Box::pin(Prober::with(options.access, inventory, options.calls, work)).await;
    // Proving needs the room.
    drop(operations);
    if covers_tools {
        findings = Findings::default();
    }
    let mut summary = Summary {
        called,
        ..Summary::default()
    };
    // Some more than are wanted are run, since some may be dropped.
    let unproven = options::best(unproven, options.max_cases().saturating_mul(2));
    let drafts = match options.calls {
        Calls::None => unproven.into_iter().map(|unproven| unproven.draft).collect(),
        Calls::Declared | Calls::Reading => Box::pin(proving::prove(options.access, unproven, &mut summary)).await?,
    };
    Ok(PlainDrafts {
        findings,
        drafts,
        summary,
        notes,
    })
}

fn why_held_back(operation: &Operation, options: &GenerateOptions) -> String {
    let name = operation.name();
    let gives_no_sign = operation
        .classification
        .is_some_and(|classification| classification.basis == Basis::NoSign);
    if gives_no_sign || operation.reads() {
        format!(
            "{name} is not marked read-only; if it only reads, list it under `tools.read_only` in the server's file"
        )
    } else if options.includes_writes {
        format!("{name} may write, and a case that makes its own data cannot be drafted with --no-calls")
    } else {
        format!("{name} may write; `generate --include-writes` drafts cases that make their own data")
    }
}
