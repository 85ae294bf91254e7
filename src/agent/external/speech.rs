//! Text on its way between the user and a program.

use serde_json::Value;

use super::error::ExternalError;

/// It has no width and is no spacing, so no program trims it.
const WORD_JOINER: char = '\u{2060}';
/// With these first, a message is a program's own command.
const COMMAND_SIGNS: [char; 3] = ['/', '!', '$'];
const MAX_SAID_BYTES: usize = 8 << 20;

/// A message in which a program finds no `/command` and no `@file`. The `@` of an address is left alone.
pub fn as_plain_text(message: &str) -> String {
    let mut plain = String::new();
    let mut previous = None::<char>;
    let mut is_at_start = true;
    for character in message.chars() {
        let starts_command = is_at_start && COMMAND_SIGNS.contains(&character);
        let starts_mention = character == '@' && !previous.is_some_and(|before| before.is_ascii_alphanumeric());
        if starts_command || starts_mention {
            plain.push(WORD_JOINER);
        }
        plain.push(character);
        is_at_start &= character.is_whitespace() || character == '\u{feff}';
        previous = Some(character);
    }
    plain
}

/// Undoes `as_plain_text`, in what a model has copied from a message.
fn restored(text: &str) -> String {
    let mut restored = text.to_owned();
    if text.contains(WORD_JOINER) {
        for sign in COMMAND_SIGNS.into_iter().chain(['@']) {
            restored = restored.replace(&format!("{WORD_JOINER}{sign}"), &sign.to_string());
        }
    }
    restored
}

pub fn restore_in(value: &mut Value) {
    match value {
        Value::String(text) => *text = restored(text),
        Value::Array(items) => items.iter_mut().for_each(restore_in),
        Value::Object(entries) => entries.values_mut().for_each(restore_in),
        _ => {}
    }
}

/// What a program has told the user since its last call.
#[derive(Default)]
pub struct Said(String);

impl Said {
    pub fn add(&mut self, piece: &str) -> Result<(), ExternalError> {
        if self.0.len() + piece.len() > MAX_SAID_BYTES {
            return Err(ExternalError::TooMuchOutput);
        }
        self.0.push_str(piece);
        Ok(())
    }

    pub fn end_paragraph(&mut self) {
        if !self.0.ends_with("\n\n") {
            self.0.push_str("\n\n");
        }
    }

    pub fn take(&mut self) -> Option<String> {
        let text = restored(std::mem::take(&mut self.0).trim());
        (!text.is_empty()).then_some(text)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn plain_text_has_no_command_or_mention_and_comes_back(message in "[a/@!$ \n。\"]{0,12}") {
            let plain = as_plain_text(&message);
            prop_assert!(!plain.trim_start().starts_with(COMMAND_SIGNS));
            for (at, _) in plain.match_indices('@') {
                prop_assert!(plain[..at].ends_with([WORD_JOINER, 'a']));
            }
            prop_assert_eq!(restored(&plain), message);
        }
    }
}
