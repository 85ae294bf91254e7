//! A server with one tool, whose answer to one method goes wrong on the wire.
//!
//! `FAULT` in the environment, or the header `x-fault` with a port as the argument, is `METHOD KIND SEED`.

use std::io::Write;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

/// What goes on the wire in place of a reply.
enum Act {
    Frame(Vec<u8>),
    Status(u16, Vec<u8>),
    Hang,
    /// These bytes, with no end of frame, are the last.
    Die(Vec<u8>),
    Frames(Vec<u8>),
    EndlessFrame,
}

fn tool(name: &str) -> Value {
    json!({"name": name, "description": "Looks at the kettle.", "inputSchema": {"type": "object"}})
}

fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

fn act(request: &Value, fault: &str) -> Option<Act> {
    let id = request.get("id")?;
    let method = request["method"].as_str()?;
    let secret = std::env::var("API_TOKEN").unwrap_or_default();
    let bytes = |frame: Value| frame.to_string().into_bytes();
    let reply = |result: Value| bytes(json!({"jsonrpc": "2.0", "id": id, "result": result}));
    let error = |code: i32| bytes(json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": secret}}));
    let result = match method {
        "initialize" => {
            json!({
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "unreliable", "version": "1"},
            })
        }
        "tools/list" => json!({"tools": [tool("look")]}),
        "tools/call" => text("The kettle is on."),
        _ => return Some(Act::Frame(error(-32601))),
    };
    let sound = reply(result.clone());
    let (kind, seed) = match fault.split(' ').collect::<Vec<_>>()[..] {
        [broken, kind, seed] if broken == method => (kind, seed.parse::<usize>().unwrap()),
        _ => return Some(Act::Frame(sound)),
    };
    eprintln!("connecting with {secret}");
    let part = sound[..seed % sound.len()].to_vec();
    let page = request["params"]["cursor"]
        .as_str()
        .map_or(0, |cursor| cursor.parse::<usize>().unwrap());
    let pages = |tools: Value| Act::Frame(reply(json!({"tools": tools, "nextCursor": (page + 1).to_string()})));
    Some(match kind {
        "hang" => Act::Hang,
        "die" => Act::Die(Vec::new()),
        "die-mid-frame" => Act::Die(part),
        "die-with-child" => {
            // It leaves the process group, and keeps the pipes open.
            let mut child = std::process::Command::new(std::env::current_exe().unwrap());
            #[cfg(unix)]
            std::os::unix::process::CommandExt::process_group(&mut child, 0);
            drop(child.arg("child").spawn());
            Act::Die(Vec::new())
        }
        "half-frame" => Act::Frame(part),
        "garbage" => Act::Frame(
            (0..seed % 999)
                .map(|n| (n * n * seed % 251) as u8)
                .chain(secret.bytes())
                .collect(),
        ),
        "deep" => Act::Frame(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{}"#, "[".repeat(100_000)).into_bytes()),
        "other-id" => Act::Frame(bytes(json!({"jsonrpc": "2.0", "id": 1000 + seed, "result": result}))),
        "no-object" => Act::Frame(reply(
            [json!(null), json!([]), json!(7), json!(secret)][seed % 4].clone(),
        )),
        "error" => Act::Frame(error(-32603)),
        "wrong" => Act::Frame(reply(text(&format!("The kettle is off: {secret}")))),
        "429" | "500" => Act::Status(kind.parse().unwrap(), error(-32000)),
        "flood-of-notices" => Act::Frames(bytes(
            json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": secret}}),
        )),
        "flood-of-pings" => Act::Frames(bytes(json!({"jsonrpc": "2.0", "id": "p", "method": "ping"}))),
        "endless-frame" => Act::EndlessFrame,
        "loud" => {
            for _ in 0..seed {
                eprintln!("{}", format!("{secret} ").repeat(1000));
            }
            Act::Frame(sound)
        }
        "endless-pages" => pages(json!([tool(&format!("t{page}"))])),
        "many-tools" => pages((0..500).map(|n| tool(&format!("t{page}_{n}"))).collect()),
        "large-pages" => pages(json!([{"name": format!("t{page}"), "description": "x".repeat(4 << 20)}])),
        unknown => panic!("there is no fault `{unknown}`"),
    })
}

fn serve_stdio() -> std::io::Result<()> {
    let fault = std::env::var("FAULT").unwrap_or_default();
    let mut out = std::io::stdout().lock();
    for line in std::io::stdin().lines() {
        match act(&serde_json::from_str(&line?)?, &fault) {
            None | Some(Act::Hang) => {}
            Some(Act::Frame(frame) | Act::Status(_, frame)) => out.write_all(&[&frame[..], b"\n"].concat())?,
            Some(Act::Die(last)) => return out.write_all(&last).and_then(|()| out.flush()),
            Some(Act::Frames(frame)) => loop {
                out.write_all(&[&frame[..], b"\n"].concat().repeat(100))?;
            },
            Some(Act::EndlessFrame) => loop {
                out.write_all(&[b'x'; 1 << 16])?;
            },
        }
    }
    Ok(())
}

/// An odd seed answers with an event stream, and an even one with JSON.
async fn respond(headers: HeaderMap, Json(request): Json<Value>) -> Response {
    let fault = headers.get("x-fault").map_or("", |fault| fault.to_str().unwrap());
    let as_events = fault.ends_with(['1', '3', '5', '7', '9']);
    let (kind, start, end): (_, &[u8], &[u8]) = if as_events {
        ("text/event-stream", b"data: ", b"\n\n")
    } else {
        ("application/json", b"", b"")
    };
    let once = |bytes: Vec<u8>| stream::iter([Ok([start, &bytes].concat())]);
    let ever = |bytes: Vec<u8>| stream::repeat_with(move || Ok::<_, std::io::Error>(bytes.clone()));
    let body = match act(&request, fault) {
        None => return StatusCode::ACCEPTED.into_response(),
        Some(Act::Status(status, body)) => return (StatusCode::from_u16(status).unwrap(), body).into_response(),
        Some(Act::Hang) => std::future::pending().await,
        Some(Act::Frame(frame)) => Body::from([start, &frame, end].concat()),
        Some(Act::Die(last)) => Body::from_stream(once(last).chain(stream::once(async {
            tokio::time::sleep(Duration::from_millis(5)).await;
            Err(std::io::ErrorKind::BrokenPipe.into())
        }))),
        Some(Act::Frames(frame)) => Body::from_stream(ever([start, &frame, end].concat().repeat(100))),
        Some(Act::EndlessFrame) => Body::from_stream(once(Vec::new()).chain(ever(vec![b'x'; 1 << 16]))),
    };
    ([("content-type", kind)], body).into_response()
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    match std::env::args().nth(1).as_deref() {
        None => drop(serve_stdio()),
        Some("child") => std::thread::sleep(Duration::from_secs(600)),
        Some(port) => {
            let listener = tokio::net::TcpListener::bind(format!("127.0.0.1:{port}"))
                .await
                .unwrap();
            axum::serve(
                listener,
                axum::Router::new().route("/mcp", axum::routing::post(respond)),
            )
            .await
            .unwrap();
        }
    }
}
