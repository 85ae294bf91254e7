//! Every frame of a run, redacted, as JSON lines.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use crate::mcp::Tap;
use crate::util::{UserError, secrets};

const FORMAT_VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {error}", path.display())]
pub struct TraceError {
    path: PathBuf,
    error: io::Error,
}

impl UserError for TraceError {}

pub struct Trace(Arc<File>);

impl Trace {
    pub fn create(path: &Path) -> Result<Self, TraceError> {
        let failed = |error| TraceError {
            path: path.to_owned(),
            error,
        };
        let mut file = File::create(path).map_err(failed)?;
        writeln!(file, "{}", json!({"format_version": FORMAT_VERSION})).map_err(failed)?;
        Ok(Self(Arc::new(file)))
    }

    pub(super) fn tap(&self, suite_id: &str, test_id: &str, server: &str, identity: Option<String>) -> Tap {
        let file = self.0.clone();
        let origin = json!({"suite_id": suite_id, "test_id": test_id, "server_name": server, "identity": identity});
        Arc::new(move |sent, frame| {
            let mut line = origin.clone();
            line["timestamp"] = jiff::Timestamp::now().to_string().into();
            line["direction"] = if sent { "sent" } else { "received" }.into();
            line["frame"] = serde_json::from_str::<Value>(frame).unwrap_or_else(|_| frame.into());
            if let Err(error) = (&*file).write_all(format!("{}\n", secrets::redacted_document(line)).as_bytes()) {
                tracing::error!(%error, "a frame is missing from the trace");
            }
        })
    }
}
