//! Holds a live reply to a recorded one, apart from what changes from run to run.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde_json::{Value, json};

use crate::record::{McpCall, View};
use crate::util::json::{Mask, as_text, carried, changing, leaves};
use crate::util::{json, secrets, text};

pub struct Differ<'a> {
    masks: &'a [Mask],
    /// Take what looks like an id or a time to be free to change.
    guesses: bool,
    has_only_content: bool,
    /// By the value that the server made up when it was recorded.
    renamed: BTreeMap<String, Renamed>,
    /// What was sent, which a reply has to repeat as it is.
    sent: HashSet<String>,
}

/// What the server has made up in the place of a recorded value.
struct Renamed {
    new: Value,
    /// Where it was seen.
    pointer: String,
}

impl Renamed {
    fn is_id(&self) -> bool {
        changing::is_id_key(&self.pointer)
    }

    /// A short value, or a number that is no id, may well stand for something else too.
    fn applies_anywhere(&self, old: &str) -> bool {
        carried::is_distinctive(old) && (self.is_id() || old.parse::<f64>().is_err())
    }

    fn applies_at(&self, old: &str, pointer: &str) -> bool {
        let are_both_ids = self.is_id() && changing::is_id_key(pointer);
        self.applies_anywhere(old) || are_both_ids || changing::last_word(&self.pointer) == changing::last_word(pointer)
    }
}

pub struct ReplyComparison {
    /// `None` if the replies match.
    pub diff: Option<String>,
    /// Where values differ and were let through.
    pub masked: Vec<String>,
}

impl<'a> Differ<'a> {
    pub fn new(masks: &'a [Mask], guesses: bool, has_only_content: bool) -> Self {
        Self {
            masks,
            guesses,
            has_only_content,
            renamed: BTreeMap::new(),
            sent: HashSet::new(),
        }
    }

    /// The recorded parameters, with the ids that the server has given out this time.
    pub fn params(&mut self, recorded: &McpCall) -> Value {
        let mut params = recorded.params.clone();
        for (pointer, leaf) in leaves(&recorded.params) {
            if pointer == "/name" {
                continue;
            }
            if let Some(param) = params.pointer_mut(&pointer) {
                *param = self.live_value(&pointer, leaf);
            }
            let value = as_text(leaf);
            if carried::is_distinctive(&value) || changing::is_key(&pointer) {
                self.sent.insert(value.into_owned());
            }
        }
        params
    }

    pub fn compare(&mut self, recorded: &McpCall, live: &McpCall) -> ReplyComparison {
        let old_view = self.view(recorded);
        let new_view = self.view(live);
        let old_masked = self.masked(&old_view);
        let mut new_masked = self.masked(&new_view);
        let mut masked = Vec::new();
        for (pointer, old) in leaves(&old_view) {
            let Some(new) = new_view.pointer(&pointer) else {
                continue;
            };
            let is_masked = old_masked.pointer(&pointer) == new_masked.pointer(&pointer);
            if json::equal(old, new) || !self.accept_change(&pointer, old, new, is_masked) {
                continue;
            }
            // An accepted change must not show in the diff.
            if let (Some(place), Some(old)) = (new_masked.pointer_mut(&pointer), old_masked.pointer(&pointer)) {
                *place = old.clone();
            }
            masked.push(format!("${}", pointer.replace('/', ".")));
        }
        if json::equal(&old_masked, &new_masked) {
            return ReplyComparison { diff: None, masked };
        }
        let shown = |view: &Value| format!("{view:#}").replace("\\n", "\n");
        let diff = text::diff(("recorded", &shown(&old_masked)), ("live", &shown(&new_masked)));
        ReplyComparison {
            diff: Some(diff),
            masked,
        }
    }

    /// A recorded value as it should be now. It keeps its type where it can.
    fn live_value(&self, pointer: &str, recorded: &Value) -> Value {
        let old = as_text(recorded);
        let renamed = self
            .renamed
            .get(&*old)
            .filter(|renamed| renamed.applies_at(&old, pointer));
        match (renamed, recorded.as_str()) {
            (Some(renamed), Some(_)) => as_text(&renamed.new).into(),
            (Some(renamed), None) => serde_json::from_str(&as_text(&renamed.new)).unwrap_or(renamed.new.clone()),
            (None, Some(text)) => self.live_text(text).into(),
            (None, None) => recorded.clone(),
        }
    }

    fn live_text(&self, recorded: &str) -> String {
        let candidates = self
            .renamed
            .iter()
            .filter(|(old, renamed)| renamed.applies_anywhere(old));
        let found = carried::find(recorded, candidates.map(|(old, renamed)| (old.as_str(), &renamed.new)));
        let replacements = found.into_iter().map(|(place, new)| (place, as_text(new).into_owned()));
        carried::replace(recorded, replacements, str::to_owned)
    }

    /// The reply as masks see it, with nothing in it twice.
    fn view(&self, reply: &McpCall) -> Value {
        let mut result = secrets::redacted_json(reply.result.clone().unwrap_or_default());
        if self.has_only_content {
            remove_key(&mut result, "structuredContent");
        }
        let blocks = blocks_without_text(&result);
        let View(seen) = View::of_result(result, Duration::ZERO);
        let text = match seen["text"]
            .as_str()
            .and_then(|text| serde_json::from_str::<Value>(text).ok())
        {
            Some(parsed) if seen.get("data") == Some(&parsed) => Value::Null,
            Some(parsed) => parsed,
            None => seen["text"].clone(),
        };
        let describe =
            |error: &Value| json!({"code": error["code"], "message": secrets::redact(&as_text(&error["message"]))});
        let mut view = json!({
            "error": reply.error.as_ref().map(describe),
            "is_error": reply.is_error(),
            "text": text,
            "data": seen["data"],
            "blocks": blocks,
        });
        view.sort_all_objects();
        view
    }

    fn masked(&self, view: &Value) -> Value {
        let mut masked = view.clone();
        for mask in self.masks {
            mask.apply(&mut masked);
        }
        masked
    }

    /// Whether `old` may have become `new`. If so, later steps carry the new value.
    fn accept_change(&mut self, pointer: &str, old: &Value, new: &Value, is_masked: bool) -> bool {
        if is_masked || self.guesses && self.looks_made_up(pointer, old, new) {
            if is_masked || changing::is_id_key(pointer) || old.is_string() {
                self.rename(pointer, &as_text(old), new.clone());
            }
            return true;
        }
        if self.live_value(pointer, old) == *new {
            return true;
        }
        match (old.as_str(), new.as_str()) {
            (Some(old), Some(new)) if self.guesses => self.accept_changed_text(old, new),
            _ => false,
        }
    }

    fn looks_made_up(&self, pointer: &str, old: &Value, new: &Value) -> bool {
        let is_alike = json::type_name(old) == json::type_name(new) && !old.is_boolean() && new != "";
        is_alike && !self.sent.contains(&*as_text(old)) && changing::is_value(pointer, old)
    }

    fn rename(&mut self, pointer: &str, old: &str, new: Value) {
        let renamed = Renamed {
            new,
            pointer: pointer.to_owned(),
        };
        // A duration that happens to equal an id must not take its place.
        if renamed.is_id() || !self.renamed.get(old).is_some_and(Renamed::is_id) {
            self.renamed.insert(old.to_owned(), renamed);
        }
    }

    /// Whether two texts differ only in what looks like ids and times, which are then noted as renamed.
    fn accept_changed_text(&mut self, old: &str, new: &str) -> bool {
        let old = SplitText::of(old);
        let new = SplitText::of(new);
        if old.fixed != new.fixed {
            return false;
        }
        let pairs: Vec<(&str, &str)> = old.changing.into_iter().zip(new.changing).collect();
        for &(old, new) in &pairs {
            let expected = self
                .renamed
                .get(old)
                .map_or(old.into(), |renamed| as_text(&renamed.new));
            if self.sent.contains(old) && expected != new {
                return false;
            }
        }
        for (old, new) in pairs {
            if old != new {
                self.rename("/id", old, new.into());
            }
        }
        true
    }
}

/// The parts of a text that look like ids and times, and those around them.
struct SplitText<'a> {
    fixed: Vec<&'a str>,
    changing: Vec<&'a str>,
}

impl<'a> SplitText<'a> {
    fn of(text: &'a str) -> Self {
        let mut split = Self {
            fixed: Vec::new(),
            changing: Vec::new(),
        };
        let mut end = 0;
        for span in changing::spans(text) {
            split.fixed.push(&text[end..span.start]);
            end = span.end;
            split.changing.push(&text[span]);
        }
        split.fixed.push(&text[end..]);
        split
    }
}

/// What a result's blocks hold besides their text, which is compared as a whole.
fn blocks_without_text(result: &Value) -> Vec<Value> {
    let lists = ["content", "contents", "messages"]
        .into_iter()
        .filter_map(|key| result[key].as_array());
    let mut blocks: Vec<Value> = lists.flatten().cloned().collect();
    for block in &mut blocks {
        remove_key(block, "text");
        remove_key(block, "_meta");
        if let Some(content) = block.get_mut("content") {
            remove_key(content, "text");
        }
    }
    blocks.retain(|block| *block != json!({"type": "text"}));
    blocks
}

fn remove_key(object: &mut Value, key: &str) {
    if let Some(fields) = object.as_object_mut() {
        fields.shift_remove(key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(arguments: Value, data: Value) -> McpCall {
        let params = json!({"name": "tool", "arguments": arguments});
        let result = Some(json!({"content": [], "structuredContent": data}));
        McpCall {
            method: "tools/call".to_owned(),
            params,
            result,
            ..McpCall::default()
        }
    }

    #[test]
    fn each_id_in_a_text_is_carried_once() {
        let mut differ = Differ::new(&[], true, false);
        let recorded = call(json!({}), json!({"ids": ["1001", "1002"]}));
        let live = call(json!({}), json!({"ids": ["1002", "1003"]}));
        assert!(differ.compare(&recorded, &live).diff.is_none());
        let params = differ.params(&call(json!({"note": "1001 before 1002, not 10011"}), Value::Null));
        assert_eq!(params["arguments"]["note"], "1002 before 1003, not 10011");
    }

    #[test]
    fn an_amount_may_not_change() {
        let recorded = call(json!({}), json!({"id": 1, "total": 300}));
        let live = call(json!({}), json!({"id": 2, "total": 350}));
        let comparison = Differ::new(&[], true, false).compare(&recorded, &live);
        assert!(comparison.diff.is_some());
        assert_eq!(comparison.masked, ["$.data.id"]);
    }
}
