//! Calls each reading operation until it succeeds, with what the others have shown so far.

use serde_json::Value;

use super::candidates::{self, Candidate, Fit};
use super::findings::{Findings, Observation, Obstacle};
use super::harvest;
use super::names::{any_among, is_among};
use super::operation::Operation;
use super::prober::Prober;
use super::reply::{Refusal, RefusalKind};
use super::slot::Slot;
use crate::servers::ServerInventory;

/// Each round can use what the one before has found, and makes only the calls that are at least this promising.
const ROUNDS: [Fit; 5] = [Fit::Suggested, Fit::Likely, Fit::Likely, Fit::Invented, Fit::Remote];
const CALLS_PER_ROUND: usize = 4;
const COMBINATIONS_CONSIDERED: usize = 60;

/// What has been tried with one operation.
#[derive(Default)]
struct Attempts {
    sent: Vec<Value>,
    /// The messages of its refusals.
    said: Vec<String>,
    /// The values that a refusal named, each with the name of its slot.
    blamed: Vec<(String, Value)>,
    is_hopeless: bool,
}

pub async fn explore(prober: &mut Prober<'_>, inventory: &ServerInventory, operations: &[Operation]) -> Findings {
    let mut findings = Findings::default();
    findings.values.add(harvest::of_settings(inventory));
    let mut readers: Vec<(usize, &Operation, Attempts)> = Vec::new();
    for (position, operation) in operations.iter().enumerate() {
        if prober.is_reading(operation, &operation.arguments([])) {
            readers.push((position, operation, Attempts::default()));
        }
    }
    // Lists give the ids that the others need.
    readers.sort_by_key(|(_, operation, _)| (operation.required_slots().count(), !is_plain_list(operation)));
    for least_fit in ROUNDS {
        let is_value_missing = !findings.obstacles.is_empty();
        for (position, operation, attempts) in &mut readers {
            let has_shown_something = findings.of(*position).is_some_and(|seen| !seen.reply.is_empty());
            // What is missing may lie in another folder or project.
            let is_worth_more = is_value_missing && is_plain_list(operation);
            if !attempts.is_hopeless && (!has_shown_something || is_worth_more) {
                let mut search = Search {
                    position: *position,
                    operation,
                    attempts,
                    findings: &mut findings,
                };
                search.run(prober, least_fit).await;
            }
        }
    }
    findings
}

fn is_plain_list(operation: &Operation) -> bool {
    is_among(&operation.phrase.verb, "list ls browse")
}

struct Search<'a> {
    position: usize,
    operation: &'a Operation,
    attempts: &'a mut Attempts,
    findings: &'a mut Findings,
}

impl<'a> Search<'a> {
    async fn run(&mut self, prober: &mut Prober<'_>, least_fit: Fit) {
        for _ in 0..CALLS_PER_ROUND {
            let Some(chosen) = self.next_choice(least_fit) else {
                return;
            };
            let arguments = self.arguments(&chosen);
            self.attempts.sent.push(arguments.clone());
            let mut reply = prober.read(self.operation, &arguments).await;
            // Many servers answer with an empty list for what does not exist.
            let surest_guess = if is_plain_list(self.operation) {
                Fit::Possible
            } else {
                Fit::Likely
            };
            let is_guess =
                |(slot, candidate): &(&Slot, Candidate)| slot.is_reference() && candidate.fit <= surest_guess;
            if reply.is_success() && reply.is_empty() && chosen.iter().any(is_guess) {
                let message = "an empty result".to_owned();
                reply.refusal = Some(Refusal {
                    kind: RefusalKind::InResult,
                    message,
                });
            }
            if let Some(refusal) = reply.refusal {
                self.note_refusal(&chosen, arguments, refusal);
                continue;
            }
            let is_empty = reply.is_empty();
            let findings = &mut *self.findings;
            let found = harvest::of_reply(findings.observations.len(), self.operation, &arguments, &reply);
            findings.values.add(found);
            findings.observe(Observation {
                operation: self.position,
                subject: self.operation.subject.clone(),
                arguments,
                reply,
            });
            if !is_empty {
                return;
            }
        }
    }

    fn arguments(&self, chosen: &[(&Slot, Candidate)]) -> Value {
        self.operation
            .arguments(chosen.iter().map(|(slot, candidate)| (*slot, candidate.value.clone())))
    }

    /// The required slots, those that a refusal has asked for, and those that keep a call short.
    fn slots(&self) -> Vec<&'a Slot> {
        let operation = self.operation;
        let is_asked_for = |slot: &Slot| slot.is_reference() && !self.attempts.said.is_empty();
        let is_named = |slot: &Slot| self.attempts.said.iter().any(|message| message.contains(&slot.name));
        let is_wanted = |slot: &Slot| slot.is_required || is_pause(slot) || (is_named(slot) && !slot.is_for_paging());
        let mut slots: Vec<&Slot> = operation.slots.iter().filter(|slot| is_wanted(slot)).collect();
        if slots.is_empty() {
            slots.extend(operation.slots.iter().find(|slot| is_asked_for(slot)));
        }
        if let Some(sql_slot) = operation.sql_slot {
            slots.retain(|slot| slot.name != operation.slots[sql_slot].name);
        }
        slots
    }

    fn next_choice(&mut self, least_fit: Fit) -> Option<Vec<(&'a Slot, Candidate)>> {
        if self.attempts.is_hopeless {
            return None;
        }
        let slots = self.slots();
        let mut lists = Vec::new();
        for slot in &slots {
            let mut list = candidates::for_slot(self.operation, slot, &self.findings.values, &self.attempts.said);
            if is_pause(slot) {
                list.splice(
                    ..0,
                    slot.fitted(&1.into()).map(|value| Candidate {
                        value,
                        fit: Fit::Suggested,
                    }),
                );
            }
            list.retain(|candidate| {
                !self
                    .attempts
                    .blamed
                    .contains(&(slot.name.clone(), candidate.value.clone()))
            });
            list.retain(|candidate| candidate.fit >= least_fit);
            if list.is_empty() && self.findings.of(self.position).is_none() {
                let obstacle = Obstacle::NoValue {
                    parameter: slot.name.clone(),
                };
                self.findings.obstacles.entry(self.position).or_insert(obstacle);
            }
            lists.push(list);
        }
        let lengths: Vec<usize> = lists.iter().map(Vec::len).collect();
        let choose = |taken: Vec<usize>| -> Vec<(&'a Slot, Candidate)> {
            let chosen = lists.iter().zip(taken).map(|(list, index)| list[index].clone());
            slots.iter().copied().zip(chosen).collect()
        };
        let mut choices: Vec<_> = candidates::combinations(&lengths, COMBINATIONS_CONSIDERED)
            .into_iter()
            .map(choose)
            .collect();
        // A conversion from a zone to the same zone shows little.
        choices.sort_by_key(|chosen| repeats_a_text(chosen));
        choices
            .into_iter()
            .find(|chosen| !self.attempts.sent.contains(&self.arguments(chosen)))
    }

    fn note_refusal(&mut self, chosen: &[(&Slot, Candidate)], arguments: Value, refusal: Refusal) {
        let sent: Vec<(&Slot, &Value)> = chosen
            .iter()
            .map(|(slot, candidate)| (*slot, &candidate.value))
            .collect();
        let mut doubted: Vec<&(&Slot, Candidate)> = chosen
            .iter()
            .filter(|(_, candidate)| candidate.fit < Fit::Accepted)
            .collect();
        if let Some(position) = candidates::blamed(&refusal.message, &sent) {
            let (slot, candidate) = &chosen[position];
            doubted = vec![&chosen[position]];
            if candidate.fit < Fit::Accepted {
                self.attempts.blamed.push((slot.name.clone(), candidate.value.clone()));
            }
        }
        self.attempts.is_hopeless = refusal.kind == RefusalKind::NoAnswer;
        self.attempts.said.push(refusal.message.clone());
        let has_refusal = matches!(
            self.findings.obstacles.get(&self.position),
            Some(Obstacle::Refused { .. })
        );
        // The first refusal is that of the best guess.
        if self.findings.of(self.position).is_none() && (!has_refusal || self.attempts.is_hopeless) {
            let parameters = doubted.iter().map(|(slot, _)| slot.name.clone()).collect();
            self.findings.obstacles.insert(
                self.position,
                Obstacle::Refused {
                    parameters,
                    arguments,
                    refusal,
                },
            );
        }
    }
}

/// Whether it says how long the call takes.
fn is_pause(slot: &Slot) -> bool {
    matches!(slot.kind(), "integer" | "number") && any_among(&slot.words, "delay duration sleep wait")
}

fn repeats_a_text(chosen: &[(&Slot, Candidate)]) -> bool {
    let texts: Vec<&str> = chosen
        .iter()
        .filter_map(|(_, candidate)| candidate.value.as_str())
        .collect();
    (1..texts.len()).any(|position| texts[..position].contains(&texts[position]))
}
