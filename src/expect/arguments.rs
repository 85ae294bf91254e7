//! The `with` of an expected or forbidden call: values to compare, and matchers such as `{matches: ...}`.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::Test;
use crate::util::json::Loose;
use crate::util::{json, text};

#[derive(Default)]
pub struct ArgumentPattern {
    pub written: Loose,
    /// The tests that stand in place of a value, by JSON pointer.
    pub matchers: HashMap<String, Vec<Test>>,
    /// Each argument must be equal, and not only hold the written value as a subset.
    pub is_exact: bool,
    /// `5` also matches `"5"`. Many servers take one for the other, so a forbidden call has to match both.
    pub ignores_quoting: bool,
}

/// A part of a pattern that no valid call could match.
#[derive(Debug, thiserror::Error)]
pub enum ArgumentMistake {
    #[error("names the argument `{written}`, which the tool does not have; {advice}")]
    Unknown { written: String, advice: String },
    #[error("compares the {kind} `{name}` with a map; for a matcher, use keys such as `matches`, `contains` or `gt`")]
    NotAMatcher { name: String, kind: String },
}

impl ArgumentPattern {
    pub fn matches(&self, arguments: &Value) -> bool {
        let wanted = self.written.like(arguments);
        wanted
            .as_object()
            .is_some_and(|wanted| self.has_all(wanted, arguments, ""))
    }

    fn has_all(&self, wanted: &Map<String, Value>, actual: &Value, pointer: &str) -> bool {
        let has = |(key, wanted): (&String, &Value)| self.fits(wanted, actual.get(key), &json::below(pointer, key));
        actual.is_object() && wanted.iter().all(has)
    }

    fn fits(&self, wanted: &Value, actual: Option<&Value>, pointer: &str) -> bool {
        if let Some(tests) = self.matchers.get(pointer)
            && !has_same_keys(wanted, actual)
        {
            return tests.iter().all(|test| self.passes(test, actual));
        }
        let Some(actual) = actual else { return false };
        let fits_item = |index: usize, wanted, actual| self.fits(wanted, Some(actual), &format!("{pointer}/{index}"));
        match (wanted, actual) {
            (Value::Object(wanted), Value::Object(fields)) => {
                let has_extra = self.is_exact && fields.keys().any(|key| !wanted.contains_key(key));
                !has_extra && self.has_all(wanted, actual, pointer)
            }
            (Value::Array(wanted), Value::Array(items)) if self.is_exact => {
                wanted.len() == items.len()
                    && (0..wanted.len()).all(|index| fits_item(index, &wanted[index], &items[index]))
            }
            (Value::Array(wanted), Value::Array(items)) => {
                let fits = |index: usize, item: usize| fits_item(index, &wanted[index], &items[item]);
                json::pair_up(wanted.len(), items.len(), &fits)
                    .into_iter()
                    .all(|is_paired| is_paired)
            }
            (Value::Array(_) | Value::Object(_), _) | (_, Value::Array(_) | Value::Object(_)) => false,
            _ => json::equal(wanted, actual) || self.ignores_quoting && json::as_text(wanted) == json::as_text(actual),
        }
    }

    fn passes(&self, test: &Test, actual: Option<&Value>) -> bool {
        match actual {
            None => matches!(test, Test::Absent),
            Some(actual @ Value::Number(_)) if self.ignores_quoting && test.is_about_text() && !test.is_negative() => {
                test.apply(&actual.to_string().into()).is_ok()
            }
            Some(actual) => test.apply(actual).is_ok(),
        }
    }

    /// Holds the pattern to a tool's input schema.
    pub fn mistakes(&self, schema: &Value) -> Vec<ArgumentMistake> {
        let mut mistakes = Vec::new();
        self.find_mistakes(&self.written.value, schema, "", &mut mistakes);
        mistakes
    }

    fn find_mistakes(&self, wanted: &Value, schema: &Value, pointer: &str, mistakes: &mut Vec<ArgumentMistake>) {
        let known = || json::sample::properties(schema).map(|(name, _)| name.as_str());
        for (name, wanted) in wanted.as_object().into_iter().flatten() {
            let pointer = json::below(pointer, name);
            let is_unknown = known().all(|known| known != name);
            // A model sends only what the schema offers it.
            let lists_all = known().next().is_some() && !takes_further_keys(schema);
            if is_unknown && (lists_all || text::meant(name, known()).is_some()) {
                mistakes.push(ArgumentMistake::Unknown {
                    written: name.clone(),
                    advice: text::suggest(name, known()),
                });
            }
            if !wanted.is_object() || self.matchers.contains_key(&pointer) {
                continue;
            }
            let property = &schema["properties"][name];
            match property["type"].as_str() {
                Some("object") | None => self.find_mistakes(wanted, property, &pointer, mistakes),
                Some(kind) => mistakes.push(ArgumentMistake::NotAMatcher {
                    name: name.clone(),
                    kind: kind.to_owned(),
                }),
            }
        }
    }
}

fn takes_further_keys(schema: &Value) -> bool {
    let keywords = [
        "additionalProperties",
        "patternProperties",
        "allOf",
        "anyOf",
        "oneOf",
        "$ref",
    ];
    keywords
        .iter()
        .any(|keyword| schema.get(keyword).is_some_and(|value| *value != false))
}

/// A tool may take a filter such as `{gte: 5}` itself. What looks like a matcher is then the value.
fn has_same_keys(wanted: &Value, actual: Option<&Value>) -> bool {
    let mut keys = wanted.as_object().into_iter().flat_map(Map::keys);
    actual.is_some_and(|actual| keys.any(|key| actual.get(key).is_some()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn any_value() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![(0..3).prop_map(Value::from), "[01a]".prop_map(Value::from)];
        leaf.prop_recursive(3, 8, 3, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::btree_map("[a/~]", inner, 0..3).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn without_matchers_it_is_a_subset_or_equality(wanted in any_value(), actual in any_value(), is_exact: bool) {
            let written = Loose { value: serde_json::json!({"a": wanted}), ..Loose::default() };
            let pattern = ArgumentPattern { written, is_exact, ..ArgumentPattern::default() };
            let expected = if is_exact { json::equal(&wanted, &actual) } else { json::is_subset(&wanted, &actual) };
            prop_assert_eq!(pattern.matches(&serde_json::json!({"a": actual, "b": 1})), expected);
            prop_assert!(pattern.matches(&pattern.written.value));
        }
    }
}
