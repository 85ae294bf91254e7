//! Two servers with state and without hints, for which cases are drafted.
//!
//! Usage: stateful helpdesk|library [--state=FILE] [--fault=NAME] [--log=FILE] [--lax]

mod helpdesk;
mod library;

use std::io::{BufRead, Write};

use serde_json::{Value, json};

fn flag(name: &str) -> Option<String> {
    let value = |word: String| {
        Some(
            word.strip_prefix("--")?
                .strip_prefix(name)?
                .trim_start_matches('=')
                .to_owned(),
        )
    };
    std::env::args().find_map(value)
}

fn has_fault(name: &str) -> bool {
    flag("fault").is_some_and(|fault| fault == name)
}

fn tool(name: &str, description: &str, required: &[&str], properties: Value) -> Value {
    let schema = json!({"type": "object", "properties": properties, "required": required});
    json!({"name": name, "description": description, "inputSchema": schema})
}

fn said(text: impl ToString) -> Value {
    json!({"content": [{"type": "text", "text": text.to_string()}]})
}

fn refused(text: impl ToString) -> Value {
    let mut result = said(text);
    result["isError"] = true.into();
    result
}

struct Server {
    tools: Vec<Value>,
    state: Value,
    answer: fn(&mut Value, &str, &Value) -> Value,
}

impl Server {
    fn call(&mut self, params: &Value) -> Value {
        if let Some(path) = flag("log") {
            let mut log = std::fs::File::options().create(true).append(true).open(path).unwrap();
            writeln!(log, "{params}").unwrap();
        }
        let Some(tool) = self.tools.iter().find(|tool| tool["name"] == params["name"]) else {
            return refused("Unknown tool");
        };
        let arguments = params.get("arguments").cloned().unwrap_or(json!({}));
        if let (Err(error), None) = (jsonschema::validate(&tool["inputSchema"], &arguments), flag("lax")) {
            return refused(format!("Invalid input: {error}"));
        }
        let result = (self.answer)(&mut self.state, params["name"].as_str().unwrap(), &arguments);
        if let Some(path) = flag("state") {
            std::fs::write(path, self.state.to_string()).unwrap();
        }
        result
    }
}

fn main() {
    let mut server = match std::env::args().nth(1).as_deref() {
        Some("helpdesk") => Server {
            tools: helpdesk::tools(),
            state: helpdesk::seed(),
            answer: helpdesk::answer,
        },
        Some("library") => Server {
            tools: library::tools(),
            state: library::seed(),
            answer: library::answer,
        },
        other => panic!("there is no server {other:?}"),
    };
    if let Some(stored) = flag("state").and_then(|path| std::fs::read_to_string(path).ok()) {
        server.state = serde_json::from_str(&stored).unwrap();
    }
    for line in std::io::stdin().lock().lines() {
        let request: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let Some(id) = request.get("id") else { continue };
        let mut reply = json!({"jsonrpc": "2.0", "id": id});
        match request["method"].as_str().unwrap_or_default() {
            "initialize" => {
                let info = json!({"name": "stateful", "version": "1"});
                reply["result"] =
                    json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info});
            }
            "tools/list" => reply["result"] = json!({"tools": server.tools}),
            "tools/call" => reply["result"] = server.call(&request["params"]),
            _ => reply["error"] = json!({"code": -32601, "message": "Method not found"}),
        }
        println!("{reply}");
    }
}
