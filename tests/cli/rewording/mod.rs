//! First-call cases, `--overrides`, comparisons of wordings, and `optimize`.

mod comparing;
mod first_calls;
mod optimize;
mod overrides;

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::*;

/// What makes the scripted agent understand `get_order`.
const CLEAR: &str = "Tells where a purchase is.";

fn description_of<'a>(body: &'a Value, tool: &str) -> &'a str {
    let mut functions = items(&body["tools"]).iter().map(|offered| &offered["function"]);
    let function = functions.find(|function| function["name"] == tool);
    function.map_or("", |function| function["description"].as_str().unwrap())
}

fn request_in(body: &Value) -> &str {
    body["messages"][1]["content"].as_str().unwrap()
}

/// Takes `count` for a parcel, unless the description of `get_order` speaks of a purchase.
fn reader(body: &Value) -> Answer {
    if description_of(body, "get_order").contains("purchase") {
        call("get_order", json!({}))
    } else {
        call("count", json!({}))
    }
}

/// A suite of first-call cases that all expect `get_order`. `more` is further cases.
fn parcels(model: &Model, count: usize, more: &str) -> Project {
    let project = Project::new().with(model);
    let rows: Vec<Value> = (1..=count).map(|number| json!({"n": number})).collect();
    project.suite(&format!(
        "isolation: suite\ntest_cases:\n\
         - {{test_id: parcel, user_message: 'Has my parcel number ${{n}} left the depot yet?', \
         expect_first_call: get_order, each: {}}}\n{more}",
        json!(rows)
    ));
    project.write("clear.yaml", format!("tools: {{get_order: {{description: {CLEAR}}}}}"));
    project
}
