//! The order in which the tools that make records are tried.

use std::collections::{BTreeSet, HashMap};

use super::kind::{self, Kind};
use super::neighbours::words_of;
use crate::author::generate::explore::Operation;

/// An operation with its position.
pub type Maker<'a> = (usize, &'a Operation);

/// Each comes once its parameters name nothing that another has yet to make, as far as that can be.
pub fn of_makers<'a>(makers: &[Maker<'a>]) -> Vec<Maker<'a>> {
    let waiting_for = waiting_for_each(makers);
    let mut awaited = vec![0_usize; makers.len()];
    for waiting in waiting_for.iter().flatten() {
        awaited[*waiting] += 1;
    }
    let rank = |index: usize, awaited: usize| {
        let (_, maker) = makers[index];
        let has_bare_id = maker.required_slots().any(|slot| slot.words == ["id"]);
        (awaited > 0 || has_bare_id, kind::may_replace(maker), index)
    };
    let mut queue: BTreeSet<_> = (0..makers.len()).map(|index| rank(index, awaited[index])).collect();
    let mut ordered = Vec::new();
    while let Some((.., next)) = queue.pop_first() {
        ordered.push(makers[next]);
        for &waiting in &waiting_for[next] {
            if queue.remove(&rank(waiting, awaited[waiting])) {
                awaited[waiting] -= 1;
                queue.insert(rank(waiting, awaited[waiting]));
            }
        }
    }
    ordered
}

/// For each maker, the indexes of those that need what it makes.
fn waiting_for_each(makers: &[Maker]) -> Vec<Vec<usize>> {
    let mut by_noun = HashMap::<String, Vec<(usize, Kind)>>::new();
    for (index, (position, maker)) in makers.iter().enumerate() {
        let kind = Kind::of(*position, maker);
        by_noun.entry(kind.noun.clone()).or_default().push((index, kind));
    }
    let mut waiting_for = vec![Vec::new(); makers.len()];
    for (index, (_, maker)) in makers.iter().enumerate() {
        for (other, kind) in words_of(maker).iter().filter_map(|word| by_noun.get(word)).flatten() {
            let is_other_object = makers[*other].1.phrase.object != maker.phrase.object;
            let mut slots = maker.required_slots();
            if is_other_object && slots.any(|slot| kind.is_named_by(slot) || slot.head() == kind.noun) {
                waiting_for[*other].push(index);
            }
        }
    }
    waiting_for
}
