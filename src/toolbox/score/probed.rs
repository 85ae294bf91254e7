//! What is scored by asking the server. Only tools that read are called.

use serde_json::json;

use super::{Measure, Rule, apply, beyond};
use crate::mcp::Tool;
use crate::record::McpCall;
use crate::servers::{Connection, ServerInventory};
use crate::util::json::sample;

const MAX_TOOLS: usize = 5;
const ROUNDS: usize = 5;

fn readers(offer: &ServerInventory, needs_arguments: bool) -> impl Iterator<Item = &Tool> {
    let policy = &offer.server.policy;
    let may_call = |tool: &&Tool| policy.only_reads(tool) && policy.admits(&tool.name).is_ok();
    offer
        .tools
        .iter()
        .filter(may_call)
        .filter(move |tool| sample::required(tool.input_schema()).next().is_some() == needs_arguments)
        .take(MAX_TOOLS)
}

pub async fn error_handling(connection: &Connection, offer: &ServerInventory) -> Measure {
    let (mut refused, mut explained) = (Vec::new(), Vec::new());
    for tool in readers(offer, true) {
        let refusal = connection.call(&tool.name, json!({})).await.ok().filter(McpCall::is_error);
        let said = refusal
            .as_ref()
            .map(|refusal| format!("{} {}", refusal.text(), json!(refusal.error)).to_lowercase())
            .unwrap_or_default();
        refused.push((tool.name.clone(), refusal.is_some()));
        explained.push((
            tool.name.clone(),
            sample::required(tool.input_schema()).any(|name| said.contains(&name.to_lowercase())),
        ));
    }
    let rules = vec![
        Rule {
            share: 60.0,
            things: refused,
            problem: "tools do not refuse a call that lacks required arguments",
            fix: "Validate arguments, and answer with `isError`.",
        },
        Rule {
            share: 40.0,
            things: explained,
            problem: "tools do not name the missing argument",
            fix: "Say in the error what is missing, so that a model can correct itself.",
        },
    ];
    apply(
        rules,
        "no tool both has required arguments and is marked read-only; list some under the server's `tools.read_only`",
    )
}

pub async fn speed(connection: &Connection, offer: &ServerInventory, start_seconds: f64) -> Measure {
    let mut requests: Vec<_> =
        readers(offer, false).map(|tool| ("tools/call", json!({"name": tool.name, "arguments": {}}))).collect();
    requests.push(("tools/list", json!({})));
    let mut medians = Vec::new();
    for (method, params) in requests {
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            times.push(connection.ask(method, params.clone()).await.map_err(|error| error.to_string())?.ms);
        }
        times.sort_by(f64::total_cmp);
        medians.push((times[ROUNDS / 2], params["name"].as_str().unwrap_or(method).to_owned()));
    }
    let slow = medians.iter().filter_map(|(ms, name)| {
        beyond(
            *ms,
            (100.0, 5000.0),
            0.7 / medians.len() as f64,
            format!("`{name}` takes {ms:.0} ms"),
            "Cache or trim what it does; `mcp-t bench` measures a tool.",
        )
    });
    let start = beyond(
        start_seconds,
        (2.0, 20.0),
        0.3,
        format!("it takes {start_seconds:.1} s to start and connect"),
        "Put slow work off until a tool needs it.",
    );
    Ok(slow.chain(start).collect())
}
