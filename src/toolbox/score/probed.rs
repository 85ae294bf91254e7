//! What is scored by asking the server. Only tools that read are called.

use serde_json::{Value, json};

use super::measure::{Loss, Measure, NotMeasured, Rule, Scale, Subject, apply_rules};
use crate::mcp::{McpError, Tool};
use crate::record::McpCall;
use crate::servers::{Connection, ServerInventory};
use crate::util::json::sample;

const MAX_TOOLS: usize = 5;
const ROUNDS: usize = 5;

const REQUEST_MILLISECONDS: Scale = Scale {
    good: 100.0,
    bad: 5000.0,
};
const REQUESTS_SHARE: f64 = 0.7;
const START_SECONDS: Scale = Scale { good: 2.0, bad: 20.0 };
const START_SHARE: f64 = 0.3;

fn reading_tools(inventory: &ServerInventory) -> impl Iterator<Item = &Tool> {
    let policy = &inventory.server.policy;
    inventory
        .tools
        .iter()
        .filter(|tool| policy.only_reads(tool) && policy.admits(&tool.name).is_ok())
}

fn needs_arguments(tool: &Tool) -> bool {
    sample::required(tool.input_schema()).next().is_some()
}

/// Calls tools without their required arguments.
pub async fn error_handling(connection: &Connection, inventory: &ServerInventory) -> Measure {
    if let Some(error) = connection.death().await {
        return Err(error.into());
    }
    let mut refusing = Vec::new();
    let mut explaining = Vec::new();
    for tool in reading_tools(inventory)
        .filter(|tool| needs_arguments(tool))
        .take(MAX_TOOLS)
    {
        let refusal = connection
            .call(&tool.name, json!({}))
            .await
            .ok()
            .filter(McpCall::is_error);
        let explains = refusal
            .as_ref()
            .is_some_and(|refusal| names_required_argument(refusal, tool));
        refusing.push(Subject {
            name: tool.name.clone(),
            keeps_rule: refusal.is_some(),
        });
        explaining.push(Subject {
            name: tool.name.clone(),
            keeps_rule: explains,
        });
    }
    let rules = [
        Rule {
            share: 60.0,
            subjects: refusing,
            problem: "tools do not refuse a call that lacks required arguments",
            fix: "Validate arguments, and answer with `isError`.",
        },
        Rule {
            share: 40.0,
            subjects: explaining,
            problem: "tools do not name the missing argument",
            fix: "Say in the error what is missing, so that a model can correct itself.",
        },
    ];
    apply_rules(&rules).ok_or(NotMeasured::NoToolToMisuse)
}

fn names_required_argument(refusal: &McpCall, tool: &Tool) -> bool {
    let said = format!("{} {}", refusal.text(), json!(refusal.error)).to_lowercase();
    sample::required(tool.input_schema()).any(|name| said.contains(&name.to_lowercase()))
}

pub async fn speed(connection: &Connection, inventory: &ServerInventory, start_seconds: f64) -> Measure {
    let mut medians = Vec::new();
    for tool in reading_tools(inventory)
        .filter(|tool| !needs_arguments(tool))
        .take(MAX_TOOLS)
    {
        let params = json!({"name": tool.name, "arguments": {}});
        medians.push((
            tool.name.as_str(),
            median_milliseconds(connection, "tools/call", params).await?,
        ));
    }
    medians.push((
        "tools/list",
        median_milliseconds(connection, "tools/list", json!({})).await?,
    ));

    let share_of_each = REQUESTS_SHARE / medians.len() as f64;
    let mut losses = Vec::new();
    for (name, milliseconds) in medians {
        if let Some(lost) = REQUEST_MILLISECONDS.lost_share(milliseconds) {
            losses.push(Loss {
                points: share_of_each * lost,
                problem: format!("`{name}` takes {milliseconds:.0} ms"),
                fix: "Cache or trim what it does; `mcp-t bench` measures a tool.".to_owned(),
            });
        }
    }
    if let Some(lost) = START_SECONDS.lost_share(start_seconds) {
        losses.push(Loss {
            points: START_SHARE * lost,
            problem: format!("it takes {start_seconds:.1} s to start and connect"),
            fix: "Put slow work off until a tool needs it.".to_owned(),
        });
    }
    Ok(losses)
}

async fn median_milliseconds(connection: &Connection, method: &str, params: Value) -> Result<f64, McpError> {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        times.push(connection.ask(method, params.clone()).await?.ms);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[ROUNDS / 2])
}
