//! One value of a file, read as the type that its key calls for.
//!
//! A method that returns `None` has reported why, so callers carry on with a default.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;

use super::duration::{self, DurationError};
use super::node::{Node, NodeKind};
use super::problem::Problem;
use super::reader::{Reader, into_text};
use super::template::Piece;
use super::{template, words};
use crate::util::json::{self, Loose};
use crate::util::text;

#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub(super) reader: &'a Reader<'a>,
    pub(super) node: &'a Node,
    /// The key that it stands under, for messages.
    pub(super) name: &'a str,
}

impl<'a> Field<'a> {
    pub(super) fn root(reader: &'a Reader<'a>, node: &'a Node) -> Self {
        Self {
            reader,
            node,
            name: "the file",
        }
    }

    pub fn complain(self, problem: Problem) {
        self.reader.report(self.node.span, problem);
    }

    /// A problem at this value, for a mistake that shows only after the file has been read.
    pub fn problem(self, problem: Problem) -> Problem {
        problem.at(self.reader.source, self.node.span)
    }

    pub fn line(self) -> usize {
        self.reader.source.line_number(self.node.span)
    }

    /// `file:line`, for results.
    pub fn place(self) -> String {
        self.reader.source.place(self.node.span)
    }

    /// A hash of `more`, and of what this map says under the keys that `counts` accepts. Layout and comments do not
    /// change it.
    pub fn digest(self, counts: impl Fn(&str) -> bool, more: &str) -> String {
        let mut content = more.to_owned();
        if let NodeKind::Map(entries) = &self.node.kind {
            for (key, value) in entries.iter() {
                if counts(&key.scalar().unwrap_or_default().trim_ascii().to_ascii_lowercase()) {
                    key.write_content(&mut content);
                    value.write_content(&mut content);
                }
            }
        }
        content.push('\0');
        text::short_hash(&content)
    }

    pub fn is_map(self) -> bool {
        matches!(self.node.kind, NodeKind::Map(_))
    }

    pub fn is_list(self) -> bool {
        matches!(self.node.kind, NodeKind::List(_))
    }

    pub fn has(self, key: &str) -> bool {
        self.peek(key).is_some()
    }

    /// The value under `key` if this is a map, without counting the key as read.
    pub fn peek(self, key: &'a str) -> Option<Field<'a>> {
        let NodeKind::Map(entries) = &self.node.kind else {
            return None;
        };
        let (_, node) = entries
            .iter()
            .find(|(name, value)| name.is_key(key) && !value.is_null())?;
        Some(Field {
            node,
            name: key,
            ..self
        })
    }

    /// Whether this is text that uses the variable `name`.
    pub fn mentions(self, name: &str) -> bool {
        let pieces = self
            .node
            .scalar()
            .and_then(|text| template::parse(text).ok())
            .unwrap_or_default();
        pieces
            .iter()
            .any(|piece| matches!(piece, Piece::Variable(placeholder) if placeholder.name == name))
    }

    pub fn text_if_scalar(self) -> Option<String> {
        self.node.scalar().and_then(|_| self.text())
    }

    pub(super) fn expected<T>(self, what: &str) -> Option<T> {
        let mut problem = Problem::new(format!(
            "{} must be {what}, but is {}",
            self.label(),
            self.node.description()
        ));
        if what == "text" && self.is_map() {
            problem = problem.help("put text that has `: ` in quotes");
        }
        self.complain(problem);
        None
    }

    fn label(self) -> String {
        if self.name.contains(' ') {
            self.name.to_owned()
        } else {
            format!("`{}`", self.name)
        }
    }

    /// The value as text, read by `parse`, whose error says what is wrong with it.
    pub fn parsed<T, E: Display>(self, parse: impl FnOnce(&str) -> Result<T, E>) -> Option<T> {
        let text = self.text()?;
        match parse(text.trim()) {
            Ok(value) => Some(value),
            Err(error) => self.refuse(&text, error),
        }
    }

    /// Like `parsed`, for a parser that gives no reason. `advice` says what to write.
    pub fn parsed_or<T>(self, advice: impl Display, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        self.parsed(|text| parse(text).ok_or(advice))
    }

    /// Reports that the value cannot be `written`.
    pub fn refuse<T>(self, written: &str, help: impl Display) -> Option<T> {
        let message = format!("{} cannot be `{}`", self.label(), text::excerpt(written, 60));
        self.complain(Problem::new(message).help(help.to_string()));
        None
    }

    pub fn text(self) -> Option<String> {
        match self.node.scalar() {
            Some(text) if !self.node.is_null() => Some(into_text(self.reader.expand(text, self.node.span))),
            _ => self.expected("text"),
        }
    }

    /// Text that says something.
    pub fn prose(self) -> Option<String> {
        let text = self.text()?;
        if text.trim().is_empty() {
            self.complain(Problem::new(format!("{} is empty", self.label())));
            return None;
        }
        Some(text)
    }

    /// A name or id: not empty, and without the spacing around it.
    pub fn word(self) -> Option<String> {
        let text = self.prose()?;
        let word = text.trim();
        Some(if word.len() == text.len() {
            text
        } else {
            word.to_owned()
        })
    }

    pub fn boolean(self) -> Option<bool> {
        self.parsed_or("write true or false", |text| match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        })
    }

    pub fn number(self, range: RangeInclusive<f64>) -> Option<f64> {
        let text = self.text()?;
        match text.trim().parse() {
            Ok(number) if range.contains(&number) => Some(number),
            _ => self.refuse(
                &text,
                format!("write a number from {} to {}", range.start(), range.end()),
            ),
        }
    }

    pub fn integer(self, range: RangeInclusive<usize>) -> Option<usize> {
        let text = self.text()?;
        // Read as a float, so that `5.0` and `1e3` count.
        match text.trim().parse::<f64>() {
            Ok(number) if number.fract() == 0.0 && number >= 0.0 && range.contains(&(number as usize)) => {
                Some(number as usize)
            }
            _ => self.refuse(
                &text,
                format!("write a whole number from {} to {}", range.start(), range.end()),
            ),
        }
    }

    pub fn duration(self) -> Option<Duration> {
        self.parsed(duration::parse)
    }

    /// Seconds, or a number with `ms`, `s`, `m` or `h`.
    pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
        duration::parse(text)
    }

    /// The value for one of these words, in any letter case and with `-` or a space for `_`.
    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Option<T> {
        let text = self.text()?;
        let word = text.trim().to_lowercase().replace(['-', ' '], "_");
        match choices.iter().find(|(name, _)| *name == word) {
            Some((_, value)) => Some(*value),
            None => self.refuse(&text, text::suggest(text.trim(), choices.iter().map(|(name, _)| *name))),
        }
    }

    /// One of these words.
    pub fn one_of<const N: usize>(self, words: [&'static str; N]) -> Option<&'static str> {
        self.choice(&words.map(|word| (word, word)))
    }

    pub fn regex(self) -> Option<Regex> {
        let pattern = self.prose()?;
        match Regex::new(&pattern) {
            Ok(regex) => Some(regex),
            Err(error) => {
                // The lines before the last only repeat the pattern.
                let reason = error
                    .to_string()
                    .lines()
                    .last()
                    .unwrap_or_default()
                    .replace("error: ", "");
                self.complain(Problem::new(format!("`{pattern}` is not a valid regular expression")).help(reason));
                None
            }
        }
    }

    /// A command: a list of words, or a line that is split into them.
    pub fn words(self) -> Option<Vec<String>> {
        let Some(line) = self.node.scalar() else {
            return Some(self.each(Field::text));
        };
        let words = match template::parse(line).as_deref() {
            // One placeholder stands for a whole line; a broken one is reported by `text`.
            Ok([Piece::Variable(_)]) | Err(_) => words::split_command(&self.text()?),
            Ok(pieces) => words::split_template(pieces, |placeholder| {
                into_text(self.reader.fill(placeholder, self.node.span))
            }),
        };
        match words {
            Ok(words) => Some(words),
            Err(error) => {
                self.complain(
                    Problem::new(error.to_string()).help("close it, or write the command as a list of words"),
                );
                None
            }
        }
    }

    /// The items of a list. A single value counts as a list of one.
    pub fn items(self) -> Vec<Field<'a>> {
        match &self.node.kind {
            NodeKind::List(items) => items.iter().map(|node| Field { node, ..self }).collect(),
            _ if self.holds_list() => {
                self.complain(
                    Problem::new(format!("{} cannot take a list from a variable", self.label()))
                        .help("write the list out, with a variable for each item"),
                );
                Vec::new()
            }
            _ => vec![self],
        }
    }

    /// Whether this is one variable whose value is a list.
    pub fn holds_list(self) -> bool {
        self.node.scalar().is_some_and(|text| text.starts_with('$')) && self.json().is_array()
    }

    pub fn each<T>(self, read: impl FnMut(Field<'a>) -> Option<T>) -> Vec<T> {
        self.items().into_iter().filter_map(read).collect()
    }

    /// A map from names to text.
    pub fn text_map(self) -> Vec<(String, String)> {
        let given = self.entries().into_iter().filter(|(_, field)| !field.node.is_null());
        given.filter_map(|(name, field)| Some((name, field.text()?))).collect()
    }

    /// The entries of a map whose keys the user chooses.
    pub fn entries(self) -> Vec<(String, Field<'a>)> {
        let NodeKind::Map(entries) = &self.node.kind else {
            return self.expected("keys and values").unwrap_or_default();
        };
        let mut seen = HashSet::new();
        let entry = |(key, node): &'a (Node, Node)| {
            let name = key.scalar().unwrap_or_default();
            if entries.len() > 1 && !seen.insert(name) {
                self.reader.report(key.span, Problem::duplicate_key(name));
            }
            (
                into_text(self.reader.expand(name, key.span)),
                Field { node, name, ..self },
            )
        };
        entries.iter().map(entry).collect()
    }

    /// The entries of such a map whose values `read` accepts.
    pub fn each_entry<T, C>(self, mut read: impl FnMut(Field<'a>) -> Option<T>) -> C
    where
        C: FromIterator<(String, T)>,
    {
        self.entries()
            .into_iter()
            .filter_map(|(name, field)| Some((name, read(field)?)))
            .collect()
    }

    /// Any JSON value, with variables filled in throughout.
    pub fn json(self) -> Value {
        match &self.node.kind {
            NodeKind::Plain(text) | NodeKind::Quoted(text) => self
                .node
                .plain_value()
                .unwrap_or_else(|| self.reader.expand(text, self.node.span)),
            NodeKind::List(_) => self.items().into_iter().map(Field::json).collect(),
            NodeKind::Map(_) => Value::Object(
                self.entries()
                    .into_iter()
                    .map(|(key, field)| (key, field.json()))
                    .collect(),
            ),
        }
    }

    /// A JSON value that remembers where a variable's text may stand for a number or a boolean.
    pub fn loose_json(self) -> Loose {
        let mut untyped = Vec::new();
        if self.node.may_have_placeholder() {
            self.find_untyped("", &mut untyped);
        }
        Loose {
            value: self.json(),
            untyped,
            may_be_text: false,
        }
    }

    fn find_untyped(self, pointer: &str, found: &mut Vec<String>) {
        match &self.node.kind {
            NodeKind::List(items) => {
                for (index, node) in items.iter().enumerate() {
                    Field { node, ..self }.find_untyped(&format!("{pointer}/{index}"), found);
                }
            }
            NodeKind::Map(entries) => {
                for (key, node) in entries.iter() {
                    let below = json::below(pointer, key.scalar().unwrap_or_default());
                    Field { node, ..self }.find_untyped(&below, found);
                }
            }
            NodeKind::Plain(text) | NodeKind::Quoted(text) if self.reader.is_untyped(text) => {
                found.push(pointer.to_owned())
            }
            NodeKind::Plain(_) | NodeKind::Quoted(_) => {}
        }
    }

    pub fn json_object(self) -> Option<serde_json::Map<String, Value>> {
        match self.json() {
            Value::Object(fields) => Some(fields),
            _ => self.expected("keys and values"),
        }
    }
}
