//! How messages are encoded and set apart, and what else appears on stdout.

use std::rc::Rc;

use super::seen::Seen;
use crate::checks::compliance::outcome::Outcome;
use crate::mcp::verbatim::{ConnectionRecord, Flaw, Frame};
use crate::record::{Revision, Transport};
use crate::util::text;

pub fn watch(seen: &Seen, negotiation: &[Rc<ConnectionRecord>]) {
    let is_stdio = seen.run.transport() == Transport::Stdio;
    let is_meant_as_message = |frame: &Frame| !is_stdio || frame.is_message() || frame.is_garbled();
    let messages = || seen.frames().filter(|frame| is_meant_as_message(frame));
    seen.note(
        "RPC-1",
        Outcome::each(messages(), "message", |frame| encoding_breach(frame, seen.run.revision)),
    );
    seen.note(
        "STDIO-2",
        Outcome::each(messages(), "message", |frame| line_breach(frame).map(str::to_owned)),
    );

    // Some servers print only on their very first start.
    let first_output: Vec<_> = negotiation
        .iter()
        .filter(|record| !seen.records.iter().any(|judged| Rc::ptr_eq(judged, record)))
        .flat_map(|record| record.traffic.received_since(0))
        .collect();
    let lines = first_output.iter().chain(seen.frames());
    seen.note(
        "STDIO-1",
        Outcome::each(lines, "line", |frame| {
            (!is_meant_as_message(frame)).then(|| stray_line(frame))
        }),
    );
}

fn excerpt(frame: &Frame) -> String {
    format!("`{}`", text::excerpt(&frame.veiled(None), 100))
}

fn encoding_breach(frame: &Frame, revision: Revision) -> Option<String> {
    let breach = match frame.flaw {
        Some(Flaw::NotUtf8) => "a message is not UTF-8",
        Some(Flaw::InBatch) if revision != Revision::Mar2025 => {
            "a message is wrapped in an array, which only 2025-03-26 allows"
        }
        Some(Flaw::NotJson) if frame.is_message() => "a message starts with a byte order mark",
        Some(Flaw::NotJson) => return Some(format!("a message is not valid JSON: {}", excerpt(frame))),
        _ if frame.json["jsonrpc"] != "2.0" => "a message lacks `jsonrpc: \"2.0\"`",
        _ => return None,
    };
    Some(breach.to_owned())
}

fn line_breach(frame: &Frame) -> Option<&'static str> {
    match frame.flaw? {
        Flaw::SeveralLines => Some("a message is spread over several lines"),
        Flaw::SharedLine => Some("two messages share a line"),
        Flaw::NoNewline => Some("a message is not ended by a newline"),
        _ => None,
    }
}

fn stray_line(frame: &Frame) -> String {
    if frame.text.as_ref().is_some_and(|text| text.trim().is_empty()) {
        return "stdout has an empty line".to_owned();
    }
    format!("stdout has {}", excerpt(frame))
}
