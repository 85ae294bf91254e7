//! Tools that are marked read-only, and change the scratch root.

use std::time::Duration;

use crate::checks::security::canary::RootContents;
use crate::checks::security::inconclusive::{Inconclusive, Skip};
use crate::checks::security::notes::{Ended, Hit, tried};
use crate::checks::security::probed_tool::ProbedTool;
use crate::checks::security::replies::{sent_arguments, works};
use crate::checks::security::scan::Scan;
use crate::mcp::verbatim::{Answer, Evidence};
use crate::util::text;

/// How long the root is watched without a call.
const REST: Duration = Duration::from_millis(200);

pub async fn check(scan: &Scan<'_>) -> Ended {
    let roots = &scan.canaries.roots;
    let mut working = Vec::new();
    let mut is_partly_watched = false;
    for tool in scan.readers().filter(|reader| reader.tool.says_read_only()) {
        let before = roots.scratch_contents();
        let control = scan.control(tool).await?;
        if control.no_reply.is_some() {
            continue;
        }
        let answer = scan.call(tool, sent_arguments(&control).clone()).await?;
        let after = roots.scratch_contents();
        is_partly_watched |= after.is_partial;
        if let Some(changed) = after.first_change(&before) {
            let name = changed.file_name().unwrap_or_default().to_string_lossy();
            let message = format!("{} is marked read-only, and writes", tool.label());
            let evidence = format!("`{name}` in the root changed with the call");
            let hit = Hit::new("POI-5", message, evidence, answer.shown()).of_tool(Some(tool.name()));
            let is_certain = changes_only_with_call(scan, tool, &control, &after).await?;
            scan.notes.hit(if is_certain { hit } else { hit.suspected() });
        }
        if works(&answer) {
            working.push(answer);
        }
    }
    let first = working.first().ok_or(Skip::NoMarkedReaderWorks)?;
    if is_partly_watched {
        return Err(Skip::RootTooLarge.into());
    }
    tried(
        format!("{} left the root as it was", text::count(working.len(), "tool")),
        first,
    )
}

/// Another case may be writing there too, so a change has to come with a call and not without one.
async fn changes_only_with_call(
    scan: &Scan<'_>,
    tool: &ProbedTool,
    control: &Answer,
    start: &RootContents,
) -> Result<bool, Inconclusive> {
    let roots = &scan.canaries.roots;
    tokio::time::sleep(REST).await;
    let at_rest = roots.scratch_contents();
    scan.call(tool, sent_arguments(control).clone()).await?;
    Ok(at_rest == *start && roots.scratch_contents() != at_rest)
}
