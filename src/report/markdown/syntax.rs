//! Puts text from anywhere into Markdown, so that no markup, HTML, image or link comes of it.

use std::borrow::Borrow;
use std::io::{self, Write};

use crate::util::text;

pub const MAX_BLOCK_CHARS: usize = 4000;
const MAX_INLINE_CHARS: usize = 600;

pub fn escape(text: &str) -> String {
    let text = text::printable(text);
    let mut escaped = String::with_capacity(text.len());
    let mut previous = '\n';
    for (offset, character) in text.char_indices() {
        let rest = &text[offset + character.len_utf8()..];
        let is_inside_word = previous.is_alphanumeric() && rest.starts_with(char::is_alphanumeric);
        let starts_line = previous == '\n';
        match character {
            '<' => escaped += "&lt;",
            '&' => escaped += "&amp;",
            '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', character]),
            '_' if !is_inside_word => escaped += "\\_",
            '#' | '>' | '=' | '-' | '+' if starts_line => escaped.extend(['\\', character]),
            ' ' | '\t' if starts_line => escaped += "&nbsp;",
            _ => escaped.push(character),
        }
        previous = character;
    }
    escaped
}

/// On one line, and short.
pub fn inline(text: &str) -> String {
    escape(&text::excerpt(text, MAX_INLINE_CHARS))
}

pub fn quoted(text: &str) -> String {
    let lines: Vec<String> = escape(text).lines().map(|line| format!("> {line}")).collect();
    lines.join("  \n")
}

/// A code block whose fence is longer than any inside it.
pub fn fenced(text: &str) -> String {
    fenced_pieces(&[text])
}

/// The same for the text that these pieces make up.
pub fn fenced_pieces(pieces: &[&str]) -> String {
    let text = text::printable(&text::cut_middle_of(pieces, MAX_BLOCK_CHARS)).into_owned();
    let most_backticks = text
        .split(|character| character != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    let fence = "`".repeat(most_backticks.max(2) + 1);
    format!("{fence}text\n{text}\n{fence}")
}

/// The cells have been escaped.
pub fn table_row(out: &mut dyn Write, cells: &[impl Borrow<str>]) -> io::Result<()> {
    writeln!(out, "| {} |", cells.join(" | "))
}

pub fn table_head(out: &mut dyn Write, titles: &[impl Borrow<str>]) -> io::Result<()> {
    table_row(out, titles)?;
    writeln!(out, "|{}", " --- |".repeat(titles.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text() {
        assert_eq!(
            escape("# a_b _c_ <i> [x]\n- y - z"),
            "\\# a_b \\_c\\_ &lt;i> \\[x\\]\n\\- y - z"
        );
    }

    #[test]
    fn a_fence_is_longer_than_any_that_it_holds() {
        assert_eq!(fenced("a ``` b"), "````text\na ``` b\n````");
    }
}
