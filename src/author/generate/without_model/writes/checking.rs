//! The steps that read records back.

use serde_json::Value;

use super::doubts;
use super::record::{Field, Term};
use super::script::{Call, Script};
use super::sighting::{Part, Reader, Sighting};
use crate::author::generate::explore::harvest::{data_path, is_usable};
use crate::author::generate::explore::{Operation, Slot};
use crate::author::generate::without_model::expectation::{self, has_word};
use crate::author::generate::without_model::step;
use crate::util::json;

/// The two records of a case. What is done to one must leave the other as it is.
#[derive(Clone, Copy)]
pub struct Pair {
    pub target: usize,
    pub other: usize,
}

impl Pair {
    pub fn swapped(self) -> Self {
        Self {
            target: self.other,
            other: self.target,
        }
    }
}

impl<'a> Script<'a, '_> {
    pub async fn look_all(&mut self, readers: &[Reader<'a>], record: usize) -> Vec<Sighting<'a>> {
        let mut sightings = Vec::new();
        for reader in readers {
            sightings.push(self.look(reader, record).await);
        }
        sightings
    }

    /// An assertion that a reply to this call does not show the record.
    pub fn absence(&self, call: &Call, record: usize) -> Option<Value> {
        let arguments = call.arguments().to_string();
        if let Some(mark) = self.marks(record).iter().find(|mark| !arguments.contains(*mark)) {
            return Some(expectation::lacking(mark));
        }
        let id = self.records[record].id.as_ref()?;
        let is_telling = json::carried::is_distinctive(&id.text()) && !arguments.contains(&id.text());
        is_telling.then(|| serde_json::json!({"not_contains": id.written()}))
    }

    /// Assertions that the reply shows the record as it does now, with its id.
    pub fn presence(&self, sighting: &Sighting, before: Option<&Sighting>, record: usize) -> Vec<Value> {
        let mut expect: Vec<Value> = sighting.expectation(before).into_iter().collect();
        if let Some(id) = &self.records[record].id
            && self.marks(record).is_empty()
            && has_word(&sighting.reply.text, &id.text())
        {
            expect.push(serde_json::json!({"path": "$.text", "contains": id.written()}));
        }
        expect
    }

    /// Reads a new record back in every way. Returns those ways.
    pub async fn check_made(&mut self, pair: Pair, at_most: usize) -> Vec<Reader<'a>> {
        let (readers, misses) = self.find_readers(pair.target).await;
        let kind = self.kind_of(pair.target);
        let maker = self.knowledge.operations[kind.maker].name();
        let sightings = self.look_all(&readers, pair.target).await;
        let is_telling = |miss: &&Sighting| readers.is_empty() && doubts::should_show(miss, &kind.noun);
        let mark = self.marks(pair.target).into_iter().next();
        if let Some(miss) = misses.iter().find(is_telling)
            && let Some(wanted) = mark
                .map(Value::from)
                .or_else(|| self.records[pair.target].id.as_ref().map(Term::written))
        {
            let reason = format!(
                "`{maker}` succeeds, but `{}` does not show what it made",
                miss.call.operation.name()
            );
            self.accuse(
                &miss.call,
                &miss.reply,
                vec![serde_json::json!({"contains": wanted})],
                reason,
            );
        }
        if let Some(doubt) = doubts::of_new_record(&self.records[pair.target].fields, &sightings) {
            self.accuse_of(maker, doubt, &sightings);
        }
        for sighting in sightings.iter().take(at_most) {
            self.add_presence(sighting, pair);
        }
        if let Some(reader) = readers.first() {
            let sighting = self.look(reader, pair.other).await;
            self.add_presence(&sighting, pair.swapped());
        }
        readers
    }

    pub fn accuse_of(&mut self, writer: &str, doubt: doubts::Doubt, sightings: &[Sighting]) {
        let sighting = &sightings[doubt.sighting];
        let reason = format!(
            "`{writer}` succeeds, but `{}` {}",
            sighting.call.operation.name(),
            doubt.complaint
        );
        self.accuse(&sighting.call, &sighting.reply, vec![doubt.expect], reason);
    }

    /// A call that asks for one record must not give the other.
    fn add_presence(&mut self, sighting: &Sighting<'a>, pair: Pair) {
        let Sighting { call, reply, .. } = sighting;
        let mut expect = self.presence(sighting, None, pair.target);
        let narrowing = call
            .fields
            .iter()
            .find(|field| field.is_link || field.term.text().contains(&self.unique));
        let Some((field, absence)) = narrowing.zip(self.absence(call, pair.other)) else {
            return self.add_if_any(sighting, expect);
        };
        let shows_other = self.sighting(call.clone(), reply.clone(), pair.other).part.is_some();
        let list = call.operation;
        let must_narrow =
            list.is_listing() && !list.ranks_by_likeness() && !list.is_one_action() && !field.slot.is_path();
        if shows_other && !must_narrow {
            return self.add_if_any(sighting, expect);
        }
        expect.push(absence);
        match shows_other {
            true => self.accuse(call, reply, expect, ignores(call.operation, &field.slot)),
            false => self.add(call, reply, expect),
        }
    }

    pub fn add_if_any(&mut self, sighting: &Sighting, expect: Vec<Value>) {
        if !expect.is_empty() && sighting.part.is_some() {
            self.add(&sighting.call, &sighting.reply, expect);
        }
    }

    /// Asks each list for what only the target has, in each filter that no case has checked yet.
    pub async fn check_filters(&mut self, readers: &[Reader<'a>], pair: Pair) {
        let (ours, theirs) = (
            self.look_all(readers, pair.target).await,
            self.look_all(readers, pair.other).await,
        );
        let noun = &self.kind_of(pair.target).noun;
        let is_read_back =
            |operation: &Operation| readers.iter().any(|reader| std::ptr::eq(reader.operation, operation));
        let mut lists = self.reading_operations(pair.target);
        lists.retain(|list| list.is_listing() && (list.phrase.object == *noun || is_read_back(list)));
        for list in lists {
            for slot in list
                .slots
                .iter()
                .filter(|slot| slot.may_filter() && !list.searches_by(slot))
            {
                let name = (list.label.clone(), slot.name.clone());
                let (Some(term), other) = (
                    self.value_for(slot, pair.target, &ours),
                    self.value_for(slot, pair.other, &theirs),
                ) else {
                    continue;
                };
                let is_open = other.as_ref() != Some(&term) && !self.knowledge.checked_filters.borrow().contains(&name);
                let Some(mut call) = self
                    .plainest_call(list, pair.target)
                    .filter(|_| is_open && self.fault.is_none())
                else {
                    continue;
                };
                // With a search for the target in it, the call would lack the other record anyway.
                if call
                    .fields
                    .iter()
                    .all(|field| !field.is_link && !field.term.text().contains(&self.unique))
                {
                    call.fields.push(Field {
                        slot: slot.clone(),
                        term,
                        is_link: false,
                    });
                    if self.check_filter(call, pair).await {
                        self.knowledge.checked_filters.borrow_mut().insert(name);
                    }
                }
            }
        }
    }

    /// What the record has under a filter's name.
    fn value_for(&self, slot: &Slot, record: usize, sightings: &[Sighting]) -> Option<Term> {
        let sent = self.records[record].field(slot).map(|field| field.term.clone());
        let in_data = sightings
            .iter()
            .find_map(|sighting| doubts::field_named(sighting, &slot.words));
        let shown = in_data
            .map(|(_, value)| value)
            .filter(|value| is_usable(value) && !slot.is_id());
        let in_text = || {
            let text = sightings
                .iter()
                .find(|sighting| matches!(sighting.part, Some(Part::Text(_))))?
                .content();
            let named: Vec<Value> = slot
                .choices()
                .into_iter()
                .filter(|choice| choice.as_str().is_some_and(|choice| has_word(&text, choice)))
                .collect();
            named.first().cloned().filter(|_| named.len() == 1)
        };
        let term = shown.or_else(in_text).map(Term::plain).or(sent)?;
        slot.fitted(&term.value).map(|_| term)
    }

    /// The filter is the last field of the call. Returns whether a step was added.
    async fn check_filter(&mut self, call: Call<'a>, pair: Pair) -> bool {
        let Some(filter) = call.fields.last().cloned() else {
            return false;
        };
        let ours = self.look_with(call.clone(), pair.target).await;
        let theirs = self.sighting(call.clone(), ours.reply.clone(), pair.other);
        let mut expect: Vec<Value> = self.absence(&call, pair.other).into_iter().collect();
        if let Some(Part::Data { pointer, node }) = &ours.part
            && let Some((list, _)) = pointer.rsplit_once('/')
            && let Some((key, _)) = node
                .as_object()
                .into_iter()
                .flatten()
                .find(|(key, value)| **key == filter.slot.name && **value == filter.term.value)
            && filter.term.variable.is_none()
        {
            expect.push(step::only_items_with(&data_path(list), key, &filter.term.value));
        }
        if expect.is_empty() || !ours.reply.is_success() || (theirs.part.is_some() && call.operation.is_one_action()) {
            return false;
        }
        if theirs.part.is_some() {
            self.accuse(&call, &ours.reply, expect, ignores(call.operation, &filter.slot));
            return true;
        }
        if !self.may_move_off(&ours, pair.target) {
            expect.extend(self.presence(&ours, None, pair.target));
        }
        self.add_if_any(&ours, expect);
        ours.part.is_some()
    }
}

fn ignores(operation: &Operation, slot: &Slot) -> String {
    format!(
        "`{}` gives a record that its `{}` rules out",
        operation.name(),
        slot.name
    )
}
