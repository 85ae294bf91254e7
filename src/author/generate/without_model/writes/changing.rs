//! The steps that change or remove a record, and that show that they changed this one and no other.

use serde_json::{Value, json};

use super::checking::Pair;
use super::negotiation::Offer;
use super::record::{Field, mark_in};
use super::script::{Call, Script};
use super::sighting::{Part, Reader, Sighting};
use super::values::is_worth_filling;
use super::{doubts, kind};
use crate::author::generate::explore::harvest::data_path;
use crate::author::generate::explore::names::{any_among, is_among, overlap};
use crate::author::generate::explore::{Obstacle, Operation, Reply, Slot};
use crate::author::generate::without_model::expectation::{self, has_word};

const READ_BACKS: usize = 2;
const AS_IT_IS: &str = "current existing find match old previous search";
const DESTINATIONS: &str = "dest destination dst new target to";

/// A change that the server has acknowledged.
pub struct Change<'a> {
    pub call: Call<'a>,
    pub reply: Reply,
    /// The values that it has set.
    set: Vec<Field>,
}

impl<'a> Script<'a, '_> {
    /// Changes the record. `shown` is how it looks now, so that it gets other values.
    pub async fn send_change(
        &mut self,
        operation: &'a Operation,
        record: usize,
        shown: &[Sighting<'a>],
    ) -> Result<Change<'a>, Obstacle> {
        let knowledge = self.knowledge;
        let links = knowledge.links(operation, &knowledge.kinds_near(operation));
        let own = self.records[record].clone();
        let address = links.iter().position(|link| *link == Some(own.kind));
        let mut offers = Vec::new();
        let mut settable = Vec::new();
        for (position, (slot, link)) in operation.slots.iter().zip(links).enumerate() {
            let moves = is_among(&operation.phrase.verb, "assign move reassign transfer");
            let kept = own
                .field(slot)
                .filter(|same| kind::undoes(operation) || (same.is_link && !moves));
            let is_wanted = slot.is_required || is_worth_filling(slot) || (link.is_none() && slot.names_person());
            if Some(position) == address {
                offers.push(Offer::link(slot, own.handle(slot)));
            } else if !is_wanted {
                continue;
            } else if let Some(same) = kept {
                offers.push(Offer::link(slot, Some(same.term.clone())));
            } else if let Some(kind) = link.filter(|_| slot.is_required) {
                let linked = Box::pin(self.make_with_parents(kind)).await?;
                offers.push(Offer::link(slot, self.records[linked].handle(slot)));
                settable.push(slot);
            } else if let Some(value) = self.context_value(slot) {
                offers.push(Offer::only(slot, vec![value]));
            } else if any_among(&slot.words, AS_IT_IS) {
                let text = own
                    .fields
                    .iter()
                    .rfind(|field| !field.is_link && field.term.text().contains(&self.unique));
                offers.push(Offer::only(
                    slot,
                    text.map(|field| field.term.value.clone()).into_iter().collect(),
                ));
            } else {
                offers.push(self.new_value(operation, slot, record, shown));
                settable.push(slot);
            }
        }
        let (call, reply) = self.negotiate(operation, offers).await?;
        let mut set = call.fields.clone();
        set.retain(|field| settable.iter().any(|slot| slot.words == field.slot.words));
        for field in &set {
            let is_renaming = self.renames(operation, &field.slot, record);
            let own = &mut self.records[record];
            match own.key.filter(|_| is_renaming && operation.phrase.verb != "copy") {
                Some(key) => own.fields[key].term = field.term.clone(),
                None => own.set(field.clone()),
            }
        }
        self.records[record].steps.push(call.step());
        Ok(Change { call, reply, set })
    }

    fn renames(&self, operation: &Operation, slot: &Slot, record: usize) -> bool {
        let is_for_names = is_among(&operation.phrase.verb, "copy move rename");
        let key = self.records[record].key().map(|key| &key.slot);
        any_among(&slot.words, DESTINATIONS)
            && key.is_some_and(|key| key.head() == slot.head() || (is_for_names && key.is_reference()))
    }

    fn new_value(&mut self, operation: &Operation, slot: &'a Slot, record: usize, shown: &[Sighting]) -> Offer<'a> {
        let is_key = self.records[record]
            .key()
            .is_some_and(|key| key.slot.words == slot.words);
        if is_key || self.renames(operation, slot, record) {
            let is_path = self.records[record].key().is_some_and(|key| key.slot.is_path());
            return Offer::only(slot, self.new_names(slot, &self.kind_of(record).noun, is_path));
        }
        // The call would be about that record, and not about the case's own.
        let is_about_other = slot.is_id()
            && (kind::removes(operation)
                || slot.qualifiers().is_empty()
                || overlap(slot.qualifiers(), &operation.phrase.nouns));
        if is_about_other {
            return Offer::only(slot, Vec::new());
        }
        let mut values = self.field_values(operation, slot, 0);
        let is_current = |value: &Value| {
            let sent = self.records[record]
                .field(slot)
                .is_some_and(|field| field.term.value == *value);
            let is_shown = |sighting: &Sighting| match doubts::field_named(sighting, &slot.words) {
                Some((_, current)) => current == *value,
                None => value.as_str().is_some_and(|word| has_word(&sighting.content(), word)),
            };
            sent || shown.iter().any(is_shown) || *value == false
        };
        values.sort_by_key(is_current);
        Offer::free(slot, values).unlike(shown.first().map(Sighting::content).unwrap_or_default())
    }

    /// Changes the target and reads both records back. Returns whether the change could be seen.
    pub async fn change(
        &mut self,
        operation: &'a Operation,
        readers: &[Reader<'a>],
        pair: Pair,
        checks_other: bool,
    ) -> Result<bool, Obstacle> {
        let before = self.look_all(readers, pair.target).await;
        let other_before = self.look_all(readers, pair.other).await;
        let old_marks = self.marks(pair.target);
        let Change { call, reply, set } = self.send_change(operation, pair.target, &before).await?;
        let expect = self.stability(&call).of_reply(&reply);
        self.add(&call, &reply, expect);

        let after = self.look_all(readers, pair.target).await;
        if let Some(doubt) = doubts::of_change(operation, &set, &reply, &before, &after) {
            self.accuse_of(operation.name(), doubt, &after);
            return Ok(true);
        }
        let changed: Vec<usize> = (0..readers.len())
            .filter(|position| before[*position].facts() != after[*position].facts())
            .collect();
        let (shown, hidden): (Vec<usize>, Vec<usize>) =
            changed.iter().partition(|position| after[**position].part.is_some());
        for &position in shown.iter().take(READ_BACKS) {
            let now = &after[position];
            let mut expect = self.presence(now, Some(&before[position]), pair.target);
            let is_gone =
                |mark: &&String| before[position].content().contains(*mark) && !now.reply.content().contains(*mark);
            expect.extend(old_marks.iter().find(is_gone).map(|mark| expectation::lacking(mark)));
            self.add_if_any(now, expect);
        }
        let shows_link = self.check_links(&set, &after);
        if let Some(&position) = hidden.first().filter(|_| shown.is_empty()) {
            self.add_absence(&after[position], pair.target);
        }
        if let Some(&position) = shown.iter().chain(&hidden).next().filter(|_| checks_other) {
            let then = before[position].facts();
            let news: Vec<String> = after[position]
                .facts()
                .into_iter()
                .filter(|fact| !then.contains(fact))
                .collect();
            let new_marks: Vec<String> = set
                .iter()
                .filter_map(|field| mark_in(&field.term.text(), &self.unique))
                .collect();
            let is_news = |fact: &String| news.contains(fact) || new_marks.iter().any(|mark| fact.contains(mark));
            self.check_untouched(
                operation,
                &readers[position],
                &other_before[position],
                pair.other,
                &is_news,
            )
            .await;
        }
        Ok(!changed.is_empty() || shows_link)
    }

    /// The id of a record that the target now belongs to is another in each run, so it is not among the stable values.
    fn check_links(&mut self, set: &[Field], after: &[Sighting]) -> bool {
        let mut is_shown = false;
        for field in set.iter().filter(|field| field.term.variable.is_some()) {
            let expectation = |sighting: &Sighting| {
                let Some(Part::Data { pointer, .. }) = &sighting.part else {
                    let is_said = has_word(&sighting.content(), &field.term.text()) && sighting.is_addressed;
                    return is_said.then(|| json!({"path": "$.text", "contains": field.term.written()}));
                };
                let (place, value) = doubts::field_named(sighting, &field.slot.words)?;
                (pointer.is_empty() && value == field.term.value)
                    .then(|| json!({"path": data_path(&place), "equals": field.term.written()}))
            };
            if let Some((sighting, expect)) = after
                .iter()
                .find_map(|sighting| Some((sighting, expectation(sighting)?)))
            {
                self.add_if_any(sighting, vec![expect]);
                is_shown = true;
            }
        }
        is_shown
    }

    /// The other record has to be there, and to have got nothing of what was meant for the target.
    async fn check_untouched(
        &mut self,
        writer: &Operation,
        reader: &Reader<'a>,
        before: &Sighting<'a>,
        record: usize,
        is_news: &dyn Fn(&String) -> bool,
    ) {
        let now = self.look(reader, record).await;
        let then = before.facts();
        let is_touched = now.part.is_none() || now.facts().iter().any(|fact| !then.contains(fact) && is_news(fact));
        if is_touched && before.part.is_some() {
            let reason = format!("`{}` also changes a record that it was not given", writer.name());
            self.accuse(
                &before.call,
                &before.reply,
                self.presence(before, Some(&now), record),
                reason,
            );
        } else {
            self.add_if_any(&now, self.presence(&now, None, record));
        }
    }

    fn add_absence(&mut self, sighting: &Sighting, record: usize) {
        let Sighting { call, reply, .. } = sighting;
        if reply
            .refusal
            .as_ref()
            .is_some_and(|refusal| refusal.kind.fails_a_step())
        {
            let mut step = call.step();
            step["expect_error"] = true.into();
            return self.add_step(call.operation, step);
        }
        let unsaid = self
            .marks(record)
            .into_iter()
            .find(|mark| !reply.content().contains(mark));
        let absence = self
            .absence(call, record)
            .or_else(|| unsaid.map(|mark| expectation::lacking(&mark)));
        let is_about_it = sighting.is_addressed || !call.fields.is_empty();
        let expect = absence.map_or_else(
            || {
                if is_about_it {
                    self.stability(call).of_reply(reply)
                } else {
                    Vec::new()
                }
            },
            |absence| vec![absence],
        );
        if !expect.is_empty() {
            self.add(call, reply, expect);
        }
    }

    /// Removes the target, and shows that it is gone while the other is not.
    pub async fn remove(
        &mut self,
        operation: &'a Operation,
        readers: &[Reader<'a>],
        pair: Pair,
    ) -> Result<(), Obstacle> {
        let before = self.look_all(readers, pair.target).await;
        let other_before = self.look_all(readers, pair.other).await;
        let (call, reply) = self.send_removal(operation, pair.target).await?;
        self.records[pair.target].steps.push(call.step());
        let expect = self.stability(&call).of_reply(&reply);
        self.add(&call, &reply, expect);

        let after = self.look_all(readers, pair.target).await;
        let changed: Vec<usize> = (0..readers.len())
            .filter(|position| before[*position].facts() != after[*position].facts())
            .collect();
        self.records[pair.target].is_removed = !changed.is_empty() || readers.is_empty();
        if let Some(still) = after
            .iter()
            .find(|now| now.part.is_some())
            .filter(|_| changed.is_empty())
        {
            let mark = self
                .marks(pair.target)
                .into_iter()
                .find(|mark| still.content().contains(mark));
            let reason = format!(
                "`{}` succeeds, but `{}` still shows the record",
                operation.name(),
                still.call.operation.name()
            );
            let absence = self
                .absence(&still.call, pair.target)
                .or_else(|| mark.map(|mark| expectation::lacking(&mark)));
            if let Some(absence) = absence {
                self.accuse(&still.call, &still.reply, vec![absence], reason);
            }
        }
        for &position in changed.iter().take(READ_BACKS) {
            // Some servers keep a deleted record, and only mark it.
            match &after[position] {
                now if now.part.is_some() => {
                    self.add_if_any(now, self.presence(now, Some(&before[position]), pair.target))
                }
                now => self.add_absence(now, pair.target),
            }
        }
        if let Some(&position) = changed.first().filter(|_| !self.records[pair.other].is_removed) {
            self.check_untouched(
                operation,
                &readers[position],
                &other_before[position],
                pair.other,
                &|_| false,
            )
            .await;
        }
        Ok(())
    }
}
