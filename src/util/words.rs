//! Where the words of a text end.

use std::ops::Range;

/// Whether the text at `place` is not just the part of a longer word.
pub fn is_whole_word(text: &str, place: &Range<usize>) -> bool {
    let word = |c: char| c.is_alphanumeric() || c == '_';
    let inner = &text[place.clone()];
    let joins_left = inner.starts_with(word) && text[..place.start].ends_with(word);
    let joins_right = inner.ends_with(word) && text[place.end..].starts_with(word);
    !joins_left && !joins_right
}
