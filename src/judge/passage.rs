//! Finds a quote in the text that it claims to come from, and forgives what an honest reader changes.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::util::{secrets, text};

/// A shorter quote is found in almost any text, so it counts only as a word or a text of its own.
const SHORTEST_FRAGMENT: usize = 4;
/// How many bytes of a text a quote has to hold, if it also takes in the JSON around the text.
const SHORTEST_OVERLAP: usize = 8;

/// What a quote may leave out, from the least to the most: nothing, inline Markdown, and the marks that start a line.
static OMISSIONS: LazyLock<[Option<Regex>; 3]> = LazyLock::new(|| {
    let inline = r"\]\([^()\s]*\)|[*_`~|\[\]]";
    let of_line = r"(?m)^[ \t]*(?:(?:[-+*•>]|#{1,6}|\d{1,3}[.)])[ \t]+)+|^[ \t]*[-|:][-|: \t]{2,}$";
    let compile = |pattern: &str| Some(Regex::new(pattern).expect("a fixed pattern"));
    [None, compile(inline), compile(&format!("{of_line}|{inline}"))]
});

/// A text in the form in which it is compared.
struct Reduced {
    text: String,
    /// For each byte of `text`, the bytes of the original that it came from.
    origins: Vec<Range<usize>>,
}

impl Reduced {
    fn new(original: &str, omitted: Option<&Regex>) -> Self {
        let marks = omitted.into_iter().flat_map(|pattern| pattern.find_iter(original));
        let mut marks = marks
            .map(|mark| mark.range())
            .filter(|mark| !stands_between_digits(original, mark))
            .peekable();
        let mut reduced = Self {
            text: String::new(),
            origins: Vec::new(),
        };
        for (origin, c) in text::squashed_chars(original) {
            while marks.next_if(|mark| mark.end < origin.end).is_some() {}
            let is_omitted = marks.peek().is_some_and(|mark| mark.start < origin.end);
            let lengthens_dash = c == '-' && reduced.text.ends_with('-');
            if !is_omitted && !lengthens_dash {
                reduced.text.push(c);
                reduced.origins.resize(reduced.text.len(), origin);
            }
        }
        reduced
    }

    /// `bytes` is not empty.
    fn origin_of(&self, bytes: Range<usize>) -> Range<usize> {
        self.origins[bytes.start].start..self.origins[bytes.end - 1].end
    }
}

/// Such a mark is arithmetic: `2*3` is not `23`.
fn stands_between_digits(text: &str, mark: &Range<usize>) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    mark.len() == 1 && text[..mark.start].ends_with(is_digit) && text[mark.end..].starts_with(is_digit)
}

/// The bytes of `source` that the quote repeats.
pub fn locate(quote: &str, source: &str) -> Option<Range<usize>> {
    let is_decoration = |c: char| c.is_whitespace() || "\"'“”„‘’«»….".contains(c);
    let forms = [quote, quote.trim_matches(is_decoration)];
    OMISSIONS.iter().find_map(|omitted| {
        let reduced = Reduced::new(source, omitted.as_ref());
        forms.iter().find_map(|form| {
            let wanted = Reduced::new(form, omitted.as_ref()).text;
            first_place(&wanted, &reduced, source)
        })
    })
}

fn first_place(wanted: &str, reduced: &Reduced, source: &str) -> Option<Range<usize>> {
    if wanted.is_empty() {
        return None;
    }
    if wanted == reduced.text {
        return Some(reduced.origin_of(0..wanted.len()));
    }
    if !wanted.contains(char::is_alphanumeric) {
        return None;
    }
    let places = reduced.text.match_indices(wanted);
    places
        .map(|(start, _)| reduced.origin_of(start..start + wanted.len()))
        .find(|place| wanted.len() >= SHORTEST_FRAGMENT || secrets::is_whole_word(source, place))
}

/// The same for a quote that takes in some of the `line` of JSON that holds `source`. Our JSON alone proves nothing.
pub fn locate_in_line(quote: &str, source: &str, line: &str) -> Option<Range<usize>> {
    if !quote.contains(['"', '}']) {
        return None;
    }
    OMISSIONS[..2].iter().find_map(|omitted| {
        let [quote, source, line] = [quote, source, line].map(|text| Reduced::new(text, omitted.as_ref()));
        let quote_start = line.text.find(&quote.text)?;
        let source_start = line.text.rfind(&source.text)?;
        let start = quote_start.max(source_start);
        let end = (quote_start + quote.text.len()).min(source_start + source.text.len());
        let is_enough = end > start && end - start >= SHORTEST_OVERLAP.min(source.text.len());
        is_enough.then(|| source.origin_of(start - source_start..end - source_start))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn found<'a>(quote: &str, source: &'a str) -> Option<&'a str> {
        locate(quote, source).map(|place| &source[place])
    }

    #[test]
    fn marks_may_differ_and_words_and_numbers_may_not() {
        for (quote, source, passage) in [
            (
                "Order T-1 is open",
                "So: Order **T‑1** is `open`.",
                "Order **T‑1** is `open",
            ),
            (
                "see the docs now",
                "see [the docs](http://x/y) now",
                "see [the docs](http://x/y) now",
            ),
            (
                "Items: 2 teas 1 scone",
                "Items:\n- 2 teas\n- 1 scone",
                "Items:\n- 2 teas\n- 1 scone",
            ),
            ("it's 'ready' -- go", "It’s «ready» — go!", "It’s «ready» — go"),
            ("2", "T-125 has 2 teas", "2"),
        ] {
            assert_eq!(found(quote, source), Some(passage));
        }
        for (quote, source) in [
            ("it is 23", "it is 2*3"),
            ("total: 5", "total: -5"),
            ("is open", "is **not** open"),
            ("2", "T-125"),
            ("\":{\"", "{\"a\":{\"b\":1}}"),
        ] {
            assert_eq!(found(quote, source), None, "{quote}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_place_is_a_slice_of_its_source(
            quote in r#"[aİé1*_\\n"— \n\[\]()-]{0,8}"#,
            source in r#"[aİé1*_\\n"— \n\[\]()-]{0,30}"#,
        ) {
            let line = serde_json::json!({"agent": source}).to_string();
            for place in [locate(&quote, &source), locate_in_line(&quote, &source, &line)].into_iter().flatten() {
                prop_assert!(source.get(place).is_some_and(|passage| !passage.is_empty()));
            }
        }

        #[test]
        fn a_text_is_found_without_its_emphasis(words in prop::collection::vec("[a-zé]{4,8}", 1..6)) {
            let source = format!("# **{}**", words.join("** _and_ **"));
            prop_assert!(locate(&words.join(" and "), &source).is_some());
        }
    }
}
