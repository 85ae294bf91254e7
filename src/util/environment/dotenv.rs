//! `.env` files, as Node's `dotenv` and `python-dotenv` read them.
//!
//! Where the two differ, the reading that loses none of a value wins. Like them, we pass over a line that sets nothing.

use std::io;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::util::files;

const QUOTES: [char; 3] = ['"', '\'', '`'];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\A[^\S\n]*(?:export[^\S\n]+)?([A-Za-z0-9_.-]+)(?:[^\S\n]*=|:[ \t])"));
static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s#"));
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{([A-Za-z0-9_.-]+)(?::-([^}]*))?\}"));

/// The file's variables in order. `${NAME}` is looked up in the process's environment first.
pub fn read(path: &Path) -> io::Result<Vec<(String, String)>> {
    // A comment in another encoding is no reason to stop.
    let bytes = files::read_bytes(path, 1 << 20)?;
    Ok(parse(&encoding_rs::UTF_8.decode(&bytes).0, |name| {
        std::env::var(name).ok()
    }))
}

fn parse(text: &str, from_process: impl Fn(&str) -> Option<String>) -> Vec<(String, String)> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut variables: Vec<(String, String)> = Vec::new();
    let mut rest = text.as_str();
    while !rest.is_empty() {
        let Some(assignment) = ASSIGNMENT.captures(rest) else {
            rest = split_line(rest).1;
            continue;
        };
        let (written, after) = split_value(&rest[assignment[0].len()..]);
        let lookup = |name: &str| {
            let earlier = variables.iter().rfind(|(known, _)| known == name);
            from_process(name).or_else(|| earlier.map(|(_, value)| value.clone()))
        };
        let value = written.value(lookup);
        variables.push((assignment[1].to_owned(), value));
        rest = after;
    }
    variables
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// A value as it stands in the file, without its quotes.
struct Written<'a> {
    quote: Option<char>,
    text: &'a str,
}

/// The value at the start of `text`, and the lines after it.
fn split_value(text: &str) -> (Written<'_>, &str) {
    let trimmed = text.trim_start_matches([' ', '\t']);
    if let Some(quote) = trimmed.chars().next().filter(|first| QUOTES.contains(first))
        && let Some(end) = closing_quote(&trimmed[1..], quote)
    {
        let (_, rest) = split_line(&trimmed[end + 1..]);
        return (
            Written {
                quote: Some(quote),
                text: &trimmed[1..=end],
            },
            rest,
        );
    }
    let (line, rest) = split_line(text);
    let end = COMMENT.find(line).map_or(line.len(), |comment| comment.start());
    (
        Written {
            quote: None,
            text: line[..end].trim(),
        },
        rest,
    )
}

/// Where the quoted text ends, if only a comment follows it.
fn closing_quote(text: &str, quote: char) -> Option<usize> {
    let ends_value = |at: &usize| {
        let after = text[at + 1..].trim_start_matches(|c: char| c != '\n' && c.is_whitespace());
        after.is_empty() || after.starts_with(['\n', '#'])
    };
    let mut is_escaped = false;
    let first_unescaped = text.find(|c| {
        let closes = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        closes
    });
    // Node also takes `"{"a":1}"` and `"C:\dir\"`.
    let on_this_line = || {
        split_line(text)
            .0
            .match_indices(quote)
            .map(|(at, _)| at)
            .find(ends_value)
    };
    first_unescaped.filter(ends_value).or_else(on_this_line)
}

impl Written<'_> {
    fn value(&self, lookup: impl Fn(&str) -> Option<String>) -> String {
        let text = self.text;
        match self.quote {
            None => expand(text, lookup),
            // An escaped quote or backslash marks a file for Python. In Node's reading, `"C:\temp"` holds no tab.
            Some('"') if text.contains(r#"\""#) || text.contains(r"\\") => expand(&unescape(text, r#"\"'nrt"#), lookup),
            Some('"') => expand(&unescape(text, "nr"), lookup),
            Some('\'') if text.contains(r"\'") => unescape(text, r"\'"),
            Some(_) => text.to_owned(),
        }
    }
}

/// A backslash before anything but one of `escapes` stays.
fn unescape(text: &str, escapes: &str) -> String {
    let mut value = String::new();
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        value.push(match chars.next_if(|next| c == '\\' && escapes.contains(*next)) {
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some(escaped) => escaped,
            None => c,
        });
    }
    value
}

/// Fills in `${NAME}` and `${NAME:-default}`. One that has no value stays as written.
fn expand(text: &str, lookup: impl Fn(&str) -> Option<String>) -> String {
    // Lines that each repeat the one before would otherwise fill the memory.
    let mut room: usize = 1 << 17;
    let fill = |reference: &Captures| {
        let default = reference.get(2).map_or(&reference[0], |default| default.as_str());
        let value = lookup(&reference[1])
            .filter(|value| value.len() <= room)
            .unwrap_or_else(|| default.to_owned());
        room = room.saturating_sub(value.len());
        value
    };
    REFERENCE.replace_all(text, fill).into_owned()
}

/// The ways to write a value: first those that Node and Python both read back, then those that one of them does.
fn spellings(value: &str) -> Vec<String> {
    let mut spellings = Vec::new();
    let is_plain = value
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-.:/+=@,".contains(c));
    let has_escape = value.contains(r"\\") || value.ends_with('\\');
    let one_line = value.replace('\n', r"\n").replace('\r', r"\r");
    if is_plain {
        spellings.push(value.to_owned());
    }
    if !value.contains(['\'', '\n', '\r']) && !has_escape {
        spellings.push(format!("'{value}'"));
    }
    if !value.contains(['"', '\\']) {
        spellings.push(format!("\"{one_line}\""));
    }
    if !value.contains('#') && !value.starts_with(QUOTES) {
        spellings.push(value.to_owned());
    }
    if !value.contains('\'') && !has_escape {
        spellings.push(format!("'{value}'"));
    }
    let escaped = value.replace('\\', r"\\");
    spellings.push(format!(
        "\"{}\"",
        escaped.replace('"', "\\\"").replace('\n', r"\n").replace('\r', r"\r")
    ));
    spellings.push(format!("'{}'", escaped.replace('\'', r"\'")));
    spellings.push(format!("'{value}'"));
    spellings
}

/// A line that sets the variable when it follows `before`, and changes nothing that `before` sets.
fn assignment(before: &str, name: &str, value: &str) -> Option<String> {
    // As if every variable were set, so that no `${NAME}` is left open to being filled in.
    let read = |text: &str| parse(text, |_| Some(String::new()));
    let mut wanted = read(before);
    wanted.push((name.to_owned(), value.to_owned()));
    let mut lines = spellings(value)
        .into_iter()
        .map(|spelling| format!("{name}={spelling}\n"));
    lines.find(|line| read(&format!("{before}\n{line}")) == wanted)
}

/// Adds all of the variables or none, and leaves the file readable only by its owner.
pub fn append(path: &Path, variables: &[(String, String)]) -> io::Result<()> {
    let edit = files::Edit::open(path)?.private();
    let old = edit.text();
    let mut lines = String::new();
    for (name, value) in variables {
        let unfit = || {
            io::Error::other(format!(
                "it cannot hold the value of {name}; set that in your environment"
            ))
        };
        lines += &assignment(&format!("{old}\n{lines}"), name, value).ok_or_else(unfit)?;
    }
    edit.append(&lines)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_value_can_be_written_after_any_line(
            before in "A=[a'\"`\\\\ #]{0,4}",
            value in "k([an'\"`\\\\ #$=界\n]|\\$\\{A\\}){0,8}z",
        ) {
            let line = assignment(&before, "B", &value).unwrap();
            let read = parse(&format!("{before}\n{line}C=1"), |_| None);
            prop_assert_eq!(&read[1..], [("B".to_owned(), value), ("C".to_owned(), "1".to_owned())]);
        }

        #[test]
        fn no_text_hides_a_line_before_it(text in "[A='\"`\\\\ #${}:界\n\r-]{0,24}") {
            let read = parse(&format!("FIRST=1\n{text}"), |_| None);
            prop_assert_eq!(&read[0], &("FIRST".to_owned(), "1".to_owned()));
        }
    }
}
