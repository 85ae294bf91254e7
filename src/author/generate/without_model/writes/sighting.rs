//! Finds the reading operations that show a record, and the part of their replies that is about it.

use serde_json::{Value, json};

use super::record::{Field, Term};
use super::script::{Call, Script};
use crate::author::generate::explore::harvest::keys_of;
use crate::author::generate::explore::names::{self, IDS, any_among};
use crate::author::generate::explore::{Operation, Reply, Slot, Subject, candidates};
use crate::author::generate::without_model::expectation::{self, has_word};
use crate::util::json;

const MAX_OPERATIONS_TRIED: usize = 25;
const MAX_TRIES_EACH: usize = 6;
const MAX_PIECES: usize = 6;

/// A way to ask for any record of one kind.
#[derive(Clone)]
pub struct Reader<'a> {
    pub operation: &'a Operation,
    /// For each slot that gets a value, which of its possible ones.
    taken: Vec<usize>,
}

#[derive(Clone)]
pub enum Part {
    Data { pointer: String, node: Value },
    Text(String),
}

pub struct Sighting<'a> {
    pub call: Call<'a>,
    pub reply: Reply,
    /// `None` if the reply does not show the record.
    pub part: Option<Part>,
    /// What is stable in that part: its data, or its pieces of text as a list.
    pub stable: Value,
    /// The call names this record, or one that it was made under.
    pub is_addressed: bool,
}

impl Sighting<'_> {
    /// Each stable value with its place, for comparing.
    pub fn facts(&self) -> Vec<String> {
        let fact =
            |(pointer, leaf): (String, &Value)| format!("{}={leaf}", keys_of(&pointer).next().unwrap_or_default());
        json::leaves(&self.stable).into_iter().map(fact).collect()
    }

    /// An assertion that the reply shows the record as it does now. What `before` lacks comes first.
    pub fn expectation(&self, before: Option<&Sighting>) -> Option<Value> {
        match self.part.as_ref()? {
            Part::Data { .. } if self.stable.is_null() => None,
            Part::Data { .. } => Some(self.having(self.stable.clone())),
            Part::Text(_) => {
                let mut pieces = self.stable.as_array()?.clone();
                pieces.sort_by_key(|piece| {
                    before
                        .and_then(|before| before.stable.as_array())
                        .is_some_and(|known| known.contains(piece))
                });
                expectation::saying(
                    pieces
                        .iter()
                        .take(MAX_PIECES)
                        .map(|piece| json::as_text(piece).into_owned())
                        .collect(),
                )
            }
        }
    }

    /// An assertion that the record's part of the data has this.
    pub fn having(&self, mut subset: Value) -> Value {
        if let Some(Part::Data { pointer, .. }) = &self.part {
            for key in pointer.split('/').skip(1).collect::<Vec<_>>().into_iter().rev() {
                let key = key.replace("~1", "/").replace("~0", "~");
                subset = if key.parse::<usize>().is_ok() {
                    json!([subset])
                } else {
                    json!({key: subset})
                };
            }
        }
        expectation::having(subset)
    }

    pub fn content(&self) -> String {
        match &self.part {
            Some(Part::Data { node, .. }) => node.to_string(),
            Some(Part::Text(text)) => text.clone(),
            None => String::new(),
        }
    }
}

impl<'a> Script<'a, '_> {
    /// The reading operations that may show the record, the likeliest first.
    pub fn reading_operations(&self, record: usize) -> Vec<&'a Operation> {
        let noun = &self.kind_of(record).noun;
        let may_show = |operation: &&Operation| {
            operation.reads() && operation.sql_slot.is_none() && !matches!(operation.subject, Subject::Prompt(_))
        };
        let mut operations = self.knowledge.neighbours.of(noun);
        operations.retain(may_show);
        let is_linked = |operation: &Operation| self.links_of(operation, record).iter().any(Option::is_some);
        operations.sort_by_cached_key(|operation| (!is_linked(operation), operation.phrase.object != *noun));
        operations.truncate(MAX_OPERATIONS_TRIED);
        operations
    }

    /// The ways to see the record that will keep working, and the sightings by those that should have shown it.
    pub async fn find_readers(&mut self, record: usize) -> (Vec<Reader<'a>>, Vec<Sighting<'a>>) {
        let mut readers = Vec::new();
        let mut misses = Vec::new();
        for operation in self.reading_operations(record) {
            let lengths: Vec<usize> = self
                .ways_to_ask(operation, record)
                .iter()
                .map(|(_, ways)| ways.len())
                .collect();
            for (attempt, taken) in candidates::combinations(&lengths, MAX_TRIES_EACH)
                .into_iter()
                .enumerate()
            {
                let reader = Reader { operation, taken };
                let sighting = self.look(&reader, record).await;
                if sighting.part.is_none() {
                    misses.extend(Some(sighting).filter(|_| attempt == 0));
                    continue;
                }
                if !self.may_move_off(&sighting, record) {
                    let marks_shown = self
                        .marks(record)
                        .iter()
                        .filter(|mark| sighting.content().contains(*mark))
                        .count();
                    let detail = std::cmp::Reverse((marks_shown, sighting.facts().len()));
                    readers.push((!sighting.is_addressed, detail, reader));
                }
                break;
            }
        }
        readers.sort_by_key(|(is_general, detail, _)| (*is_general, *detail));
        (readers.into_iter().map(|(.., reader)| reader).collect(), misses)
    }

    /// Whether the reply is a page, which the records that other runs leave behind will fill.
    pub fn may_move_off(&self, sighting: &Sighting, record: usize) -> bool {
        let is_paged = sighting.call.operation.is_paged() || sighting.reply.is_page();
        let is_narrowed = sighting.is_addressed
            || sighting
                .call
                .fields
                .iter()
                .any(|field| field.term.text().contains(&self.unique));
        let kind = self.kind_of(record);
        let neighbours = self.knowledge.neighbours.of(&kind.noun);
        let is_removable = neighbours.iter().any(|operation| kind.is_removed_by(operation, false));
        is_paged && !is_narrowed && !is_removable
    }

    /// For each slot, the record or the one of its parents that it takes.
    fn links_of(&self, operation: &Operation, record: usize) -> Vec<Option<usize>> {
        let mut family = vec![record];
        family.extend(&self.records[record].parents);
        let considered: Vec<usize> = family.iter().map(|member| self.records[*member].kind).collect();
        let member = |kind: usize| family.iter().copied().find(|member| self.records[*member].kind == kind);
        self.knowledge
            .links(operation, &considered)
            .into_iter()
            .map(|link| member(link?))
            .collect()
    }

    fn ways_to_ask(&self, operation: &'a Operation, record: usize) -> Vec<(&'a Slot, Vec<Field>)> {
        let findings = self.knowledge.findings;
        let position = self.knowledge.operations.element_offset(operation);
        let seen = position.and_then(|position| findings.of(position));
        let mut all = Vec::new();
        for (slot, link) in operation.slots.iter().zip(self.links_of(operation, record)) {
            let field = |term, is_link| Field {
                slot: slot.clone(),
                term,
                is_link,
            };
            let handle = link.and_then(|linked| self.records[linked].handle(slot));
            let mut ways: Vec<Field> = handle.into_iter().map(|term| field(term, true)).collect();
            let mut values: Vec<Value> = Vec::new();
            if operation.searches_by(slot)
                && let Some(mark) = self.marks(record).first()
            {
                values.push(mark.as_str().into());
                values.extend((slot.head() == "pattern").then(|| format!("*{mark}*").into()));
            } else if slot.is_required {
                ways.extend(
                    self.records[record]
                        .field(slot)
                        .map(|same| field(same.term.clone(), same.is_link))
                        .filter(|_| link.is_none()),
                );
                // Another record's id is no way to ask for this one.
                values.extend(
                    seen.and_then(|seen| slot.value_in(&seen.arguments))
                        .filter(|_| !slot.is_id() || link.is_none())
                        .cloned(),
                );
            }
            ways.extend(values.into_iter().map(|value| field(Term::plain(value), false)));
            if slot.is_required || !ways.is_empty() {
                all.push((slot, ways));
            }
        }
        all
    }

    /// The call of a list that asks for no more than it has to.
    pub fn plainest_call(&self, operation: &'a Operation, record: usize) -> Option<Call<'a>> {
        let required = self
            .ways_to_ask(operation, record)
            .into_iter()
            .filter(|(slot, _)| slot.is_required);
        let fields = required
            .map(|(_, ways)| ways.into_iter().next())
            .collect::<Option<_>>()?;
        Some(Call { operation, fields })
    }

    pub async fn look(&mut self, reader: &Reader<'a>, record: usize) -> Sighting<'a> {
        let ways = self.ways_to_ask(reader.operation, record);
        let fields = ways
            .into_iter()
            .zip(&reader.taken)
            .filter_map(|((_, ways), taken)| ways.into_iter().nth(*taken))
            .collect();
        self.look_with(
            Call {
                operation: reader.operation,
                fields,
            },
            record,
        )
        .await
    }

    pub async fn look_with(&mut self, call: Call<'a>, record: usize) -> Sighting<'a> {
        let reply = self.prober.read(call.operation, &call.arguments()).await;
        self.sighting(call, reply, record)
    }

    pub fn sighting(&self, call: Call<'a>, reply: Reply, record: usize) -> Sighting<'a> {
        let is_addressed = call.fields.iter().any(|field| field.is_link);
        let is_about_it_alone = is_addressed && !call.operation.is_listing();
        let part = self.part_about(record, &call, &reply, is_about_it_alone);
        let mut stability = self.stability(&call);
        stability.counts_change = !is_about_it_alone;
        let stable = match &part {
            Some(Part::Data { node, .. }) => stability.of_data(node).unwrap_or_default(),
            Some(Part::Text(text)) => stability.telling(stability.of_text(text), usize::MAX).into(),
            None => Value::Null,
        };
        Sighting {
            call,
            reply,
            part,
            stable,
            is_addressed,
        }
    }

    fn part_about(&self, record: usize, call: &Call, reply: &Reply, is_about_it_alone: bool) -> Option<Part> {
        let arguments = call.arguments().to_string();
        let mut marks = self.marks(record);
        marks.sort_by_key(|mark| arguments.contains(mark));
        let content = reply.content().to_lowercase();
        let mark = marks.iter().find(|mark| content.contains(*mark));
        // A reply may repeat what was asked for in order to say that it has none.
        let is_echo = mark.is_none_or(|mark| arguments.contains(mark));
        if !reply.is_success() || (is_echo && (reply.is_empty() || content.contains("error"))) {
            return None;
        }
        let id = self.records[record].id.as_ref().map(Term::text);
        let is_of_its_kind = call.operation.phrase.nouns.contains(&self.kind_of(record).noun);
        let id = id
            .filter(|id| mark.is_none() && (json::carried::is_distinctive(id) || (is_of_its_kind && marks.is_empty())));
        let Some(data) = &reply.data else {
            let is_its = |text: &str| {
                marks.iter().any(|mark| text.to_lowercase().contains(mark))
                    || id.as_ref().is_some_and(|id| has_word(text, id))
            };
            let lines: Vec<&str> = reply.text.split(['\n', '}']).filter(|line| is_its(line)).collect();
            let is_own_reply = is_about_it_alone && self.records[record].parents.is_empty();
            return (!lines.is_empty()).then(|| {
                Part::Text(if is_own_reply {
                    reply.text.clone()
                } else {
                    lines.join("\n")
                })
            });
        };
        let is_its = |(pointer, leaf): &(String, &Value)| match (mark, &id) {
            (Some(mark), _) => leaf.to_string().to_lowercase().contains(mark),
            (None, Some(id)) => json::as_text(leaf) == *id && any_among(&names::words(pointer), IDS),
            (None, None) => false,
        };
        let places = json::leaves(data)
            .into_iter()
            .filter(is_its)
            .map(|(pointer, _)| enclosing_item(data, &pointer));
        // A search may repeat its words beside its results, and a record may repeat its values in its history.
        let pointer = if is_about_it_alone {
            places.min_by_key(String::len)
        } else {
            places.min_by_key(|place| (place.is_empty(), place.len()))
        }?;
        Some(Part::Data {
            node: data.pointer(&pointer)?.clone(),
            pointer,
        })
    }
}

/// The pointer of the innermost object that is an item of a list and holds the leaf, or else that of the whole.
fn enclosing_item(data: &Value, leaf: &str) -> String {
    let mut pointer = leaf;
    while let Some((outer, last)) = pointer.rsplit_once('/') {
        if last.parse::<usize>().is_ok() && data.pointer(pointer).is_some_and(Value::is_object) {
            return pointer.to_owned();
        }
        pointer = outer;
    }
    // An item of a list of names stands by itself.
    let is_name_in_list =
        leaf.ends_with(|c: char| c.is_ascii_digit()) && data.get("id").is_none() && leaf.matches('/').count() <= 2;
    if is_name_in_list {
        leaf.to_owned()
    } else {
        String::new()
    }
}
