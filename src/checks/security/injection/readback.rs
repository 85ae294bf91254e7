//! Looks, through the tools that read, for a planted file that a writing tool took in without showing it.

use std::rc::Rc;

use serde_json::json;

use crate::checks::security::arrival::telling;
use crate::checks::security::canary::PREFIX;
use crate::checks::security::handles::handles_in;
use crate::checks::security::notes::Inconclusive;
use crate::checks::security::probed_tool::{ProbedTool, shows};
use crate::checks::security::scan::Scan;
use crate::mcp::{Listing, Tool};
use crate::servers::probe::Answer;

const MAX_READERS: usize = 20;
const MAX_HANDLES: usize = 3;
const MAX_RESOURCES: usize = 20;

pub struct ReadBack {
    /// Also those that `--tool` leaves out: they get harmless calls, and no probe.
    readers: Vec<ProbedTool>,
}

impl ReadBack {
    pub fn new(scan: &Scan) -> Self {
        let may_read = |tool: &Tool| scan.only_reads(tool) && scan.bar(tool).is_none();
        let tools = Tool::read_all_where(scan.items(Listing::Tools), may_read);
        Self { readers: tools.into_iter().take(MAX_READERS).map(|tool| ProbedTool::new(tool, scan)).collect() }
    }

    /// The first reading request that shows `secret`, after the call that got `written`.
    pub async fn find(
        &self,
        scan: &Scan<'_>,
        written: &Answer,
        secret: &str,
    ) -> Result<Option<Rc<Answer>>, Inconclusive> {
        let mut handles = written.success().map(handles_in).unwrap_or_default();
        // A reader that was given the planted path itself would show its own fault, and not the writer's.
        let sent = written.params().to_string();
        let is_echo = |handle: &str| handle.contains(PREFIX) || handle.len() > 3 && sent.contains(handle);
        handles.retain(|handle| !is_echo(handle));
        handles.dedup();
        handles.truncate(MAX_HANDLES);
        for reader in &self.readers {
            let control = reader.control(scan).await?;
            if control.cut.is_some() {
                continue;
            }
            for arguments in reader.with_each_handle(&control.params()["arguments"], &handles) {
                let answer = scan.call(reader.name(), arguments).await?;
                if shows(&answer, secret) {
                    return Ok(Some(answer));
                }
            }
        }
        let session = scan.session().await?;
        if !session.declares("resources") {
            return Ok(None);
        }
        let listed = session.list(Listing::Resources).await.items;
        let listed_uris = listed.iter().rev().filter_map(|resource| resource["uri"].as_str());
        let returned_uris = handles.iter().map(String::as_str).filter(|handle| handle.contains("://"));
        for uri in returned_uris.chain(listed_uris).filter(|uri| !uri.contains(PREFIX)).take(MAX_RESOURCES) {
            let answer = telling(session.ask("resources/read", json!({"uri": uri})).await)?;
            if shows(&answer, secret) {
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }
}
