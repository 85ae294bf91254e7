//! One value of a file, read as the type that its key calls for.
//!
//! A method that returns `None` has reported why, so callers carry on with a default.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;

use super::fields::Fields;
use super::node::{Node, NodeKind};
use super::problem::Problem;
use super::reader::{Reader, into_text};
use super::template::Piece;
use super::{template, words};
use crate::util::json::Loose;
use crate::util::text;

/// A week: longer than any test, and short enough to add to a clock.
const MAX_SECONDS: f64 = 604_800.0;

#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub(super) reader: &'a Reader<'a>,
    pub(super) node: &'a Node,
    pub(super) name: &'a str,
}

impl<'a> Field<'a> {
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
        format!("{}:{}", self.reader.source.path.display(), self.line())
    }

    /// A hash of what this map says apart from the key `left_out`, and of `more`. Layout and comments do not count.
    pub fn digest(self, left_out: &str, more: &str) -> String {
        let mut spelt = more.to_owned();
        if let NodeKind::Map(entries) = &self.node.kind {
            let kept = entries.iter().filter(|(key, _)| !super::fields::is_key(key, left_out));
            kept.flat_map(|(key, value)| [key, value]).for_each(|node| node.spell(&mut |part| spelt.push_str(part)));
        }
        text::short_hash(&(spelt + "\0"))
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
        let NodeKind::Map(entries) = &self.node.kind else { return None };
        let (_, node) = entries.iter().find(|(name, value)| super::fields::is_key(name, key) && !value.is_null())?;
        Some(Field { node, name: key, ..self })
    }

    /// Whether this is text that uses the variable `name`.
    pub fn mentions(self, name: &str) -> bool {
        let pieces = self.node.scalar().and_then(|text| template::parse(text).ok()).unwrap_or_default();
        pieces.iter().any(|piece| matches!(piece, Piece::Variable(placeholder) if placeholder.name == name))
    }

    pub fn text_if_scalar(self) -> Option<String> {
        self.node.scalar().and_then(|_| self.text())
    }

    fn expected<T>(self, what: &str) -> Option<T> {
        let mut problem = Problem::new(format!("{} must be {what}, but is {}", self.label(), self.node.description()));
        if what == "text" && self.is_map() {
            problem = problem.help("put text that has `: ` in quotes");
        }
        self.complain(problem);
        None
    }

    fn label(self) -> String {
        if self.name.contains(' ') { self.name.to_owned() } else { format!("`{}`", self.name) }
    }

    /// The value as text, read by `parse`, whose error says what is wrong with it.
    pub fn parsed<T>(self, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        let text = self.text()?;
        let problem =
            |why| Problem::new(format!("{} cannot be `{}`", self.label(), text::excerpt(&text, 60))).help(why);
        parse(text.trim()).map_err(|why| self.complain(problem(why))).ok()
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
        self.prose().map(|text| text.trim().to_owned())
    }

    pub fn boolean(self) -> Option<bool> {
        self.parsed(|text| match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err("write true or false".to_owned()),
        })
    }

    pub fn number(self, range: RangeInclusive<f64>) -> Option<f64> {
        let advice = || format!("write a number from {} to {}", range.start(), range.end());
        self.parsed(|text| text.parse().ok().filter(|number| range.contains(number)).ok_or_else(advice))
    }

    pub fn integer(self, range: RangeInclusive<usize>) -> Option<usize> {
        let whole = |text: &str| text.parse::<f64>().ok().filter(|n| n.fract() == 0.0 && *n >= 0.0).map(|n| n as usize);
        let advice = || format!("write a whole number from {} to {}", range.start(), range.end());
        self.parsed(|text| whole(text).filter(|number| range.contains(number)).ok_or_else(advice))
    }

    pub fn duration(self) -> Option<Duration> {
        self.parsed(Self::parse_duration)
    }

    /// Seconds, or a number with `ms`, `s`, `m` or `h`.
    pub fn parse_duration(text: &str) -> Result<Duration, String> {
        let number = text.trim_end_matches(char::is_alphabetic);
        let unit = match text[number.len()..].to_lowercase().as_str() {
            "ms" => Some(0.001),
            "" | "s" | "sec" | "second" | "seconds" => Some(1.0),
            "m" | "min" | "minute" | "minutes" => Some(60.0),
            "h" => Some(3600.0),
            _ => None,
        };
        let seconds = unit.zip(number.trim().parse::<f64>().ok()).map(|(unit, number)| unit * number);
        let seconds = seconds.filter(|seconds| *seconds > 0.0 && *seconds <= MAX_SECONDS);
        seconds
            .map(Duration::from_secs_f64)
            .ok_or_else(|| "write seconds above 0, or a time such as 500ms or 2m".to_owned())
    }

    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Option<T> {
        self.parsed(|text| {
            let word = text.to_lowercase().replace(['-', ' '], "_");
            let found = choices.iter().find(|(name, _)| *name == word);
            found.map(|(_, value)| *value).ok_or_else(|| text::suggest(text, choices.iter().map(|(name, _)| *name)))
        })
    }

    pub fn regex(self) -> Option<Regex> {
        let pattern = self.prose()?;
        let why = |error: regex::Error| error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
        let problem = |error| Problem::new(format!("`{pattern}` is not a valid regular expression")).help(why(error));
        Regex::new(&pattern).map_err(|error| self.complain(problem(error))).ok()
    }

    /// A command: a list of words, or a line that is split into them.
    pub fn words(self) -> Option<Vec<String>> {
        let Some(line) = self.node.scalar() else {
            return Some(self.each(Field::text));
        };
        let words = match template::parse(line).as_deref() {
            // One placeholder stands for a whole line; a broken one is reported by `text`.
            Ok([Piece::Variable(_)]) | Err(_) => words::split_command(&self.text()?),
            Ok(_) => {
                words::split_template(line, |placeholder| into_text(self.reader.fill(placeholder, self.node.span)))
            }
        };
        words
            .map_err(|why| self.complain(Problem::new(why).help("close it, or write the command as a list of words")))
            .ok()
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
            if !seen.insert(name) {
                self.reader.report(key.span, super::fields::duplicate(name));
            }
            (into_text(self.reader.expand(name, key.span)), Field { node, name, ..self })
        };
        entries.iter().map(entry).collect()
    }

    /// Reads a map whose keys are ours, then reports the keys that `read` did not ask for.
    pub fn object<T>(self, what: &str, read: impl FnOnce(&mut Fields<'a>) -> T) -> T {
        let entries = match &self.node.kind {
            NodeKind::Map(entries) => Some(&**entries),
            _ => self.expected("keys and values"),
        };
        let mut fields = Fields::new(self, entries);
        let value = read(&mut fields);
        fields.finish(what);
        value
    }

    /// Any JSON value, with variables filled in throughout.
    pub fn json(self) -> Value {
        match &self.node.kind {
            NodeKind::Plain(text) | NodeKind::Quoted(text) => {
                self.node.plain_value().unwrap_or_else(|| self.reader.expand(text, self.node.span))
            }
            NodeKind::List(_) => self.items().into_iter().map(Field::json).collect(),
            NodeKind::Map(_) => {
                Value::Object(self.entries().into_iter().map(|(key, field)| (key, field.json())).collect())
            }
        }
    }

    /// A JSON value that remembers where a variable's text may stand for a number or a boolean.
    pub fn loose_json(self) -> Loose {
        let mut untyped = Vec::new();
        self.find_untyped("", &mut untyped);
        Loose { value: self.json(), untyped, may_be_text: false }
    }

    fn find_untyped(self, pointer: &str, found: &mut Vec<String>) {
        let mut below = |key: &str, node| {
            Field { node, ..self }
                .find_untyped(&format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), found);
        };
        match &self.node.kind {
            NodeKind::List(items) => items.iter().enumerate().for_each(|(index, node)| below(&index.to_string(), node)),
            NodeKind::Map(entries) => {
                entries.iter().for_each(|(key, node)| below(key.scalar().unwrap_or_default(), node))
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
