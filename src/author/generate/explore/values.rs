//! The values that a server has shown, filed by their words so that a slot need not be held against them all.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

/// Up to this many, all are considered for every slot.
const FEW: usize = 2000;
const MAX_PER_WORD: usize = 200;
/// So that the values of one key leave room for those of others.
const MAX_ALIKE: usize = 16;
/// The word under which every value is filed too.
const ANY_WORD: &str = "";

/// A value that the server knows, with the words that it stood under.
#[derive(Clone)]
pub struct Found {
    pub value: Value,
    /// The words of its key, such as `id`.
    pub key: Vec<String>,
    /// The words for what it belongs to, such as `ticket`.
    pub owner: Vec<String>,
    pub origin: Origin,
}

#[derive(Clone, PartialEq)]
pub enum Origin {
    /// The server's command line, environment, roots, instructions or list of resources.
    Setting,
    /// It was an argument of a call that succeeded.
    Accepted,
    /// `save` is how a step picks it from the reply of that observation, if a step can.
    Reply { observation: usize, save: Option<Value> },
}

#[derive(Default)]
pub struct Values {
    all: Vec<Found>,
    /// Positions in `all`: every one with this word in its key or its owner.
    by_word: HashMap<String, Vec<usize>>,
    /// The first few of those, which differ from each other.
    samples: HashMap<String, Vec<usize>>,
}

impl Values {
    pub fn add(&mut self, values: Vec<Found>) {
        for found in values {
            let position = self.all.len();
            let words: BTreeSet<&str> = found.key.iter().chain(&found.owner).map(String::as_str).collect();
            for word in words.into_iter().chain([ANY_WORD]) {
                self.by_word.entry(word.to_owned()).or_default().push(position);
                let sample = self.samples.entry(word.to_owned()).or_default();
                if sample.len() < MAX_PER_WORD && adds_variety(&found, sample.iter().map(|known| &self.all[*known])) {
                    sample.push(position);
                }
            }
            self.all.push(found);
        }
    }

    /// All that have this word in their key or their owner, in the order in which they were found.
    pub fn under(&self, word: &str) -> impl Iterator<Item = &Found> {
        let positions = self.by_word.get(word).into_iter().flatten();
        positions.map(|position| &self.all[*position])
    }

    /// Those worth holding against something with these words, in the order in which they were found.
    pub fn near<'w>(&self, words: impl Iterator<Item = &'w str>) -> Vec<&Found> {
        if self.all.len() <= FEW {
            return self.all.iter().collect();
        }
        let samples = words.chain([ANY_WORD]).filter_map(|word| self.samples.get(word));
        let positions: BTreeSet<usize> = samples.flatten().copied().collect();
        positions.into_iter().map(|position| &self.all[position]).collect()
    }
}

fn adds_variety<'f>(found: &Found, sample: impl Iterator<Item = &'f Found>) -> bool {
    let is_accepted = |found: &Found| found.origin == Origin::Accepted;
    let is_alike = |known: &&Found| known.key == found.key && is_accepted(known) == is_accepted(found);
    let alike: Vec<&Found> = sample.filter(is_alike).collect();
    alike.len() < MAX_ALIKE && alike.iter().all(|known| known.value != found.value)
}
