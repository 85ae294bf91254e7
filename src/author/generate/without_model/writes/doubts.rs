//! Tells a write that the server has lost from one that its reading tools merely do not show.
//!
//! A doubt needs a reply with a place for the value, in which something else stands.

use serde_json::{Value, json};

use super::record::Field;
use super::sighting::{Part, Sighting};
use crate::author::generate::explore::harvest::{data_path, keys_of};
use crate::author::generate::explore::names::{self, any_among, are_related, is_among};
use crate::author::generate::explore::{Operation, Reply};
use crate::author::generate::without_model::expectation::{self, Stability, has_word};
use crate::suite::file::literal_json;
use crate::util::{json, secrets};

const ENDS: &str = "cancel close complete done finish resolve";
const STATES: &str = "cancelled closed completed done resolved state status";

pub struct Doubt {
    /// The position of the sighting that shows it.
    pub sighting: usize,
    pub expect: Value,
    /// Continues a sentence about the reading tool.
    pub complaint: String,
}

/// The fields of the record's data, with their pointers. A list counts as one.
fn fields_of(sighting: &Sighting) -> Vec<(String, Value)> {
    fn gather(value: &Value, pointer: &str, found: &mut Vec<(String, Value)>) {
        for (key, field) in value.as_object().into_iter().flatten() {
            let pointer = json::below(pointer, key);
            gather(field, &pointer, found);
            found.push((pointer, field.clone()));
        }
    }
    let mut found = Vec::new();
    if let Some(Part::Data { node, .. }) = &sighting.part {
        gather(node, "", &mut found);
    }
    found
}

fn key_words(pointer: &str) -> Vec<String> {
    names::words(keys_of(pointer).next().unwrap_or_default())
}

/// The key and the value that the record's data has under a slot's name.
pub fn field_named(sighting: &Sighting, words: &[String]) -> Option<(String, Value)> {
    fields_of(sighting)
        .into_iter()
        .filter(|(pointer, _)| key_words(pointer) == words)
        .min_by_key(|(pointer, _)| pointer.len())
}

fn shows(sighting: &Sighting, field: &Field) -> bool {
    match field_named(sighting, &field.slot.words) {
        Some((_, value)) if value.is_number() || value.is_boolean() => json::equal(&value, &field.term.value),
        _ => has_word(&sighting.content().to_lowercase(), &field.term.text().to_lowercase()),
    }
}

/// An assertion that the record has `value` at `pointer`, beside all else that is stable in it.
fn with_value(sighting: &Sighting, pointer: &str, value: Value) -> Value {
    let mut subset = sighting.stable.clone();
    let mut place = &mut subset;
    for key in pointer.split('/').skip(1) {
        if !place.is_object() {
            *place = json!({});
        }
        place = &mut place[key];
    }
    *place = value;
    sighting.having(subset)
}

fn expecting_field(sighting: &Sighting, field: &Field) -> Value {
    let is_whole = matches!(&sighting.part, Some(Part::Data { pointer, .. }) if pointer.is_empty());
    match field_named(sighting, &field.slot.words) {
        Some((pointer, _)) if field.term.variable.is_some() && is_whole => {
            json!({"path": data_path(&pointer), "equals": field.term.written()})
        }
        Some((pointer, shown)) if field.term.variable.is_none() && !shown.is_array() && !shown.is_object() => {
            with_value(sighting, &pointer, field.term.value.clone())
        }
        _ => json!({"contains": Value::from(json::as_text(&field.term.written()))}),
    }
}

fn unseen<'f>(fields: &'f [Field], sightings: &[&Sighting]) -> Vec<&'f Field> {
    let is_unseen = |field: &&Field| !sightings.iter().any(|sighting| shows(sighting, field));
    fields
        .iter()
        .filter(|field| !secrets::is_secret_name(&field.slot.name))
        .filter(is_unseen)
        .collect()
}

/// A value that a new record was given, where the record has nothing or another choice.
pub fn of_new_record(fields: &[Field], sightings: &[Sighting]) -> Option<Doubt> {
    for field in unseen(fields, &sightings.iter().collect::<Vec<_>>())
        .into_iter()
        .filter(|field| !field.is_link)
    {
        for (position, sighting) in sightings
            .iter()
            .enumerate()
            .filter(|(_, sighting)| sighting.is_addressed)
        {
            let Some((_, shown)) = field_named(sighting, &field.slot.words) else {
                continue;
            };
            if [json!(null), json!(""), json!([])].contains(&shown) || field.slot.choices().contains(&shown) {
                let complaint = format!("shows {shown} as its `{}`", field.slot.name);
                return Some(Doubt {
                    sighting: position,
                    expect: expecting_field(sighting, field),
                    complaint,
                });
            }
        }
    }
    None
}

/// A change that was acknowledged, while the place for it is as it was. `fields` are the values that it set.
pub fn of_change(
    operation: &Operation,
    fields: &[Field],
    reply: &Reply,
    before: &[Sighting],
    after: &[Sighting],
) -> Option<Doubt> {
    // A list may show the new value on another record, so a call for this one alone is believed first.
    let is_direct = |sighting: &Sighting| sighting.is_addressed && !sighting.call.operation.is_listing();
    let has_direct = after.iter().any(|now| is_direct(now) && now.part.is_some());
    let believed = || {
        before
            .iter()
            .zip(after)
            .enumerate()
            .filter(|(_, (_, now))| is_direct(now) || !has_direct)
    };
    let has_changed = believed().any(|(_, (then, now))| then.facts() != now.facts());
    let lost = unseen(fields, &believed().map(|(_, (_, now))| now).collect::<Vec<_>>());
    believed()
        .filter(|(_, (_, now))| now.part.is_some())
        .find_map(|(position, (then, now))| {
            let by_value = lost
                .iter()
                .find(|field| is_place_unchanged(operation, field, then, now, has_changed));
            let (expect, complaint) = match by_value {
                Some(field) => (
                    expecting_field(now, field),
                    format!("does not show the new `{}`", field.slot.name),
                ),
                None if before.iter().zip(after).any(|(then, now)| then.facts() != now.facts()) => return None,
                None => contradicted(reply, now).or_else(|| still_open(operation, now))?,
            };
            Some(Doubt {
                sighting: position,
                expect,
                complaint,
            })
        })
}

fn is_place_unchanged(
    operation: &Operation,
    field: &Field,
    then: &Sighting,
    now: &Sighting,
    has_changed: bool,
) -> bool {
    let is_amount =
        field.term.value.is_number() && !field.slot.is_id() && !is_among(&operation.phrase.verb, "edit set update");
    if let Some(place) = field_named(now, &field.slot.words) {
        return field_named(then, &field.slot.words) == Some(place) && !(is_amount && has_changed);
    }
    let mut about = vec![&operation.phrase.verb];
    about.extend(
        field
            .slot
            .words
            .iter()
            .filter(|word| !is_among(word, "id name new text")),
    );
    let places: Vec<String> = match &now.part {
        Some(Part::Text(text)) => names::words(text),
        _ => fields_of(now)
            .iter()
            .flat_map(|(pointer, _)| key_words(pointer))
            .collect(),
    };
    // "Updated at" is no place for what an update sets.
    let has_place = places
        .iter()
        .filter(|word| !is_among(word, "created updated edited changed modified"))
        .any(|place| about.iter().any(|word| are_related(word, place)));
    has_place && !has_changed && !is_amount && !field.term.value.is_boolean()
}

/// The reply to the change has shown the record with another value than it has now.
fn contradicted(reply: &Reply, now: &Sighting) -> Option<(Value, String)> {
    let promised = Stability::default().of_data(reply.data.as_ref()?)?;
    json::leaves(&promised).into_iter().find_map(|(pointer, value)| {
        let (place, shown) = field_named(now, &key_words(&pointer))?;
        // The `status` of a reply may be that of the call.
        let is_about_call =
            is_among(&json::as_text(value), "ok success") || any_among(&key_words(&pointer), "id message");
        let differs = !is_about_call && !shown.is_array() && !shown.is_object() && !json::equal(&shown, value);
        differs.then(|| {
            (
                with_value(now, &place, value.clone()),
                format!("shows {shown} where the reply had {value}"),
            )
        })
    })
}

/// A record that was closed or the like, and has the state that it had.
fn still_open(operation: &Operation, now: &Sighting) -> Option<(Value, String)> {
    let name = names::words(&operation.label);
    if !any_among(&name, ENDS) {
        return None;
    }
    let complaint = "shows it in the state that it had".to_owned();
    let Part::Data { pointer, .. } = now.part.as_ref()? else {
        let mut pieces = now.stable.as_array()?.iter().filter_map(Value::as_str);
        let state = pieces.find(|piece| any_among(&names::words(piece), "open pending state status"))?;
        return Some((expectation::lacking(state), complaint));
    };
    let states = fields_of(now)
        .into_iter()
        .filter(|(place, _)| any_among(&key_words(place), STATES));
    let (place, shown) = states.min_by_key(|(place, _)| {
        !key_words(place)
            .iter()
            .any(|key| name.iter().any(|word| are_related(word, key)))
    })?;
    let expect = match pointer.rsplit_once('/') {
        Some((list, _)) => json!({"path": data_path(list), "not_contains": literal_json(now.stable.clone())}),
        None => json!({"path": data_path(&place), "not_equals": literal_json(shown)}),
    };
    Some((expect, complaint))
}

/// Whether a reply that lacks a new record is one that had to have it.
pub fn should_show(miss: &Sighting, noun: &str) -> bool {
    let operation = miss.call.operation;
    let is_whole_list = operation.phrase.verb == "list"
        && !operation.is_paged()
        && !miss.reply.is_page()
        && operation.phrase.nouns == [noun];
    let is_for_its_kind = operation.phrase.object == noun && operation.phrase.nouns.len() <= 2;
    let is_only_linked = miss.call.fields.iter().all(|field| field.is_link);
    let has_list_of_them = miss.reply.data.as_ref().is_some_and(|data| has_list_of(data, noun));
    match (miss.is_addressed && is_only_linked, miss.reply.is_success()) {
        (true, true) => has_list_of_them || (is_for_its_kind && miss.reply.is_empty()),
        (true, false) => operation.phrase.nouns == [noun] && is_among(&operation.phrase.verb, "get read"),
        (false, is_success) => is_success && is_whole_list && miss.call.fields.is_empty(),
    }
}

fn has_list_of(value: &Value, noun: &str) -> bool {
    let is_or_has_one =
        |(key, field): (&String, &Value)| (field.is_array() && names::words(key) == [noun]) || has_list_of(field, noun);
    value.as_object().into_iter().flatten().any(is_or_has_one)
}
