//! Frames as results show them. What a tool, resource or prompt returned may be anyone's data, so it is left out.

use std::rc::Rc;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::{Answer, Exchange, Frame};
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
static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    // A password in an address; a JSON string, with the colon that makes it a key; a name before its value.
    [r"(://[^\s:/@]*:)[^\s/@]+@", r#""(?:[^"\\]|\\.)*"(\s*:)?"#, r#"[A-Za-z_]{1,40}["']?\s?[:=]\s?["']?$"#]
        .map(|pattern| Regex::new(pattern).expect("a fixed pattern"))
});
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

/// Errors often quote a connection string whose password we were never told.
pub(super) fn without_passwords(text: &str) -> String {
    PATTERNS[0].replace_all(text, format!("${{1}}{}@", secrets::MARK)).into_owned()
}

fn shown(direction: Direction, text: &str) -> Shown {
    Shown { direction, text: text::cut_middle(&without_passwords(&secrets::redact(text)), MAX_CHARS).into_owned() }
}

impl Frame {
    /// Its text, with only `sought` left of the content.
    pub fn veiled(&self, sought: Option<&str>) -> String {
        if let Some(text) = &self.text {
            let is_kept =
                |found: &Captures| self.sent || !self.is_garbled() || found.get(1).is_some() || &found[0] == "\"2.0\"";
            return PATTERNS[1]
                .replace_all(
                    text,
                    |found: &Captures| if is_kept(found) { found[0].to_owned() } else { "\"…\"".to_owned() },
                )
                .into_owned();
        }
        let mut json = secrets::redacted_json(self.json.clone());
        match json.get_mut("result") {
            Some(Value::Object(result)) => {
                for (key, content) in result.iter_mut().filter(|(key, _)| !DESCRIPTIVE.contains(&key.as_str())) {
                    veil(content, sought, !matches!(key.as_str(), "content" | "contents" | "messages"));
                }
            }
            other => other.into_iter().for_each(|result| veil(result, sought, true)),
        }
        json.to_string()
    }
}

impl Evidence for Frame {
    fn showing(&self, sought: Option<&str>) -> Vec<Shown> {
        vec![shown(if self.sent { Direction::Sent } else { Direction::Received }, &self.veiled(sought))]
    }
}

/// Keeps the shape of content, and the labels that the protocol gives it unless it `is_data` throughout.
fn veil(value: &mut Value, sought: Option<&str>, is_data: bool) {
    match value {
        Value::String(content) => {
            *content = match sought.and_then(|sought| Some((content.find(sought)?, sought.len()))) {
                // What stands beside one secret is often another, so only its name is kept.
                Some((at, length)) => {
                    let start = PATTERNS[2].find(&content[..at]).map_or(at, |name| name.start());
                    let mark = |is_cut| if is_cut { "…" } else { "" };
                    format!(
                        "{}{}{}",
                        mark(start > 0),
                        &content[start..at + length],
                        mark(!content[at + length..].trim().is_empty())
                    )
                }
                None => format!("[{}]", text::count(content.chars().count(), "character")),
            }
        }
        Value::Number(number) if sought.is_none_or(|sought| !number.to_string().contains(sought)) => *value = 0.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| veil(item, sought, is_data)),
        Value::Object(fields) => {
            // A key that is no plain name is data too.
            fields.retain(|key, _| key.len() <= 40 && key.chars().all(|c| c.is_ascii_alphabetic() || c == '_'));
            let is_label = |key: &str| !is_data && matches!(key, "type" | "role" | "mimeType" | "uri");
            fields.iter_mut().filter(|(key, _)| !is_label(key)).for_each(|(_, field)| veil(field, sought, is_data));
        }
        _ => {}
    }
}

impl Evidence for Exchange {
    fn showing(&self, _: Option<&str>) -> Vec<Shown> {
        let response = self.status.map(|status| {
            let headers = HEADERS_SHOWN.iter().filter_map(|name| Some(format!("\n{name}: {}", self.header(name)?)));
            let body =
                if self.body.is_empty() { String::new() } else { format!("\n{}", text::excerpt(&self.body, 300)) };
            shown(Direction::Received, &format!("HTTP {status}{}{body}", headers.collect::<String>()))
        });
        std::iter::once(shown(Direction::Sent, &self.head)).chain(response).collect()
    }
}

impl Evidence for Answer {
    fn showing(&self, sought: Option<&str>) -> Vec<Shown> {
        let has_body = !self.request.json.is_null() || self.request.text.is_some();
        let request = Some(&self.request).filter(|_| has_body);
        let bodies = request.into_iter().chain(&self.reply).flat_map(|frame| frame.showing(sought));
        let mut frames = self.http.as_ref().map(Evidence::shown).unwrap_or_default();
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
        self.iter().flat_map(|evidence| evidence.showing(sought)).collect()
    }
}

/// For what rests on no one frame.
impl Evidence for () {
    fn showing(&self, _: Option<&str>) -> Vec<Shown> {
        Vec::new()
    }
}
