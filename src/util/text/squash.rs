//! The form in which a quote is compared with the text that it claims to come from.

/// The text without spacing, letter case, JSON escapes or typographic marks.
pub fn squash(text: &str) -> String {
    let mut squashed = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((c, after)) = next_char(rest) {
        rest = after;
        match c {
            '‘' | '’' => squashed.push('\''),
            '“' | '”' => squashed.push('"'),
            c if c.is_whitespace() => {}
            c => squashed.extend(c.to_lowercase()),
        }
    }
    squashed
}

/// The first character and the text after it, with JSON escapes of any depth undone.
fn next_char(text: &str) -> Option<(char, &str)> {
    let rest = text.trim_start_matches('\\');
    let is_escaped = rest.len() < text.len();
    if is_escaped && let Some(decoded) = unicode_escape(rest) {
        return Some(decoded);
    }
    let c = rest.chars().next()?;
    let is_spacing = is_escaped && matches!(c, 'n' | 'r' | 't');
    Some((if is_spacing { ' ' } else { c }, &rest[c.len_utf8()..]))
}

/// Reads `uXXXX`, or a surrogate pair of them, from just after a backslash.
fn unicode_escape(text: &str) -> Option<(char, &str)> {
    fn unit(text: &str) -> Option<(u16, &str)> {
        let (digits, rest) = text.strip_prefix('u')?.split_at_checked(4)?;
        Some((u16::from_str_radix(digits, 16).ok()?, rest))
    }
    let (first, rest) = unit(text)?;
    if let Some(c) = char::from_u32(first.into()) {
        return Some((c, rest));
    }
    let (second, rest) = unit(rest.trim_start_matches('\\'))?;
    Some((char::decode_utf16([first, second]).next()?.ok()?, rest))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn squashing_ignores_json_escapes_spacing_and_case(text in "[a-zA-Z\"é🙂 \n\t]{0,30}") {
            let json = serde_json::to_string(&text).unwrap();
            prop_assert_eq!(squash(&json[1..json.len() - 1]), squash(&text));
            let ascii: String = text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
            prop_assert_eq!(squash(&ascii), squash(&text.to_uppercase()));
        }
    }
}
