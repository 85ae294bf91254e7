//! Frames as results show them. What a tool, resource or prompt returned may be anyone's data, so it is left out.

use std::rc::Rc;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::answer::{Answer, without_passwords};
use super::traffic::{Frame, HttpExchange};
use crate::record::{Direction, Shown};
use crate::util::{secrets, text};

const MAX_CHARS: usize = 1500;
/// The keys of a result that describe the server. Whatever else it holds may be someone's data.
const DESCRIPTIVE: [&str; 16] = [
    "tools",
    "resources",
    "resourceTemplates",
    "prompts",
    "nextCursor",
    "protocolVersion",
    "supportedVersions",
    "capabilities",
    "serverInfo",
    "instructions",
    "resultType",
    "ttlMs",
    "cacheScope",
    "isError",
    "inputRequests",
    "_meta",
];
/// A JSON string, and in the first group the colon that makes it a key.
static JSON_STRING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"(\s*:)?"#).expect("a fixed pattern"));
/// The end of a text, where it names the value that follows, as `token=` does.
static NAME_BEFORE_VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"[A-Za-z_]{1,40}["']?\s?[:=]\s?["']?$"#).expect("a fixed pattern"));
const HEADERS_SHOWN: [&str; 8] = [
    "content-type",
    "www-authenticate",
    "retry-after",
    "location",
    "allow",
    "x-accel-buffering",
    "access-control-allow-origin",
    "access-control-allow-credentials",
];

pub trait Evidence {
    /// The frames, with only `sought` left of returned content.
    fn showing(&self, sought: Option<&str>) -> Vec<Shown>;

    fn shown(&self) -> Vec<Shown> {
        self.showing(None)
    }
}

fn shown(direction: Direction, text: &str) -> Shown {
    let redacted = without_passwords(&secrets::redact(text));
    Shown {
        direction,
        text: text::cut_middle(&redacted, MAX_CHARS).into_owned(),
    }
}

impl Frame {
    /// Its text, with only `sought` left of the content.
    pub fn veiled(&self, sought: Option<&str>) -> String {
        match &self.text {
            Some(text) if !self.sent && self.is_garbled() => return without_string_values(text),
            Some(text) => return text.clone(),
            None => {}
        }
        let mut json = secrets::redacted_json(self.json.clone());
        match json.get_mut("result") {
            Some(Value::Object(result)) => {
                for (key, content) in result
                    .iter_mut()
                    .filter(|(key, _)| !DESCRIPTIVE.contains(&key.as_str()))
                {
                    let has_labels = matches!(key.as_str(), "content" | "contents" | "messages");
                    veil(content, sought, has_labels);
                }
            }
            Some(result) => veil(result, sought, false),
            None => {}
        }
        json.to_string()
    }
}

impl Evidence for Frame {
    fn showing(&self, sought: Option<&str>) -> Vec<Shown> {
        let direction = if self.sent {
            Direction::Sent
        } else {
            Direction::Received
        };
        vec![shown(direction, &self.veiled(sought))]
    }
}

/// For a message that cannot be parsed.
fn without_string_values(text: &str) -> String {
    let replace = |found: &Captures| {
        let is_key = found.get(1).is_some();
        if is_key || &found[0] == "\"2.0\"" {
            found[0].to_owned()
        } else {
            "\"…\"".to_owned()
        }
    };
    JSON_STRING.replace_all(text, replace).into_owned()
}

/// Keeps the shape of content, and the labels that the protocol gives it if it `has_labels`.
fn veil(value: &mut Value, sought: Option<&str>, has_labels: bool) {
    match value {
        Value::String(content) => *content = veil_text(content, sought),
        Value::Number(number) if sought.is_none_or(|sought| !number.to_string().contains(sought)) => *value = 0.into(),
        Value::Array(items) => {
            for item in items {
                veil(item, sought, has_labels);
            }
        }
        Value::Object(fields) => {
            // A key that is no plain name is data too.
            fields
                .retain(|key, _| key.len() <= 40 && key.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_'));
            for (key, field) in fields {
                let is_label = has_labels && matches!(key.as_str(), "type" | "role" | "mimeType" | "uri");
                if !is_label {
                    veil(field, sought, has_labels);
                }
            }
        }
        _ => {}
    }
}

fn veil_text(content: &str, sought: Option<&str>) -> String {
    if let Some(sought) = sought
        && let Some((before, after)) = content.split_once(sought)
    {
        // What stands beside one secret is often another, so only its name is kept.
        let name = NAME_BEFORE_VALUE.find(before).map_or("", |name| name.as_str());
        let opening = if name.len() < before.len() { "…" } else { "" };
        let closing = if after.trim().is_empty() { "" } else { "…" };
        return format!("{opening}{name}{sought}{closing}");
    }
    format!("[{}]", text::count(content.chars().count(), "character"))
}

impl Evidence for HttpExchange {
    fn showing(&self, _: Option<&str>) -> Vec<Shown> {
        let request = shown(Direction::Sent, &self.head);
        let Some(status) = self.status else {
            return vec![request];
        };
        let mut response = format!("HTTP {status}");
        for name in HEADERS_SHOWN {
            if let Some(value) = self.header(name) {
                response += &format!("\n{name}: {value}");
            }
        }
        if !self.body.is_empty() {
            response += &format!("\n{}", text::excerpt(&self.body, 300));
        }
        vec![request, shown(Direction::Received, &response)]
    }
}

/// Each frame stands below the HTTP head that it came with, if any.
impl Evidence for Answer {
    fn showing(&self, sought: Option<&str>) -> Vec<Shown> {
        let mut bodies = Vec::new();
        if !self.request.json.is_null() || self.request.text.is_some() {
            bodies.extend(self.request.showing(sought));
        }
        bodies.extend(self.reply.showing(sought));
        let mut frames = self.http.shown();
        for body in bodies {
            match frames.iter_mut().find(|head| head.direction == body.direction) {
                Some(head) => head.text += &format!("\n{}", body.text),
                None => frames.push(body),
            }
        }
        frames
    }
}

impl<T: Evidence> Evidence for Rc<T> {
    fn showing(&self, sought: Option<&str>) -> Vec<Shown> {
        (**self).showing(sought)
    }
}

impl<T: Evidence> Evidence for std::sync::Arc<T> {
    fn showing(&self, sought: Option<&str>) -> Vec<Shown> {
        (**self).showing(sought)
    }
}

impl<T: Evidence + ?Sized> Evidence for &T {
    fn showing(&self, sought: Option<&str>) -> Vec<Shown> {
        (**self).showing(sought)
    }
}

impl<A: Evidence, B: Evidence> Evidence for (A, B) {
    fn showing(&self, sought: Option<&str>) -> Vec<Shown> {
        [self.0.showing(sought), self.1.showing(sought)].concat()
    }
}

impl<T: Evidence> Evidence for Option<T> {
    fn showing(&self, sought: Option<&str>) -> Vec<Shown> {
        self.as_ref()
            .map(|evidence| evidence.showing(sought))
            .unwrap_or_default()
    }
}

/// For what rests on no one frame.
impl Evidence for () {
    fn showing(&self, _: Option<&str>) -> Vec<Shown> {
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_sought_and_its_name_are_left_of_a_text() {
        assert_eq!(
            veil_text("user=ann token=abc123 pin=7", Some("abc123")),
            "…token=abc123…"
        );
        assert_eq!(veil_text("abc123", Some("abc123")), "abc123");
        assert_eq!(veil_text("private", Some("abc123")), "[7 characters]");
    }

    #[test]
    fn a_garbled_message_keeps_only_its_keys() {
        assert_eq!(
            without_string_values(r#"{"jsonrpc":"2.0","result":"private""#),
            r#"{"jsonrpc":"2.0","result":"…""#
        );
    }
}
