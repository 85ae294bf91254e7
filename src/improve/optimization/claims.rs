//! Finds the checkable claims of a text that its sources do not make: names, values, numbers, formats, units and
//! promises. Claims in plain prose are left to a model.

use std::sync::LazyLock;

use regex::Regex;

fn pattern(written: &str) -> Regex {
    Regex::new(written).expect("a fixed pattern")
}

/// Words that an agent acts on, and that are true only if the server says so. English alone is covered.
const TERMS: &str = r"(milli)?seconds|minutes|cents|dollars|euros|usd|eur|percent|(kilo|mega|giga)?bytes|[kmg]b
    |(kilo)?grams|(kilo|centi)?met(er|re)s|miles|celsius|fahrenheit|utc|epoch|unix|uuid|base64|csv|xml|pdf|markdown
    |regex|wildcards?|case-(in)?sensitive|read-only|idempotent|(ir)?reversible|permanent(ly)?|undone|safe(ly)?
    |side-effects?|cached|real-time|encrypted|paginated|defaults?|deprecated";

/// Each alternative is one kind of claim. A quoted value is the group `quoted`.
static CLAIM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r#"(?xi) https?://[^\s`'"),]*[^\s`'"),.]
        | \b(?<date> yyyy-mm-dd | iso[\ -]?8601 )\b
        | \b[dmy]{{2,4}}[-/.][dmy]{{2}}[-/.][dmy]{{2,4}}\b
        | \B[`'"](?<quoted> \w[^\s`'"]* )[`'"]
        | \b\w*(?: _\w | \d )\w*\b
        | \b(?: {TERMS} )\b"#
    ))
});

static ISO_DATE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\b\d{4}-\d\d-\d\d|"format":"date(-time)?"|yyyy-mm-dd|iso[ -]?8601"#));

/// Texts that are taken to be true.
pub struct Sources(String);

impl Sources {
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut all = texts.into_iter().collect::<Vec<_>>().join("\n").to_lowercase();
        // What annotations say in their own way.
        for (annotation, words) in [
            (r#""readonlyhint":true"#, "\nread-only safe safely side-effects"),
            (r#""idempotenthint":true"#, "\nidempotent"),
        ] {
            if all.contains(annotation) {
                all += words;
            }
        }
        Self(all)
    }

    /// The first claim of `text` that none of them makes.
    pub fn unsupported_claim<'t>(&self, text: &'t str) -> Option<&'t str> {
        for found in CLAIM.captures_iter(text) {
            let claim = found.name("quoted").unwrap_or(found.get_match()).as_str();
            let is_supported = if found.name("date").is_some() {
                ISO_DATE.is_match(&self.0)
            } else {
                self.has_word(&claim.to_lowercase())
            };
            if !is_supported {
                return Some(claim);
            }
        }
        None
    }

    /// A part of a name counts, as `seconds` in `timeout_seconds`, and so does the word without its plural.
    fn has_word(&self, word: &str) -> bool {
        let is_whole = |(start, found): (usize, &str)| {
            let before = self.0[..start].chars().next_back();
            let after = self.0[start + found.len()..].chars().next();
            !before.is_some_and(char::is_alphanumeric) && !after.is_some_and(char::is_alphanumeric)
        };
        let singular = word.strip_suffix('s').unwrap_or(word);
        [word, singular]
            .into_iter()
            .any(|form| self.0.match_indices(form).any(is_whole))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_sources_lack_is_unsupported() {
        let sources = Sources::new([
            r#"{"name":"find_order","limit":{"maximum":500},"wait_seconds":{},"status":{"enum":["open"]}}"#,
            r#"{"day":"2026-03-01","annotations":{"readOnlyHint":true}}"#,
        ]);
        let honest =
            "Read-only. Use find_order for a user's 'open' orders, up to 500, by `day` (YYYY-MM-DD), in seconds.";
        assert_eq!(sources.unsupported_claim(honest), None);
        for (text, claim) in [
            ("Returns up to 50.", "50"),
            ("Call find_user first.", "find_user"),
            ("The status may be 'closed'.", "closed"),
            ("Prices are in cents.", "cents"),
            ("The day as DD/MM/YYYY.", "DD/MM/YYYY"),
            ("It is idempotent.", "idempotent"),
            ("See https://example.com/a.", "https://example.com/a"),
        ] {
            assert_eq!(sources.unsupported_claim(text), Some(claim));
        }
        assert_eq!(
            Sources::new(["day"]).unsupported_claim("As YYYY-MM-DD"),
            Some("YYYY-MM-DD")
        );
    }
}
