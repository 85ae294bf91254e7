//! Fitting text into a number of characters.

use std::borrow::Cow;

use crate::util::secrets;

/// One redacted line of at most `limit` characters. Redaction comes first, as a cut secret no longer matches.
pub fn excerpt(text: &str, limit: usize) -> String {
    let text = secrets::redact(text);
    if text.len() <= limit && is_tidy_ascii(&text) {
        return text.into_owned();
    }
    // Lazy, since the text may be very long.
    let mut chars = text
        .split_whitespace()
        .flat_map(|word| std::iter::once(' ').chain(word.chars()))
        .skip(1);
    let mut line = String::with_capacity(text.len().min(limit));
    line.extend(chars.by_ref().take(limit));
    if chars.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// Whether it is words of visible ASCII, with single spaces between them.
fn is_tidy_ascii(text: &str) -> bool {
    text.split(' ')
        .all(|word| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_graphic()))
}

/// Keeps `limit` characters from the head and the tail, and marks the cut between them.
pub fn cut_middle(text: &str, limit: usize) -> Cow<'_, str> {
    if text.chars().count() <= limit {
        return text.into();
    }
    cut_middle_of(&[text], limit).into()
}

/// The same for the text that these pieces make up, which may be too long to copy.
pub fn cut_middle_of(pieces: &[&str], limit: usize) -> String {
    let length: usize = pieces.iter().map(|piece| piece.chars().count()).sum();
    if length <= limit {
        return pieces.concat();
    }
    let chars = || pieces.iter().flat_map(|piece| piece.chars());
    let tail_length = limit / 3;
    let head: String = chars().take(limit - tail_length).collect();
    let backwards: Vec<char> = chars().rev().take(tail_length).collect();
    let tail: String = backwards.into_iter().rev().collect();
    format!("{head}\n[… {} characters cut …]\n{tail}", length - limit)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn cuts_fall_on_character_boundaries(text in "[a界🙂─ ]{0,40}", limit in 1usize..45) {
            prop_assert!(excerpt(&text, limit).chars().count() <= limit);
            let cut = cut_middle(&text, limit);
            prop_assert_eq!(cut == text, text.chars().count() <= limit);
            let pieces: Vec<&str> = text.split_inclusive('a').collect();
            prop_assert_eq!(cut_middle_of(&pieces, limit), cut);
        }
    }
}
