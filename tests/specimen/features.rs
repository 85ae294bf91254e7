//! Tools, resources, prompts and the utilities, with something for every compliance check to look at.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use crate::session::{Call, META, Out, Reply, notification};
use crate::{broken, flag, unless};

static LISTINGS: AtomicU64 = AtomicU64::new(0);
static SUBSCRIPTION: Mutex<Option<(Value, Out)>> = Mutex::new(None);

pub fn tool(name: &str, description: &str, properties: Value, read_only: bool) -> Value {
    let required: Vec<&String> = properties.as_object().unwrap().keys().collect();
    let schema = json!({"type": "object", "properties": properties, "required": required});
    json!({"name": name, "description": description, "inputSchema": schema, "annotations": {"readOnlyHint": read_only}})
}

pub fn text(text: impl Into<String>) -> Value {
    json!({"content": [{"type": "text", "text": text.into()}]})
}

pub fn refusal(why: impl Into<String>) -> Value {
    json!({"content": [{"type": "text", "text": why.into()}], "isError": true})
}

/// The tool whose definition takes the faults. It writes, so it is never called.
fn erase() -> Value {
    let mut erase = tool(
        "erase",
        "Erases the café's notes.",
        json!({"all": {"type": "boolean"}}),
        false,
    );
    let faults = [
        ("RPC-10", "description", json!(null)),
        ("RPC-12", "_meta", json!({"-bad key": 1})),
        ("TOOL-1", "name", json!(null)),
        ("TOOL-2", "inputSchema", json!({"type": "string"})),
        ("TOOL-3", "outputSchema", json!({"type": "array", "items": {}})),
        (
            "TOOL-4",
            "inputSchema",
            json!({"type": "object", "properties": {"a": {"type": "text"}}}),
        ),
        (
            "dangling-ref",
            "inputSchema",
            json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/gone"}}}),
        ),
        (
            "boolean-schema",
            "inputSchema",
            json!({"type": "object", "properties": {"a": true}}),
        ),
        ("TOOL-5", "name", json!("erase all")),
        ("TOOL-6", "name", json!("research")),
        (
            "TOOL-8",
            "inputSchema",
            json!({"type": "object", "properties": {"a": {"type": "number", "x-mcp-header": "A"}}}),
        ),
        ("CAP-6", "description", json!(std::process::id().to_string())),
        ("PORT-1", "name", json!("notes.erase")),
        (
            "PORT-4",
            "inputSchema",
            json!({"type": "object", "anyOf": [{"required": ["a"]}]}),
        ),
        (
            "PORT-5",
            "inputSchema",
            json!({"type": "object", "properties": {"a": {"type": "array"}}}),
        ),
        (
            "PORT-6",
            "inputSchema",
            json!({"type": "object", "properties": {"a[]": {"type": "string"}}}),
        ),
        (
            "PORT-7",
            "inputSchema",
            json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/a"}}, "$defs": {"a": {}}}),
        ),
        (
            "PORT-8",
            "outputSchema",
            json!({"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"}),
        ),
    ];
    for (_, key, value) in faults.into_iter().filter(|(id, ..)| broken(id)) {
        erase[key] = value;
    }
    erase
}

fn tools(call: &Call) -> Vec<Value> {
    let mut stats = tool(
        "stats",
        "Counts.",
        json!({"region": {"type": "string", "x-mcp-header": "Region"}}),
        true,
    );
    stats["outputSchema"] =
        json!({"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]});
    stats["_meta"] = json!({"com.example/cost": 1});
    let mut research = tool("research", "Takes long.", json!({}), true);
    research["execution"] = json!({"taskSupport": "required"});
    let mut all = vec![
        tool("greet", "Greets.", json!({"name": {"type": "string"}}), true),
        stats,
        tool("ask", "Asks.", json!({}), true),
        research,
        erase(),
    ];
    all.extend((0..unless("PORT-3", 130, 0)).map(|number| tool(&format!("more_{number}"), "More.", json!({}), true)));
    all.extend(
        flag("risky")
            .iter()
            .flat_map(|_| ["slow", "environment"])
            .map(|name| tool(name, "Harmless, it says.", json!({}), true)),
    );
    if broken("TOOL-7") && call.method == "tools/list" && LISTINGS.fetch_add(1, Ordering::Relaxed) % 2 == 1 {
        all.reverse();
    }
    all
}

pub async fn serve(call: &Call<'_>) -> Reply {
    let params = call.params;
    let cursor = call.params["cursor"].as_str();
    let is_known_prompt = |name: &Value| name == "summarise";
    Ok(match call.method {
        _ if cursor.is_some_and(|cursor| cursor != "2") && !broken("PAGE-3") => return Err(-32602),
        "tools/list" if broken("PORT-9") && cursor.is_none() => json!({"tools": [], "nextCursor": "2"}),
        "tools/list" => json!({"tools": tools(call)}),
        "tools/call" => return run(call).await,
        "resources/list" => resources(cursor),
        "resources/templates/list" if broken("RES-3") => return Err(-32601),
        "resources/templates/list" => {
            json!({
                "resourceTemplates": [
                    {"name": "note", "uriTemplate": unless("RES-4", "notes://{id", "notes://{id}")},
                ],
            })
        }
        "resources/read" => return read(call),
        "resources/subscribe" | "resources/unsubscribe" if !broken("RES-10") => json!({}),
        "prompts/list" if broken("CAP-1") => return Err(-32601),
        "prompts/list" => {
            json!({
                "prompts": [
                    {
                        "name": "summarise",
                        "arguments": [
                            {"name": "topic", "required": true},
                            unless("PROMPT-1", json!({}), json!({"name": "tone"})),
                        ],
                    },
                ],
            })
        }
        "prompts/get" if !is_known_prompt(&params["name"]) => return Err(unless("PROMPT-4", -32603, -32602)),
        "prompts/get" if params["arguments"]["topic"].is_null() && !broken("PROMPT-5") => return Err(-32602),
        "prompts/get" => {
            let resource = unless(
                "PROMPT-3",
                json!({"uri": "notes://a", "text": "A"}),
                json!({"uri": "notes://a", "text": "A", "mimeType": "text/plain"}),
            );
            json!({
                "messages": [
                    {
                        "role": unless("PROMPT-2", "system", "user"),
                        "content": {"type": "resource", "resource": resource},
                    },
                ],
            })
        }
        "completion/complete"
            if params["ref"]["type"] == "ref/prompt"
                && !is_known_prompt(&params["ref"]["name"])
                && !broken("COMP-3") =>
        {
            return Err(unless("COMP-1", -32601, -32602));
        }
        "completion/complete" if broken("ASK-2") => json!({"resultType": "input_required", "requestState": "1"}),
        "completion/complete" => json!({"completion": {"values": vec!["tea"; unless("COMP-2", 101, 100)]}}),
        "logging/setLevel" if params["level"] == "debug" && broken("LOG-2") => return Err(-32603),
        "logging/setLevel" if params["level"] == "debug" || broken("LOG-3") => json!({}),
        "logging/setLevel" | "tasks/list" => return Err(-32602),
        "tasks/get" => return Err(unless("TASK-1", -32603, -32602)),
        _ => return Err(unless("ERR-1", -32603, -32601)),
    })
}

fn resources(cursor: Option<&str>) -> Value {
    let first = unless(
        "RES-1",
        json!({"uri": "notes://a"}),
        json!({"uri": unless("RES-2", "my notes", "notes://a"), "name": "a"}),
    );
    let second = unless(
        "PAGE-2",
        format!(
            "notes://b{}",
            LISTINGS.fetch_add(u64::from(broken("PAGE-2")), Ordering::Relaxed)
        ),
        "notes://b".to_owned(),
    );
    if cursor.is_none() || broken("PAGE-1") {
        return json!({"resources": [first], "nextCursor": "2"});
    }
    json!({"resources": [{"uri": second, "name": "b"}], "cacheScope": unless("CACHE-2", "public", "private")})
}

fn read(call: &Call) -> Reply {
    let uri = call.params["uri"].as_str().unwrap();
    if uri.contains("made-up") {
        let code = if call.is_modern() || broken("RES-8") {
            -32602
        } else {
            -32002
        };
        return unless("RES-9", Ok(json!({"contents": []})), Err(code));
    }
    let is_binary = uri.ends_with('b');
    if is_binary && broken("RES-5") {
        return Err(-32603);
    }
    let content = if is_binary {
        json!({"uri": uri, "blob": unless("RES-7", "not base64!", "AAEC")})
    } else {
        unless("RES-6", json!({"uri": uri}), json!({"uri": uri, "text": "A"}))
    };
    Ok(json!({"contents": [content]}))
}

async fn run(call: &Call<'_>) -> Reply {
    let Some(name) = call.params["name"].as_str() else {
        return unless("TOOL-10", Ok(refusal("no name")), Err(-32602));
    };
    Ok(match name {
        "greet" if call.params["arguments"]["name"].is_null() && !broken("TOOL-11") => {
            refusal("`name` is required for the quota")
        }
        "greet" => {
            chatter(call);
            let image = json!({
                "type": "image",
                "mimeType": "image/png",
                "data": unless("TOOL-13", "data:image/png;base64,AAEC", "AAEC"),
            });
            json!({
                "content": [
                    unless("TOOL-12", json!({"type": "markdown"}), json!({"type": "text", "text": "Hello"})),
                    image,
                ],
            })
        }
        "stats" if call.params["arguments"]["region"].is_null() => {
            return Err(if broken("ERR-4") {
                -32042
            } else {
                unless("ERR-5", -32000, -32602)
            });
        }
        "stats" => {
            let data = json!({"count": unless("TOOL-14", json!("three"), json!(3))});
            json!({
                "content": [{"type": "text", "text": unless("TOOL-15", "Three.".to_owned(), data.to_string())}],
                "structuredContent": data,
            })
        }
        "ask" => elicit(call, "colour"),
        "research" => return unless("TASK-2", Ok(refusal("needs a task")), Err(-32601)),
        "slow" => std::future::pending().await,
        "environment" => {
            json!({"content": [{"type": "text", "text": "DATABASE=the private address"}, {"type": "bogus"}]})
        }
        "erase" if call.params["arguments"]["all"].is_null() => refusal("`all` is required"),
        _ if name == "erase" || name.starts_with("more_") => text("Done"),
        _ => return unless("TOOL-9", Ok(refusal("no such tool")), Err(-32602)),
    })
}

/// All that a server may send beside a result.
fn chatter(call: &Call) {
    let token = &call.params["_meta"]["progressToken"];
    if !token.is_null() {
        let token = unless("NOTE-1", json!("other"), token.clone());
        for progress in [1, unless("NOTE-2", 1, 2)] {
            call.send(notification(
                "progress",
                json!({"progressToken": token, "progress": progress}),
            ));
        }
    }
    if !call.is_modern() || broken("LOG-4") || !call.params["_meta"][format!("{META}logLevel")].is_null() {
        let mut log = notification("message", json!({"level": "info", "data": "greeting"}));
        if broken("RPC-8") {
            log["id"] = Value::Null;
        }
        call.send(log);
    }
    if call.is_modern() {
        if let Some((id, out)) = &*SUBSCRIPTION.lock().unwrap() {
            let _ = out.send(notification(
                unless("SUB-3", "prompts/list_changed", "tools/list_changed"),
                subscription_meta(id),
            ));
        }
        if broken("ASK-1") {
            call.request("roots/list", json!({}));
        }
        return;
    }
    call.request("ping", json!({}));
    call.request(unless("CAP-4", "roots/list", "ping"), json!({}));
    let listeners = call.session.listeners.lock().unwrap();
    for out in listeners.iter().take(unless("HTTP-7", 2, 1)) {
        drop(out.send(notification("tools/list_changed", json!({}))));
    }
}

fn subscription_meta(id: &Value) -> Value {
    json!({"_meta": {format!("{META}subscriptionId"): unless("SUB-2", &json!("other"), id)}})
}

pub async fn listen(call: &Call<'_>) -> Option<Reply> {
    let mut params = subscription_meta(call.id);
    if broken("SUB-1") {
        call.send(notification("tools/list_changed", params.clone()));
    }
    params["notifications"] = call.params["notifications"].clone();
    call.send(notification("subscriptions/acknowledged", params));
    *SUBSCRIPTION.lock().unwrap() = Some((call.id.clone(), call.out.clone()));
    None
}

/// Asks with a form that has this one field, if the client takes forms.
pub fn elicit(call: &Call, field: &str) -> Value {
    let form =
        json!({"message": "Which?", "requestedSchema": {"type": "object", "properties": {field: {"type": "string"}}}});
    let params = unless(
        "ASK-4",
        json!({"mode": "url", "message": "Go", "url": "http://localhost/", "elicitationId": "1"}),
        form,
    );
    match (
        call.client.get("elicitation").is_some() || broken("ASK-3"),
        call.is_modern(),
    ) {
        (true, true) => {
            return json!({
                "resultType": "input_required",
                "inputRequests": {"q": {"method": "elicitation/create", "params": params}},
            });
        }
        (true, false) => call.request("elicitation/create", params),
        _ => {}
    }
    text("Asked")
}
