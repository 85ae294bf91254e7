//! A stdio server that does next to nothing. It is the benchmark's own binary, so that it is optimised too.

use std::io::Write;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::Project;

pub const ROLE: &str = "instant-server";

/// Its command line, with this many tools.
pub fn command(tools: usize) -> Vec<String> {
    vec![
        std::env::current_exe().unwrap().display().to_string(),
        ROLE.to_owned(),
        tools.to_string(),
    ]
}

/// An empty project that has it as its server.
pub fn project(tools: usize) -> Project {
    Project::empty().server(&json!({"command": command(tools)}).to_string())
}

pub fn serve(tools: usize) {
    let mut out = std::io::stdout().lock();
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let Some(id) = request.get("id") else { continue };
        let reply = match result(&request, tools) {
            Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            None => json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}}),
        };
        out.write_all((serde_json::to_string(&reply).unwrap() + "\n").as_bytes())
            .unwrap();
    }
}

/// Takes this many bytes as JSON.
fn padding(unit: &str, bytes: usize) -> String {
    let escaped_bytes = Value::from(unit).to_string().len() - 2;
    unit.repeat(bytes / escaped_bytes)
}

fn result(request: &Value, tools: usize) -> Option<Value> {
    let arguments = &request["params"]["arguments"];
    Some(match request["method"].as_str()? {
        "initialize" => {
            json!({
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "instant", "version": "1"},
            })
        }
        "tools/list" => {
            let schema =
                json!({"type": "object", "properties": {"message": {"type": "string", "description": "What to say."}}});
            let names = std::iter::once("echo".to_owned()).chain((1..tools).map(|n| format!("echo_{n}")));
            let tool = |name| json!({"name": name, "description": "Says the message back.", "inputSchema": schema});
            json!({"tools": names.map(tool).collect::<Value>()})
        }
        "tools/call" => {
            if let Some(ms) = arguments["ms"].as_u64() {
                std::thread::sleep(Duration::from_millis(ms));
            }
            let padding = match arguments["bytes"].as_u64() {
                Some(bytes) => padding(arguments["of"].as_str().unwrap_or("tea "), bytes as usize),
                None => String::new(),
            };
            let text = format!("Echo: {}{padding}", arguments["message"].as_str().unwrap_or_default());
            json!({"content": [{"type": "text", "text": text}]})
        }
        _ => return None,
    })
}
