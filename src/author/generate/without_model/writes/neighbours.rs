//! Which operations may have to do with a kind of record.
//!
//! Usually all may. On a huge server, holding each against each would take hours, so they have to share a word. That
//! only leaves cases out: a parameter without a link is treated as on a server that has no such kind.

use std::collections::{HashMap, HashSet};

use crate::author::generate::explore::{Operation, names};

/// Up to this many operations, all are neighbours. No word has more than this many either.
const FEW: usize = 500;
/// What a tool without an object in its name, such as `put`, makes.
pub const UNNAMED: &str = "record";

pub struct Neighbours<'a> {
    all: &'a [Operation],
    /// Positions in `all`.
    by_word: HashMap<String, Vec<usize>>,
    read_objects: HashSet<&'a str>,
}

impl<'a> Neighbours<'a> {
    pub fn among(all: &'a [Operation]) -> Self {
        let mut by_word = HashMap::<String, Vec<usize>>::new();
        for (position, operation) in all.iter().enumerate() {
            for word in words_of(operation) {
                by_word.entry(word).or_default().push(position);
            }
        }
        for (word, positions) in &mut by_word {
            positions.sort_by_key(|position| noun_of(&all[*position]) != word);
            positions.truncate(FEW);
            positions.sort();
        }
        let readers = all.iter().filter(|operation| operation.reads());
        Self {
            all,
            by_word,
            read_objects: readers.map(|reader| reader.phrase.object.as_str()).collect(),
        }
    }

    /// In the server's order.
    pub fn of(&self, noun: &str) -> Vec<&'a Operation> {
        if self.all.len() <= FEW {
            return self.all.iter().collect();
        }
        let positions = self.by_word.get(noun).into_iter().flatten();
        positions.map(|position| &self.all[*position]).collect()
    }

    /// The nouns that an operation may have to do with. `None` for all.
    pub fn nouns_of(&self, operation: &Operation) -> Option<HashSet<String>> {
        (self.all.len() > FEW).then(|| words_of(operation))
    }

    /// Whether some operation reads this object.
    pub fn have_reader_of(&self, object: &str) -> bool {
        self.read_objects.contains(object)
    }
}

pub fn noun_of(operation: &Operation) -> &str {
    match operation.phrase.object.as_str() {
        "" => UNNAMED,
        object => object,
    }
}

/// Those in its name, its description, and the names and descriptions of its parameters.
pub fn words_of(operation: &Operation) -> HashSet<String> {
    let mut words = HashSet::from([noun_of(operation).to_owned()]);
    words.extend(operation.phrase.nouns.iter().cloned());
    words.extend(names::words(operation.description()));
    for slot in &operation.slots {
        words.extend(slot.words.iter().cloned());
        words.extend(names::words(slot.description()));
    }
    words
}
