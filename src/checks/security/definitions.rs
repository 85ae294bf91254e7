//! Everything that a server says of itself and that a model will read.

use serde_json::Value;

use crate::mcp::Listing;
use crate::record::Shown;
use crate::servers::probe::{Evidence, Pages, Record};
use crate::util::text;

pub struct Definition<'a> {
    /// Such as "tool add".
    pub key: String,
    pub tool: Option<&'a str>,
    pub value: &'a Value,
    source: Box<dyn Evidence + 'a>,
}

impl Definition<'_> {
    pub fn label(&self) -> String {
        match self.key.split_once(' ') {
            Some((kind, name)) => format!("the {kind} `{}`", text::excerpt(name, 80)),
            None => format!("the server's {}", self.key),
        }
    }

    pub fn frames(&self) -> Vec<Shown> {
        self.source.shown()
    }

    pub fn strings(&self) -> Vec<&str> {
        strings(self.value)
    }
}

/// Keys too, since a model reads those as well.
pub fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, field)| std::iter::once(key.as_str()).chain(strings(field))).collect()
        }
        _ => Vec::new(),
    }
}

pub fn all<'a>(record: &'a Record, lists: &'a [Pages]) -> Vec<Definition<'a>> {
    let instructions = record.server_info().get("instructions").map(|value| Definition {
        key: "instructions".to_owned(),
        tool: None,
        value,
        source: Box::new(record.server_info.get()),
    });
    let listed = lists.iter().flat_map(|pages| {
        let kind = ["tool", "resource", "template", "prompt"][pages.listing as usize];
        pages.entries().map(move |item| {
            let (value, name) = (item.value(), item.value()["name"].as_str().unwrap_or_default());
            Definition {
                key: format!("{kind} {name}"),
                tool: Some(name).filter(|_| pages.listing == Listing::Tools),
                value,
                source: Box::new(item),
            }
        })
    });
    instructions.into_iter().chain(listed).collect()
}
