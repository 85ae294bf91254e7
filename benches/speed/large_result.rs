//! One very large result. Ten times 50 MB is more than a message may be, so the other size is a tenth.

use serde_json::json;

use crate::measure::{self, at_most};
use crate::server;
use crate::support::Project;

const MB_PER_MIB: f64 = 1.048_576;

pub fn peak_memory() -> bool {
    let project = Project::empty().server(&json!({"command": server::command(1)}).to_string());
    let mut is_met = true;
    for (kind, unit) in [
        ("plain text", "tea "),
        ("lines with quotes", "{\"item\": \"green tea\", \"count\": 2}\n"),
    ] {
        for mb in [5, 50] {
            let with = json!({"bytes": mb * 1_000_000, "of": unit});
            let step = json!({"call": "echo", "with": with, "expect": [{"contains": "Echo"}]});
            project.suite(&format!("test_cases: [{{test_id: c, steps: [{step}]}}]"));
            let cost = measure::mcp_t(&project, "run s fx");
            is_met &= at_most(&format!("MB for {mb} MB of {kind}"), cost.mib * MB_PER_MIB, 139.0);
        }
    }
    is_met
}
