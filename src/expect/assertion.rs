//! One assertion: a part of a reply, and a test of it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;

use serde_json::Value;

use super::{Snapshots, Test};
use crate::record::{Check, Failure, View, readable_lines};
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
    pub label: &'a dyn Display,
}

impl Assertion {
    pub fn check(&self, view: &View, context: &Context) -> Check {
        let description = match &self.path {
            Some(path) => format!("{path} {}", self.test),
            None => self.test.to_string(),
        };
        Check::new(description, &self.at, self.outcome(view, context))
    }

    /// Whether it needs nothing of a reply but what that says.
    pub fn reads_only_text(&self) -> bool {
        match (&self.test, &self.path) {
            (Test::Expression(_) | Test::Snapshot { .. }, _) => false,
            (_, Some(path)) => path.is_only("text"),
            (test, None) => test.is_about_text(),
        }
    }

    /// A warning if it holds only because letter case is ignored, or because `not_contains` compares whole items.
    pub fn doubt(&self, view: &View) -> Option<String> {
        match &self.test {
            Test::Shape(shape) => {
                let doubts = shape.compare(&*self.select(view).ok()?).doubts;
                (!doubts.is_empty()).then(|| format!("{} ({})", doubts.join("; "), self.at))
            }
            Test::NotContains(unwanted) => self.doubt_whole_items(unwanted.value.as_str()?, view),
            _ => None,
        }
    }

    fn doubt_whole_items(&self, unwanted: &str, view: &View) -> Option<String> {
        let path = self.path.as_ref()?;
        let selected = path.find(&view.0)?;
        let mut items = selected.as_array()?.iter().filter_map(Value::as_str);
        items.find(|item| *item != unwanted && item.contains(unwanted))?;
        Some(format!(
            "an item of {path} has {unwanted:?} inside it, but `not_contains` compares whole items; \
             `not_matches` looks inside them ({})",
            self.at
        ))
    }

    fn outcome(&self, view: &View, context: &Context) -> Result<(), Failure> {
        let outcome = match &self.test {
            Test::Expression(expression) => return expression.check(view, context.values),
            Test::MimeType(wanted) if self.path.is_none() => super::test::mime_type(wanted, &view.mime_types()),
            Test::Snapshot { name, masks } => self.check_snapshot(name.as_deref(), masks, view, context),
            test => match self.select(view) {
                Ok(actual) => test.apply(&actual),
                Err(_) if test.asserts_absence(self.path.as_ref().is_some_and(|path| !path.is_singular)) => Ok(()),
                Err(failure) => Err(failure),
            },
        };
        outcome.map_err(|failure| Failure {
            message: format!("{} {}", self.subject(), failure.message),
            ..failure
        })
    }

    fn subject(&self) -> String {
        self.path.as_ref().map_or("the reply".to_owned(), Path::to_string)
    }

    fn check_snapshot(
        &self,
        name: Option<&str>,
        masks: &[Mask],
        view: &View,
        context: &Context,
    ) -> Result<(), Failure> {
        let mut masked = View(view.0.clone());
        for mask in masks.iter().chain(context.masks) {
            mask.apply(&mut masked.0);
        }
        let name = match name {
            Some(name) => name.to_owned(),
            None => format!(
                "{}-{}",
                context.label.to_string().replace(' ', "-"),
                text::short_hash(&self.subject())
            ),
        };
        context.snapshots.check(&name, self.select(&masked)?.into_owned())
    }

    fn select<'v>(&self, view: &'v View) -> Result<Cow<'v, Value>, Failure> {
        let Some(path) = &self.path else {
            return Ok(self.select_without_path(view));
        };
        path.find(&view.0)
            .ok_or_else(|| Failure::failed(format!("matches nothing{}", nothing_at(path, view))))
    }

    /// Tests of text look at the text, and others at the data.
    fn select_without_path<'v>(&self, view: &'v View) -> Cow<'v, Value> {
        let text = &view.0["text"];
        let is_about_text = self.test.is_about_text();
        if is_about_text && matches!(self.test, Test::NotContains(_) | Test::NotMatches(_)) {
            return all_that_is_said(view);
        }
        match view.0.get("data") {
            Some(data) if !is_about_text => Cow::Borrowed(data),
            Some(data) if text == "" => Cow::Owned(data.to_string().into()),
            _ => Cow::Borrowed(text),
        }
    }
}

/// What must not be said must not be in an error, a resource or structured content either.
fn all_that_is_said(view: &View) -> Cow<'_, Value> {
    let text = &view.0["text"];
    let lines = readable_lines(&view.0["result"]);
    if view.error_message().is_none() && matches!(&lines[..], [only] if text == &**only) {
        return Cow::Borrowed(text);
    }
    let mut parts = vec![
        crate::util::json::as_text(text),
        lines.join("\n").into(),
        view.error_message().unwrap_or_default().into(),
    ];
    parts.retain(|part| !part.is_empty());
    parts.dedup();
    Cow::Owned(parts.join("\n").into())
}

/// What there is instead, where a path matches nothing.
pub fn nothing_at(path: &Path, view: &View) -> String {
    match path.nearest_match(&view.0) {
        Some((start, found)) if start != "$" => format!("; {start} is {}", super::display::show(&found)),
        _ if path.first_name() == Some("data") => format!(
            "; the reply has no structured content, and its text is not JSON: {}",
            super::display::show(&view.0["text"])
        ),
        _ => String::new(),
    }
}
