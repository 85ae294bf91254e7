//! A place for one plain value in a call's arguments, however deep it lies.

use serde_json::{Value, json};

use super::names::{self, IDS, NAMES, PEOPLE, any_among, is_among};
use crate::expect::Schema;
use crate::util::json::sample::{self, Sampler};

const MAX_DEPTH: usize = 4;
const MAX_SLOTS: usize = 40;

#[derive(Clone)]
enum Segment {
    Key(String),
    FirstItem,
}

#[derive(Clone)]
pub struct Slot {
    path: Vec<Segment>,
    /// The innermost key.
    pub name: String,
    pub words: Vec<String>,
    pub schema: Value,
    pub is_required: bool,
}

impl Slot {
    pub(super) fn all_in(schema: &Value) -> Vec<Self> {
        let sampler = Sampler::new(schema, "");
        let root = Self {
            path: Vec::new(),
            name: String::new(),
            words: Vec::new(),
            schema: sampler.flat(schema),
            is_required: true,
        };
        let mut slots = Vec::new();
        root.gather_fields(&sampler, &mut slots);
        slots.shrink_to_fit();
        slots
    }

    fn gather_fields(&self, sampler: &Sampler, slots: &mut Vec<Self>) {
        let required: Vec<&str> = sample::required(&self.schema).collect();
        // An optional object would need all of its required fields at once.
        if !self.is_required && !required.is_empty() {
            return;
        }
        for (name, property) in sample::properties(&self.schema) {
            let mut field = self.below(Segment::Key(name.clone()), sampler.flat(property));
            field.name.clone_from(name);
            field.words = names::words(name);
            field.is_required &= required.contains(&name.as_str());
            if field.is_required || slots.len() < MAX_SLOTS {
                field.gather(sampler, slots);
            }
        }
    }

    fn gather(self, sampler: &Sampler, slots: &mut Vec<Self>) {
        let has_fields = sample::properties(&self.schema).next().is_some();
        match self.kind() {
            _ if self.path.len() > MAX_DEPTH => {}
            "object" if has_fields => self.gather_fields(sampler, slots),
            "array" => {
                let item = self.below(Segment::FirstItem, sampler.flat(&self.schema["items"]));
                item.gather(sampler, slots);
            }
            _ => slots.push(self),
        }
    }

    fn below(&self, segment: Segment, mut schema: Value) -> Self {
        if matches!(segment, Segment::FirstItem) && schema["description"].is_null() {
            schema["description"] = self.description().into();
        }
        let mut path = self.path.clone();
        path.push(segment);
        Self {
            path,
            schema,
            ..self.clone()
        }
    }

    pub fn put(&self, arguments: &mut Value, value: Value) {
        let mut place = arguments;
        for segment in &self.path {
            place = match segment {
                Segment::Key(key) => {
                    if !place.is_object() {
                        *place = json!({});
                    }
                    &mut place[key.as_str()]
                }
                Segment::FirstItem => {
                    *place = json!([place.get(0)]);
                    &mut place[0]
                }
            };
        }
        *place = value;
    }

    pub fn value_in<'v>(&self, arguments: &'v Value) -> Option<&'v Value> {
        self.path.iter().try_fold(arguments, |place, segment| match segment {
            Segment::Key(key) => place.get(key),
            Segment::FirstItem => place.get(0),
        })
    }

    /// Whether it is, or lies in, this top-level parameter.
    pub fn is_within(&self, parameter: &str) -> bool {
        matches!(self.path.first(), Some(Segment::Key(key)) if key == parameter)
    }

    /// Its type in JSON Schema.
    pub fn kind(&self) -> &str {
        sample::type_of(&self.schema)
    }

    pub fn description(&self) -> &str {
        self.schema["description"].as_str().unwrap_or_default()
    }

    /// The last word of its name, which says what it holds.
    pub fn head(&self) -> &str {
        self.words.last().map_or("", String::as_str)
    }

    /// The words that say whose it is: `ticket` in `ticket_id`.
    pub fn qualifiers(&self) -> &[String] {
        self.words.split_last().map_or(&[], |(_, others)| others)
    }

    /// All the values that it can have, if the schema lists them.
    pub fn choices(&self) -> Vec<Value> {
        let mut choices = match (self.schema.get("const"), self.schema["enum"].as_array()) {
            (Some(only), _) => vec![only.clone()],
            (None, Some(listed)) => listed.clone(),
            (None, None) if self.kind() == "boolean" => vec![false.into(), true.into()],
            (None, None) => Vec::new(),
        };
        choices.retain(|choice| !choice.is_null());
        choices
    }

    pub fn is_free_text(&self) -> bool {
        self.kind() == "string" && self.choices().is_empty()
    }

    pub fn is_id(&self) -> bool {
        self.choices().is_empty() && is_among(self.head(), IDS)
    }

    /// Whether it names something that has to exist.
    pub fn is_reference(&self) -> bool {
        self.is_id() || self.is_path() || (self.is_free_text() && is_among(self.head(), NAMES))
    }

    pub fn names_person(&self) -> bool {
        any_among(&self.words, PEOPLE)
    }

    pub fn is_path(&self) -> bool {
        self.is_free_text() && is_among(self.head(), "path filepath filename file dir directory folder root cwd")
    }

    /// Whether a value would send the server to another machine.
    pub fn is_address(&self) -> bool {
        self.is_free_text() && (sample::is_url_like(&self.name, &self.schema) || sample::is_host_like(&self.name))
    }

    /// Whether it picks a page of a list, or its size.
    pub fn is_for_paging(&self) -> bool {
        any_among(&self.words, "cursor limit max offset page skip top take continuation")
    }

    /// Whether a list could use it to leave records out.
    pub fn may_filter(&self) -> bool {
        let is_for_form = any_among(&self.words, "direction exclude expand field format include order sort");
        !self.is_required && !self.is_for_paging() && !is_for_form
    }

    /// A value that the schema allows, and that means nothing.
    pub fn sample(&self) -> Value {
        Sampler::new(&self.schema, crate::mcp::verbatim::FOREIGN_ORIGIN).value(&self.name, &self.schema)
    }

    /// The value in the slot's type, if the schema allows it there.
    pub fn fitted(&self, value: &Value) -> Option<Value> {
        let typed = match (self.kind(), value) {
            ("string", Value::Number(number)) if self.choices().is_empty() => number.to_string().into(),
            ("integer" | "number", Value::String(text)) => Value::Number(text.parse().ok()?),
            _ => value.clone(),
        };
        // A reference into the rest of the tool's schema cannot be followed from here.
        let mut schema = self.schema.clone();
        if let Some(keys) = schema.as_object_mut() {
            keys.retain(|key, _| !is_among(key, "$ref allOf anyOf oneOf default description title"));
        }
        // Most slots ask for no more than text, and compiling a schema is slow.
        let is_plain_text = typed.is_string() && schema == json!({"type": "string"});
        let fits = is_plain_text || Schema::compile(&schema).map_or(true, |schema| schema.check(&typed).is_ok());
        fits.then_some(typed)
    }
}
