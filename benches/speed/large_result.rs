//! One very large result. Ten times 50 MB is more than a message may be, so the other size is a tenth.

use serde_json::json;

use crate::measure::{self, at_most};
use crate::server;

pub fn peak_memory() -> bool {
    let project = server::project(1);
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
            is_met &= at_most(&format!("MB for {mb} MB of {kind}"), cost.mb(), 139.0);
        }
    }
    is_met
}
