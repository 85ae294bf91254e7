//! The step that sends frames as they are written.

use std::rc::Rc;
use std::time::Instant;

use serde_json::{Value, json};

use super::Acted;
use crate::conversation::TrialState;
use crate::record::{Check, Failure, Raw, StepRecord, View, readable};
use crate::servers::probe::{ProbeTarget, Received, Script};
use crate::suite::{Exchange, Step};
use crate::util::{json, text};

impl TrialState<'_> {
    pub(super) async fn exchange(
        &self,
        step: &Step,
        exchange: &Exchange,
        record: &mut StepRecord,
    ) -> Result<Acted, Failure> {
        let (pool, caller) = (self.setting.pool, self.caller(step.caller.as_deref())?);
        let [server_entry] = pool.server_entries else {
            return Err(Failure::error("`exchange` works with one server only"));
        };
        let messages = exchange.frames.iter().flat_map(json::one_or_all);
        let mut called = messages
            .filter(|message| message["method"] == "tools/call")
            .filter_map(|call| call["params"]["name"].as_str());
        called.try_for_each(|name| server_entry.file.server.policy.admits(name)).map_err(Failure::error)?;
        record.identity = caller.label();
        let unreachable = |why: &dyn std::fmt::Display| {
            Failure::error(format!("cannot connect to {}: {why}", server_entry.file.name))
        };
        self.admits(0, &caller).map_err(|error| unreachable(&error))?;
        let probe_target = ProbeTarget::new(pool, caller.clone(), self.variables.clone())
            .await
            .map_err(|error| unreachable(&error))?;
        let mut scripts = pool.scripts.lock().await;
        if let Some(spent) =
            scripts.iter().position(|(own, script)| *own == caller && script.is_spent_for(&exchange.frames))
        {
            scripts.remove(spent).1.close().await;
        }
        let script = match scripts.iter().find(|(own, _)| *own == caller) {
            Some((_, script)) => script.clone(),
            None => {
                let script = Rc::new(Script::connect(&probe_target).await.map_err(|refusal| unreachable(&refusal))?);
                scripts.push((caller, script.clone()));
                script
            }
        };
        if exchange.wants_handshake {
            script.greet(&exchange.frames).await.map_err(|refusal| unreachable(&refusal))?;
        }
        record.input_params = Raw::of(exchange.frames.clone().into());
        let (started, limit) = (Instant::now(), step.timeout.unwrap_or(probe_target.server.limits.idle));
        let unwatched = unwatched_requests(exchange);
        let wanted = [exchange.wanted.as_slice(), &unwatched].concat();
        let Received { mut messages, trouble } =
            script.exchange(&exchange.frames, &wanted, limit).await.map_err(|why| unreachable(&why))?;
        let came = trouble.map_or(Ok(()), |why| Err(Failure::failed(why)));
        let mut checks = vec![Check::new("is answered".to_owned(), &step.at, came)];
        for reply in messages.split_off(exchange.wanted.len()) {
            if let Some(refusal) = refusal_in(&reply) {
                let fault =
                    Failure::failed(format!("request {} got {refusal}, and no reply is expected of it", reply["id"]));
                checks.push(Check::new("succeeds".to_owned(), &step.at, Err(fault)));
            }
        }
        let messages = Value::from(messages);
        Ok(Acted {
            view: View::new(messages.to_string(), Some(messages.clone()), messages, started.elapsed()),
            checks,
            server: Some(0),
        })
    }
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
    let is_watched = |id: &Value| exchange.wanted.iter().any(|shape| json::as_text(&shape["id"]) == json::as_text(id));
    let is_cancelled = |id: &Value| messages().any(|message| message["params"].get("requestId") == Some(id));
    let requests = messages().filter(|message| is_request(message) && message["jsonrpc"] == "2.0");
    let ids = requests.map(|request| &request["id"]).filter(|id| !is_watched(id) && !is_cancelled(id));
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
