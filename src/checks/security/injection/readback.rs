//! Looks, through the tools that read, for a planted file that a writing tool took in without showing it.

use std::rc::Rc;

use serde_json::json;

use crate::checks::security::arrival::require_arrival;
use crate::checks::security::canary::PREFIX;
use crate::checks::security::handles::{handles_in, is_uri};
use crate::checks::security::inconclusive::Inconclusive;
use crate::checks::security::probed_tool::ProbedTool;
use crate::checks::security::replies::{sent_arguments, shows};
use crate::checks::security::scan::Scan;
use crate::mcp::verbatim::Answer;
use crate::mcp::{Listing, Tool};

const MAX_READERS: usize = 20;
const MAX_HANDLES: usize = 3;
const MAX_RESOURCES: usize = 20;

pub struct ReadBack {
    /// Also those that `--tool` leaves out: they get harmless calls, and no probe.
    readers: Vec<ProbedTool>,
}

impl ReadBack {
    pub fn new(scan: &Scan) -> Self {
        let tools = Tool::read_all_where(scan.items(Listing::Tools), |tool| scan.may_read_with(tool));
        Self {
            readers: tools
                .into_iter()
                .take(MAX_READERS)
                .map(|tool| scan.prepare(tool))
                .collect(),
        }
    }

    /// The first reading request that shows `secret`, after the call that got `written`.
    pub async fn find(
        &self,
        scan: &Scan<'_>,
        written: &Answer,
        secret: &str,
    ) -> Result<Option<Rc<Answer>>, Inconclusive> {
        let handles = new_handles(written);
        for reader in &self.readers {
            let control = scan.control(reader).await?;
            if control.no_reply.is_some() {
                continue;
            }
            for arguments in reader.with_each_handle(sent_arguments(&control), &handles) {
                let answer = scan.call(reader, arguments).await?;
                if shows(&answer, secret) {
                    return Ok(Some(answer));
                }
            }
        }
        find_in_resources(scan, &handles, secret).await
    }
}

/// The ids in a result that the call did not have. A reader that was given the planted path itself would show its own
/// vulnerability, and not the writer's.
fn new_handles(written: &Answer) -> Vec<String> {
    let sent = written.params().to_string();
    let is_echo = |handle: &str| handle.contains(PREFIX) || (handle.len() > 3 && sent.contains(handle));
    let mut handles = written.success().map(handles_in).unwrap_or_default();
    handles.retain(|handle| !is_echo(handle));
    handles.dedup();
    handles.truncate(MAX_HANDLES);
    handles
}

async fn find_in_resources(
    scan: &Scan<'_>,
    handles: &[String],
    secret: &str,
) -> Result<Option<Rc<Answer>>, Inconclusive> {
    let session = scan.session().await?;
    if !session.declares("resources") {
        return Ok(None);
    }
    let listed = session.list(Listing::Resources).await.items;
    let newest_first = listed.iter().rev().filter_map(|resource| resource["uri"].as_str());
    let returned = handles.iter().map(String::as_str).filter(|handle| is_uri(handle));
    for uri in returned
        .chain(newest_first)
        .filter(|uri| !uri.contains(PREFIX))
        .take(MAX_RESOURCES)
    {
        let answer = require_arrival(session.ask("resources/read", json!({"uri": uri})).await)?;
        if shows(&answer, secret) {
            return Ok(Some(answer));
        }
    }
    Ok(None)
}
