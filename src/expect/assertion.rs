//! One assertion: a part of a reply, and a test of it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Snapshots, Test};
use crate::record::{Check, Failure, View, readable};
use crate::util::json::{Mask, Path};
use crate::util::text;

pub struct Assertion {
    pub path: Option<Path>,
    pub test: Test,
    pub at: String,
}

/// What assertions may need besides the reply.
pub struct Context<'a> {
    pub values: &'a BTreeMap<String, Value>,
    pub snapshots: &'a Snapshots,
    pub masks: &'a [Mask],
    /// Names a snapshot that has no name of its own.
    pub label: &'a str,
}

impl Assertion {
    pub fn check(&self, view: &View, context: &Context) -> Check {
        let assertion =
            self.path.as_ref().map_or_else(|| self.test.to_string(), |path| format!("{path} {}", self.test));
        Check::new(assertion, &self.at, self.outcome(view, context))
    }

    /// A warning if it holds only because letter case is ignored, or because `not_contains` compares whole items.
    pub fn doubt(&self, view: &View) -> Option<String> {
        if let Test::Shape(shape) = &self.test {
            let doubts = shape.compare(&self.select(view).ok()?).doubts;
            return (!doubts.is_empty()).then(|| format!("{} ({})", doubts.join("; "), self.at));
        }
        let (Test::NotContains(unwanted), Some(path)) = (&self.test, &self.path) else { return None };
        let (unwanted, items) = (unwanted.value.as_str()?, path.select(&view.0)?);
        let has_part =
            items.as_array()?.iter().filter_map(Value::as_str).any(|item| item != unwanted && item.contains(unwanted));
        has_part.then(|| format!("an item of {path} has {unwanted:?} inside it, but `not_contains` compares whole items; `not_matches` looks inside them ({})", self.at))
    }

    fn outcome(&self, view: &View, context: &Context) -> Result<(), Failure> {
        let subject = || self.path.as_ref().map_or("the reply".to_owned(), Path::to_string);
        let about = |fault: Failure| Failure { message: format!("{} {}", subject(), fault.message), ..fault };
        match (&self.test, &self.path) {
            (Test::Expression(expression), _) => expression.check(view, context.values),
            (Test::MimeType(wanted), None) => super::test::mime_type(wanted, &view.mime_types()).map_err(about),
            (Test::Snapshot { name, masks }, _) => {
                let mut masked = View(view.0.clone());
                masks.iter().chain(context.masks).for_each(|mask| mask.apply(&mut masked.0));
                let name = name
                    .clone()
                    .unwrap_or_else(|| format!("{}-{}", context.label.replace(' ', "-"), text::short_hash(&subject())));
                context.snapshots.check(&name, self.select(&masked).map_err(about)?).map_err(about)
            }
            (test, _) => match self.select(view) {
                Err(_) if test.asserts_absence(self.path.as_ref().is_some_and(|path| !path.is_singular)) => Ok(()),
                selected => selected.and_then(|actual| test.apply(&actual)).map_err(about),
            },
        }
    }

    fn select(&self, view: &View) -> Result<Value, Failure> {
        let Some(path) = &self.path else {
            let (text, data) = (&view.0["text"], view.0.get("data"));
            return Ok(match data {
                // What must not be said must not be in an error, a resource or structured content either.
                _ if self.test.is_about_text() && matches!(self.test, Test::NotContains(_) | Test::NotMatches(_)) => {
                    let mut said = vec![
                        crate::util::json::as_text(text).into_owned(),
                        readable(&view.0["result"]),
                        view.error_message().unwrap_or_default().to_owned(),
                    ];
                    said.retain(|part| !part.is_empty());
                    said.dedup();
                    said.join("\n").into()
                }
                Some(data) if !self.test.is_about_text() => data.clone(),
                Some(data) if text == "" => data.to_string().into(),
                _ => text.clone(),
            });
        };
        path.select(&view.0).ok_or_else(|| Failure::failed(format!("matches nothing{}", nothing_at(path, view))))
    }
}

/// What there is instead, where a path matches nothing.
pub fn nothing_at(path: &Path, view: &View) -> String {
    match path.nearest_match(&view.0) {
        Some((start, found)) if start != "$" => format!("; {start} is {}", super::test::show(&found)),
        _ if path.first_name() == Some("data") => format!(
            "; the reply has no structured content, and its text is not JSON: {}",
            super::test::show(&view.0["text"])
        ),
        _ => String::new(),
    }
}
