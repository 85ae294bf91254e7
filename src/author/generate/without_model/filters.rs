//! Cases that show, on the data that is there, that a list heeds its filters, its search words and its limit.

use serde_json::{Value, json};

use super::expectation::{self, has_word};
use super::reads::Reads;
use super::step;
use super::unproven::{Outlook, Unproven};
use crate::author::generate::explore::harvest::{data_path, is_usable};
use crate::author::generate::explore::names::{self, any_among, is_among};
use crate::author::generate::explore::{Observation, Operation, Prober, Reply, Slot};
use crate::suite::file::literal_json;
use crate::util::json;

const RANK: usize = 1;
const MATCHES_NOTHING: &str = "zqxjkvw";

/// A value for a slot that has to leave something out of the list, and the assertions that it does.
struct Narrowing {
    value: Value,
    expect: Vec<Value>,
    holds: Box<dyn Fn(&Reply) -> bool>,
}

pub async fn draft(reads: &Reads<'_>, prober: &mut Prober<'_>, seen: &Observation) -> Vec<Unproven> {
    let operation = &reads.operations[seen.operation];
    let mut drafts = Vec::new();
    if seen.reply.is_empty() || !operation.is_listing() {
        return drafts;
    }
    for slot in &operation.slots {
        let Some(narrowing) = narrowing(reads, operation, slot, seen) else {
            continue;
        };
        let mut arguments = seen.arguments.clone();
        slot.put(&mut arguments, narrowing.value);
        let reply = prober.read(operation, &arguments).await;
        if reply
            .refusal
            .as_ref()
            .is_some_and(|refusal| refusal.kind.fails_a_step())
        {
            continue;
        }
        let outlook = if (narrowing.holds)(&reply) {
            Outlook::Passes
        } else if !operation.is_one_action() && is_same_list(&reply, &prober.read(operation, &seen.arguments).await) {
            Outlook::FindsFault(format!(
                "`{}` gives the same list whatever `{}` is",
                operation.name(),
                slot.name
            ))
        } else {
            continue;
        };
        let step = step::expecting(
            step::asking(operation, literal_json(arguments)),
            &reply,
            narrowing.expect,
        );
        drafts.push(Unproven::of_step(
            operation,
            &format!("heeds {}", slot.name),
            RANK,
            step,
            outlook,
        ));
    }
    drafts
}

/// What stands around the list may repeat the arguments.
fn is_same_list(one: &Reply, other: &Reply) -> bool {
    match (&one.data, &other.data) {
        (Some(one), Some(other)) => first_list(one, String::new()) == first_list(other, String::new()),
        _ => one.text == other.text,
    }
}

fn narrowing(reads: &Reads<'_>, operation: &Operation, slot: &Slot, seen: &Observation) -> Option<Narrowing> {
    if operation.searches_by(slot) {
        return by_search(reads, operation, seen);
    }
    if slot.is_required {
        return None;
    }
    let Some(data) = &seen.reply.data else {
        return by_choice_in_text(reads, slot, seen);
    };
    let (pointer, items) = first_list(data, String::new())?;
    if slot.kind() != "string" && any_among(&slot.words, "limit max size per top") && is_about_length(slot) {
        return by_limit(slot, pointer, items);
    }
    by_field(slot, pointer, items).filter(|_| slot.may_filter())
}

/// `max_price` bounds a field, and `max_results` the list.
fn is_about_length(slot: &Slot) -> bool {
    is_among(slot.head(), "count item limit max page result size top")
}

/// The first list of objects, with its pointer.
fn first_list(value: &Value, pointer: String) -> Option<(String, &[Value])> {
    match value {
        Value::Array(items) if items.first().is_some_and(Value::is_object) => Some((pointer, items)),
        Value::Object(fields) => fields
            .iter()
            .find_map(|(key, field)| first_list(field, json::below(&pointer, key))),
        _ => None,
    }
}

fn items_at<'r>(reply: &'r Reply, pointer: &str) -> &'r [Value] {
    let list = reply.data.as_ref().and_then(|data| data.pointer(pointer)?.as_array());
    list.map_or(&[], Vec::as_slice)
}

fn by_field(slot: &Slot, pointer: String, items: &[Value]) -> Option<Narrowing> {
    let key = items[0]
        .as_object()?
        .keys()
        .find(|key| names::words(key) == slot.words)?
        .clone();
    let value = items
        .iter()
        .map(|item| &item[&key])
        .find(|value| is_usable(value))?
        .clone();
    if items.iter().all(|item| item[&key] == value) || slot.fitted(&value).as_ref() != Some(&value) {
        return None;
    }
    let path = data_path(&pointer);
    let expect = vec![
        json!({"path": path, "length": {"gte": 1}}),
        step::only_items_with(&path, &key, &value),
    ];
    let wanted = value.clone();
    let holds = move |reply: &Reply| {
        let items = items_at(reply, &pointer);
        !items.is_empty() && items.iter().all(|item| item[&key] == wanted)
    };
    Some(Narrowing {
        value,
        expect,
        holds: Box::new(holds),
    })
}

fn by_limit(slot: &Slot, pointer: String, items: &[Value]) -> Option<Narrowing> {
    let value = slot.fitted(&1.into()).filter(|_| items.len() > 1)?;
    let expect = vec![json!({"path": data_path(&pointer), "length": 1})];
    let holds = move |reply: &Reply| items_at(reply, &pointer).len() == 1;
    Some(Narrowing {
        value,
        expect,
        holds: Box::new(holds),
    })
}

/// Of two lines that name different choices, the filter has to leave only one.
fn by_choice_in_text(reads: &Reads<'_>, slot: &Slot, seen: &Observation) -> Option<Narrowing> {
    let choices: Vec<String> = slot
        .choices()
        .iter()
        .filter_map(|choice| choice.as_str().map(str::to_owned))
        .collect();
    let stability = reads.stability(&seen.arguments);
    let line_of = |choice: &String| {
        let names_only_it = |line: &&str| choices.iter().all(|other| has_word(line, other) == (other == choice));
        let line = seen.reply.text.lines().find(names_only_it)?;
        let longest = stability.of_text(line).into_iter().max_by_key(String::len)?;
        Some((choice.clone(), longest))
    };
    let mut lines = choices.iter().filter(|_| slot.may_filter()).filter_map(line_of);
    let (choice, wanted) = lines.next()?;
    let (_, unwanted) = lines.next()?;
    let expect = vec![
        expectation::saying(vec![wanted.clone()])?,
        expectation::lacking(&unwanted),
    ];
    let holds = move |reply: &Reply| reply.text.contains(&wanted) && !reply.text.contains(&unwanted);
    Some(Narrowing {
        value: choice.into(),
        expect,
        holds: Box::new(holds),
    })
}

/// A search for nonsense must not find what the list had.
fn by_search(reads: &Reads<'_>, operation: &Operation, seen: &Observation) -> Option<Narrowing> {
    let stability = reads.stability(&Value::Null);
    let texts = match &seen.reply.data {
        Some(data) => {
            let first = stability.of_data(&first_list(data, String::new())?.1[0])?;
            json::leaves(&first)
                .iter()
                .filter_map(|(_, leaf)| leaf.as_str().map(str::to_owned))
                .collect()
        }
        None => stability.of_text(seen.reply.text.lines().last()?),
    };
    let unwanted = texts
        .into_iter()
        .max_by_key(String::len)
        .filter(|_| !operation.ranks_by_likeness())?;
    let expect = vec![expectation::lacking(&unwanted)];
    let holds = move |reply: &Reply| !reply.content().contains(&unwanted);
    Some(Narrowing {
        value: MATCHES_NOTHING.into(),
        expect,
        holds: Box::new(holds),
    })
}
