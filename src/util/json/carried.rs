//! Finds and replaces a value, such as an id, that one reply made up and that later requests and replies repeat.

use std::cmp::Reverse;
use std::ops::Range;

use crate::util::words::is_whole_word;

/// A shorter value can turn up anywhere by chance.
const SHORTEST_DISTINCTIVE: usize = 4;

/// Whether a value is long enough to be recognised without a look at its key.
pub fn is_distinctive(value: &str) -> bool {
    value.len() >= SHORTEST_DISTINCTIVE
}

/// Where the values stand in `text` as whole words, each with what its caller keeps for it.
/// The places are in order, and of two that overlap the earlier and then the longer one is kept.
pub fn find<'v, T: Copy>(text: &str, values: impl IntoIterator<Item = (&'v str, T)>) -> Vec<(Range<usize>, T)> {
    let mut found = Vec::new();
    for (value, owner) in values {
        for (start, _) in text.match_indices(value) {
            let place = start..start + value.len();
            if !place.is_empty() && is_whole_word(text, &place) {
                found.push((place, owner));
            }
        }
    }
    found.sort_by_key(|(place, _)| (place.start, Reverse(place.end)));
    found.dedup_by(|(later, _), (earlier, _)| later.start < earlier.end);
    found
}

/// Puts new texts in at places that are in order and apart. What lies between them goes through `keep`.
pub fn replace(
    text: &str,
    replacements: impl IntoIterator<Item = (Range<usize>, String)>,
    keep: impl Fn(&str) -> String,
) -> String {
    let mut replaced = String::new();
    let mut copied = 0;
    for (place, replacement) in replacements {
        replaced += &keep(&text[copied..place.start]);
        replaced += &replacement;
        copied = place.end;
    }
    replaced + keep(&text[copied..]).as_str()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn renamed(text: &str, pairs: &[(&str, &str)]) -> String {
        let found = find(text, pairs.iter().copied());
        replace(
            text,
            found.into_iter().map(|(place, new)| (place, new.to_owned())),
            str::to_owned,
        )
    }

    #[test]
    fn only_whole_words_are_replaced() {
        assert_eq!(renamed("1001, 10012 and 1001", &[("1001", "7")]), "7, 10012 and 7");
    }

    #[test]
    fn a_new_value_is_not_replaced_again() {
        assert_eq!(
            renamed("1001 then 1002", &[("1001", "1002"), ("1002", "1003")]),
            "1002 then 1003"
        );
    }

    #[test]
    fn the_longer_of_two_values_wins() {
        assert_eq!(renamed("a-100 b", &[("a-100", "short"), ("a-100 b", "long")]), "long");
    }
}
