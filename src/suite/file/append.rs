//! Adds items to a list in a file's text, and leaves every other byte as it was.

use std::ops::Range;

use serde_json::Value;

use super::fields::is_key;
use super::node::{Node, NodeKind};
use super::{Source, to_yaml};
use crate::util::json;

/// What a file says, with its variables as written.
fn literal(node: &Node) -> Value {
    match &node.kind {
        NodeKind::Plain(text) | NodeKind::Quoted(text) => node.plain_value().unwrap_or_else(|| (**text).into()),
        NodeKind::List(items) => items.iter().map(literal).collect(),
        NodeKind::Map(entries) => {
            entries.iter().map(|(key, value)| (key.scalar().unwrap_or_default(), literal(value))).collect()
        }
    }
}

fn indented(text: &str, by: &str) -> String {
    text.lines().map(|line| if line.is_empty() { "\n".to_owned() } else { format!("{by}{line}\n") }).collect()
}

impl Source {
    pub fn literal(&self) -> Option<Value> {
        self.parse().ok().as_ref().map(literal)
    }

    /// The text with `items` at the end of the list under the top-level `key`.
    pub fn appended(&self, key: &str, items: &[Value]) -> Result<String, String> {
        let root = self.parse().map_err(|error| error.message)?;
        let NodeKind::Map(entries) = &root.kind else { return Err("it does not hold keys and values".to_owned()) };
        let found = entries.iter().find(|(name, _)| is_key(name, key));
        let is_flow = |node: &Node| {
            // A block list that is not indented starts at its first item, which may be a flow map.
            let bracket = if matches!(node.kind, NodeKind::List(_)) { '[' } else { '{' };
            self.text[node.span.start as usize..].starts_with(bracket)
        };
        let (place, new) = match found {
            Some((_, list @ Node { kind: NodeKind::List(old), .. }))
                if is_flow(list) && (!old.is_empty() || is_flow(&root)) =>
            {
                self.in_flow(list, old.last(), items.iter().map(|item| format!("{item:#}")).collect())
            }
            Some((_, nothing)) if is_flow(&root) => {
                (nothing.span.start as usize..nothing.span.end as usize, Value::from(items).to_string())
            }
            None if is_flow(&root) => self.in_flow(
                &root,
                entries.last().map(|(_, value)| value),
                vec![format!("\"{key}\": {:#}", Value::from(items))],
            ),
            found => self.in_block(key, found, items)?,
        };
        let mut text = self.text.clone();
        text.replace_range(place, &new);
        // The edit is only trusted once the result says what the old file did, and the new items.
        let (mut wanted, name) = (literal(&root), found.and_then(|(name, _)| name.scalar()).unwrap_or(key));
        wanted[name] = wanted[name].as_array().into_iter().flatten().chain(items).cloned().collect();
        match Self::new(self.path.clone(), &text).literal() {
            Some(got) if json::equal(&got, &wanted) => Ok(text),
            _ => Err(format!("its `{key}` is written in a way that cannot be added to safely; make it a plain list")),
        }
    }

    fn in_flow(&self, parent: &Node, last: Option<&Node>, parts: Vec<String>) -> (Range<usize>, String) {
        let margin = |node: &Node| self.line(node.span).0.chars().take_while(|c| c.is_whitespace()).collect::<String>();
        let (at, lead, margin) = match last {
            Some(last) => (last.span.end as usize, ",", margin(last)),
            None => (parent.span.start as usize + 1, "", margin(parent) + "  "),
        };
        let margin = if margin.is_empty() { "  ".to_owned() } else { margin };
        (at..at, format!("{lead}\n{}", indented(&parts.join(",\n"), &margin).trim_end()))
    }

    fn in_block(
        &self,
        key: &str,
        found: Option<&(Node, Node)>,
        items: &[Value],
    ) -> Result<(Range<usize>, String), String> {
        let text = &self.text;
        let block = |margin: &str| {
            items
                .iter()
                .map(|item| Ok(indented(&to_yaml(&Value::from([item.clone()]))?, margin)))
                .collect::<Result<Vec<_>, String>>()
                .map(|items| items.join("\n"))
        };
        let line_break = |at: usize| if text[..at].ends_with('\n') { "" } else { "\n" };
        let Some((name, list)) = found else {
            return Ok((text.len()..text.len(), format!("{}{key}:\n{}", line_break(text.len()), block("  ")?)));
        };
        let line_end = |from: usize| text[from..].find('\n').map_or(text.len(), |at| from + at + 1);
        let (after_key, key_margin) = (line_end(name.span.start as usize), self.line(name.span).1);
        let first = match &list.kind {
            NodeKind::List(old) if !old.is_empty() => &old[0],
            // `[]` or null goes, and a comment after it stays.
            _ => {
                let (start, end) = ((list.span.start as usize).min(after_key), (list.span.end as usize).min(after_key));
                let rest = text[end..after_key].trim_end_matches('\n');
                let start = if start == end {
                    end.min(after_key - usize::from(text[..after_key].ends_with('\n')))
                } else {
                    text[..start].trim_end_matches(' ').len()
                };
                return Ok((start..after_key, format!("{rest}\n{}", block(&" ".repeat(key_margin + 2))?)));
            }
        };
        let dash = text[..first.span.start as usize].rfind('-').unwrap_or(after_key);
        let margin = &text[text[..dash].rfind('\n').map_or(0, |at| at + 1)..dash];
        // The list ends with its last line that is indented or an item. Comments at the margin lead into the next key.
        let (mut end, mut at) = (after_key, after_key);
        for line in text[after_key..].split_inclusive('\n') {
            at += line.len();
            let (depth, content) = (line.len() - line.trim_start().len(), line.trim());
            if !content.is_empty() && (depth > key_margin || content == "-" || content.starts_with("- ")) {
                end = at;
            } else if !content.is_empty() && !content.starts_with('#') {
                break;
            }
        }
        Ok((end..end, format!("{}\n{}", line_break(end), block(margin)?)))
    }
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
            let text = Source::new(name.into(), layout).appended("cases", &items).map_err(TestCaseError::fail)?;
            for comment in ["one", "two", "three", "four"] {
                prop_assert_eq!(text.contains(comment), layout.contains(comment));
            }
        }
    }
}
