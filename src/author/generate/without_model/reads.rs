//! Cases for the operations that read: a valid call, the edges of the schema, and input that it forbids.

use serde_json::{Value, json};

use super::expectation::{self, Stability};
use super::unproven::{Outlook, Unproven};
use super::{step, variants};
use crate::author::generate::explore::candidates::{self, Fit};
use crate::author::generate::explore::names::is_among;
use crate::author::generate::explore::{Findings, Observation, Obstacle, Operation, Origin, Prober, Reply};
use crate::suite::file::literal_json;
use crate::util::json::{self, changing};

pub struct Reads<'a> {
    pub operations: &'a [Operation],
    pub findings: &'a Findings,
    /// Some tool of the server may write, so that its data can grow.
    pub has_state: bool,
}

impl Reads<'_> {
    /// The cases of an operation that was seen to succeed.
    pub async fn draft(&self, prober: &mut Prober<'_>, seen: &Observation) -> Vec<Unproven> {
        let operation = &self.operations[seen.operation];
        let again = prober.read(operation, &seen.arguments).await;
        let mut valid = Unproven::valid(
            operation,
            self.checked_step(operation, &seen.arguments, &seen.reply, &again),
        );
        valid.fallback = self.with_looked_up_id(operation, seen);
        let mut drafts = vec![valid];
        for variant in variants_of(prober, operation, &seen.arguments) {
            let rank = variant.departure.rank();
            if !variant.is_allowed {
                drafts.push(invalid(operation, variant));
                continue;
            }
            // Values that are each allowed may still not go together, and proving drops such a case with its reason.
            let reply = prober.read(operation, &variant.arguments).await;
            let step = match reply.is_success() {
                true if self.has_state && (operation.is_paged() || reply.is_page()) => {
                    shaped_step(operation, &variant.arguments, &reply)
                }
                true => self.checked_step(operation, &variant.arguments, &reply, &reply),
                false => step::asking(operation, literal_json(variant.arguments)),
            };
            if reply.refusal.is_none_or(|refusal| refusal.kind.fails_a_step()) {
                drafts.push(Unproven::of_step(
                    operation,
                    &variant.label,
                    rank,
                    step,
                    Outlook::Passes,
                ));
            }
        }
        drafts
    }

    /// The cases of an operation when nothing may be called.
    pub fn draft_unseen(&self, prober: &Prober<'_>, operation: &Operation) -> Vec<Unproven> {
        let mut values = Vec::new();
        for slot in operation.required_slots().filter(|_| operation.sql_slot.is_none()) {
            let best = candidates::for_slot(operation, slot, &self.findings.values, &[])
                .into_iter()
                .next();
            let Some(best) = best.filter(|best| best.fit >= Fit::Likely || !slot.is_reference()) else {
                let obstacle = Obstacle::NoValue {
                    parameter: slot.name.clone(),
                };
                return vec![Unproven::blocked(operation, &obstacle)];
            };
            values.push((slot, best.value));
        }
        let arguments = operation.arguments(values);
        let succeeding = |arguments| step::asking(operation, literal_json(arguments));
        let mut drafts = vec![Unproven::valid(operation, succeeding(arguments.clone()))];
        for variant in variants_of(prober, operation, &arguments) {
            let rank = variant.departure.rank();
            drafts.push(match variant.is_allowed {
                true => Unproven::of_step(
                    operation,
                    &variant.label,
                    rank,
                    succeeding(variant.arguments),
                    Outlook::Passes,
                ),
                false => invalid(operation, variant),
            });
        }
        drafts
    }

    pub fn stability(&self, arguments: &Value) -> Stability {
        Stability {
            counts_change: self.has_state,
            ..Stability::default()
        }
        .having_sent(arguments)
    }

    /// A step that expects the shape of the reply, and the values that a second one has too.
    pub fn checked_step(&self, operation: &Operation, arguments: &Value, reply: &Reply, again: &Reply) -> Value {
        // A list that is empty now need not stay so.
        if self.has_state && reply.is_empty() {
            return shaped_step(operation, arguments, reply);
        }
        let again = if again.is_success() { again } else { reply };
        let mut stability = self.stability(arguments);
        // The numbers of a calculation or of one record do not grow with the data.
        stability.counts_change &=
            is_among(&operation.phrase.verb, "count find list search") || stability.sent.is_empty();
        let mut expect = Vec::new();
        if let Some(data) = &reply.data {
            // A step holds the result to an output schema by itself.
            if !operation.has_output_schema || reply.is_data_in_text {
                expect.push(expectation::shape(data));
            }
            let shared = expectation::common(data, again.data.as_ref().unwrap_or(data));
            expect.extend(stability.of_data(&shared).map(expectation::having));
            expect.extend(expectation::of_repeated_times(data, &stability.sent));
        } else {
            let later = stability.of_text(&again.text);
            let mut pieces = stability
                .of_text(&reply.text)
                .into_iter()
                .enumerate()
                .collect::<Vec<_>>();
            // What moves down a page will move off it.
            pieces.retain(|(place, piece)| {
                if operation.is_paged() {
                    later.get(*place) == Some(piece)
                } else {
                    later.contains(piece)
                }
            });
            let pieces = pieces.into_iter().map(|(_, piece)| piece).collect();
            expect.extend(expectation::saying(stability.telling(pieces, 2)));
        }
        expect.extend(expectation::of_media(reply, again));
        if expect.is_empty() {
            expect.push(expectation::anything(reply));
        }
        step::expecting(step::asking(operation, literal_json(arguments.clone())), reply, expect)
    }

    /// The same call with an id that is first looked up, for a server that makes its ids anew when it starts.
    fn with_looked_up_id(&self, operation: &Operation, seen: &Observation) -> Option<Value> {
        let slot = operation.required_slots().find(|slot| slot.is_id())?;
        let id = slot.value_in(&seen.arguments)?;
        let values = candidates::within_reach(operation, slot, &self.findings.values);
        let (source, save) = values.into_iter().find_map(|found| match &found.origin {
            Origin::Reply { observation, save } if found.value == *id => {
                Some((&self.findings.observations[*observation], save.clone()?))
            }
            _ => None,
        })?;
        let mut look_up = step::asking(
            &self.operations[source.operation],
            literal_json(source.arguments.clone()),
        );
        look_up["save"] = json!({"id": save});
        let mut arguments = literal_json(seen.arguments.clone());
        slot.put(&mut arguments, "${id}".into());
        let mut stability = self.stability(&Value::Null);
        stability.ids.push(json::as_text(id).into_owned());
        stability
            .ids
            .extend(changing::spans(&seen.reply.text).map(|span| seen.reply.text[span].to_owned()));
        let mut expect = stability.of_reply(&seen.reply);
        if seen.reply.text.contains(&*json::as_text(id)) {
            expect.push(json!({"path": "$.text", "contains": "${id}"}));
        }
        let step = step::expecting(step::asking(operation, arguments), &seen.reply, expect);
        Some(json!({"tags": ["valid"], "setup": [look_up], "steps": [step]}))
    }
}

/// A step that expects the shape of the reply, and none of its values.
fn shaped_step(operation: &Operation, arguments: &Value, reply: &Reply) -> Value {
    let expect = reply
        .data
        .as_ref()
        .map_or_else(|| expectation::anything(reply), expectation::shape);
    step::expecting(
        step::asking(operation, literal_json(arguments.clone())),
        reply,
        vec![expect],
    )
}

fn variants_of(prober: &Prober<'_>, operation: &Operation, valid: &Value) -> Vec<variants::Variant> {
    let Some(tool) = prober.tool_of(operation) else {
        return Vec::new();
    };
    let mut variants = variants::of(tool.input_schema(), valid);
    // Another action of the same tool is another operation, and may write.
    let has_slot = |field: &str| operation.slots.iter().any(|slot| slot.is_within(field));
    variants.retain(|variant| has_slot(&variant.field) && prober.is_reading(operation, &variant.arguments));
    variants
}

fn invalid(operation: &Operation, variant: variants::Variant) -> Unproven {
    let step = step::refused_as_invalid(step::asking(operation, literal_json(variant.arguments)));
    Unproven::of_step(
        operation,
        &variant.label,
        variant.departure.rank(),
        step,
        Outlook::IsRefused { writes: false },
    )
}
