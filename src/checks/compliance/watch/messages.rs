//! The envelope of replies, errors and notifications.

use super::seen::Seen;
use crate::checks::compliance::outcome::Outcome;
use crate::mcp::verbatim::Frame;
use crate::util::text;

pub fn watch(seen: &Seen) {
    let replies = || seen.frames().filter(|frame| frame.is_reply());
    seen.note(
        "RPC-5",
        Outcome::each(replies(), "reply", |reply| not_one_outcome(reply)),
    );

    let errors = || replies().filter(|reply| !reply.json["error"].is_null());
    seen.note(
        "RPC-6",
        Outcome::each(errors(), "error", |reply| malformed_error(reply)),
    );
    seen.note(
        "ERR-4",
        Outcome::each(errors(), "error", |reply| misused_code(reply, is_reserved)),
    );
    seen.note(
        "ERR-5",
        Outcome::each(errors(), "error", |reply| misused_code(reply, is_legacy)),
    );

    let notifications = seen.frames().filter(|frame| frame.is_notification());
    seen.note(
        "RPC-8",
        Outcome::each(notifications, "notification", |frame| needless_id(frame)),
    );
}

fn not_one_outcome(reply: &Frame) -> Option<String> {
    match (reply.json.get("result"), reply.json.get("error")) {
        (Some(_), Some(_)) => Some("a reply has both `result` and `error`".to_owned()),
        (None, None) => Some("a reply has neither `result` nor `error`".to_owned()),
        _ => None,
    }
}

fn malformed_error(reply: &Frame) -> Option<String> {
    let error = &reply.json["error"];
    let has_integer_code = error["code"].as_f64().is_some_and(|code| code.fract() == 0.0);
    if has_integer_code && error["message"].is_string() {
        return None;
    }
    Some(format!("an error is `{}`", text::excerpt(&error.to_string(), 100)))
}

/// The codes that the modern revision has retired, or keeps for itself and has not defined.
fn is_reserved(code: i64) -> bool {
    matches!(code, -32002 | -32099..=-32023)
}

/// The codes that were free for servers before the modern revision.
fn is_legacy(code: i64) -> bool {
    matches!(code, -32019..=-32003 | -32001 | -32000)
}

fn misused_code(reply: &Frame, is_misused: fn(i64) -> bool) -> Option<String> {
    let code = reply.json["error"]["code"].as_i64()?;
    is_misused(code).then(|| format!("an error has the code {code}"))
}

fn needless_id(notification: &Frame) -> Option<String> {
    let id = notification.id()?;
    Some(format!(
        "`{}` has the id {id}",
        notification.method().unwrap_or_default()
    ))
}
