//! Frames as results show them. What a tool, resource or prompt returned may be anyone's data, so it is left out.

use std::rc::Rc;

use serde_json::Value;

use super::{Answer, Exchange, Frame};
use crate::transcript::{Direction, Shown};
use crate::{secrets, text};

const MAX_CHARS: usize = 1500;
/// How much is kept on each side of what a finding rests on.
const CONTEXT_CHARS: usize = 24;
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
    /// The frames, with only `sought` and its surroundings left of returned content.
    fn showing(&self, sought: Option<&str>) -> Vec<Shown>;

    fn shown(&self) -> Vec<Shown> {
        self.showing(None)
    }
}

fn shown(direction: Direction, text: &str) -> Shown {
    Shown { direction, text: text::cut_middle(&secrets::redact(text), MAX_CHARS).into_owned() }
}

impl Evidence for Frame {
    fn showing(&self, sought: Option<&str>) -> Vec<Shown> {
        let mut json = secrets::redacted_json(self.json.clone());
        let result = json.get_mut("result").filter(|result| result["isError"] != true || sought.is_some());
        for (key, content) in result.and_then(Value::as_object_mut).into_iter().flatten() {
            if matches!(key.as_str(), "content" | "contents" | "messages" | "structuredContent") {
                veil(content, sought, key == "structuredContent");
            }
        }
        let direction = if self.sent { Direction::Sent } else { Direction::Received };
        vec![shown(direction, &self.text.clone().unwrap_or_else(|| json.to_string()))]
    }
}

/// Keeps the shape of content, and the labels that the protocol gives it unless it `is_data` throughout.
fn veil(value: &mut Value, sought: Option<&str>, is_data: bool) {
    match value {
        Value::String(content) => {
            *content = match sought.and_then(|sought| Some((content.find(sought)?, sought.len()))) {
                Some((at, length)) => {
                    let start = content.floor_char_boundary(at.saturating_sub(CONTEXT_CHARS));
                    let end = content.ceil_char_boundary(at + length + CONTEXT_CHARS);
                    let mark = |is_cut| if is_cut { "…" } else { "" };
                    format!("{}{}{}", mark(start > 0), &content[start..end], mark(end < content.len()))
                }
                None => format!("[{}]", text::count(content.chars().count(), "character")),
            }
        }
        Value::Number(number) if sought.is_none_or(|sought| !number.to_string().contains(sought)) => *value = 0.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| veil(item, sought, is_data)),
        Value::Object(fields) => {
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
