//! RFC 9535 JSONPath over the view of a reply.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use serde_json_path::JsonPath;

use super::values::as_text;
use crate::util::UserError;

/// The parser recurses on brackets, and backtracks on nested filters.
const MAX_NESTING: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum PathError {
    #[error("a path starts with `$`, as in $.text or $.data.id")]
    NoRoot,
    #[error("brackets may nest {MAX_NESTING} deep")]
    TooDeep,
    #[error("not a JSONPath: {0}")]
    Syntax(serde_json_path::ParseError),
}

impl UserError for PathError {}

#[derive(Clone)]
pub struct Path {
    written: Arc<str>,
    query: Arc<JsonPath>,
    /// Whether it can match only one node.
    pub is_singular: bool,
    function: Option<Function>,
    /// Counts where this one matches nothing.
    otherwise: Option<Arc<Path>>,
}

#[derive(Clone, Copy)]
enum Function {
    Length,
    Text,
}

impl Function {
    fn name(self) -> &'static str {
        match self {
            Self::Length => "length",
            Self::Text => "text",
        }
    }

    /// What stands between the brackets, if `written` is a call of this function.
    fn argument_in(self, written: &str) -> Option<&str> {
        written.strip_prefix(self.name())?.strip_prefix('(')?.strip_suffix(')')
    }

    fn apply(self, value: &Value) -> Option<Value> {
        match (self, value) {
            (Self::Text, _) => Some(as_text(value).into()),
            (Self::Length, Value::Array(items)) => Some(items.len().into()),
            (Self::Length, text) => Some(text.as_str()?.encode_utf16().count().into()),
        }
    }
}

impl Path {
    /// A suite repeats few paths many times, so each is parsed once.
    pub fn parse(written: &str) -> Result<Self, PathError> {
        thread_local!(static PARSED: RefCell<HashMap<Arc<str>, Path>> = RefCell::default());
        if let Some(known) = PARSED.with_borrow(|parsed| parsed.get(written).cloned()) {
            return Ok(known);
        }
        let path = Self::parse_anew(written)?;
        PARSED.with_borrow_mut(|parsed| parsed.insert(path.written.clone(), path.clone()));
        Ok(path)
    }

    /// A path, or one inside `length(…)` or `text(…)`.
    pub fn parse_with_function(written: &str) -> Result<Self, PathError> {
        for function in [Function::Length, Function::Text] {
            if let Some(path) = function.argument_in(written) {
                return Ok(Self {
                    function: Some(function),
                    ..Self::parse(path)?
                });
            }
        }
        Self::parse(written)
    }

    pub fn or(self, otherwise: Self) -> Self {
        Self {
            otherwise: Some(otherwise.into()),
            ..self
        }
    }

    fn parse_anew(written: &str) -> Result<Self, PathError> {
        if !written.starts_with('$') {
            return Err(PathError::NoRoot);
        }
        if deepest_nesting(written) > MAX_NESTING {
            return Err(PathError::TooDeep);
        }
        let query = JsonPath::parse(written).map_err(PathError::Syntax)?;
        // The RFC allows only singular queries in a comparison.
        let is_singular = JsonPath::parse(&format!("$[?{written}==1]")).is_ok();
        Ok(Self {
            written: written.into(),
            query: query.into(),
            is_singular,
            function: None,
            otherwise: None,
        })
    }

    /// The name after `$.`, if the path starts that way.
    pub fn first_name(&self) -> Option<&str> {
        let rest = self.written.strip_prefix("$.")?;
        rest.split(['.', '['])
            .next()
            .map(str::trim)
            .filter(|name| !name.is_empty() && *name != "*")
    }

    /// What the path matches: a list if it can match several nodes, and `None` if it matches none.
    pub fn select(&self, view: &Value) -> Option<Value> {
        self.find(view).map(Cow::into_owned)
    }

    /// The same, without a copy of a single node.
    pub fn find<'a>(&self, view: &'a Value) -> Option<Cow<'a, Value>> {
        self.find_own(view).or_else(|| self.otherwise.as_ref()?.find(view))
    }

    fn find_own<'a>(&self, view: &'a Value) -> Option<Cow<'a, Value>> {
        let nodes = self.query.query(view).all();
        let first = *nodes.first()?;
        let value = if self.is_singular {
            Cow::Borrowed(first)
        } else {
            Cow::Owned(nodes.into_iter().cloned().collect())
        };
        match self.function {
            Some(function) => function.apply(&value).map(Cow::Owned),
            None => Some(value),
        }
    }

    /// Whether it looks at this member of the root, and at nothing else.
    pub fn is_only(&self, name: &str) -> bool {
        self.otherwise.is_none() && self.written.strip_prefix("$.") == Some(name)
    }

    /// JSON pointers to the nodes that match.
    pub fn pointers(&self, view: &Value) -> Vec<String> {
        self.query
            .query_located(view)
            .locations()
            .map(|location| location.to_json_pointer())
            .collect()
    }

    /// The longest start of the path that still matches, and what it finds.
    pub fn nearest_match(&self, view: &Value) -> Option<(&str, Value)> {
        const MAX_CUTS: usize = 32;
        for (cut, _) in self.written.rmatch_indices(['.', '[']).take(MAX_CUTS) {
            let start = &self.written[..cut];
            if let Ok(path) = Self::parse(start)
                && let Some(found) = path.select(view)
            {
                return Some((start, found));
            }
        }
        None
    }
}

fn deepest_nesting(written: &str) -> usize {
    let mut depth: usize = 0;
    let mut deepest = 0;
    for c in written.chars() {
        match c {
            '[' | '(' => depth += 1,
            ']' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.function {
            Some(function) => write!(f, "{}({})", function.name(), self.written),
            None => f.write_str(&self.written),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_singular_path_matches_one_node_at_most(written in r#"\$(\.a|\.界|\.\.|\*|\[|\]|\[0\]|\[\*\]|\['a'\]|\[0,0\]|\[::-1\]|\[-9007199254740991:\]|\[\?@\]|\[\?@==1\]|,|'| ){0,6}"#) {
            let view = serde_json::json!({"a": [1, {"a": [1, 1], "界": null}], "界": [[1, 2]]});
            if let Ok(path) = super::Path::parse(&written) {
                prop_assert!(!path.is_singular || path.pointers(&view).len() <= 1);
                prop_assert_eq!(path.select(&view).is_some(), !path.pointers(&view).is_empty());
                prop_assert!(path.nearest_match(&view).is_none_or(|(start, _)| written.starts_with(start)));
            }
        }
    }
}
