//! The form in which a quote is compared with the text that it claims to come from.

use std::ops::Range;

/// The text without spacing, letter case or JSON escapes, and with one kind of dash and of quotation mark.
pub fn squash(text: &str) -> String {
    squashed_chars(text).map(|(_, c)| c).collect()
}

/// The characters of that form, each with the bytes of the text that it came from.
pub fn squashed_chars(text: &str) -> impl Iterator<Item = (Range<usize>, char)> {
    let mut start = 0;
    let unescaped = std::iter::from_fn(move || {
        let (c, after) = next_char(&text[start..])?;
        let origin = start..text.len() - after.len();
        start = origin.end;
        Some((origin, c))
    });
    unescaped
        .filter(|(_, c)| !c.is_whitespace())
        .flat_map(|(origin, c)| plain_mark(c).to_lowercase().map(move |lower| (origin.clone(), lower)))
}

fn plain_mark(c: char) -> char {
    match c {
        '\'' | '‘'..='‟' | '«' | '»' | '‹' | '›' | '「'..='』' => '"',
        '‐'..='―' | '−' => '-',
        other => other,
    }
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
