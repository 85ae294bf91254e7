//! What the conformance suite starts as its client: it writes a suite for the scenario, and runs the binary on it.

use std::process::Command;

use serde_json::{Value, json};

fn main() {
    let setting = |name: &str| std::env::var(name).unwrap_or_default();
    let scenario = setting("MCP_CONFORMANCE_SCENARIO");
    let folder = tempfile::tempdir().unwrap();
    let context: Value = serde_json::from_str(&setting("MCP_CONFORMANCE_CONTEXT")).unwrap_or_default();
    let mut server = json!({"url": std::env::args().next_back()});
    if scenario.starts_with("auth/") {
        let document = "https://conformance-test.local/client-metadata.json";
        server["oauth"] = json!({
            "client_id": context["client_id"],
            "client_secret": context["client_secret"],
            "client_metadata_url": document,
        });
    }
    let run = |steps: Vec<Value>| {
        // Teardown steps go on after a failure, and some scenarios answer with errors on purpose.
        let suite = json!({
            "suite_id": "s",
            "name": "S",
            "server": server,
            "test_cases": [{"test_id": "c", "steps": [{"list": "tools"}], "teardown": steps}],
        });
        std::fs::write(folder.path().join("s.json"), suite.to_string()).unwrap();
        let output = Command::new(setting("MCP_T"))
            .args(["run", "s.json", "--json", "--login"])
            .current_dir(&folder)
            .env("HOME", folder.path())
            .output()
            .unwrap();
        let stored: Value = serde_json::from_slice(&output.stdout).unwrap();
        println!("{}{}", stored["results"][0]["message"], stored["errors"]);
        stored["results"][0]["trials"][0]["steps"][0]["result"]["tools"]
            .as_array()
            .cloned()
    };
    let Some(tools) = run(Vec::new()) else { return };
    let call = |name: &Value, arguments: Value| json!({"call": name, "with": arguments, "answer": "accept"});
    let mut steps: Vec<Value> = match context["toolCalls"].as_array() {
        Some(calls) => calls
            .iter()
            .map(|given| call(&given["name"], given["arguments"].clone()))
            .collect(),
        None => tools
            .iter()
            .map(|tool| call(&tool["name"], sample_arguments(&tool["inputSchema"])))
            .collect(),
    };
    if scenario == "http-standard-headers" {
        steps.extend([
            json!({"list": "resources", "save": {"uri": "$.data[0].uri"}}),
            json!({"read": "${uri}"}),
            json!({"list": "prompts", "save": {"prompt": "$.data[0].name"}}),
            json!({"prompt": "${prompt}"}),
        ]);
    }
    run(steps);
}

fn sample_arguments(schema: &Value) -> Value {
    let sample = |field: &Value| {
        if field["type"] == "number" || field["type"] == "integer" {
            json!(2)
        } else {
            json!("x")
        }
    };
    schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, field)| (name.clone(), sample(field)))
        .collect()
}
