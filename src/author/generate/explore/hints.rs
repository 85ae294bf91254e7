//! The values that a description or an error message suggests.

use std::sync::LazyLock;

use regex::Regex;

const MAX_HINTS: usize = 6;

static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:^|\W)['"`]([^'"`\s,][^'"`\n,]{0,50})['"`]"#).expect("a fixed pattern"));
/// Such as "tea, coffee or scone", "open|closed", and "one of: low, high".
static LISTED: LazyLock<Regex> = LazyLock::new(|| {
    let word = r"[\w/-]+";
    let with_conjunction = format!(r"{word}(?:, {word})*,? or {word}|{word}(?:, {word})+,? and {word}");
    let without = format!(r"{word}(?: ?\| ?{word})+|{word}(?:, {word}){{2,}}");
    let introduced =
        format!(r"(?:one of|values|allowed|valid \w+|available(?: \w+)?|options)(?: are)?:? \W?({word}(?:, {word})+)");
    Regex::new(&format!("(?i){introduced}|({with_conjunction}|{without})")).expect("a fixed pattern")
});
static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r",? (?:or|and) |, | ?\| ?").expect("a fixed pattern"));
static EXAMPLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(?:e\.g\.|for example|such as|like)[,:]? ([\w/:-]*\w)").expect("a fixed pattern")
});

pub fn suggested_in(text: &str) -> Vec<String> {
    let mut hints: Vec<&str> = QUOTED
        .captures_iter(text)
        .filter_map(|found| Some(found.get(1)?.as_str()))
        .collect();
    for found in LISTED.captures_iter(text) {
        let list = found.get(1).or(found.get(2)).map_or("", |list| list.as_str());
        hints.extend(SEPARATOR.split(list));
    }
    hints.extend(
        EXAMPLE
            .captures_iter(text)
            .filter_map(|found| Some(found.get(1)?.as_str())),
    );
    let mut distinct: Vec<String> = Vec::new();
    for hint in hints {
        if !distinct.iter().any(|known| known == hint) {
            distinct.push(hint.to_owned());
        }
    }
    distinct.truncate(MAX_HINTS);
    distinct
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choices_are_found_however_they_are_listed() {
        for text in [
            "low, mid or top",
            "'low', 'mid', 'top'",
            "Must be one of: low, mid, top.",
            "Level (low|mid|top)",
        ] {
            assert_eq!(suggested_in(text), ["low", "mid", "top"], "{text}");
        }
        assert!(suggested_in("The user's name, as it's spelt").is_empty());
    }
}
