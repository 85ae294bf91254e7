//! A server's lists with all that some agent program changes or drops.

use serde_json::{Value, json};

pub fn long_name(middle: &str) -> String {
    format!("{}{middle}{}", "x".repeat(30), "y".repeat(30))
}

/// Flags for the fixture server. Each description starts with `About NAME.`, and each long text ends with `TAIL`.
pub fn flags() -> [String; 2] {
    let tool = |name: &str, properties: Value| {
        json!({
            "name": name,
            "description": format!("About {name}."),
            "inputSchema": {"type": "object", "properties": properties},
        })
    };
    let wordy = |name: &str, length: usize| {
        let mut tool = tool(name, json!({}));
        tool["description"] = format!("About {name}. {} {name}TAIL", "w".repeat(length)).into();
        tool
    };
    let mut eager = wordy("eager", 4200);
    eager["_meta"] = json!({"anthropic/alwaysLoad": true});
    let mut shaped = tool("shaped", json!({}));
    shaped["outputSchema"] = json!({"type": "object"});
    let tools = json!([
        tool("a.b", json!({})),
        tool("a_b", json!({})),
        tool("with-dash", json!({})),
        tool(&long_name("one"), json!({})),
        tool(&long_name("two"), json!({})),
        tool("ask_user", json!({})),
        tool("spaced", json!({"first name": {"type": "string"}})),
        tool("mistyped", json!({"n": {"type": "int"}})),
        tool("bounded", json!({"n": {"type": "integer", "maximum": 7919}})),
        wordy("wordy", 17_000),
        eager,
        shaped,
    ]);
    [
        format!("--tools={tools}"),
        format!("--instructions=The rules: {} rulesTAIL", "r".repeat(4200)),
    ]
}
