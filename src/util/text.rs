//! Shaping text that came from users, servers and models.

use std::borrow::Cow;
use std::time::Duration;

use super::secrets;

/// Makes control characters visible, so that the text cannot drive a terminal. Newlines and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let unsafe_char = |c: char| (c.is_control() && c != '\n' && c != '\t') || reorders(c);
    if !text.contains(unsafe_char) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if unsafe_char(c) {
            shown.extend(c.escape_unicode());
        } else {
            shown.push(c);
        }
    }
    shown.into()
}

/// One redacted line of at most `limit` characters. Redaction comes first, as a cut secret no longer matches.
pub fn excerpt(text: &str, limit: usize) -> String {
    let text = secrets::redact(text);
    if text.len() <= limit
        && text.split(' ').all(|word| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_graphic()))
    {
        return text.into_owned();
    }
    let mut chars = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line = String::with_capacity(text.len().min(limit));
    line.extend(chars.by_ref().take(limit));
    if chars.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// Keeps `limit` characters from the head and the tail, and marks the cut between them.
pub fn cut_middle(text: &str, limit: usize) -> Cow<'_, str> {
    let length = text.chars().count();
    if length <= limit {
        return text.into();
    }
    let offset = |n: usize| text.char_indices().nth(n).map_or(text.len(), |(at, _)| at);
    let tail = limit / 3;
    let (head, tail) = (&text[..offset(limit - tail)], &text[offset(length - tail)..]);
    format!("{head}\n[… {} characters cut …]\n{tail}", length - limit).into()
}

/// The lines in which two named texts differ, with a little of what surrounds them.
pub fn diff((old_name, old): (&str, &str), (new_name, new): (&str, &str)) -> String {
    const MAX_LINES: usize = 40;
    const LEAD: usize = 60;
    let (old, new) = (super::secrets::redact(old), super::secrets::redact(new));
    let changes = similar::TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&*old, &*new);
    // A long line is shown from just before the first difference.
    let same = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
    let column = old.as_bytes()[..same].iter().rev().take_while(|byte| **byte != b'\n').count();
    let mut lines = vec![format!("--- {old_name}"), format!("+++ {new_name}")];
    for change in changes.grouped_ops(2).iter().flatten().flat_map(|op| changes.iter_changes(op)).take(MAX_LINES + 1) {
        let line = change.value().trim_end_matches('\n');
        let start = if line.len() > 3 * LEAD {
            line.floor_char_boundary(column.saturating_sub(LEAD).min(line.len() - LEAD))
        } else {
            0
        };
        let end = line.floor_char_boundary(start + 3 * LEAD);
        let dots = |cut| if cut { "…" } else { "" };
        lines.push(format!("{} {}{}{}", change.tag(), dots(start > 0), &line[start..end], dots(end < line.len())));
    }
    if let Some(last) = lines.get_mut(MAX_LINES + 2) {
        "  …".clone_into(last);
    }
    lines.join("\n")
}

/// The form in which quotes are compared: no spacing, letter case, JSON escapes or typographic marks.
pub fn squash(text: &str) -> String {
    let mut squashed = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(mut c) = rest.chars().next() {
        if c == '\\' {
            rest = rest.trim_start_matches('\\');
            if rest.starts_with(['n', 'r', 't']) {
                rest = &rest[1..];
                continue;
            }
            let Some((decoded, after)) = unicode_escape(rest) else {
                continue;
            };
            (c, rest) = (decoded, after);
        } else {
            rest = &rest[c.len_utf8()..];
        }
        match c {
            '‘' | '’' => squashed.push('\''),
            '“' | '”' => squashed.push('"'),
            c if c.is_whitespace() => {}
            c => squashed.extend(c.to_lowercase()),
        }
    }
    squashed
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

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > 200 {
        return None;
    }
    let word = word.to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let contained =
            word.len().min(candidate.len()) >= 4 && (candidate.contains(&word) || word.contains(&candidate));
        strsim::normalized_damerau_levenshtein(&word, &candidate).max(if contained { 0.6 } else { 0.0 })
    };
    candidates
        .into_iter()
        .map(|candidate| (likeness(candidate), candidate))
        .filter(|(likeness, _)| *likeness >= 0.6)
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|(_, candidate)| candidate)
}

/// The known name that `word` is almost surely a misspelling of. A word that is known is none.
pub fn meant<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let known: Vec<&str> = known.into_iter().collect();
    nearest(word, known.iter().copied())
        .filter(|near| !known.contains(&word) && word.len() > 2 && strsim::damerau_levenshtein(near, word) <= 2)
}

/// Advice for a name that is not among `known`: the nearest one, or else the first few.
pub fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 30;
    let mut seen = std::collections::HashSet::new();
    let known: Vec<&str> = known.into_iter().filter(|name| seen.insert(*name)).collect();
    match nearest(word, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "there are none to choose from".to_owned(),
        None if known.len() > SHOWN => format!("choose from {}, …", known[..SHOWN].join(", ")),
        None => format!("choose from {}", known.join(", ")),
    }
}

pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

pub fn duration(duration: Duration) -> String {
    seconds(duration.as_secs_f64())
}

pub fn seconds(seconds: f64) -> String {
    match seconds {
        s if s < 0.9995 => format!("{:.0} ms", s * 1000.0),
        s if s < 120.0 && s.fract() == 0.0 => format!("{s} s"),
        s if s < 120.0 => format!("{s:.1} s"),
        s => format!("{} min {} s", s as u64 / 60, s as u64 % 60),
    }
}

/// An error and its causes on one line.
pub fn causes(error: &dyn std::error::Error) -> String {
    let mut line = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !line.contains(&cause) {
            line = format!("{line}: {cause}");
        }
    }
    line
}

/// A command line that a POSIX shell reads back as these words.
pub fn shell_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let quote = |word: &'a str| {
        let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=@,+".contains(c);
        if !word.is_empty() && word.chars().all(plain) {
            return word.into();
        }
        shlex::try_quote(word).unwrap_or(word.into())
    };
    words.into_iter().map(quote).collect::<Vec<Cow<str>>>().join(" ")
}

/// A file name for an id. No id leads outside its folder, and two ids never share a name.
pub fn file_name(id: &str) -> String {
    let safe = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_' || c == '-';
    if !id.is_empty() && id.len() <= 80 && id.chars().all(safe) {
        return id.to_owned();
    }
    let stem: String = id.to_lowercase().chars().map(|c| if safe(c) { c } else { '_' }).take(80).collect();
    format!("{stem}.{}", short_hash(id))
}

/// `api-key` as `API_KEY`.
pub fn variable_name(text: &str) -> String {
    let name: String =
        text.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' }).collect();
    if name.starts_with(|c: char| c.is_ascii_digit()) { format!("_{name}") } else { name }
}

pub fn short_hash(text: &str) -> String {
    use sha2::Digest;
    sha2::Sha256::digest(text)[..4].iter().map(|byte| format!("{byte:02x}")).collect()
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
        }

        #[test]
        fn squashing_ignores_json_escapes_spacing_and_case(text in "[a-zA-Z\"é🙂 \n\t]{0,30}") {
            let json = serde_json::to_string(&text).unwrap();
            prop_assert_eq!(squash(&json[1..json.len() - 1]), squash(&text));
            let ascii: String = text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
            prop_assert_eq!(squash(&ascii), squash(&text.to_uppercase()));
        }

        #[test]
        fn printable_text_has_no_control_characters(text in any::<String>()) {
            prop_assert!(!printable(&text).contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
        }

        #[test]
        fn file_names_stay_in_their_folder(id in "[a-zA-Z./\\\\]{0,12}") {
            let name = file_name(&id);
            prop_assert!(!name.contains(['/', '\\']) && !name.contains("..") && !name.is_empty());
        }
    }
}
