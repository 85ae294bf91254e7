//! Hands out suites in file order, except that one waits for every earlier one that it clashes with.

use std::collections::BTreeSet;

use super::footprint::{Clash, Footprint};
use super::reading;
use crate::run::plan::Plan;
use crate::servers::ConnectOptions;

/// Suites go by their index among those of the run.
pub struct Turns {
    ready: BTreeSet<usize>,
    /// For each suite, how many it still waits for.
    awaited: Vec<usize>,
    /// For each suite, the later ones that wait for it.
    followers: Vec<Vec<usize>>,
    /// How many suites wait only because they may share state with an earlier one.
    pub held_by_state: usize,
}

impl Turns {
    pub fn one_after_another(suites: usize) -> Self {
        let mut turns = Self::free(suites);
        for later in 1..suites {
            turns.put_after(later - 1, later);
        }
        turns
    }

    /// Connects to the servers of those suites that would overlap if they only read.
    pub async fn side_by_side(plans: &[&Plan], options: &ConnectOptions) -> Self {
        let mut footprints: Vec<Footprint> = plans.iter().map(|plan| Footprint::of(plan)).collect();
        let doubtful = worth_asking_about(plans, &footprints);
        let doubtful_plans: Vec<&Plan> = doubtful.iter().map(|index| plans[*index]).collect();
        let verdicts = reading::which_only_read(&doubtful_plans, options).await;
        for (index, only_reads) in doubtful.into_iter().zip(verdicts) {
            footprints[index].only_reads = only_reads;
        }

        let mut turns = Self::free(plans.len());
        for (later, footprint) in footprints.iter().enumerate() {
            let mut is_held_by_state = false;
            for (earlier, other) in footprints[..later].iter().enumerate() {
                if let Some(clash) = footprint.clash_with(other) {
                    turns.put_after(earlier, later);
                    is_held_by_state |= clash == Clash::SharedState;
                }
            }
            turns.held_by_state += usize::from(is_held_by_state);
        }
        turns
    }

    fn free(suites: usize) -> Self {
        Self {
            ready: (0..suites).collect(),
            awaited: vec![0; suites],
            followers: vec![Vec::new(); suites],
            held_by_state: 0,
        }
    }

    fn put_after(&mut self, earlier: usize, later: usize) {
        self.ready.remove(&later);
        self.awaited[later] += 1;
        self.followers[earlier].push(later);
    }

    /// The first suite that waits for no other.
    pub fn take(&mut self) -> Option<usize> {
        self.ready.pop_first()
    }

    /// The suite has been torn down, and its servers are gone.
    pub fn release(&mut self, index: usize) {
        for follower in std::mem::take(&mut self.followers[index]) {
            self.awaited[follower] -= 1;
            if self.awaited[follower] == 0 {
                self.ready.insert(follower);
            }
        }
    }
}

/// The suites that may only read, and that shared state keeps from another such suite.
fn worth_asking_about(plans: &[&Plan], footprints: &[Footprint]) -> Vec<usize> {
    let candidates: Vec<usize> = (0..plans.len())
        .filter(|index| reading::may_only_read(plans[*index]))
        .collect();
    let shares_state = |one: usize, other: usize| {
        one != other && footprints[one].clash_with(&footprints[other]) == Some(Clash::SharedState)
    };
    let has_partner = |one: &usize| candidates.iter().any(|other| shares_state(*one, *other));
    candidates.iter().copied().filter(has_partner).collect()
}
