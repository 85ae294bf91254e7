//! The payloads that would be sent. Those of a real run have other random parts, and start from arguments that worked.

use serde_json::Value;

use super::attack::{Attack, Purpose, VALIDATION};
use super::{payloads, sql};
use crate::checks::plan::Planned;
use crate::checks::security::probed_tool::ProbedTool;
use crate::checks::security::scan::Scan;

pub fn plan(scan: &Scan) -> Vec<Planned> {
    let mut planned = Vec::new();
    for tool in scan.tools.iter().filter(|tool| !Purpose::Running.is_of(tool)) {
        for point in &tool.points {
            let harmless = tool.including(point, tool.likeliest_arguments());
            let base = point.text_in(&harmless);
            for payload in payloads::all(scan, tool, point, base) {
                planned.push(call(
                    scan,
                    payload.attack.id(),
                    tool,
                    tool.with(point, &harmless, &payload.text),
                ));
            }
            if Attack::Sql.is_worth_sending(scan, tool, point) {
                for text in sql::examples(tool, base) {
                    planned.push(call(scan, Attack::Sql.id(), tool, tool.with(point, &harmless, &text)));
                }
            }
        }
        if scan.wants(VALIDATION) && !tool.writes {
            for unsound in tool.unsound_calls(tool.likeliest_arguments()) {
                planned.push(call(scan, VALIDATION, tool, unsound.arguments));
            }
        }
    }
    planned
}

fn call(scan: &Scan, id: &'static str, tool: &ProbedTool, arguments: Value) -> Planned {
    Planned {
        id,
        probe: scan
            .options
            .checks()
            .find(|check| check.id == id)
            .map_or("", |check| check.probe),
        tool: Some(tool.name().to_owned()),
        arguments: Some(arguments),
        skipped: None,
        writes: tool.writes,
    }
}
