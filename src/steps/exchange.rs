//! The step that sends frames as they are written.

use std::rc::Rc;
use std::time::Instant;

use serde_json::{Value, json};

use super::acted::Acted;
use crate::gateway::ToolGateway;
use crate::mcp::verbatim::{OpenFailure, Received, Script};
use crate::record::{Check, Failure, StepRecord, View, readable};
use crate::servers::ProbeTarget;
use crate::suite::file::Variables;
use crate::suite::{Caller, Exchange, Step};
use crate::util::{json, text};

pub async fn run(
    gateway: &ToolGateway<'_>,
    step: &Step,
    exchange: &Exchange,
    record: &mut StepRecord,
) -> Result<Acted, Failure> {
    let pool = gateway.context.pool;
    let caller = gateway.connections.caller(step.caller.as_deref())?;
    let [entry] = pool.server_entries else {
        return Err(Failure::error("`exchange` works with one server only"));
    };
    gateway.admit_frames(&exchange.frames, record)?;
    record.identity = caller.label();
    let unreachable =
        |why: &dyn std::fmt::Display| Failure::error(format!("cannot connect to {}: {why}", entry.file.name));
    gateway
        .connections
        .require_credentials(0, &caller)
        .map_err(|error| unreachable(&error))?;
    let variables = Variables::clone(&gateway.state.variables());
    let target = ProbeTarget::new(pool, caller.clone(), variables)
        .await
        .map_err(|error| unreachable(&error))?;

    // The lock is held to the end, so that such steps take turns.
    let mut scripts = pool.scripts.lock().await;
    let script = script_for(&mut scripts, &target, caller, exchange)
        .await
        .map_err(|refusal| unreachable(&refusal))?;
    let started = Instant::now();
    let limit = step.timeout.unwrap_or(target.server.limits.idle);
    let wanted = [exchange.wanted.as_slice(), &unwatched_requests(exchange)].concat();
    let received = script.exchange(&exchange.frames, &wanted, limit).await;
    let Received { mut messages, trouble } = received.map_err(|why| unreachable(&why))?;

    let was_answered = trouble.map_or(Ok(()), |why| Err(Failure::failed(why)));
    let mut checks = vec![Check::new("is answered".to_owned(), &step.at, was_answered)];
    for reply in messages.split_off(exchange.wanted.len()) {
        if let Some(refusal) = refusal_in(&reply) {
            let message = format!("request {} got {refusal}, and no reply is expected of it", reply["id"]);
            checks.push(Check::new(
                "succeeds".to_owned(),
                &step.at,
                Err(Failure::failed(message)),
            ));
        }
    }
    let messages = Value::from(messages);
    let view = View::new(
        messages.to_string(),
        Some(messages.clone()),
        messages,
        started.elapsed(),
    );
    Ok(Acted {
        view,
        checks,
        server_index: Some(0),
    })
}

/// The caller's connection for raw frames, with its session open unless the frames open it.
async fn script_for(
    scripts: &mut Vec<(Caller, Rc<Script>)>,
    target: &ProbeTarget<'_>,
    caller: Caller,
    exchange: &Exchange,
) -> Result<Rc<Script>, OpenFailure> {
    let spent = scripts
        .iter()
        .position(|(own, script)| *own == caller && script.is_spent_for(&exchange.frames));
    if let Some(spent) = spent {
        let (_, script) = scripts.remove(spent);
        script.close().await;
    }
    let script = match scripts.iter().find(|(own, _)| *own == caller) {
        Some((_, script)) => script.clone(),
        None => {
            let script = Rc::new(target.script().await?);
            scripts.push((caller, script.clone()));
            script
        }
    };
    if exchange.wants_handshake {
        script.greet(&exchange.frames).await?;
    }
    Ok(script)
}

/// A shape for each request whose reply the step says nothing about. Like any other request, it has to succeed.
fn unwatched_requests(exchange: &Exchange) -> Vec<Value> {
    let messages = || exchange.frames.iter().flat_map(json::one_or_all);
    let is_request = |message: &Value| message.get("method").is_some() && message.get("id").is_some();
    // A shape without an id may be for any request, and after the server's own request the reply comes in a later step.
    let leaves_replies_open = |shape: &Value| {
        let is_reply = shape.get("method").is_none();
        is_request(shape) || is_reply && !(shape["id"].is_string() || shape["id"].is_number())
    };
    if exchange.wanted.iter().any(leaves_replies_open) {
        return Vec::new();
    }
    let is_watched = |id: &Value| {
        exchange
            .wanted
            .iter()
            .any(|shape| json::as_text(&shape["id"]) == json::as_text(id))
    };
    let is_cancelled = |id: &Value| messages().any(|message| message["params"].get("requestId") == Some(id));
    let requests = messages().filter(|message| is_request(message) && message["jsonrpc"] == "2.0");
    let ids = requests
        .map(|request| &request["id"])
        .filter(|id| !is_watched(id) && !is_cancelled(id));
    ids.map(|id| json!({"id": id})).collect()
}

fn refusal_in(reply: &Value) -> Option<String> {
    if let Some(error) = reply.get("error") {
        let message = text::excerpt(&json::as_text(&error["message"]), 300);
        return Some(format!("JSON-RPC error {}: {message}", error["code"]));
    }
    let result = &reply["result"];
    (result["isError"] == true).then(|| format!("a tool error: {}", text::excerpt(&readable(result), 300)))
}
