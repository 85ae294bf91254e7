//! Holds a live reply to a recorded one, apart from what changes from run to run.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::time::Duration;

use serde_json::{Value, json};

use crate::record::{McpCall, View};
use crate::util::json::{Mask, as_text, changing, leaves};
use crate::util::secrets::is_whole_word;
use crate::util::{json, secrets, text};

/// A shorter value is replaced only where it is a whole value under a like key.
const SHORTEST_UNMISTAKABLE: usize = 4;

pub struct Differ<'a> {
    masks: &'a [Mask],
    /// Take what looks like an id or a time to be free to change.
    guesses: bool,
    has_only_content: bool,
    /// What the server made up then, and what it has made up in its place now.
    renamed: BTreeMap<String, Renamed>,
    /// What was sent, which a reply has to repeat as it is.
    given: HashSet<String>,
}

struct Renamed {
    new: Value,
    /// Where it was seen.
    pointer: String,
}

impl Renamed {
    /// A short value, or a number that is no id, may well stand for something else too.
    fn is_unmistakable(&self, old: &str) -> bool {
        old.len() >= SHORTEST_UNMISTAKABLE && (changing::is_id_key(&self.pointer) || old.parse::<f64>().is_err())
    }

    fn is_meant_at(&self, old: &str, pointer: &str) -> bool {
        self.is_unmistakable(old)
            || changing::is_id_key(&self.pointer) && changing::is_id_key(pointer)
            || changing::last_word(&self.pointer) == changing::last_word(pointer)
    }
}

pub struct Finding {
    pub difference: Option<String>,
    /// Where values differ and were let through.
    pub masked: Vec<String>,
}

impl<'a> Differ<'a> {
    pub fn new(masks: &'a [Mask], guesses: bool, has_only_content: bool) -> Self {
        Self { masks, guesses, has_only_content, renamed: BTreeMap::new(), given: HashSet::new() }
    }

    fn renamed_in(&self, pointer: &str, leaf: &Value) -> Value {
        let old = as_text(leaf);
        let known = self.renamed.get(&*old).filter(|known| known.is_meant_at(&old, pointer)).map(|known| &known.new);
        match (known, leaf.as_str()) {
            (Some(new), None) => serde_json::from_str(&as_text(new)).unwrap_or(new.clone()),
            (Some(new), Some(_)) => as_text(new).into(),
            (None, None) => leaf.clone(),
            (None, Some(text)) => {
                let rename = |text: String, (old, known): (&String, &Renamed)| {
                    let is_there = known.is_unmistakable(old)
                        && text.find(old.as_str()).is_some_and(|at| is_whole_word(&text, &(at..at + old.len())));
                    if is_there { text.replace(old.as_str(), &as_text(&known.new)) } else { text }
                };
                self.renamed.iter().fold(text.to_owned(), rename).into()
            }
        }
    }

    /// The recorded parameters, with the ids that the server has given out this time.
    pub fn params(&mut self, recorded: &McpCall) -> Value {
        let mut params = recorded.params.clone();
        for (pointer, leaf) in leaves(&recorded.params).into_iter().filter(|(pointer, _)| pointer != "/name") {
            params.pointer_mut(&pointer).into_iter().for_each(|place| *place = self.renamed_in(&pointer, leaf));
            self.given.extend(
                Some(as_text(leaf).into_owned())
                    .filter(|value| value.len() >= SHORTEST_UNMISTAKABLE || changing::is_key(&pointer)),
            );
        }
        params
    }

    /// The reply as masks and assertions see it, with nothing in it twice.
    fn view(&self, reply: &McpCall) -> Value {
        let mut result = secrets::redacted_json(reply.result.clone().unwrap_or_default());
        result.as_object_mut().filter(|_| self.has_only_content).map(|fields| fields.shift_remove("structuredContent"));
        let View(seen) = View::of_result(result.clone(), Duration::ZERO);
        let as_json = seen["text"].as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        let blocks =
            ["content", "contents", "messages"].into_iter().filter_map(|key| result[key].as_array()).flatten().cloned();
        let without_text = |mut block: Value| {
            block
                .as_object_mut()
                .into_iter()
                .for_each(|fields| fields.retain(|key, _| key != "text" && key != "_meta"));
            block.get_mut("content").and_then(Value::as_object_mut).map(|fields| fields.shift_remove("text"));
            block
        };
        let mut view = json!({
            "error": reply.error.as_ref().map(|error| json!({"code": error["code"], "message": secrets::redact(&as_text(&error["message"]))})),
            "is_error": reply.is_error(),
            "text": if as_json.as_ref() == seen.get("data") && as_json.is_some() { Value::Null } else { as_json.unwrap_or(seen["text"].clone()) },
            "data": seen["data"],
            "blocks": blocks.map(without_text).filter(|block| *block != json!({"type": "text"})).collect::<Value>(),
        });
        view.sort_all_objects();
        view
    }

    /// Whether two texts differ only in what looks like ids and times, which are then noted as renamed.
    fn pairs_up(&mut self, old: &str, new: &str) -> bool {
        let split = |text: &str| {
            let spans: Vec<Range<usize>> = changing::spans(text).collect();
            let bounds: Vec<usize> = [0]
                .into_iter()
                .chain(spans.iter().flat_map(|span| [span.start, span.end]))
                .chain([text.len()])
                .collect();
            bounds.windows(2).map(|pair| text[pair[0]..pair[1]].to_owned()).collect::<Vec<_>>()
        };
        let (old, new) = (split(old), split(new));
        let is_explained =
            |(index, (old, new)): (usize, (&String, &String))| match index % 2 == 1 && self.given.contains(old) {
                true => self.renamed.get(old).map_or(old.into(), |known| as_text(&known.new)) == **new,
                false => old == new || index % 2 == 1,
            };
        let is_alike = old.len() == new.len() && old.iter().zip(&new).enumerate().all(is_explained);
        self.renamed.extend(
            old.into_iter()
                .zip(new)
                .filter(|(old, new)| is_alike && old != new)
                .map(|(old, new)| (old, Renamed { new: new.into(), pointer: "/id".to_owned() })),
        );
        is_alike
    }

    fn may_differ(&mut self, pointer: &str, old: &Value, new: &Value, is_masked: bool) -> bool {
        let is_free = !self.given.contains(&*as_text(old))
            && json::type_name(old) == json::type_name(new)
            && !old.is_boolean()
            && new != "";
        if is_masked || self.guesses && is_free && changing::is_value(pointer, old) {
            // A duration that happens to equal an id must not take its place.
            if is_masked || changing::is_id_key(pointer) || old.is_string() {
                let (old, renamed) =
                    (as_text(old).into_owned(), Renamed { new: new.clone(), pointer: pointer.to_owned() });
                if changing::is_id_key(pointer)
                    || self.renamed.get(&old).is_none_or(|known| !changing::is_id_key(&known.pointer))
                {
                    self.renamed.insert(old, renamed);
                }
            }
            return true;
        }
        self.renamed_in(pointer, old) == *new
            || self.guesses && old.as_str().zip(new.as_str()).is_some_and(|(old, new)| self.pairs_up(old, new))
    }

    pub fn compare(&mut self, recorded: &McpCall, live: &McpCall) -> Finding {
        let (real_old, real_new) = (self.view(recorded), self.view(live));
        let [old, mut new] = [&real_old, &real_new].map(|view| {
            let mut view = view.clone();
            self.masks.iter().for_each(|mask| mask.apply(&mut view));
            view
        });
        let mut masked = Vec::new();
        for (pointer, then) in leaves(&real_old) {
            let Some(now) = real_new.pointer(&pointer).filter(|now| !json::equal(then, now)) else { continue };
            if self.may_differ(&pointer, then, now, old.pointer(&pointer) == new.pointer(&pointer)) {
                new.pointer_mut(&pointer)
                    .into_iter()
                    .zip(old.pointer(&pointer))
                    .for_each(|(place, old)| *place = old.clone());
                masked.push(format!("${}", pointer.replace('/', ".")));
            }
        }
        let shown = |view: &Value| format!("{view:#}").replace("\\n", "\n");
        Finding {
            difference: (!json::equal(&old, &new))
                .then(|| text::diff(("recorded", &shown(&old)), ("live", &shown(&new)))),
            masked,
        }
    }
}
