//! What the server sends unasked: changes, logs, progress and its own requests.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::results::capability_for;
use super::{Outcome, Seen};
use crate::mcp;
use crate::servers::probe::{Frame, META, Record};
use crate::util::{json, text};

const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

/// The capability that a change notification needs, and its key in a subscription's filter.
fn change(frame: &Frame) -> Option<(&'static str, &'static str)> {
    Some(match frame.method()?.strip_prefix("notifications/")? {
        "tools/list_changed" => ("tools.listChanged", "toolsListChanged"),
        "prompts/list_changed" => ("prompts.listChanged", "promptsListChanged"),
        "resources/list_changed" => ("resources.listChanged", "resourcesListChanged"),
        "resources/updated" => ("resources.subscribe", "resourceSubscriptions"),
        _ => return None,
    })
}

fn method(frame: &Frame) -> String {
    format!("`{}`", text::excerpt(frame.method().unwrap_or_default(), 60))
}

pub fn watch(seen: &Seen) {
    let undeclared = seen
        .frames
        .iter()
        .filter(|(record, frame)| change(frame).is_some_and(|(capability, _)| !record.declares(capability)));
    seen.note(
        "CAP-3",
        Outcome::none(undeclared.map(|(_, frame)| frame), "no undeclared change notification came", |frame| {
            format!("{} came, which is not declared", method(frame))
        }),
    );
    let is_uninvited = |record: &Record, frame: &Frame| {
        frame.method().and_then(capability_for).is_some_and(|needed| record.offered[needed].is_null())
    };
    let uninvited = seen.frames.iter().filter(|(record, frame)| is_uninvited(record, frame)).map(|(_, frame)| frame);
    seen.note(
        "CAP-4",
        Outcome::none(uninvited, "the server asked for nothing undeclared", |frame| {
            format!("{} came to a client that does not declare it", method(frame))
        }),
    );
    seen.note(
        "ASK-1",
        Outcome::none(seen.frames().filter(|frame| frame.is_request()), "the server sent no request", |frame| {
            format!("the server sent the request {}", method(frame))
        }),
    );
    let logs = seen.frames().filter(|frame| frame.method() == Some("notifications/message"));
    seen.note(
        "LOG-1",
        match seen.run.declares("logging") {
            true => Outcome::each(logs, "log message", |_| None),
            false => Outcome::none(logs, "no log message came", |_| {
                "a log message came, and `logging` is not declared".to_owned()
            }),
        },
    );
    for record in &seen.records {
        let frames = record.tape.read(|log| log.frames.clone());
        progress(seen, &frames);
        log_levels(seen, &frames);
        subscriptions(seen, &frames);
        elicitations(seen, record, &frames);
    }
}

fn received<'a>(frames: &'a [Arc<Frame>], wanted: &'a str) -> impl Iterator<Item = &'a Arc<Frame>> {
    frames.iter().filter(move |frame| !frame.sent && frame.method() == Some(wanted))
}

fn progress(seen: &Seen, frames: &[Arc<Frame>]) {
    let token = |params: &Value| params["progressToken"].to_string();
    let requests =
        frames.iter().filter(|frame| frame.sent && !frame.json["params"]["_meta"]["progressToken"].is_null());
    let reply_to =
        |request: &Frame| frames[request.place..].iter().find(|reply| reply.is_reply() && reply.id() == request.id());
    let replies: HashMap<String, _> =
        requests.map(|request| (token(&request.json["params"]["_meta"]), reply_to(request))).collect();
    seen.note(
        "NOTE-1",
        Outcome::each(received(frames, "notifications/progress"), "progress notification", |frame| {
            let token = token(&frame.json["params"]);
            match replies.get(&token) {
                None => {
                    Some(format!("progress came for the token {}, which no request had", text::excerpt(&token, 40)))
                }
                // A task goes on after the reply that created it.
                Some(Some(reply)) if mcp::task::created_id(&reply.json["result"]).is_some() => None,
                // Two streams have no order between them.
                Some(Some(reply)) if reply.place < frame.place && reply.exchange == frame.exchange => {
                    Some(format!("progress for {token} came after the reply"))
                }
                Some(_) => None,
            }
        }),
    );
    let mut latest = HashMap::new();
    seen.note(
        "NOTE-2",
        Outcome::each(received(frames, "notifications/progress"), "progress notification", |frame| {
            let now = frame.json["params"]["progress"].as_f64()?;
            let before = latest.insert((token(&frame.json["params"]), frame.exchange), now)?;
            (now <= before).then(|| format!("`progress` went from {before} to {now}"))
        }),
    );
}

fn log_levels(seen: &Seen, frames: &[Arc<Frame>]) {
    let asks_for_logs = |request: &&Arc<Frame>| {
        request.sent && request.json["params"]["_meta"].get(format!("{META}logLevel")).is_some()
    };
    let asking: Vec<_> = frames.iter().filter(asks_for_logs).collect();
    let is_unasked =
        |log: &&Arc<Frame>| !asking.iter().any(|request| request.exchange == log.exchange && request.place < log.place);
    let unasked = received(frames, "notifications/message").filter(is_unasked);
    seen.note(
        "LOG-4",
        Outcome::none(unasked, "no log message came unasked", |_| {
            "a log message came that no request's `logLevel` asked for".to_owned()
        }),
    );
}

fn subscriptions(seen: &Seen, frames: &[Arc<Frame>]) {
    let listen = frames.iter().find(|frame| frame.sent && frame.method() == Some("subscriptions/listen"));
    let changes = frames.iter().filter(|frame| !frame.sent && change(frame).is_some());
    let is_asked_for = |frame: &Frame| {
        listen.zip(change(frame)).is_some_and(|(listen, (_, key))| listen.json["params"]["notifications"][key] == true)
    };
    seen.note(
        "SUB-3",
        Outcome::none(changes.filter(|frame| !is_asked_for(frame)), "no change notification came unasked", |frame| {
            format!("{} came, which no subscription asked for", method(frame))
        }),
    );
    let Some(listen) = listen else { return };
    let is_delivered = |frame: &&Arc<Frame>| {
        !frame.sent
            && frame.exchange == listen.exchange
            && (change(frame).is_some() || frame.method() == Some(ACKNOWLEDGED))
    };
    let delivered = || frames[listen.place..].iter().filter(is_delivered);
    seen.note(
        "SUB-1",
        Outcome::each(delivered().take(1).map(|first| (listen, first)), "subscription", |(_, first)| {
            (first.method() != Some(ACKNOWLEDGED)).then(|| format!("{} came before the acknowledgment", method(first)))
        }),
    );
    seen.note(
        "SUB-2",
        Outcome::each(delivered().map(|frame| (listen, frame)), "notification", |(_, frame)| {
            let carried = &frame.json["params"]["_meta"][format!("{META}subscriptionId")];
            let sent = listen.id()?;
            (!json::equal(carried, sent)).then(|| {
                format!(
                    "{} has the subscription id {}, not {sent}",
                    method(frame),
                    text::excerpt(&carried.to_string(), 40)
                )
            })
        }),
    );
}

fn elicitations(seen: &Seen, record: &Record, frames: &[Arc<Frame>]) {
    let modes = |frame: &Frame| -> Vec<String> {
        let in_result =
            frame.json["result"]["inputRequests"].as_object().into_iter().flat_map(|requests| requests.values());
        let requests = in_result.chain([&frame.json]).filter(|request| request["method"] == "elicitation/create");
        requests.map(|request| request["params"]["mode"].as_str().unwrap_or("form").to_owned()).collect()
    };
    let asking = frames
        .iter()
        .filter(|frame| !frame.sent && record.offered["elicitation"].is_object() && !modes(frame).is_empty());
    seen.note(
        "ASK-4",
        Outcome::each(asking, "elicitation", |frame| {
            let undeclared = modes(frame).into_iter().find(|mode| record.offered["elicitation"][mode].is_null())?;
            Some(format!(
                "the server used the mode `{}` with a client that declares only `form`",
                text::excerpt(&undeclared, 40)
            ))
        }),
    );
}
