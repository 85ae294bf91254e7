//! Adds items to a list in a file's text, and leaves every other byte as it was.

use std::ops::Range;

use serde_json::Value;

use super::node::{Node, NodeKind, SyntaxError};
use super::source::Source;
use super::write::{YamlError, to_yaml};
use crate::util::{UserError, json};

/// Worded to follow "cannot add to FILE: ".
#[derive(Debug, thiserror::Error)]
pub enum AppendError {
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    #[error("it does not hold keys and values")]
    NotAMap,
    #[error("its `{key}` is written in a way that cannot be added to safely; make it a plain list")]
    UnusualLayout { key: String },
    #[error(transparent)]
    Yaml(#[from] YamlError),
}

impl UserError for AppendError {}

/// New text for a part of the file.
struct Splice {
    replaced: Range<usize>,
    text: String,
}

impl Splice {
    fn insert(offset: usize, text: String) -> Self {
        Self {
            replaced: offset..offset,
            text,
        }
    }
}

impl Source {
    /// The text with `items` at the end of the list under the top-level `key`.
    pub fn appended(&self, key: &str, items: &[Value]) -> Result<String, AppendError> {
        let root = self.parse()?;
        let NodeKind::Map(entries) = &root.kind else {
            return Err(AppendError::NotAMap);
        };
        let found = entries.iter().find(|(name, _)| name.is_key(key));
        let splice = match found {
            Some((name, list)) => extend_list(self, &root, name, list, items)?,
            None if is_flow(self, &root) => {
                let last_value = entries.last().map(|(_, value)| value);
                extend_flow(
                    self,
                    &root,
                    last_value,
                    &[format!("\"{key}\": {:#}", Value::from(items))],
                )
            }
            None => {
                let text = format!("{}{key}:\n{}", missing_line_break(&self.text), block_list(items, "  ")?);
                Splice::insert(self.text.len(), text)
            }
        };
        let mut text = self.text.clone();
        text.replace_range(splice.replaced, &splice.text);

        // The edit is only trusted once the result says what the old file did, and the new items.
        let mut wanted = root.literal();
        let written_key = found.and_then(|(name, _)| name.scalar()).unwrap_or(key);
        let old_items = wanted[written_key].take();
        let wanted_items = old_items.as_array().into_iter().flatten().chain(items);
        match Self::new(self.path.clone(), &text).parse() {
            Ok(edited) if says(&edited, &wanted, written_key, wanted_items) => Ok(text),
            _ => Err(AppendError::UnusualLayout { key: key.to_owned() }),
        }
    }
}

/// Whether `root` has these items under `key`, and is otherwise `wanted`. A long list is compared an item at a time.
fn says<'v>(root: &Node, wanted: &Value, key: &str, items: impl Iterator<Item = &'v Value> + Clone) -> bool {
    let NodeKind::Map(entries) = &root.kind else {
        return false;
    };
    let is_as_wanted = |(name, node): &(Node, Node)| match (name.scalar().unwrap_or_default(), &node.kind) {
        (name, NodeKind::List(listed)) if name == key => {
            let is_same = |(node, item): (&Node, &Value)| json::equal(&node.literal(), item);
            listed.len() == items.clone().count() && listed.iter().zip(items.clone()).all(is_same)
        }
        (name, _) => {
            name != key
                && wanted
                    .get(name)
                    .is_some_and(|value| json::equal(&node.literal(), value))
        }
    };
    wanted.as_object().is_some_and(|fields| fields.len() == entries.len()) && entries.iter().all(is_as_wanted)
}

/// `list` is the value of `key` in `root`, and may also be null.
fn extend_list(source: &Source, root: &Node, key: &Node, list: &Node, items: &[Value]) -> Result<Splice, YamlError> {
    if let NodeKind::List(old) = &list.kind
        && is_flow(source, list)
        && (!old.is_empty() || is_flow(source, root))
    {
        let written: Vec<String> = items.iter().map(|item| format!("{item:#}")).collect();
        return Ok(extend_flow(source, list, old.last(), &written));
    }
    if is_flow(source, root) {
        return Ok(Splice {
            replaced: list.span.range(),
            text: Value::from(items).to_string(),
        });
    }
    match &list.kind {
        NodeKind::List(old) if !old.is_empty() => extend_block(source, key, &old[0], items),
        _ => start_block(source, key, list, items),
    }
}

/// Whether it is written in brackets.
fn is_flow(source: &Source, node: &Node) -> bool {
    // A block list that is not indented starts at its first item, which may be a flow map.
    let bracket = if matches!(node.kind, NodeKind::List(_)) {
        '['
    } else {
        '{'
    };
    source.text[node.span.start as usize..].starts_with(bracket)
}

/// Adds `parts` inside the brackets of `parent`, after its `last` child.
fn extend_flow(source: &Source, parent: &Node, last: Option<&Node>, parts: &[String]) -> Splice {
    let margin_of = |node: &Node| {
        let (line, _) = source.line(node.span);
        &line[..line.len() - line.trim_start().len()]
    };
    let lines = |margin: &str| indented(&parts.join(",\n"), margin).trim_end().to_owned();
    match last {
        Some(last) => {
            let margin = if margin_of(last).is_empty() {
                "  "
            } else {
                margin_of(last)
            };
            Splice::insert(last.span.end as usize, format!(",\n{}", lines(margin)))
        }
        None => {
            let margin = format!("{}  ", margin_of(parent));
            Splice::insert(parent.span.start as usize + 1, format!("\n{}", lines(&margin)))
        }
    }
}

/// Puts a block list in place of `[]` or null. A comment after that stays.
fn start_block(source: &Source, key: &Node, empty: &Node, items: &[Value]) -> Result<Splice, YamlError> {
    let text = &source.text;
    let (_, key_column) = source.line(key.span);
    let next_line = next_line_start(text, key.span.start as usize);
    let value_start = next_line.min(empty.span.start as usize);
    let value_end = next_line.min(empty.span.end as usize);
    let start = if value_start == value_end {
        let line_end = text[..next_line].strip_suffix('\n').map_or(next_line, str::len);
        value_end.min(line_end)
    } else {
        text[..value_start].trim_end_matches(' ').len()
    };
    let comment = text[value_end..next_line].trim_end_matches('\n');
    let list = block_list(items, &" ".repeat(key_column + 2))?;
    Ok(Splice {
        replaced: start..next_line,
        text: format!("{comment}\n{list}"),
    })
}

/// Adds to a block list, at the margin of its `first` item.
fn extend_block(source: &Source, key: &Node, first: &Node, items: &[Value]) -> Result<Splice, YamlError> {
    let text = &source.text;
    let (_, key_column) = source.line(key.span);
    let list_start = next_line_start(text, key.span.start as usize);
    let dash = text[..first.span.start as usize].rfind('-').unwrap_or(list_start);
    let margin = text[..dash].rsplit('\n').next().unwrap_or_default();
    let end = list_start + block_length(&text[list_start..], key_column);
    let added = format!("{}\n{}", missing_line_break(&text[..end]), block_list(items, margin)?);
    Ok(Splice::insert(end, added))
}

/// A block list ends with its last line that is indented or an item. Comments at the margin lead into the next key.
fn block_length(text: &str, key_column: usize) -> usize {
    let mut length = 0;
    let mut line_end = 0;
    for line in text.split_inclusive('\n') {
        line_end += line.len();
        let content = line.trim();
        if content.is_empty() {
            continue;
        }
        let column = line.len() - line.trim_start().len();
        if column > key_column || content == "-" || content.starts_with("- ") {
            length = line_end;
        } else if !content.starts_with('#') {
            break;
        }
    }
    length
}

/// The items as YAML, with an empty line between them.
fn block_list(items: &[Value], margin: &str) -> Result<String, YamlError> {
    let mut blocks = Vec::new();
    for item in items {
        blocks.push(indented(&to_yaml(&Value::from([item.clone()]))?, margin));
    }
    Ok(blocks.join("\n"))
}

fn indented(text: &str, margin: &str) -> String {
    text.lines()
        .map(|line| {
            if line.is_empty() {
                "\n".to_owned()
            } else {
                format!("{margin}{line}\n")
            }
        })
        .collect()
}

fn next_line_start(text: &str, from: usize) -> usize {
    text[from..].find('\n').map_or(text.len(), |offset| from + offset + 1)
}

fn missing_line_break(text: &str) -> &'static str {
    if text.ends_with('\n') { "" } else { "\n" }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_is_added_to_any_layout_and_every_comment_stays(
            (name, layout) in prop::sample::select(vec![
                ("s.yaml", "a: 1 # one\ncases:\n  - x: 1 # two\n\n  # three\n\n# four\nb: 2\n"),
                ("s.yaml", "cases:\n- x: |\n    - text # one\n-\n  y: 2\nb: [1] # two"),
                ("s.yaml", "---\ncases: [] # one\nb: 2\n...\n"),
                ("s.yaml", "cases: # one\nb: 2"),
                ("s.yaml", "b: 2 # one\ncases:"),
                ("s.yaml", "b: 2\ncases: null"),
                ("s.yaml", "b: 2 # one"),
                ("s.yaml", "cases: [{x: 1}, # one\n  {x: [2]}] # two\n"),
                ("s.yaml", "{b: 2, cases: [{x: 1}]}"),
                ("s.json", "{\n  // one\n  \"cases\": [\n    {\"x\": 1} // two\n  ],\n  \"b\": 2\n}\n"),
                ("s.json", "{\"cases\": [], \"b\": 2}"),
                ("s.json", "{\"cases\": null}"),
                ("s.json", "{\"b\": [2]}"),
            ]),
            texts in prop::collection::vec("(true|null|007|1e3|~|0x1| |[a界:#'\"\\\\\n\t&*!|>%@`,?{}\u{1b}\u{85}\u{2028}-]|\\[){0,4}", 1..3),
        ) {
            let items: Vec<Value> = texts.iter().map(|text| json!({"id": text, "with": {text: [1.5, text, {}]}})).collect();
            let text = Source::new(name.into(), layout).appended("cases", &items)?;
            for comment in ["one", "two", "three", "four"] {
                prop_assert_eq!(text.contains(comment), layout.contains(comment));
            }
        }
    }
}
