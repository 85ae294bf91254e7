//! Repairs an assertion that failed, by leaving out the values that turned out to change.
//!
//! What holds a variable is the case's own, and is what the case is about. It is never left out.

use serde_json::{Value, json};

use crate::author::generate::explore::Reply;
use crate::util::json;

pub enum Narrowed {
    To(Value),
    /// Nothing of it holds.
    Away,
    /// It cannot be made to hold.
    Essential,
}

fn has_variable(value: &Value) -> bool {
    value.to_string().replace("$${", "").contains("${")
}

/// Whether the value is known to be wrong. Only the run knew what a variable stood for.
fn differs(wanted: &Value, actual: Option<&Value>) -> bool {
    !has_variable(wanted) && !actual.is_some_and(|actual| json::equal(wanted, actual))
}

pub fn narrowed(entry: &Value, reply: &Reply) -> Narrowed {
    let rest = if let Some(subset) = entry.get("subset") {
        still_held(subset, reply.data.as_ref()).map(|subset| ("subset", subset))
    } else if let Some(pieces) = entry["contains_all"].as_array() {
        let holds = |piece: &&Value| has_variable(piece) || reply.text.contains(&*json::as_text(piece));
        let held: Vec<Value> = pieces.iter().filter(holds).cloned().collect();
        // What stands around a value of the case's own may be what changes.
        let held = if held.len() == pieces.len() {
            held.iter().map(own_word).collect()
        } else {
            held
        };
        (!held.is_empty()).then(|| ("contains_all", held.into()))
    } else if let Some(schema) = entry.get("schema") {
        Some(("schema", json!({"type": schema["type"]})))
    } else if entry.get("contains").is_some() && !has_variable(entry) {
        None
    } else {
        return Narrowed::Essential;
    };
    match rest {
        None => Narrowed::Away,
        Some((test, value)) if entry[test] == value => Narrowed::Essential,
        Some((test, value)) => Narrowed::To(json!({"path": entry["path"], test: value})),
    }
}

fn own_word(piece: &Value) -> Value {
    let text = json::as_text(piece);
    let mut words = text.split(|c: char| !c.is_alphanumeric() && !"${}_".contains(c));
    let own = words
        .find(|word| word.contains("${UNIQUE}"))
        .and_then(|word| word.split_inclusive('}').next());
    own.map_or_else(|| piece.clone(), |word| word.trim_start_matches('{').into())
}

fn still_held(wanted: &Value, actual: Option<&Value>) -> Option<Value> {
    match wanted {
        Value::Object(fields) => {
            let held = |(key, field): (&String, &Value)| {
                Some((
                    key.clone(),
                    still_held(field, actual.and_then(|actual| actual.get(key)))?,
                ))
            };
            let kept: serde_json::Map<String, Value> = fields.iter().filter_map(held).collect();
            (!kept.is_empty()).then(|| kept.into())
        }
        Value::Array(items) => {
            let actual = actual.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
            let kept: Vec<Value> = items.iter().filter_map(|item| best_match(item, actual)).collect();
            (!kept.is_empty()).then(|| kept.into())
        }
        leaf => (!differs(leaf, actual)).then(|| leaf.clone()),
    }
}

/// What the likeliest of the items has of the wanted one. An item that has less than half is another record.
fn best_match(wanted: &Value, items: &[Value]) -> Option<Value> {
    let size = |value: &Value| json::leaves(value).len();
    let best = items
        .iter()
        .filter_map(|item| still_held(wanted, Some(item)))
        .max_by_key(size);
    match best {
        Some(best) if has_variable(wanted) || 2 * size(&best) >= size(wanted) => Some(best),
        _ => has_variable(wanted).then(|| wanted.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn narrow(subset: Value, data: Value) -> Narrowed {
        let reply = Reply::of_result(json!({"structuredContent": data}));
        narrowed(&json!({"path": "$.data", "subset": subset}), &reply)
    }

    #[test]
    fn a_value_that_changed_goes_but_the_cases_own_stays() {
        let narrowed = narrow(json!({"a": 1, "b": 2}), json!({"a": 1, "b": 3}));
        assert!(matches!(narrowed, Narrowed::To(entry) if entry["subset"] == json!({"a": 1})));
        assert!(matches!(narrow(json!({"b": 2}), json!({"b": 3})), Narrowed::Away));
        assert!(matches!(
            narrow(json!({"b": "x${UNIQUE}"}), json!({"b": null})),
            Narrowed::Essential
        ));
    }
}
