//! The `run` step.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::process::{self, Launch};
use crate::record::{Failure, View};
use crate::util::text;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn run(launch: &Launch, timeout: Option<Duration>) -> Result<View, Failure> {
    let limit = timeout.unwrap_or(DEFAULT_TIMEOUT);
    let started = Instant::now();
    let Ok(ran) = tokio::time::timeout(limit, process::run_to_end(launch)).await else {
        return Err(Failure::failed(format!(
            "it timed out after {} (`timeout`)",
            text::duration(limit)
        )));
    };
    let output = ran.map_err(Failure::error)?;
    let complaint = if output.stderr.trim().is_empty() {
        &output.stdout
    } else {
        &output.stderr
    };
    let error =
        (output.code != 0).then(|| json!({"kind": "command", "code": output.code, "message": complaint.trim()}));
    let text = output.stdout.trim_end_matches(['\n', '\r']).to_owned();
    let result = json!({"exit_code": output.code, "stdout": output.stdout, "stderr": output.stderr});
    Ok(View::new(text, None, result, started.elapsed()).with_error(error))
}
