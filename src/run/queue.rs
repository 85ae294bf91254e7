//! Hands out cases in order, except that one whose lock is held waits aside and takes up no slot.

use std::collections::{BTreeSet, HashMap, HashSet};

pub struct Queue<'a> {
    /// The lock names of each case.
    locks: Vec<&'a [String]>,
    ready: BTreeSet<usize>,
    held: HashSet<&'a str>,
    /// The cases that wait for each lock.
    waiting: HashMap<&'a str, BTreeSet<usize>>,
}

impl<'a> Queue<'a> {
    /// `locks` has the lock names of each case.
    pub fn new(locks: Vec<&'a [String]>) -> Self {
        Self {
            ready: (0..locks.len()).collect(),
            locks,
            held: HashSet::new(),
            waiting: HashMap::new(),
        }
    }

    /// The first case whose locks are free, which then holds them.
    pub fn take(&mut self) -> Option<usize> {
        loop {
            let index = self.ready.pop_first()?;
            let Some(busy) = self.locks[index].iter().find(|lock| self.held.contains(lock.as_str())) else {
                self.held.extend(self.locks[index].iter().map(String::as_str));
                return Some(index);
            };
            self.waiting.entry(busy).or_default().insert(index);
            // It may have been woken for another of its locks, which is then the next one's turn.
            self.wake(index);
        }
    }

    pub fn release(&mut self, index: usize) {
        for lock in self.locks[index] {
            self.held.remove(lock.as_str());
        }
        self.wake(index);
    }

    /// For each free lock of this case, readies the first case that waits for it.
    fn wake(&mut self, index: usize) {
        for lock in self.locks[index]
            .iter()
            .filter(|lock| !self.held.contains(lock.as_str()))
        {
            self.ready
                .extend(self.waiting.get_mut(lock.as_str()).and_then(BTreeSet::pop_first));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_case_runs_once_and_no_lock_is_shared(
            locks in prop::collection::vec(prop::collection::vec("[abc]", 0..3), 0..20),
            jobs in 1..5_usize,
            luck in any::<usize>(),
        ) {
            let mut queue = Queue::new(locks.iter().map(Vec::as_slice).collect());
            let mut running = Vec::<usize>::new();
            let mut done = Vec::new();
            loop {
                while running.len() < jobs && let Some(index) = queue.take() {
                    prop_assert!(running.iter().all(|other| locks[*other].iter().all(|lock| !locks[index].contains(lock))));
                    running.push(index);
                }
                if running.is_empty() {
                    break;
                }
                let index = running.remove((luck >> done.len()) % running.len());
                queue.release(index);
                done.push(index);
            }
            done.sort_unstable();
            prop_assert_eq!(done, (0..locks.len()).collect::<Vec<_>>());
        }
    }
}
