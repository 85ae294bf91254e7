//! The kinds of record that a server's tools make, and the parameters that take them.

use super::neighbours::{Neighbours, UNNAMED, noun_of};
use crate::author::generate::explore::names::{self, IDS, NAMES, any_among, is_among};
use crate::author::generate::explore::{Operation, Slot};

const MAKES: &str =
    "add append book create insert log make new open place post record register remember reserve schedule submit";
/// These replace whatever has the name that they are given.
const MAKES_OR_REPLACES: &str = "put save set store upsert write";
const REMOVES: &str = "del delete destroy drop erase forget purge remove rm rmdir unlink";
/// Where nothing deletes a record, these at least put it out of the way.
const RETIRES: &str = "archive cancel trash void";
/// What these do reaches beyond the record that they are given.
const REACHES_OUT: &str = "buy charge deploy email exec execute invite notify pay publish push refund run send";
const SOURCES: &str = "from old original source src";

pub struct Kind {
    pub noun: String,
    /// The position of the operation that makes it.
    pub maker: usize,
    /// The words of the parameter by which a user names it.
    pub key: Option<Vec<String>>,
    /// The words in the names of its maker and of that one's parameters.
    vocabulary: Vec<String>,
    /// Its id could not be that of another kind of record, as a small number could.
    pub has_distinctive_id: bool,
    /// The ids in its maker's replies have not turned out to be those of the records made.
    pub is_id_in_doubt: bool,
}

pub fn makes(operation: &Operation) -> bool {
    let is_described_so =
        operation.phrase.verb.is_empty() && is_among(&opening(operation), "add create file open register");
    is_among(&operation.phrase.verb, MAKES) || is_described_so
}

pub fn may_replace(operation: &Operation) -> bool {
    is_among(&operation.phrase.verb, MAKES_OR_REPLACES)
}

pub fn removes(operation: &Operation) -> bool {
    is_among(&operation.phrase.verb, REMOVES)
}

/// Whether it takes back what another tool has done.
pub fn undoes(operation: &Operation) -> bool {
    let name = names::words(&operation.label);
    removes(operation)
        || name
            .iter()
            .any(|word| word.starts_with("un") || is_among(word, "checkin release reopen restore return"))
}

/// Whether it may act on more than the records that it is given, by its name or by how its description starts.
pub fn reaches_out(operation: &Operation) -> bool {
    let name = names::words(&operation.label);
    let verbs = [name.first().cloned().unwrap_or_default(), operation.phrase.verb.clone()];
    let switches = any_among(&name, "select switch use") || is_among(&opening(operation), "select switch");
    any_among(&verbs, REACHES_OUT) || switches || any_among(&name, "all every")
}

/// The first word of its description.
fn opening(operation: &Operation) -> String {
    names::words(operation.description())
        .into_iter()
        .next()
        .unwrap_or_default()
}

impl Kind {
    pub fn of(position: usize, maker: &Operation) -> Self {
        let noun = noun_of(maker);
        let is_own_name = |slot: &&Slot| {
            slot.is_free_text() && slot.is_reference() && slot.qualifiers().iter().all(|word| word == noun)
        };
        let is_plain_text = |slot: &&Slot| slot.is_free_text() && is_among(slot.head(), &format!("title label {noun}"));
        // A tool with several actions cannot require what only some of them need.
        let could_be_key = |slot: &&Slot| slot.is_required || (may_replace(maker) && maker.is_one_action());
        let key = maker
            .slots
            .iter()
            .filter(could_be_key)
            .find(is_own_name)
            .or_else(|| maker.required_slots().find(is_plain_text));
        Self {
            noun: noun.to_owned(),
            maker: position,
            key: key.map(|slot| slot.words.clone()),
            vocabulary: maker
                .phrase
                .nouns
                .iter()
                .chain(maker.slots.iter().flat_map(|slot| &slot.words))
                .cloned()
                .collect(),
            has_distinctive_id: false,
            is_id_in_doubt: false,
        }
    }

    /// Whether the slot's name or description says that it takes this kind.
    pub fn is_named_by(&self, slot: &Slot) -> bool {
        let identifies = slot.is_reference() || self.key.as_ref().is_some_and(|key| key.last() == slot.words.last());
        let is_qualified = identifies && slot.qualifiers().last() == Some(&self.noun);
        let words = names::words(slot.description());
        let is_handle = |word: &String| is_among(word, "id name key");
        let is_described = words
            .windows(4)
            .any(|four| is_handle(&four[0]) && four[1] == "of" && four[2..].contains(&self.noun));
        let is_open = slot.qualifiers().is_empty() && is_among(slot.head(), "from to source target parent id");
        is_qualified || (is_open && is_described)
    }

    /// Whether a slot that does not say whose it is, such as `id`, takes this kind in this operation.
    fn is_meant_by(&self, operation: &Operation, slot: &Slot, all: &Neighbours) -> bool {
        let is_bare = slot.qualifiers().iter().all(|word| is_among(word, SOURCES));
        let is_key = self.key.as_ref().is_some_and(|key| key.last() == slot.words.last());
        let is_handle = is_key || slot.is_path() || is_among(slot.head(), IDS) || is_among(slot.head(), "source src");
        if !is_bare || !(is_handle || is_among(slot.head(), NAMES) && self.key.is_some()) {
            return false;
        }
        let object = &operation.phrase.object;
        if self.is_object_of(operation) {
            return true;
        }
        // A name of the case's own is nobody else's, but the id 7 of a ticket may be that of a user too.
        if is_key {
            return true;
        }
        let is_other_kind = all.have_reader_of(object);
        let is_mentioned =
            operation.phrase.nouns.contains(&self.noun) || names::words(operation.description()).contains(&self.noun);
        let is_harmless = operation.reads() || self.has_distinctive_id || makes(operation);
        slot.is_id()
            && ((is_harmless && (is_mentioned || !is_other_kind))
                || (is_mentioned && !is_other_kind && !removes(operation)))
    }

    fn is_object_of(&self, operation: &Operation) -> bool {
        let is_implied = || self.noun == UNNAMED || names::words(operation.description()).contains(&self.noun);
        operation.phrase.object == self.noun || (operation.phrase.object.is_empty() && is_implied())
    }

    /// Whether it writes to records of the same name but of another sort, as `delete_review_comment` does beside
    /// `add_issue_comment`. They may be numbered alike.
    fn has_namesake_in(&self, operation: &Operation) -> bool {
        let mut before_object = operation.phrase.nouns.iter().take_while(|word| **word != self.noun);
        let is_of_other_sort =
            operation.phrase.object == self.noun && before_object.any(|word| !self.vocabulary.contains(word));
        is_of_other_sort && !operation.phrase.verb.is_empty() && !operation.reads() && !self.has_distinctive_id
    }

    /// Whether the operation deletes such a record as a whole, or with `or_retires` puts it out of the way.
    pub fn is_removed_by(&self, operation: &Operation, or_retires: bool) -> bool {
        let has_verb = removes(operation) || (or_retires && is_among(&operation.phrase.verb, RETIRES));
        let is_about_it = self.is_object_of(operation) && !self.has_namesake_in(operation);
        has_verb && is_about_it && !operation.reads() && !reaches_out(operation)
    }
}

/// Whether a slot takes a record of a kind.
type LinkTest<'a> = &'a dyn Fn(&Kind, &Slot) -> bool;

/// For each slot of the operation, the position of the kind that it takes, among those that are `considered`.
pub fn links(operation: &Operation, kinds: &[Kind], considered: &[usize], all: &Neighbours) -> Vec<Option<usize>> {
    let mut considered = considered.to_vec();
    considered.retain(|kind| !kinds[*kind].has_namesake_in(operation));
    considered.sort_by_key(|kind| {
        (
            kinds[*kind].noun != operation.phrase.object,
            !operation.phrase.nouns.contains(&kinds[*kind].noun),
        )
    });
    let could_link = |slot: &Slot| slot.choices().is_empty() && !slot.is_address() && !any_among(&slot.words, "new");
    let mut links: Vec<Option<usize>> = vec![None; operation.slots.len()];
    let tests: [LinkTest; 3] = [
        &|kind, slot| kind.is_named_by(slot),
        &|kind, slot| kind.is_meant_by(operation, slot, all),
        &|kind, slot| slot.head() == kind.noun,
    ];
    for (round, test) in tests.into_iter().enumerate() {
        // An `id` says more than a `name` beside it, which is then a value to set.
        let mut order: Vec<usize> = (0..links.len())
            .filter(|position| could_link(&operation.slots[*position]))
            .collect();
        order.sort_by_key(|position| {
            (
                !operation.slots[*position].is_id(),
                !operation.slots[*position].is_required,
            )
        });
        for position in order {
            let slot = &operation.slots[position];
            let is_an_end = any_among(&slot.words, "from to source target");
            let is_free = |kind: usize| round == 0 || is_an_end || !links.contains(&Some(kind));
            let found = considered
                .iter()
                .copied()
                .find(|kind| is_free(*kind) && test(&kinds[*kind], slot));
            links[position] = links[position].or(found);
        }
    }
    links
}
