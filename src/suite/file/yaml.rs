//! YAML into nodes, with anchors and merge keys.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use granit_parser::{Event, Parser, ScalarStyle};

use super::node::{MAX_ALIAS_WEIGHT, MAX_DEPTH, Node, NodeKind, Span, SyntaxError, SyntaxErrorKind};

/// What a node weighs beyond the length of its text.
const NODE_WEIGHT: usize = 32;
/// The parser's id for a node without an anchor.
const NO_ANCHOR: usize = 0;

pub fn parse(text: &str) -> Result<Option<Node>, SyntaxError> {
    let mut documents = parse_documents(text, &[])?;
    if let Some(second) = documents.get(1) {
        return Err(SyntaxErrorKind::SecondDocument.at(second.span));
    }
    Ok(documents.pop())
}

/// Every document of another tool's file. A value tagged as a pattern becomes a map with that tag as its key.
pub fn parse_stream(text: &str) -> Result<Vec<Node>, SyntaxError> {
    parse_documents(text, &["!!re", "!!ere"])
}

fn parse_documents(text: &str, kept_tags: &[&str]) -> Result<Vec<Node>, SyntaxError> {
    let mut tree = TreeBuilder::default();
    let mut scalars = RecentScalars::new();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| scan_error(text, &error))?;
        let span = Span::from(span.byte_range().unwrap_or(0..0));
        match event {
            Event::Scalar {
                value,
                anchor_id,
                tag: Some(tag),
                ..
            } if kept_tags.contains(&&*tag.original().to_string()) => {
                tree.add(Measured::tagged(&tag.original().to_string(), &value, span), anchor_id);
            }
            Event::Scalar { tag: Some(tag), .. } if !tag.is_yaml_core_schema() => {
                return Err(SyntaxErrorKind::UnknownTag(tag.original().to_string()).at(span));
            }
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let is_quoted = !matches!(style, ScalarStyle::Plain { .. });
                let is_tagged_as_text = tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let text = scalars.share(&value);
                let kind = if is_quoted || is_tagged_as_text {
                    NodeKind::Quoted(text)
                } else {
                    NodeKind::Plain(text)
                };
                let node = Node { kind, span };
                tree.add(
                    Measured {
                        node,
                        weight: NODE_WEIGHT + value.len(),
                        depth: 0,
                    },
                    anchor_id,
                );
            }
            Event::SequenceStart { anchor_id, .. } => tree.open(CollectionKind::List, anchor_id, span)?,
            Event::MappingStart { anchor_id, .. } => tree.open(CollectionKind::Map, anchor_id, span)?,
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => tree.close(span)?,
            Event::Alias { anchor_id, .. } => tree.add_alias(anchor_id, span)?,
            _ => {}
        }
    }
    Ok(tree.documents)
}

/// A node, with the size and depth that it has once its aliases are written out.
#[derive(Clone)]
struct Measured {
    node: Node,
    weight: usize,
    depth: usize,
}

impl Measured {
    /// The map `{tag: value}`.
    fn tagged(tag: &str, value: &str, span: Span) -> Self {
        let quoted = |text: &str| Node {
            kind: NodeKind::Quoted(text.into()),
            span,
        };
        let kind = NodeKind::Map([(quoted(tag), quoted(value))].into());
        Self {
            node: Node { kind, span },
            weight: NODE_WEIGHT + value.len(),
            depth: 1,
        }
    }
}

enum CollectionKind {
    List,
    Map,
}

/// A list or a map whose end has not come yet.
struct OpenCollection {
    kind: CollectionKind,
    start: u32,
    anchor: usize,
    children: Vec<Node>,
    weight: usize,
    /// That of its deepest child.
    depth: usize,
}

#[derive(Default)]
struct TreeBuilder {
    /// From the outermost to the innermost.
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, Measured>,
    alias_weight: usize,
    documents: Vec<Node>,
}

impl TreeBuilder {
    fn open(&mut self, kind: CollectionKind, anchor: usize, span: Span) -> Result<(), SyntaxError> {
        if self.open.len() >= MAX_DEPTH {
            return Err(SyntaxErrorKind::TooDeep.at(span));
        }
        let start = span.start;
        self.open.push(OpenCollection {
            kind,
            start,
            anchor,
            children: Vec::new(),
            weight: NODE_WEIGHT,
            depth: 0,
        });
        Ok(())
    }

    fn close(&mut self, closing: Span) -> Result<(), SyntaxError> {
        let Some(closed) = self.open.pop() else { return Ok(()) };
        let span = Span {
            start: closed.start,
            end: closing.end.max(closed.start),
        };
        let kind = match closed.kind {
            CollectionKind::List => NodeKind::List(closed.children.into()),
            CollectionKind::Map => into_map(closed.children)?,
        };
        self.add(
            Measured {
                node: Node { kind, span },
                weight: closed.weight,
                depth: closed.depth + 1,
            },
            closed.anchor,
        );
        Ok(())
    }

    fn add_alias(&mut self, anchor: usize, span: Span) -> Result<(), SyntaxError> {
        let target = self
            .anchors
            .get(&anchor)
            .ok_or(SyntaxErrorKind::RecursiveAlias.at(span))?
            .clone();
        self.alias_weight += target.weight;
        if self.alias_weight > MAX_ALIAS_WEIGHT {
            return Err(SyntaxErrorKind::AliasesTooLarge.at(span));
        }
        if self.open.len() + target.depth > MAX_DEPTH {
            return Err(SyntaxErrorKind::TooDeep.at(span));
        }
        self.add(target, NO_ANCHOR);
        Ok(())
    }

    fn add(&mut self, finished: Measured, anchor: usize) {
        if anchor != NO_ANCHOR {
            self.anchors.insert(anchor, finished.clone());
        }
        if let Some(parent) = self.open.last_mut() {
            parent.weight += finished.weight;
            parent.depth = parent.depth.max(finished.depth);
            parent.children.push(finished.node);
        } else if !finished.node.is_null() {
            self.documents.push(finished.node);
        }
    }
}

/// A small cache, by which the few keys that a long suite repeats share their memory.
struct RecentScalars([Arc<str>; 251]);

impl RecentScalars {
    fn new() -> Self {
        Self(std::array::from_fn(|_| Arc::default()))
    }

    fn share(&mut self, text: &str) -> Arc<str> {
        let hash = text
            .bytes()
            .take(16)
            .fold(0usize, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        let slot = &mut self.0[hash % self.0.len()];
        if **slot != *text {
            *slot = text.into();
        }
        slot.clone()
    }
}

fn scan_error(text: &str, error: &granit_parser::ScanError) -> SyntaxError {
    let offset = error.marker().byte_offset().unwrap_or(0);
    let line = text
        .lines()
        .nth(error.marker().line().saturating_sub(1))
        .unwrap_or_default();
    let help = if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else if line.contains("${") {
        "inside { } or [ ], put a variable in quotes: \"${NAME}\""
    } else {
        "check the indentation, and put text that has `: ` or starts with a symbol in quotes"
    };
    SyntaxErrorKind::Yaml {
        detail: error.info().to_string(),
        help,
    }
    .at((offset..offset).into())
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
            _ => return Err(SyntaxErrorKind::KeyIsNotText.at(key.span)),
        }
    }
    for node in merged {
        let NodeKind::Map(extra) = &node.kind else {
            return Err(SyntaxErrorKind::MergeOfNoMap.at(node.span));
        };
        let own: HashSet<_> = entries.iter().map(|(key, _)| key.scalar()).collect();
        let missing: Vec<_> = extra
            .iter()
            .filter(|(key, _)| !own.contains(&key.scalar()))
            .cloned()
            .collect();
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
