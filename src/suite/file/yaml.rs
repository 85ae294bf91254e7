//! YAML into nodes, with anchors and merge keys.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use granit_parser::{Event, Parser, ScalarStyle};

use super::node::{MAX_DEPTH, Node, NodeKind, Span, SyntaxError};

/// How much aliases may add to a file, counting a value as its length plus `NODE_WEIGHT`.
const MAX_ALIAS_WEIGHT: usize = 64 << 20;
const NODE_WEIGHT: usize = 32;

/// A node, with the size and depth that it has once its aliases are written out.
#[derive(Clone)]
struct Measured {
    node: Node,
    weight: usize,
    depth: usize,
}

struct Open {
    is_map: bool,
    start: u32,
    anchor: usize,
    children: Vec<Node>,
    weight: usize,
    depth: usize,
}

/// Recent scalars, each in a slot that follows from its spelling. A long suite repeats a few keys, which so share memory.
struct Recent([Arc<str>; 251]);

impl Recent {
    fn share(&mut self, text: &str) -> Arc<str> {
        let hash = text.bytes().take(16).fold(0usize, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        let slot = &mut self.0[hash % self.0.len()];
        if **slot != *text {
            *slot = text.into();
        }
        slot.clone()
    }
}

pub fn parse(text: &str) -> Result<Option<Node>, SyntaxError> {
    let mut documents = documents(text, &[])?.into_iter();
    match (documents.next(), documents.next()) {
        (_, Some(second)) => Err(SyntaxError::new(second.span, "a second YAML document starts here; a file holds one")),
        (only, None) => Ok(only),
    }
}

/// Every document of another tool's file. A value tagged as a pattern becomes a map with that tag as its key.
pub fn parse_stream(text: &str) -> Result<Vec<Node>, SyntaxError> {
    documents(text, &["!!re", "!!ere"])
}

fn documents(text: &str, kept_tags: &[&str]) -> Result<Vec<Node>, SyntaxError> {
    let mut open: Vec<Open> = Vec::new();
    let mut anchors: HashMap<usize, Measured> = HashMap::new();
    let mut alias_weight = 0;
    let (mut documents, mut recent) = (Vec::new(), Recent(std::array::from_fn(|_| Arc::default())));
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| scan_error(text, &error))?;
        let span = Span::from(span.byte_range().unwrap_or(0..0));
        let (done, anchor) = match event {
            Event::Scalar { value, anchor_id, tag: Some(tag), .. }
                if kept_tags.contains(&&*tag.original().to_string()) =>
            {
                let text = |text: &str| Node { kind: NodeKind::Quoted(text.into()), span };
                let kind = NodeKind::Map([(text(&tag.original().to_string()), text(&value))].into());
                (Measured { node: Node { kind, span }, weight: NODE_WEIGHT + value.len(), depth: 1 }, anchor_id)
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                if let Some(tag) = tag.as_ref().filter(|tag| !tag.is_yaml_core_schema()) {
                    return Err(SyntaxError::new(
                        span,
                        format!("unknown YAML tag `{}`; put the value in quotes", tag.original()),
                    ));
                }
                let is_text = !matches!(style, ScalarStyle::Plain { .. })
                    || tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let weight = NODE_WEIGHT + value.len();
                let text = recent.share(&value);
                let kind = if is_text { NodeKind::Quoted(text) } else { NodeKind::Plain(text) };
                (Measured { node: Node { kind, span }, weight, depth: 0 }, anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if open.len() >= MAX_DEPTH {
                    return Err(SyntaxError::too_deep(span));
                }
                let is_map = matches!(event, Event::MappingStart { .. });
                open.push(Open {
                    is_map,
                    start: span.start,
                    anchor: anchor_id,
                    children: Vec::new(),
                    weight: NODE_WEIGHT,
                    depth: 0,
                });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(closed) = open.pop() else { continue };
                let span = Span { start: closed.start, end: span.end.max(closed.start) };
                let kind =
                    if closed.is_map { into_map(closed.children)? } else { NodeKind::List(closed.children.into()) };
                (Measured { node: Node { kind, span }, weight: closed.weight, depth: closed.depth + 1 }, closed.anchor)
            }
            Event::Alias { anchor_id, .. } => {
                let target = anchors
                    .get(&anchor_id)
                    .ok_or_else(|| SyntaxError::new(span, "an alias cannot stand inside its own anchor"))?;
                alias_weight += target.weight;
                if alias_weight > MAX_ALIAS_WEIGHT {
                    return Err(SyntaxError::new(
                        span,
                        format!("aliases expand to over {} MiB", MAX_ALIAS_WEIGHT >> 20),
                    ));
                }
                if open.len() + target.depth > MAX_DEPTH {
                    return Err(SyntaxError::too_deep(span));
                }
                (target.clone(), 0)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, done.clone());
        }
        match open.last_mut() {
            Some(parent) => {
                parent.weight += done.weight;
                parent.depth = parent.depth.max(done.depth);
                parent.children.push(done.node);
            }
            None if done.node.is_null() => {}
            None => documents.push(done.node),
        }
    }
    Ok(documents)
}

fn scan_error(text: &str, error: &granit_parser::ScanError) -> SyntaxError {
    let at = error.marker().byte_offset().unwrap_or(0);
    let line = text.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
    let help = if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else if line.contains("${") {
        "inside { } or [ ], put a variable in quotes: \"${NAME}\""
    } else {
        "check the indentation, and put text that has `: ` or starts with a symbol in quotes"
    };
    SyntaxError { span: (at..at).into(), message: format!("not valid YAML: {}", error.info()), help: Some(help) }
}

/// Pairs up keys and values. Keys brought in by `<<` yield to the map's own.
fn into_map(children: Vec<Node>) -> Result<NodeKind, SyntaxError> {
    let mut entries = Vec::with_capacity(children.len() / 2);
    let mut merged = Vec::new();
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        match (&key.kind, &value.kind) {
            (NodeKind::Plain(name), NodeKind::List(maps)) if &**name == "<<" => merged.extend(maps.iter().cloned()),
            (NodeKind::Plain(name), _) if &**name == "<<" => merged.push(value),
            (NodeKind::Plain(_) | NodeKind::Quoted(_), _) => entries.push((key, value)),
            _ => {
                return Err(SyntaxError::new(
                    key.span,
                    "a key must be text; put a value that starts with `{` in quotes",
                ));
            }
        }
    }
    for node in merged {
        let NodeKind::Map(extra) = &node.kind else {
            return Err(SyntaxError::new(node.span, "`<<` merges keys and values only"));
        };
        let own: HashSet<_> = entries.iter().map(|(key, _)| key.scalar()).collect();
        let missing: Vec<_> = extra.iter().filter(|(key, _)| !own.contains(&key.scalar())).cloned().collect();
        entries.extend(missing);
    }
    Ok(NodeKind::Map(entries.into()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_parses_or_gives_a_position_inside_it(text in "([-:&*<a界 \n\\[\\]{},\"'#|!]|<<: |&a |\\*a){0,40}") {
            if let Err(error) = super::parse(&text) {
                prop_assert!(text.is_char_boundary(error.span.start as usize));
            }
        }
    }
}
