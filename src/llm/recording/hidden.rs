//! Lets a reply be replayed although `redact` patterns hide parts of it in the recording.
//!
//! A model mostly repeats what it was told. So the recording says which hidden value of the request stood at each mark,
//! and a replay takes that value from the live request.

use serde_json::Value;

use super::error::ReplayMismatch;
use super::file::{HiddenValue, Part};
use crate::llm::message::Reply;
use crate::util::secrets::{self, MARK};

/// What stands at each mark once the text is redacted.
fn hidden_in(text: &str) -> Vec<&str> {
    let mut places = secrets::find(text);
    places.extend(text.match_indices(MARK).map(|(at, _)| at..at + MARK.len()));
    places.sort_by_key(|place| place.start);
    places.into_iter().map(|place| &text[place]).collect()
}

fn hidden_in_request(request: &[Part]) -> Vec<&str> {
    request.iter().flat_map(|part| hidden_in(&part.text)).collect()
}

fn leaves(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(leaves).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(leaves).collect(),
        leaf => vec![leaf],
    }
}

/// Says what stands at each mark of the reply once it is redacted: first in its text, then in its arguments.
pub fn describe(reply: &Reply, request: &[Part]) -> Vec<HiddenValue> {
    let known = hidden_in_request(request);
    let mut marks = Vec::new();
    let mut add = |text: &str, kind: fn(usize) -> HiddenValue| {
        for value in hidden_in(text) {
            if value == MARK {
                marks.push(HiddenValue::Mark);
                continue;
            }
            let index = known.iter().position(|known| *known == value);
            marks.push(index.map_or(HiddenValue::Unknown, kind));
        }
    };
    add(&reply.text, HiddenValue::Text);
    for call in &reply.calls {
        for leaf in leaves(&mut call.arguments.clone()) {
            match leaf {
                Value::String(text) => add(text, HiddenValue::Text),
                Value::Number(number) => add(&number.to_string(), HiddenValue::Number),
                _ => {}
            }
        }
    }
    marks
}

/// Puts the live request's values in the place of the reply's marks.
pub fn restore(reply: &mut Reply, marks: &[HiddenValue], request: &[Part]) -> Result<(), ReplayMismatch> {
    if marks.is_empty() {
        return Ok(());
    }
    let known = hidden_in_request(request);
    let mut marks = marks.iter();
    reply.text = fill(&reply.text, &mut marks, &known).text;
    for call in &mut reply.calls {
        for leaf in leaves(&mut call.arguments) {
            let Some(text) = leaf.as_str() else { continue };
            let filled = fill(text, &mut marks, &known);
            if filled.has_lost_value {
                return Err(ReplayMismatch::LostArgument {
                    tool: call.name.clone(),
                });
            }
            *leaf = match filled.text.parse() {
                Ok(number) if filled.is_number => Value::Number(number),
                _ => Value::String(filled.text),
            };
        }
    }
    Ok(())
}

/// A text whose marks were replaced by values.
#[derive(Default)]
struct Filled {
    text: String,
    is_number: bool,
    has_lost_value: bool,
}

fn fill<'a>(text: &str, marks: &mut impl Iterator<Item = &'a HiddenValue>, known: &[&str]) -> Filled {
    let mut pieces = text.split(MARK);
    let mut filled = Filled {
        text: pieces.next().unwrap_or_default().to_owned(),
        ..Filled::default()
    };
    for piece in pieces {
        let mark = marks.next();
        let value = match mark {
            Some(HiddenValue::Text(index) | HiddenValue::Number(index)) => known.get(*index).copied(),
            Some(HiddenValue::Mark) | None => Some(MARK),
            Some(HiddenValue::Unknown) => None,
        };
        filled.is_number |= matches!(mark, Some(HiddenValue::Number(_)));
        filled.has_lost_value |= value.is_none();
        filled.text.extend([value.unwrap_or(MARK), piece]);
    }
    filled
}
