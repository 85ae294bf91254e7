//! A server's tools as the values of a template.

use serde_json::{Value, json};

use super::ids::{first_free, slug};
use super::server_choice::ServerChoice;
use crate::mcp::verbatim::FOREIGN_ORIGIN;
use crate::record::Effect;
use crate::servers::ServerInventory;
use crate::suite::Caller;
use crate::suite::file::{Problems, Variables, literal_json};
use crate::util::json::sample::{self, Sampler};
use crate::util::text;

const MAX_DESCRIPTION_CHARS: usize = 200;

/// Lists the tools that the server's file does not deny, and calls none of them.
pub async fn of_server(written: &str, variables: &Variables) -> Result<Vec<Value>, Problems> {
    let Some(server) = ServerChoice::given(Some(written), &[], variables)? else {
        return Ok(Vec::new());
    };
    let inventory = ServerInventory::of(&server.file, &Caller::default(), variables).await?;
    let policy = &inventory.server.policy;
    let mut tools: Vec<Value> = Vec::new();
    for tool in inventory.tools.iter().filter(|tool| !policy.deny.includes(&tool.name)) {
        let arguments = literal_json(Sampler::new(tool.input_schema(), FOREIGN_ORIGIN).arguments());
        let reads = policy.classify_call(tool, &arguments).effect == Effect::Reads;
        let mut values = literal_json(json!({
            "id": first_free(&slug(&tool.name), |id| tools.iter().all(|earlier| earlier["id"] != id)),
            "name": tool.name,
            "pattern": globset::escape(&tool.name),
            "description": text::excerpt(tool.description(), MAX_DESCRIPTION_CHARS),
            "is_for_agents": policy.shows(tool),
            "reads": reads,
            "is_ready": reads && sample::properties(tool.input_schema()).next().is_none() && arguments == json!({}),
        }));
        values["arguments"] = arguments.to_string().into();
        tools.push(values);
    }
    Ok(tools)
}
