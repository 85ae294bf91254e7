//! Every frame of a run, redacted, as JSON lines.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::mcp::Tap;
use crate::util::secrets;

const FORMAT_VERSION: u32 = 1;

pub struct Trace(Arc<File>);

impl Trace {
    pub fn create(path: &Path) -> Result<Self, String> {
        let created = File::create(path)
            .and_then(|mut file| writeln!(file, "{}", json!({"format_version": FORMAT_VERSION})).map(|()| file));
        Ok(Self(Arc::new(created.map_err(|error| format!("cannot write {}: {error}", path.display()))?)))
    }

    pub(super) fn tap(&self, test_id: &str, server: &str, identity: Option<String>) -> Tap {
        let (file, origin) = (self.0.clone(), json!({"test_id": test_id, "server_name": server, "identity": identity}));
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
