//! Sends a call that writes, with other values after each refusal, until the server takes it.

use serde_json::Value;

use super::record::{Field, Term};
use super::script::{Call, Script};
use crate::author::generate::explore::{Obstacle, Operation, RefusalKind, Reply, Slot, candidates, hints};

const MAX_TRIES: usize = 8;

/// The values that a slot may get, in the order in which they are tried.
pub struct Offer<'a> {
    slot: &'a Slot,
    terms: Vec<Term>,
    is_link: bool,
    /// It says which record the call is about.
    is_address: bool,
    /// It holds neither a link nor a name of the case's own, so a value that an error suggests can do no harm.
    is_free: bool,
    /// How the record looks now. A suggested value that it has already would change nothing.
    shown: String,
    taken: usize,
}

impl<'a> Offer<'a> {
    pub fn link(slot: &'a Slot, term: Option<Term>) -> Self {
        Self {
            slot,
            terms: term.into_iter().collect(),
            is_link: true,
            is_address: true,
            is_free: false,
            shown: String::new(),
            taken: 0,
        }
    }

    pub fn only(slot: &'a Slot, values: Vec<Value>) -> Self {
        Self {
            slot,
            terms: values.into_iter().map(Term::plain).collect(),
            is_link: false,
            is_address: false,
            is_free: false,
            shown: String::new(),
            taken: 0,
        }
    }

    pub fn own_name(slot: &'a Slot, values: Vec<Value>) -> Self {
        Self {
            is_address: true,
            ..Self::only(slot, values)
        }
    }

    pub fn free(slot: &'a Slot, values: Vec<Value>) -> Self {
        Self {
            is_free: !slot.is_reference(),
            ..Self::only(slot, values)
        }
    }

    pub fn unlike(self, shown: String) -> Self {
        Self { shown, ..self }
    }

    /// Without its address a call may act on anything, even if the schema calls it optional.
    fn is_needed(&self) -> bool {
        self.slot.is_required || self.is_address
    }

    fn field(&self) -> Option<Field> {
        let term = self.terms.get(self.taken)?.clone();
        Some(Field {
            slot: self.slot.clone(),
            term,
            is_link: self.is_link,
        })
    }

    /// An optional slot is left out after its last value.
    fn can_advance(&self) -> bool {
        self.taken + usize::from(self.is_needed()) < self.terms.len()
    }
}

impl<'a> Script<'a, '_> {
    pub async fn negotiate(
        &mut self,
        operation: &'a Operation,
        mut offers: Vec<Offer<'a>>,
    ) -> Result<(Call<'a>, Reply), Obstacle> {
        if let Some(empty) = offers.iter().find(|offer| offer.is_needed() && offer.terms.is_empty()) {
            return Err(Obstacle::NoValue {
                parameter: empty.slot.name.clone(),
            });
        }
        let mut tries = 0;
        loop {
            let call = Call {
                operation,
                fields: offers.iter().filter_map(Offer::field).collect(),
            };
            let arguments = call.arguments();
            let reply = self.prober.write(operation, &arguments).await;
            let Some(refusal) = reply.refusal.clone() else {
                return Ok((call, reply));
            };
            let sent: Vec<(&Slot, &Value)> = call
                .fields
                .iter()
                .map(|field| (&field.slot, &field.term.value))
                .collect();
            let blamed = candidates::blamed(&refusal.message, &sent).map(|position| sent[position].0);
            let parameters = blamed.map(|slot| slot.name.clone()).into_iter().collect();
            tries += 1;
            // A call without an answer may have run.
            if tries == MAX_TRIES
                || refusal.kind == RefusalKind::NoAnswer
                || !advance(&mut offers, blamed, &refusal.message, &self.unique)
            {
                return Err(Obstacle::Refused {
                    parameters,
                    arguments,
                    refusal,
                });
            }
        }
    }
}

/// Returns whether there is anything else to try.
fn advance(offers: &mut [Offer], blamed: Option<&Slot>, message: &str, unique: &str) -> bool {
    if let Some(offer) = offers
        .iter_mut()
        .find(|offer| blamed.is_some_and(|slot| slot.name == offer.slot.name))
    {
        if offer.is_free {
            let suggested = hints::suggested_in(message)
                .into_iter()
                .filter(|hint| !hint.contains(unique) && *hint != offer.slot.name);
            let fitting = suggested
                .filter_map(|hint| offer.slot.fitted(&hint.into()))
                .map(Term::plain);
            let mut new: Vec<Term> = fitting.filter(|term| !offer.terms.contains(term)).collect();
            new.sort_by_key(|term| offer.shown.contains(&term.text()));
            let next = offer.terms.len().min(offer.taken + 1);
            offer.terms.splice(next..next, new);
        }
        if offer.can_advance() {
            offer.taken += 1;
            return true;
        }
    }
    let mut optional: Vec<&mut Offer> = offers
        .iter_mut()
        .filter(|offer| !offer.is_needed() && offer.can_advance())
        .collect();
    if !optional.is_empty() {
        let kept = optional.len() / 2;
        for offer in &mut optional[kept..] {
            offer.taken = offer.terms.len();
        }
        return true;
    }
    let least_tried = offers
        .iter_mut()
        .filter(|offer| offer.can_advance())
        .min_by_key(|offer| offer.taken);
    least_tried.map(|offer| offer.taken += 1).is_some()
}
