//! The steps that make records, and those that clean them up.

use super::ids::{IdSearch, NewId};
use super::negotiation::Offer;
use super::record::{Field, Record, Term};
use super::script::{Call, Knowledge, Script};
use super::values::is_worth_filling;
use crate::author::generate::explore::names::is_among;
use crate::author::generate::explore::{Obstacle, Operation, Origin, RefusalKind, Reply, Slot};
use crate::util::{json, text};

/// For each slot of a kind's maker, the earlier kind that it needs a record of.
pub fn parent_kinds(knowledge: &Knowledge, position: usize) -> Vec<Option<usize>> {
    let kind = &knowledge.kinds[position];
    let maker = &knowledge.operations[kind.maker];
    let mut earlier = knowledge.kinds_near(maker);
    earlier.retain(|other| *other < position && knowledge.kinds[*other].noun != kind.noun);
    let links = knowledge.links(maker, &earlier);
    let is_own_name = |slot: &Slot| kind.key.as_ref() == Some(&slot.words) && slot.head() != "id";
    let needed = |(slot, link): (&Slot, Option<usize>)| link.filter(|_| slot.is_required && !is_own_name(slot));
    maker.slots.iter().zip(links).map(needed).collect()
}

impl<'a> Script<'a, '_> {
    /// Makes the records that one of this kind needs. The result has one place for each slot of its maker.
    pub async fn make_parents(&mut self, kind: usize) -> Result<Vec<Option<usize>>, Obstacle> {
        let mut parents = Vec::new();
        for needed in parent_kinds(self.knowledge, kind) {
            parents.push(match needed {
                Some(needed) => Some(Box::pin(self.make_with_parents(needed)).await?),
                None => None,
            });
        }
        Ok(parents)
    }

    pub async fn make_with_parents(&mut self, kind: usize) -> Result<usize, Obstacle> {
        let parents = self.make_parents(kind).await?;
        self.make(kind, &parents).await
    }

    /// Returns the position of the new record.
    pub async fn make(&mut self, position: usize, parents: &[Option<usize>]) -> Result<usize, Obstacle> {
        let kind = &self.knowledge.kinds[position];
        let maker = &self.knowledge.operations[kind.maker];
        let turn = self.records.iter().filter(|record| record.kind == position).count();
        let mut offers = Vec::new();
        for (slot, parent) in maker.slots.iter().zip(parents) {
            if let Some(parent) = parent {
                offers.push(Offer::link(slot, self.records[*parent].handle(slot)));
            } else if kind.key.as_ref() == Some(&slot.words) {
                offers.push(Offer::own_name(slot, self.new_names(slot, &kind.noun, slot.is_path())));
            } else if let Some(value) = self.context_value(slot) {
                offers.push(Offer::only(slot, vec![value]));
            } else if slot.is_required && slot.is_id() && slot.qualifiers().iter().all(|word| *word == kind.noun) {
                // Any number may be the id of a record that is there.
                offers.push(Offer::only(slot, Vec::new()));
            } else if slot.is_required || is_worth_filling(slot) {
                offers.push(Offer::free(slot, self.field_values(maker, slot, turn)));
            }
        }
        let (call, reply) = self.negotiate(maker, offers).await?;
        let is_key = |field: &Field| !field.is_link && kind.key.as_ref() == Some(&field.slot.words);
        let is_marked = |field: &Field| !field.is_link && field.term.text().contains(&self.unique);
        self.records.push(Record {
            kind: position,
            key: call
                .fields
                .iter()
                .position(is_key)
                .or_else(|| call.fields.iter().position(is_marked)),
            fields: call.fields.clone(),
            parents: parents.iter().flatten().copied().collect(),
            ..Record::default()
        });
        let record = self.records.len() - 1;
        let id = self.id_search(record, &call).in_reply(&reply);
        let saved = id.and_then(|id| self.name(record, id));
        let expect = self.stability(&call).of_reply(&reply);
        self.add(&call, &reply, expect);
        match saved {
            Some((variable, place)) => self.save(&variable, place),
            None => self.look_id_up(record).await,
        }
        Ok(record)
    }

    /// The slots that take the id of such a record.
    fn id_slots(&self, record: usize) -> Vec<&'a Slot> {
        let operations = self.knowledge.neighbours.of(&self.kind_of(record).noun);
        let links = |operation: &'a Operation| {
            let links = self.knowledge.links(operation, &[self.records[record].kind]);
            operation
                .slots
                .iter()
                .zip(links)
                .filter(|(slot, link)| link.is_some() && slot.is_id())
                .map(|(slot, _)| slot)
        };
        operations.into_iter().flat_map(links).collect()
    }

    fn id_search(&self, record: usize, call: &Call) -> IdSearch<'_> {
        IdSearch {
            noun: &self.kind_of(record).noun,
            wanted_heads: self.id_slots(record).into_iter().map(Slot::head).collect(),
            sent: call
                .fields
                .iter()
                .filter(|field| field.is_link || field.slot.is_id())
                .map(|field| field.term.text())
                .collect(),
            unique: &self.unique,
        }
    }

    /// Gives the record its id, unless another has it. Returns the variable for it, and where a step finds its value.
    fn name(&mut self, record: usize, id: NewId) -> Option<(String, serde_json::Value)> {
        let kind = self.kind_of(record);
        let (value, place) = id.saved(self.id_slots(record).iter().any(|slot| slot.kind() != "string"));
        let text = json::as_text(&value);
        let siblings = || {
            self.records
                .iter()
                .filter(|other| other.kind == self.records[record].kind)
        };
        let is_of_sibling = siblings().any(|other| other.id.as_ref().is_some_and(|id| id.text() == text));
        let mut seen = self
            .knowledge
            .findings
            .values
            .under(&kind.noun)
            .filter(|found| found.origin != Origin::Accepted);
        let was_there = seen.any(|found| {
            found.key == ["id"] && found.owner.last() == Some(&kind.noun) && json::as_text(&found.value) == text
        });
        // The records under each parent may be numbered anew.
        if kind.is_id_in_doubt || (self.records[record].parents.is_empty() && (is_of_sibling || was_there)) {
            return None;
        }
        let variable = text::variable_name(&format!("{}_{}", kind.noun, record + 1)).to_lowercase();
        self.records[record].id = Some(Term {
            value,
            variable: Some(variable.clone()),
        });
        Some((variable, place))
    }

    /// Where the reply had no id and tools ask for one, a list may have it.
    async fn look_id_up(&mut self, record: usize) {
        let key = self.records[record].key().map(|key| key.slot.head());
        let is_lacking = self.id_slots(record).iter().any(|slot| Some(slot.head()) != key);
        let Some(mark) = self.marks(record).into_iter().next().filter(|_| is_lacking) else {
            return;
        };
        for reader in self.find_readers(record).await.0 {
            let sighting = self.look(&reader, record).await;
            let id = self.id_search(record, &sighting.call).in_list(&sighting.reply, &mark);
            if let Some((variable, place)) = id.and_then(|id| self.name(record, id)) {
                self.add(
                    &sighting.call,
                    &sighting.reply,
                    sighting.expectation(None).into_iter().collect(),
                );
                return self.save(&variable, place);
            }
        }
    }

    /// Calls a tool that deletes or retires the record. It gets nothing that could name another.
    pub async fn send_removal(
        &mut self,
        operation: &'a Operation,
        record: usize,
    ) -> Result<(Call<'a>, Reply), Obstacle> {
        let own = self.records[record].clone();
        let mut considered = vec![own.kind];
        considered.extend(own.parents.iter().map(|parent| self.records[*parent].kind));
        let links = self.knowledge.links(operation, &considered);
        let mut offers = Vec::new();
        let mut names_it = false;
        for (slot, link) in operation.slots.iter().zip(links) {
            let parent = own
                .parents
                .iter()
                .find(|parent| Some(self.records[**parent].kind) == link);
            if link == Some(own.kind) {
                names_it = true;
                offers.push(Offer::link(slot, own.handle(slot)));
            } else if let Some(same) = own.field(slot).filter(|same| slot.is_required || same.is_link) {
                names_it |= same.is_link || same.term.text().contains(&self.unique);
                offers.push(Offer::link(slot, Some(same.term.clone())));
            } else if let Some(parent) = parent {
                offers.push(Offer::link(slot, self.records[*parent].handle(slot)));
            } else if slot.is_required || slot.head() == "confirm" {
                let is_harmless = !slot.choices().is_empty() || is_among(slot.head(), "comment message note reason");
                let values = if is_harmless {
                    self.field_values(operation, slot, 0)
                } else {
                    Vec::new()
                };
                offers.push(Offer::only(slot, values));
            }
        }
        if !names_it {
            return Err(Obstacle::NoValue {
                parameter: self.kind_of(record).noun.clone(),
            });
        }
        self.negotiate(operation, offers).await
    }

    /// Removes what the case has made, the latest first, and has its teardown do the same.
    pub async fn clean_up(&mut self) {
        let operations = self.knowledge.operations;
        let mut remaining = Vec::new();
        for record in (0..self.records.len()).rev() {
            let kind = self.kind_of(record);
            let with = |or_retires| {
                self.knowledge
                    .neighbours
                    .of(&kind.noun)
                    .into_iter()
                    .find(|operation| kind.is_removed_by(operation, or_retires))
            };
            let mut is_gone = self.records[record].is_removed;
            if let Some(remover) = with(false).or_else(|| with(true)) {
                let outcome = self.send_removal(remover, record).await;
                is_gone |= outcome.is_ok() && kind.is_removed_by(remover, false);
                self.add_teardown(record, remover, outcome);
            }
            if !is_gone {
                remaining.push(record);
            }
        }
        // What was made under a record is taken to go with it.
        for record in remaining.iter().map(|record| &self.records[*record]) {
            if record.parents.iter().all(|parent| remaining.contains(parent)) {
                let maker = &operations[self.knowledge.kinds[record.kind].maker];
                self.knowledge.left_behind.borrow_mut().insert(maker.name().to_owned());
            }
        }
    }

    /// A record that the steps remove is still there if they fail before.
    fn add_teardown(&mut self, record: usize, remover: &Operation, outcome: Result<(Call, Reply), Obstacle>) {
        let step = match outcome {
            Ok((call, _)) => Some(call.step()),
            Err(Obstacle::Refused { refusal, .. })
                if matches!(refusal.kind, RefusalKind::Error | RefusalKind::InResult) =>
            {
                let done = self.records[record]
                    .steps
                    .iter()
                    .find(|step| step["call"] == remover.name());
                done.cloned()
            }
            Err(_) => None,
        };
        if let Some(mut step) = step {
            step["allow_error"] = true.into();
            self.teardown.push(step);
        }
    }
}
