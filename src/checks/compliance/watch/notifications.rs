//! What the server sends unasked: changes, logs, progress and its own requests.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::seen::{Seen, client_capability_for};
use crate::checks::compliance::outcome::Outcome;
use crate::checks::elicitation;
use crate::mcp;
use crate::mcp::verbatim::{ConnectionRecord, Frame, META};
use crate::util::{json, text};

const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
const LOG: &str = "notifications/message";
const PROGRESS: &str = "notifications/progress";

/// A kind of change notification.
struct Change {
    /// What the server has to declare in order to send it.
    capability: &'static str,
    /// How a subscription asks for it.
    filter_key: &'static str,
}

impl Change {
    fn of(frame: &Frame) -> Option<Self> {
        let (capability, filter_key) = match frame.method()?.strip_prefix("notifications/")? {
            "tools/list_changed" => ("tools.listChanged", "toolsListChanged"),
            "prompts/list_changed" => ("prompts.listChanged", "promptsListChanged"),
            "resources/list_changed" => ("resources.listChanged", "resourcesListChanged"),
            "resources/updated" => ("resources.subscribe", "resourceSubscriptions"),
            _ => return None,
        };
        Some(Self { capability, filter_key })
    }
}

pub fn watch(seen: &Seen) {
    seen.note("CAP-3", only_declared_changes(seen));
    seen.note("CAP-4", only_invited_requests(seen));
    seen.note("ASK-1", no_requests(seen));
    seen.note("LOG-1", only_declared_logs(seen));
    for record in &seen.records {
        // Both directions.
        let frames = record.traffic.read(|log| log.frames.clone());
        seen.note("NOTE-1", progress_of_open_requests(&frames));
        seen.note("NOTE-2", progress_rises(&frames));
        seen.note("LOG-4", only_requested_logs(&frames));
        seen.note("ASK-4", only_declared_modes(record, &frames));
        subscriptions(seen, &frames);
    }
}

fn method_label(frame: &Frame) -> String {
    format!("`{}`", text::excerpt(frame.method().unwrap_or_default(), 60))
}

fn request_meta(frame: &Frame) -> &Value {
    &frame.json["params"]["_meta"]
}

fn received<'a>(frames: &'a [Arc<Frame>], method: &'a str) -> impl Iterator<Item = &'a Arc<Frame>> {
    frames
        .iter()
        .filter(move |frame| !frame.sent && frame.method() == Some(method))
}

fn only_declared_changes(seen: &Seen) -> Outcome {
    let undeclared =
        seen.frames_where(|record, frame| Change::of(frame).is_some_and(|change| !record.declares(change.capability)));
    Outcome::none(undeclared, "no undeclared change notification came", |frame| {
        format!("{} came, which is not declared", method_label(frame))
    })
}

fn only_invited_requests(seen: &Seen) -> Outcome {
    let uninvited = seen.frames_where(|record, frame| {
        frame
            .method()
            .and_then(client_capability_for)
            .is_some_and(|needed| record.offered()[needed].is_null())
    });
    Outcome::none(uninvited, "the server asked for nothing undeclared", |frame| {
        format!("{} came to a client that does not declare it", method_label(frame))
    })
}

fn no_requests(seen: &Seen) -> Outcome {
    let requests = seen.frames().filter(|frame| frame.is_request());
    Outcome::none(requests, "the server sent no request", |frame| {
        format!("the server sent the request {}", method_label(frame))
    })
}

fn only_declared_logs(seen: &Seen) -> Outcome {
    let logs = seen.frames().filter(|frame| frame.method() == Some(LOG));
    if seen.run.declares("logging") {
        return Outcome::held_for(logs, "log message");
    }
    Outcome::none(logs, "no log message came", |_| {
        "a log message came, and `logging` is not declared".to_owned()
    })
}

fn progress_token(notification: &Frame) -> String {
    notification.json["params"]["progressToken"].to_string()
}

fn progress_of_open_requests(frames: &[Arc<Frame>]) -> Outcome {
    let mut reply_by_token: HashMap<String, Option<&Arc<Frame>>> = HashMap::new();
    for request in frames.iter().filter(|frame| frame.sent) {
        let token = &request_meta(request)["progressToken"];
        if !token.is_null() {
            let reply = frames[request.place..]
                .iter()
                .find(|frame| frame.is_reply() && frame.id() == request.id());
            reply_by_token.insert(token.to_string(), reply);
        }
    }
    Outcome::each(received(frames, PROGRESS), "progress notification", |frame| {
        let token = progress_token(frame);
        let Some(reply) = reply_by_token.get(&token) else {
            return Some(format!(
                "progress came for the token {}, which no request had",
                text::excerpt(&token, 40)
            ));
        };
        let reply = (*reply)?;
        // A task goes on after the reply that created it, and two streams have no order between them.
        let created_task = mcp::task::created_id(&reply.json["result"]).is_some();
        let is_late = reply.place < frame.place && reply.exchange == frame.exchange;
        (is_late && !created_task).then(|| format!("progress for {token} came after the reply"))
    })
}

fn progress_rises(frames: &[Arc<Frame>]) -> Outcome {
    let mut latest = HashMap::new();
    Outcome::each(received(frames, PROGRESS), "progress notification", |frame| {
        let now = frame.json["params"]["progress"].as_f64()?;
        let before = latest.insert((progress_token(frame), frame.exchange), now)?;
        (now <= before).then(|| format!("`progress` went from {before} to {now}"))
    })
}

fn only_requested_logs(frames: &[Arc<Frame>]) -> Outcome {
    let level_key = format!("{META}logLevel");
    let with_level: Vec<_> = frames
        .iter()
        .filter(|frame| frame.sent && request_meta(frame).get(&level_key).is_some())
        .collect();
    let is_requested = |log: &Frame| {
        with_level
            .iter()
            .any(|request| request.exchange == log.exchange && request.place < log.place)
    };
    let unrequested = received(frames, LOG).filter(|log| !is_requested(log));
    Outcome::none(unrequested, "no log message came unasked", |_| {
        "a log message came that no request's `logLevel` asked for".to_owned()
    })
}

fn subscriptions(seen: &Seen, frames: &[Arc<Frame>]) {
    let listen = frames
        .iter()
        .find(|frame| frame.sent && frame.method() == Some("subscriptions/listen"));
    let filter = listen.map_or(&Value::Null, |listen| &listen.json["params"]["notifications"]);
    let is_unasked = |frame: &Frame| Change::of(frame).is_some_and(|change| filter[change.filter_key] != true);
    let unasked = frames.iter().filter(|frame| !frame.sent && is_unasked(frame));
    let outcome = Outcome::none(unasked, "no change notification came unasked", |frame| {
        format!("{} came, which no subscription asked for", method_label(frame))
    });
    seen.note("SUB-3", outcome);

    let Some(listen) = listen else { return };
    let on_its_stream = frames[listen.place..]
        .iter()
        .filter(|frame| !frame.sent && frame.exchange == listen.exchange);
    let delivered: Vec<_> = on_its_stream
        .filter(|frame| Change::of(frame).is_some() || frame.method() == Some(ACKNOWLEDGED))
        .map(|frame| (listen, frame))
        .collect();
    seen.note(
        "SUB-1",
        Outcome::each(delivered.first(), "subscription", |(_, first)| {
            not_acknowledgment(first)
        }),
    );
    seen.note(
        "SUB-2",
        Outcome::each(delivered, "notification", |(_, frame)| {
            wrong_subscription_id(listen, frame)
        }),
    );
}

fn not_acknowledgment(first: &Frame) -> Option<String> {
    (first.method() != Some(ACKNOWLEDGED)).then(|| format!("{} came before the acknowledgment", method_label(first)))
}

fn wrong_subscription_id(listen: &Frame, notification: &Frame) -> Option<String> {
    let sent = listen.id()?;
    let carried = &request_meta(notification)[format!("{META}subscriptionId")];
    if json::equal(carried, sent) {
        return None;
    }
    let carried = text::excerpt(&carried.to_string(), 40);
    Some(format!(
        "{} has the subscription id {carried}, not {sent}",
        method_label(notification)
    ))
}

fn only_declared_modes(record: &ConnectionRecord, frames: &[Arc<Frame>]) -> Outcome {
    let declared = &record.offered()["elicitation"];
    // Asking a client that declares no elicitation at all is another rule's business.
    let is_judged = |frame: &Frame| declared.is_object() && !frame.sent && !elicitation::requests_in(frame).is_empty();
    Outcome::each(frames.iter().filter(|frame| is_judged(frame)), "elicitation", |frame| {
        let requests = elicitation::requests_in(frame);
        let mut modes = requests
            .iter()
            .map(|request| request["params"]["mode"].as_str().unwrap_or("form"));
        let undeclared = text::excerpt(modes.find(|mode| declared[*mode].is_null())?, 40);
        Some(format!(
            "the server used the mode `{undeclared}` with a client that declares only `form`"
        ))
    })
}
