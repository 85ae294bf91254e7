//! Links what was seen to the parameters that can take it, by name, type and value.

use std::cmp::Reverse;

use serde_json::Value;

use super::harvest::is_usable;
use super::hints::suggested_in;
use super::names::{IDS, NAMES, PEOPLE, any_among, is_among, overlap};
use super::operation::Operation;
use super::slot::Slot;
use super::values::{Found, Origin, Values};
use crate::util::json;

const MAX_CANDIDATES: usize = 8;
const LABELS: &str = "title name subject summary label";

/// How well a value suits a parameter, the worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// It is of another thing, or was accepted under another name.
    Remote,
    /// Only its type is right.
    Invented,
    Possible,
    Likely,
    /// The schema, a description or an error suggests it.
    Suggested,
    /// It was seen under this name, for this kind of thing.
    Named,
    /// A call with it under this name has succeeded.
    Accepted,
}

#[derive(Clone)]
pub struct Candidate {
    pub value: Value,
    pub fit: Fit,
}

/// Values for the slot, the best first. `said` is what the server has said when it refused others.
pub fn for_slot(operation: &Operation, slot: &Slot, found: &Values, said: &[String]) -> Vec<Candidate> {
    let choices = slot.choices();
    if !choices.is_empty() {
        let candidate = |value| Candidate {
            value,
            fit: Fit::Suggested,
        };
        return choices.into_iter().map(candidate).collect();
    }
    let mut all: Vec<(Fit, Value)> = Vec::new();
    all.extend(
        within_reach(operation, slot, found)
            .into_iter()
            .filter_map(|found| Some((fit(operation, slot, found)?, as_argument(operation, slot, found)))),
    );
    // An example of an id shows its form, and is seldom one that exists.
    let of_hint = if slot.is_reference() {
        Fit::Possible
    } else {
        Fit::Suggested
    };
    let given = [&slot.schema["default"]]
        .into_iter()
        .chain(json::one_or_all(&slot.schema["examples"]));
    all.extend(given.map(|value| (of_hint, value.clone())));
    if slot.is_free_text() && !slot.is_address() {
        all.extend(
            suggested_in(slot.description())
                .into_iter()
                .map(|hint| (of_hint, hint.into())),
        );
        let of_errors = said.iter().flat_map(|message| suggested_in(message));
        all.extend(
            of_errors
                .filter(|hint| *hint != slot.name)
                .map(|hint| (Fit::Suggested, hint.into())),
        );
    }
    all.retain(|(_, value)| is_usable(value));
    all.extend(invented(operation, slot));
    all.sort_by_key(|(fit, _)| Reverse(*fit));

    let mut best: Vec<Candidate> = Vec::new();
    let mut tried = Vec::new();
    for (fit, value) in all {
        // The invented value stays within reach, however many others there are.
        let has_room = best.len() < MAX_CANDIDATES || fit == Fit::Invented;
        if has_room && !tried.contains(&value) {
            let fitted = slot
                .fitted(&value)
                .filter(|value| best.iter().all(|known| known.value != *value));
            best.extend(fitted.map(|value| Candidate { value, fit }));
            tried.push(value);
        }
    }
    best
}

/// The values that may have to do with the slot.
pub fn within_reach<'v>(operation: &Operation, slot: &Slot, found: &'v Values) -> Vec<&'v Found> {
    let mut words: Vec<&str> = slot
        .words
        .iter()
        .chain(&operation.phrase.nouns)
        .map(String::as_str)
        .collect();
    if words.iter().any(|word| is_among(word, PEOPLE)) {
        words.extend(PEOPLE.split(' '));
    }
    if operation.searches_by(slot) {
        words.extend(LABELS.split(' '));
    }
    if slot.is_path() {
        words.extend(["path", "file", "directory"]);
    }
    found.near(words.into_iter())
}

fn invented(operation: &Operation, slot: &Slot) -> Vec<(Fit, Value)> {
    let sample = slot.sample();
    if slot.is_address() || crate::util::secrets::is_secret_name(&slot.name) {
        Vec::new()
    } else if slot.is_path() {
        vec![(Fit::Invented, ".".into())]
    } else if operation.searches_by(slot) && slot.head() == "pattern" {
        vec![(Fit::Suggested, "*".into()), (Fit::Invented, sample)]
    } else if sample.is_string() && sample != "test" && !slot.is_reference() {
        vec![(Fit::Suggested, sample)]
    } else if slot.is_free_text() {
        vec![(Fit::Invented, sample), (Fit::Invented, "1".into())]
    } else {
        vec![(Fit::Invented, sample)]
    }
}

/// A search gets one word of a label, since not every server looks for whole phrases.
fn as_argument(operation: &Operation, slot: &Slot, found: &Found) -> Value {
    let label = found
        .value
        .as_str()
        .filter(|_| operation.searches_by(slot) && found.origin != Origin::Accepted);
    let longest = label.and_then(|label| label.split_whitespace().rev().max_by_key(|word| word.len()));
    longest.map_or_else(|| found.value.clone(), Value::from)
}

fn fit(operation: &Operation, slot: &Slot, found: &Found) -> Option<Fit> {
    let (head, qualifiers) = found.key.split_last()?;
    let is_accepted = found.origin == Origin::Accepted;
    let wanted = match slot.qualifiers() {
        [] => &operation.phrase.nouns[..],
        qualifiers => qualifiers,
    };
    let owner = if qualifiers.is_empty() {
        &found.owner[..]
    } else {
        qualifiers
    };
    let is_of_people = (any_among(wanted, PEOPLE) || is_among(slot.head(), PEOPLE)) && any_among(owner, PEOPLE);
    let is_of_wanted = overlap(wanted, owner) || (is_of_people && !slot.qualifiers().is_empty());
    let identifies = is_among(head, IDS) || is_among(head, NAMES);
    if slot.is_address() {
        return (head == "uri" && slot.head() == "uri").then_some(Fit::Likely);
    }
    // A setting such as `--log-path` is for no parameter that merely ends like it.
    let is_spelt_out = !slot.qualifiers().is_empty() && found.key.ends_with(&slot.words);
    if found.origin == Origin::Setting && !qualifiers.is_empty() && slot.is_reference() && !is_spelt_out {
        return None;
    }
    if operation.searches_by(slot) {
        let is_label = is_among(head, LABELS) && found.value.is_string() && found.origin != Origin::Setting;
        return is_label.then_some(if is_of_wanted { Fit::Named } else { Fit::Likely });
    }
    if found.key == slot.words && (!qualifiers.is_empty() || !slot.is_reference() || is_of_wanted) {
        return Some(if is_accepted { Fit::Accepted } else { Fit::Named });
    }
    if slot.is_path() && head == "path" {
        let wants_file = any_among(wanted, "file") || slot.head().starts_with("file");
        let wants_file = wants_file && !is_among(&operation.phrase.verb, "list search find");
        let is_file = json::as_text(&found.value)
            .rsplit('/')
            .next()
            .is_some_and(|name| name.len() > 1 && name.contains('.'));
        return Some(if wants_file == is_file {
            Fit::Named
        } else {
            Fit::Possible
        });
    }
    if head == slot.head() {
        return Some(match (is_of_wanted, slot.is_reference()) {
            (true, _) => Fit::Named,
            (false, false) => Fit::Likely,
            (false, true) if slot.qualifiers().is_empty() => Fit::Possible,
            (false, true) => Fit::Remote,
        });
    }
    // A `project` takes the id or the name of a project, and an `issue_key` takes the id of an issue.
    let is_named_after_owner = !slot.is_reference() && (owner.iter().any(|word| word == slot.head()) || is_of_people);
    if identifies && (is_named_after_owner || (slot.is_reference() && is_of_wanted)) {
        return Some(Fit::Likely);
    }
    if slot.is_reference() && wanted.contains(head) {
        return Some(Fit::Likely);
    }
    (is_accepted && slot.is_free_text()).then_some(Fit::Remote)
}

/// Ways to take one from each of lists of these lengths, those with the earliest items first.
pub fn combinations(lengths: &[usize], at_most: usize) -> Vec<Vec<usize>> {
    if lengths.contains(&0) {
        return Vec::new();
    }
    let mut found = vec![vec![0; lengths.len()]];
    let mut next = 0;
    while next < found.len() && found.len() < at_most {
        for (position, length) in lengths.iter().enumerate() {
            let mut further = found[next].clone();
            further[position] += 1;
            if further[position] < *length && !found.contains(&further) {
                found.push(further);
            }
        }
        next += 1;
    }
    found.truncate(at_most);
    found
}

/// The one slot that a refusal is about, if it names just one by its value or else by its name.
pub fn blamed(message: &str, sent: &[(&Slot, &Value)]) -> Option<usize> {
    let only = |words: Vec<String>| {
        let is_named = |word: &String| !json::carried::find(message, [(word.as_str(), ())]).is_empty();
        let named: Vec<usize> = (0..words.len())
            .filter(|position| is_named(&words[*position]))
            .collect();
        (named.len() == 1).then(|| named[0])
    };
    only(
        sent.iter()
            .map(|(_, value)| json::as_text(value).into_owned())
            .collect(),
    )
    .or_else(|| only(sent.iter().map(|(slot, _)| slot.name.clone()).collect()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_combination_comes_once_and_the_best_first(lengths in prop::collection::vec(0..4usize, 0..4)) {
            let all = combinations(&lengths, 100);
            prop_assert_eq!(all.len(), lengths.iter().product::<usize>());
            prop_assert!(all.is_sorted_by_key(|taken| taken.iter().sum::<usize>()));
        }
    }
}
