//! `generate` on a server that shows more values than are held against every parameter.

use serde_json::{Value, json};

use super::parsed;
use crate::support::*;

const KINDS: usize = 12;

/// Each kind has a list of 150 records, and a tool that takes only an id from it.
const SERVER: &str = r#"
import json, sys
tools = json.load(open("tools.json"))
for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "many", "version": "1"}}
    if request["method"] == "tools/list":
        result = {"tools": tools}
    elif request["method"] == "tools/call":
        verb, kind = params["name"].removesuffix("s").split("_")
        records = [{"id": f"{kind}-{number}", "shade": f"{kind} {number}"} for number in range(150)]
        if verb == "get":
            records = [record for record in records if record["id"] == params.get("arguments", {}).get("id")]
        result = {"content": [{"type": "text", "text": json.dumps(records)}], "isError": not records}
    if "id" in request:
        reply = {"error": {"code": -32601, "message": "no"}} if request["method"] == "server/discover" else {"result": result}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"#;

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn each_tool_still_gets_an_id_of_its_own_kind() {
    let kinds: Vec<String> = ('a'..).take(KINDS).map(|letter| format!("{letter}item")).collect();
    let by_id = json!({"type": "object", "required": ["id"], "properties": {"id": {"type": "string"}}});
    let tools_of = |kind: &String| {
        [
            json!({"name": format!("list_{kind}s"), "inputSchema": {"type": "object"}}),
            json!({"name": format!("get_{kind}"), "inputSchema": by_id}),
        ]
    };
    let project = Project::empty().server("command: [python3, server.py]");
    project.write("server.py", SERVER);
    project.write(
        "tools.json",
        kinds.iter().flat_map(tools_of).collect::<Value>().to_string(),
    );
    let found = project.mcp_t("generate fx --id many --json").passed().json;
    assert_eq!(found["summary"]["uncovered"], json!([]));
    let suite = parsed(&project.read("suites/many.yaml"));
    for kind in kinds {
        let is_its_case = |case: &&Value| case["test_id"] == format!("get_{kind}_valid");
        let case = items(&suite["test_cases"]).iter().find(is_its_case).unwrap();
        assert_eq!(case["steps"][0]["with"]["id"], format!("{kind}-0"));
    }
}
