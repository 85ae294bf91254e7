//! Decides which cases the writing tools get, and in which order they are tried.

use std::collections::BTreeSet;

use super::kind::{self, Kind};
use super::making::parent_kinds;
use super::neighbours::Neighbours;
use super::order;
use super::script::{Knowledge, Script};
use crate::author::generate::explore::names::any_among;
use crate::author::generate::explore::{Findings, Obstacle, Operation, Prober, Slot};
use crate::author::generate::without_model::unproven::Unproven;
use crate::record::Basis;
use crate::util::json::carried;

const READ_BACKS_OF_NEW_RECORD: usize = 10;
/// How many other changes are tried as what has to come before one.
const MAX_PREPARATIONS: usize = 4;

#[derive(Default)]
pub struct Written {
    pub drafts: Vec<Unproven>,
    /// The labels of the operations that a case tests.
    pub used: BTreeSet<String>,
    /// The labels of those that have a skipped case, which says why they have no other.
    pub explained: BTreeSet<String>,
    pub notes: Vec<String>,
}

struct Planner<'a, 'p> {
    knowledge: Knowledge<'a>,
    prober: &'a mut Prober<'p>,
    is_wanted: &'a dyn Fn(&Operation) -> bool,
    written: Written,
    /// The changes that could be seen, each with the position of its kind.
    working: Vec<(usize, &'a Operation)>,
}

pub async fn draft<'a>(
    prober: &'a mut Prober<'_>,
    operations: &'a [Operation],
    findings: &'a Findings,
    is_wanted: &'a dyn Fn(&Operation) -> bool,
) -> Written {
    let knowledge = Knowledge {
        operations,
        neighbours: Neighbours::among(operations),
        findings,
        kinds: Vec::new(),
        checked_filters: Default::default(),
        left_behind: Default::default(),
    };
    let mut planner = Planner {
        knowledge,
        prober,
        is_wanted,
        written: Written::default(),
        working: Vec::new(),
    };
    let writers: Vec<(usize, &Operation)> = operations
        .iter()
        .enumerate()
        .filter(|(_, operation)| !operation.reads())
        .collect();
    if !writers.iter().any(|(_, writer)| is_wanted(writer)) {
        return planner.written;
    }
    Box::pin(planner.draft_sql()).await;
    let (makers, mut others): (Vec<_>, Vec<_>) = writers
        .iter()
        .filter(|(_, writer)| writer.sql_slot.is_none() && !kind::reaches_out(writer))
        .partition(|(_, writer)| kind::makes(writer) || kind::may_replace(writer));
    for (position, maker) in order::of_makers(&makers) {
        if !Box::pin(planner.study(position, maker)).await {
            others.push((position, maker));
        }
    }
    others.sort_by_key(|(_, writer)| (kind::removes(writer), kind::undoes(writer)));
    for (_, writer) in others.into_iter().filter(|(_, writer)| is_wanted(writer)) {
        Box::pin(planner.draft_use(writer)).await;
    }
    for (_, writer) in writers {
        planner.explain_unused(writer);
    }
    let left_behind: Vec<String> = planner.knowledge.left_behind.take().into_iter().collect();
    if !left_behind.is_empty() {
        let makers = left_behind.join(", ");
        planner.written.notes.push(format!(
            "Not all that {makers} made was seen to be deleted, so drafting and each run may leave test records behind."
        ));
    }
    planner.written
}

fn is_name_part(slot: &Slot) -> bool {
    any_among(slot.qualifiers(), "display family first full given last")
}

impl<'a> Planner<'a, '_> {
    async fn draft_sql(&mut self) {
        let takes_sql =
            |operation: &&Operation| operation.sql_slot.is_some() && !operation.reads() && (self.is_wanted)(operation);
        let Some(writer) = self.knowledge.operations.iter().find(takes_sql) else {
            return;
        };
        let mut script = Script::new(&self.knowledge, self.prober);
        let outcome = script.use_own_table().await;
        self.written
            .note(writer, outcome.map(|()| &script), "table lifecycle".to_owned());
    }

    /// Adds the kind that a tool makes, unless the tool could change a record that is there. Returns whether it did.
    fn add_kind(&mut self, position: usize, maker: &Operation) -> bool {
        let knowledge = &mut self.knowledge;
        let is_known = knowledge.kinds.iter().any(|kind| kind.noun == maker.phrase.object);
        let last = knowledge.kinds.len();
        knowledge.kinds.push(Kind::of(position, maker));
        let parents = parent_kinds(knowledge, last);
        let slots = || maker.slots.iter().zip(&parents).filter(|(slot, _)| slot.is_required);
        // The `id` of `add_comment` is that of the ticket.
        if slots().any(|(slot, parent)| parent.is_some() && knowledge.kinds[last].key.as_ref() == Some(&slot.words)) {
            knowledge.kinds[last].key = None;
        }
        let kind = &knowledge.kinds[last];
        let is_foreign = |slot: &Slot| {
            slot.is_reference()
                && !slot.is_path()
                && (slot.is_id() || !slot.qualifiers().is_empty())
                && !is_name_part(slot)
                && kind.key.as_ref() != Some(&slot.words)
        };
        let takes_it = |other: &Operation| {
            !std::ptr::eq(other, maker) && knowledge.links(other, &[last]).iter().any(Option::is_some)
        };
        // A comment on somebody's ticket changes that ticket, while an order of theirs is a record in its own right.
        let is_part_of_foreign = slots().any(|(slot, parent)| parent.is_none() && is_foreign(slot))
            && !knowledge.neighbours.of(&kind.noun).into_iter().any(takes_it);
        let would_replace =
            kind::may_replace(maker) && (is_known || kind.key.is_none() || parents.iter().any(Option::is_some));
        let acts_on_known = is_known
            && slots().any(|(slot, _)| slot.is_id() && slot.qualifiers().iter().all(|word| *word == kind.noun));
        // With nothing of our own in it, the budget of a category may be the one that is there.
        let can_be_marked = |(slot, parent): (&Slot, &Option<usize>)| {
            parent.is_some() || (slot.choices().is_empty() && !matches!(slot.kind(), "integer" | "number" | "boolean"))
        };
        let is_keyed_by_choice = slots().any(|(slot, _)| !slot.choices().is_empty()) && !slots().any(can_be_marked);
        let is_new = !(is_part_of_foreign || would_replace || acts_on_known || is_keyed_by_choice);
        knowledge.kinds.truncate(last + usize::from(is_new));
        is_new
    }

    /// Learns the kind of record that a tool makes, and drafts its case. Returns false if it makes none.
    async fn study(&mut self, position: usize, maker: &'a Operation) -> bool {
        if !self.add_kind(position, maker) {
            return false;
        }
        let last = self.knowledge.kinds.len() - 1;
        let mut script = Script::new(&self.knowledge, self.prober);
        let outcome = script.make_pair(last, true).await;
        let mut ids = Vec::new();
        let mut invalid = Vec::new();
        if let Ok(pair) = outcome {
            let readers = script.check_made(pair, READ_BACKS_OF_NEW_RECORD).await;
            script.check_filters(&readers, pair).await;
            invalid = script.invalid_cases(maker, pair.target);
            ids = vec![
                script.records[pair.target].id.clone(),
                script.records[pair.other].id.clone(),
            ];
        }
        // A reply that names the same id twice, or one that was there, may name anybody's record.
        let is_id_in_doubt = ids.iter().any(Option::is_none);
        for record in script
            .records
            .iter_mut()
            .filter(|record| record.kind == last && is_id_in_doubt)
        {
            record.id = None;
        }
        script.clean_up().await;
        let is_made = outcome.is_ok();
        // `add_stock` refuses a new name, since it changes an item that another tool has made.
        let mut earlier = self.knowledge.kinds_near(maker);
        earlier.retain(|kind| *kind < last);
        let links = self.knowledge.links(maker, &earlier);
        let may_be_change = !is_made && links.iter().any(Option::is_some);
        if (self.is_wanted)(maker) && !may_be_change {
            self.written
                .note(maker, outcome.map(|_| &script), format!("{} is kept", maker.label));
            self.written.drafts.extend(invalid);
        }
        if !is_made {
            self.knowledge.kinds.pop();
            return !may_be_change;
        }
        let kind = &mut self.knowledge.kinds[last];
        kind.is_id_in_doubt = is_id_in_doubt;
        kind.has_distinctive_id = ids
            .iter()
            .flatten()
            .any(|id| carried::is_distinctive(&id.text()) && id.text().parse::<u64>().is_err());
        true
    }

    /// Drafts the case of a tool that changes or removes a record.
    async fn draft_use(&mut self, writer: &'a Operation) {
        let kinds = &self.knowledge.kinds;
        let near = self.knowledge.kinds_near(writer);
        if let Some(&kind) = near.iter().find(|kind| kinds[**kind].is_removed_by(writer, false)) {
            return self.draft_lifecycle(kind, writer).await;
        }
        let linked = self.knowledge.links(writer, &near).into_iter().flatten();
        let Some(kind) = linked.min_by_key(|kind| kinds[*kind].noun != writer.phrase.object) else {
            return;
        };
        let working = self
            .working
            .iter()
            .filter(|(of, _)| *of == kind)
            .map(|(_, other)| Some(*other));
        let mut preparations: Vec<Option<&Operation>> = working.collect();
        // `unassign` follows `assign`, and `remove_label` follows `add_label`.
        preparations.sort_by_key(|other| {
            other.is_some_and(|other| !writer.label.contains(&other.phrase.verb) && other.phrase.verb != "close")
        });
        preparations.truncate(MAX_PREPARATIONS);
        preparations.insert(0, None);

        let mut first: Option<Written> = None;
        for preparation in preparations {
            let mut script = Script::new(&self.knowledge, self.prober);
            let outcome = script.test_change(kind, writer, preparation).await;
            script.clean_up().await;
            let is_seen = matches!(outcome, Ok(true));
            let may_need_preparation = matches!(outcome, Err(Obstacle::Refused { .. })) || kind::undoes(writer);
            if is_seen || first.is_none() {
                let mut written = Written::default();
                written.note(writer, outcome.map(|_| &script), format!("{} is kept", writer.label));
                first = Some(written);
            }
            if is_seen && preparation.is_none() && script.fault.is_none() {
                self.working.push((kind, writer));
            }
            if is_seen || !may_need_preparation {
                break;
            }
        }
        self.written.extend(first.unwrap_or_default());
    }

    async fn draft_lifecycle(&mut self, kind: usize, remover: &'a Operation) {
        let of_kind = self
            .working
            .iter()
            .filter(|(of, _)| *of == kind)
            .map(|(_, changer)| *changer);
        let changer = of_kind.min_by_key(|changer| !matches!(changer.phrase.verb.as_str(), "update" | "edit"));
        // A change may leave the record in a state in which it cannot be removed.
        for changer in [changer, None] {
            let mut script = Script::new(&self.knowledge, self.prober);
            let outcome = script.test_lifecycle(kind, changer, remover).await;
            script.clean_up().await;
            if outcome.is_ok() || changer.is_none() {
                let label = format!("{} lifecycle", self.knowledge.kinds[kind].noun);
                return self.written.note(remover, outcome.map(|()| &script), label);
            }
        }
    }

    fn explain_unused(&mut self, writer: &Operation) {
        let is_noted = self.written.used.contains(&writer.label) || self.written.explained.contains(&writer.label);
        let gives_no_sign = writer
            .classification
            .is_some_and(|classification| classification.basis == Basis::NoSign);
        if is_noted || gives_no_sign || !(self.is_wanted)(writer) {
            return;
        }
        let foreign = writer
            .required_slots()
            .filter(|slot| slot.is_reference() && !kind::reaches_out(writer))
            .last();
        let reason = match foreign.filter(|slot| slot.is_id() || slot.qualifiers().is_empty()) {
            Some(slot) => format!(
                "`{}` has to name a record that the case has made, and no tool makes one",
                slot.name
            ),
            None => format!("{} may change what the case has not made itself", writer.name()),
        };
        self.written.drafts.push(Unproven::placeholder(writer, &reason));
        self.written.explained.insert(writer.label.clone());
    }
}

impl Written {
    fn note(&mut self, operation: &Operation, outcome: Result<&Script, Obstacle>, label: String) {
        match outcome {
            Ok(script) => {
                self.drafts.push(script.finish(label));
                self.used.extend(script.used.iter().cloned());
            }
            Err(obstacle) => {
                self.drafts.push(Unproven::blocked(operation, &obstacle));
                self.explained.insert(operation.label.clone());
            }
        }
    }

    fn extend(&mut self, more: Self) {
        self.drafts.extend(more.drafts);
        self.used.extend(more.used);
        self.explained.extend(more.explained);
    }
}
