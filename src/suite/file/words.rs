//! Splitting a command line into words, without a shell.

use super::template::{Piece, Placeholder};
use crate::util::UserError;

#[derive(Debug, thiserror::Error)]
#[error("the command has a {0} that is never closed")]
pub struct UnclosedQuote(char);

impl UserError for UnclosedQuote {}

/// Splits on spacing. Quotes group, and a backslash escapes only a quote or a space, so that
/// Windows paths need no doubling.
pub fn split_command(line: &str) -> Result<Vec<String>, UnclosedQuote> {
    let mut splitter = Splitter::default();
    splitter.push_text(line);
    splitter.finish()
}

/// Splits before variables are filled in, so that a value with spaces or quotes stays in its word.
pub(super) fn split_template(
    pieces: &[Piece],
    mut fill: impl FnMut(&Placeholder) -> String,
) -> Result<Vec<String>, UnclosedQuote> {
    let mut splitter = Splitter::default();
    for piece in pieces {
        match piece {
            Piece::Text(text) => splitter.push_text(text),
            Piece::Variable(placeholder) => {
                let value = fill(placeholder);
                if !value.is_empty() {
                    splitter.word.get_or_insert_default().push_str(&value);
                }
            }
        }
    }
    splitter.finish()
}

#[derive(Default)]
struct Splitter {
    words: Vec<String>,
    word: Option<String>,
    quote: Option<char>,
}

impl Splitter {
    fn push_text(&mut self, text: &str) {
        let mut chars = text.chars().peekable();
        while let Some(c) = chars.next() {
            match (c, self.quote) {
                (c, None) if c.is_whitespace() => self.words.extend(self.word.take()),
                ('"' | '\'', None) => {
                    self.quote = Some(c);
                    self.word.get_or_insert_default();
                }
                (c, Some(quote)) if c == quote => self.quote = None,
                ('\\', quote) => {
                    let escaped =
                        chars.next_if(|next| matches!((next, quote), ('"' | '\'' | ' ', None) | ('"', Some('"'))));
                    self.word.get_or_insert_default().push(escaped.unwrap_or(c));
                }
                (c, _) => self.word.get_or_insert_default().push(c),
            }
        }
    }

    fn finish(mut self) -> Result<Vec<String>, UnclosedQuote> {
        if let Some(quote) = self.quote {
            return Err(UnclosedQuote(quote));
        }
        self.words.extend(self.word);
        Ok(self.words)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::suite::file::template;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn quoted_words_come_back_exactly(words in prop::collection::vec("[a \"'\\\\界$]{0,6}", 0..5)) {
            let quoted: Vec<_> = words.iter().map(|word| format!("'{}'", word.replace('\'', "'\\''"))).collect();
            prop_assert_eq!(split_command(&quoted.join(" ")).unwrap(), words);
        }

        #[test]
        fn a_value_never_leaves_its_word(value in "[a \"'\\\\]{1,8}") {
            let pieces = template::parse("run --at=${DIR:-a b}/x y").unwrap();
            let words = split_template(&pieces, |_| value.clone()).unwrap();
            prop_assert_eq!(words, ["run".to_owned(), format!("--at={value}/x"), "y".to_owned()]);
        }
    }
}
