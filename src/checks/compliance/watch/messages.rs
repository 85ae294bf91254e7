//! The envelope of every message: framing, ids and errors.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::Value;

use super::{Outcome, Seen, named, quoted};
use crate::checks::compliance::rule_results::OutcomeKind;
use crate::record::{Revision, Transport};
use crate::servers::probe::{Answer, Cut, Flaw, Frame, QuestionOptions, Record};
use crate::util::{json, text};

pub fn watch(seen: &Seen, earlier: &[Rc<Record>]) {
    framing(seen, earlier);
    let replies = || seen.frames().filter(|frame| frame.is_reply());
    seen.note(
        "RPC-5",
        Outcome::each(replies(), "reply", |reply| match ["result", "error"].map(|key| reply.json.get(key).is_some()) {
            [true, true] => Some("a reply has both `result` and `error`".to_owned()),
            [false, false] => Some("a reply has neither `result` nor `error`".to_owned()),
            _ => None,
        }),
    );
    let errors = || replies().filter(|reply| !reply.json["error"].is_null());
    seen.note(
        "RPC-6",
        Outcome::each(errors(), "error", |reply| {
            let error = &reply.json["error"];
            let is_sound =
                error["code"].as_f64().is_some_and(|code| code.fract() == 0.0) && error["message"].is_string();
            (!is_sound).then(|| format!("an error is `{}`", text::excerpt(&error.to_string(), 100)))
        }),
    );
    let with_code = |frame: &&Arc<Frame>, is_bad: fn(i64) -> bool| {
        frame.json["error"]["code"]
            .as_i64()
            .filter(|code| is_bad(*code))
            .map(|code| format!("an error has the code {code}"))
    };
    seen.note(
        "ERR-4",
        Outcome::each(errors(), "error", |reply| with_code(reply, |code| matches!(code, -32002 | -32099..=-32023))),
    );
    seen.note(
        "ERR-5",
        Outcome::each(errors(), "error", |reply| {
            with_code(reply, |code| matches!(code, -32019..=-32003 | -32001 | -32000))
        }),
    );
    seen.note(
        "RPC-8",
        Outcome::each(seen.frames().filter(|frame| frame.is_notification()), "notification", |frame| {
            frame.id().map(|id| format!("`{}` has the id {id}", frame.method().unwrap_or_default()))
        }),
    );
    meta(seen);
    let is_owed = |answer: &&Rc<Answer>| answer.options != QuestionOptions::Rough && answer.request.id().is_some();
    // A crash is reported by the probe that caused it, and a slow sample is no fault.
    let is_judged = |answer: &&Rc<Answer>| {
        answer.obstacle().is_none()
            && !matches!(
                (&answer.cut, answer.options),
                (Some(Cut::Broken(_) | Cut::Garbled), _) | (Some(_), QuestionOptions::Sample)
            )
    };
    seen.note(
        "RPC-2",
        Outcome::each(seen.answers.iter().filter(is_owed).filter(is_judged), "request", |answer| {
            answer.reply.is_none().then(|| format!("{} got {}", named(answer), answer.outcome()))
        }),
    );
    seen.note(
        "RPC-3",
        Outcome::each(seen.answers.iter().filter(is_owed).filter(|answer| answer.reply.is_some()), "reply", |answer| {
            let sent = answer.task_request.as_ref().unwrap_or(&answer.request).id()?;
            let got = answer.reply.as_ref()?.id();
            // A request that is turned away at the level of HTTP may get an error that names no id.
            let is_turned_away = answer.status() >= Some(400) && got.is_none_or(Value::is_null);
            let got_words =
                got.map_or("no id".to_owned(), |got| format!("the id {}", text::excerpt(&got.to_string(), 40)));
            (!is_turned_away && !got.is_some_and(|got| json::equal(sent, got)))
                .then(|| format!("the reply to request {sent} has {got_words}"))
        }),
    );
    seen.records.iter().for_each(|record| ids(seen, record));
}

fn framing(seen: &Seen, earlier: &[Rc<Record>]) {
    // Some servers print only on their very first start.
    let first_output: Vec<_> = earlier.iter().flat_map(|record| record.tape.received_since(0)).collect();
    let is_stdio = seen.run.transport() == Transport::Stdio;
    let is_attempt = |frame: &&Arc<Frame>| frame.is_message() || !is_stdio || frame.is_garbled();
    seen.note(
        "RPC-1",
        Outcome::each(seen.frames().filter(is_attempt), "message", |frame| match frame.flaw {
            Some(Flaw::NotUtf8) => Some("a message is not UTF-8".to_owned()),
            Some(Flaw::InBatch) if seen.run.revision != Revision::Mar2025 => {
                Some("a message is wrapped in an array, which only 2025-03-26 allows".to_owned())
            }
            Some(Flaw::NotJson) if frame.is_message() => Some("a message starts with a byte order mark".to_owned()),
            Some(Flaw::NotJson) => Some(format!("a message is not valid JSON: {}", quoted(frame))),
            _ => (frame.json["jsonrpc"] != "2.0").then(|| "a message lacks `jsonrpc: \"2.0\"`".to_owned()),
        }),
    );
    seen.note(
        "STDIO-1",
        Outcome::each(first_output.iter().chain(seen.frames()), "line", |frame| {
            let is_blank = frame.text.as_ref().is_some_and(|text| text.trim().is_empty());
            (!is_attempt(frame))
                .then(|| format!("stdout has {}", if is_blank { "an empty line".to_owned() } else { quoted(frame) }))
        }),
    );
    seen.note(
        "STDIO-2",
        Outcome::each(seen.frames().filter(is_attempt), "message", |frame| {
            let fault = match frame.flaw? {
                Flaw::SeveralLines => "a message is spread over several lines",
                Flaw::SharedLine => "two messages share a line",
                Flaw::NoNewline => "a message is not ended by a newline",
                _ => return None,
            };
            Some(fault.to_owned())
        }),
    );
}

/// Replies that come twice or that nothing asked for, and the ids of the server's own requests.
fn ids(seen: &Seen, record: &Record) {
    let (frames, exchanges) = record.tape.read(|log| (log.frames.clone(), log.exchanges.clone()));
    let key = |frame: &Frame| frame.id().filter(|id| !id.is_null()).map(|id| json::as_text(id).into_owned());
    let asked: HashSet<String> = frames.iter().filter(|frame| frame.sent).filter_map(|frame| key(frame)).collect();
    let answers = record.answers.borrow();
    let taken: HashSet<usize> = answers.iter().filter_map(|answer| Some(answer.reply.as_ref()?.place)).collect();
    let is_fresh = |frame: &&Arc<Frame>| !frame.sent && frame.exchange.is_none_or(|index| !exchanges[index].resumes);
    let mut replied: HashMap<String, &Arc<Frame>> = HashMap::new();
    for reply in frames.iter().filter(is_fresh).filter(|frame| frame.is_reply()) {
        let is_excused = record.provoked_from.get().is_some_and(|first| reply.place > *first)
            || reply.exchange.is_some_and(|index| !exchanges[index].is_success());
        match key(reply) {
            Some(id) if asked.contains(&id) => {
                let Some(earlier) = replied.insert(id.clone(), reply).filter(|_| !taken.contains(&reply.place)) else {
                    continue;
                };
                let rule = if earlier.exchange == reply.exchange { "RPC-2" } else { "HTTP-7" };
                seen.note(rule, Outcome::broken(format!("request {id} got two replies"), (earlier, reply)));
            }
            _ if is_excused || taken.contains(&reply.place) => {}
            Some(id) => seen.note(
                "RPC-3",
                Outcome::broken(format!("a reply has the id {}, which no request had", text::excerpt(&id, 40)), reply),
            ),
            None => seen.note("RPC-7", Outcome::broken("a reply came that answers no request", reply)),
        }
    }
    let mut used = HashMap::new();
    let requests = frames.iter().filter(is_fresh).filter(|frame| frame.is_request());
    seen.note(
        "RPC-9",
        Outcome::each(requests, "request of the server", |request| match key(request) {
            None => Some("a request has the id null".to_owned()),
            // One request on two streams is another rule's business.
            Some(id) => used
                .insert(id.clone(), (*request).clone())
                .filter(|earlier| {
                    earlier.exchange == request.exchange
                        || earlier.json != request.json
                        || exchanges[request.exchange.unwrap_or_default()].method != reqwest::Method::GET
                })
                .map(|_| format!("two requests have the id {}", text::excerpt(&id, 40))),
        }),
    );
}

pub static META_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let label = "[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?";
    Regex::new(&format!(r"^({label}(\.{label})*/)?([A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?)?$"))
        .expect("a fixed pattern")
});

/// The keys of each `_meta` that the protocol defines. One within a server's own data is not its business.
fn meta_keys(value: &Value) -> Vec<&str> {
    let within = |(key, value): (&String, _)| match (key.as_str(), value) {
        ("structuredContent" | "inputSchema" | "outputSchema" | "requestedSchema" | "data" | "capabilities", _) => None,
        (key, value) => Some((key == "_meta", value)),
    };
    match value {
        Value::Array(items) => items.iter().flat_map(meta_keys).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter_map(within)
            .flat_map(|(is_meta, value): (bool, &Value)| match is_meta {
                true => value.as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect(),
                false => meta_keys(value),
            })
            .collect(),
        _ => Vec::new(),
    }
}

fn meta(seen: &Seen) {
    let with_meta = || seen.frames().filter(|frame| !meta_keys(&frame.json).is_empty());
    let outcome = Outcome::each(with_meta(), "message with `_meta`", |frame| {
        let illegal = illegal_keys(frame).find(|key| !is_a_vendors(key))?;
        Some(format!("`_meta` has the key `{}`", text::excerpt(illegal, 80)))
    });
    seen.note("RPC-12", outcome);
    for frame in with_meta() {
        if let Some(key) = illegal_keys(frame).find(|key| is_a_vendors(key)) {
            let message = format!("`_meta` has the key `{}`, whose form its vendor chose", text::excerpt(key, 80));
            seen.note("RPC-12", Outcome::new(OutcomeKind::Mild, message, frame));
        }
    }
}

fn illegal_keys(frame: &Frame) -> impl Iterator<Item = &str> {
    meta_keys(&frame.json).into_iter().filter(|key| !META_KEY.is_match(key))
}

/// Whether a host or a framework prescribes the key, as with `openai/toolInvocation/invoking`, so that the server's
/// author cannot change it.
fn is_a_vendors(key: &str) -> bool {
    let Some((prefix, _)) = key.split_once('/') else {
        return key == "_fastmcp";
    };
    let is_reserved = prefix.split('.').any(|label| matches!(label, "mcp" | "modelcontextprotocol"));
    !is_reserved && META_KEY.is_match(&format!("{prefix}/"))
}
