//! How a JSON Schema has changed, and whether that can break a client.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use crate::util::json;
use crate::util::json::sample;

const MAX_DEPTH: usize = 16;
const FLOORS: [&str; 5] = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
const CEILINGS: [&str; 5] = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];

/// Arguments break a client by allowing less, and results by allowing more.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    In,
    Out,
}

struct Walk<'a> {
    roots: [&'a Value; 2],
    flow: Flow,
    /// Definitions may refer to each other, so each pair is looked at once.
    seen: HashSet<[*const Value; 2]>,
    found: Vec<(String, bool)>,
}

/// Each change in words, and whether it is breaking.
pub fn changes(old: &Value, new: &Value, flow: Flow) -> Vec<(String, bool)> {
    let mut walk = Walk { roots: [old, new], flow, seen: HashSet::new(), found: Vec::new() };
    walk.compare([old, new], "", 0);
    if walk.found.is_empty() && !json::equal(old, new) {
        walk.note("", "changed in a way that no rule here knows; read the schemas", false, false);
    }
    walk.found
}

/// What a schema stands for: itself, or those that it refers to or offers as alternatives.
fn branches<'a>(schema: &'a Value, root: &'a Value) -> Vec<&'a Value> {
    let says_something =
        |branch: &&Value| ["type", "properties", "enum", "const"].iter().any(|key| branch.get(key).is_some());
    Some(json::alternatives(schema, root, 0).into_iter().filter(says_something).collect::<Vec<_>>())
        .filter(|all| !all.is_empty())
        .unwrap_or(vec![schema])
}

/// The types that are allowed; `None` for any.
fn types(branches: &[&Value]) -> Option<BTreeSet<String>> {
    let each: Option<Vec<&Value>> = branches.iter().map(|branch| branch.get("type")).collect();
    Some(each?.into_iter().flat_map(json::one_or_all).map(|name| json::as_text(name).into_owned()).collect())
}

/// The values that are allowed, apart from null; `None` for any.
fn values(branches: &[&Value]) -> Option<BTreeSet<String>> {
    let each = branches
        .iter()
        .filter(|branch| branch["type"] != "null")
        .map(|branch| branch.get("enum").or(branch.get("const")));
    Some(each.collect::<Option<Vec<_>>>()?.into_iter().flat_map(json::one_or_all).map(Value::to_string).collect())
        .filter(|all: &BTreeSet<_>| !all.is_empty())
}

impl<'a> Walk<'a> {
    fn note(&mut self, path: &str, what: &str, allows_less: bool, allows_more: bool) {
        let subject = match (self.flow, path) {
            (Flow::In, "") => "its input".to_owned(),
            (Flow::Out, "") => "its result".to_owned(),
            (Flow::In, path) => format!("the argument `{path}`"),
            (Flow::Out, path) => format!("the result's `{path}`"),
        };
        self.found.push((format!("{subject} {what}"), if self.flow == Flow::In { allows_less } else { allows_more }));
    }

    fn compare_sets(&mut self, path: &str, [old, new]: [Option<BTreeSet<String>>; 2], any: &str) {
        let covers = |wide: &Option<BTreeSet<String>>, narrow: &Option<BTreeSet<String>>| match (wide, narrow) {
            (Some(wide), Some(narrow)) => {
                narrow.iter().all(|one| wide.contains(one) || one == "integer" && wide.contains("number"))
            }
            (wide, _) => wide.is_none(),
        };
        let words = |set: &Option<BTreeSet<String>>| {
            set.as_ref().map_or(any.to_owned(), |set| Vec::from_iter(set.iter().cloned()).join(" or "))
        };
        if old != new {
            self.note(
                path,
                &format!("was {}, and is {}", words(&old), words(&new)),
                !covers(&new, &old),
                !covers(&old, &new),
            );
        }
    }

    fn compare(&mut self, pair: [&'a Value; 2], path: &str, depth: usize) {
        if depth > MAX_DEPTH || !self.seen.insert(pair.map(std::ptr::from_ref)) {
            return;
        }
        let sides = [0, 1].map(|side| branches(pair[side], self.roots[side]));
        let get =
            |key: &str| [0, 1].map(|side| [pair[side]].iter().chain(&sides[side]).find_map(|branch| branch.get(key)));
        self.compare_sets(path, sides.each_ref().map(|side| types(side)), "of any type");
        self.compare_sets(path, sides.each_ref().map(|side| values(side)), "any value");
        for key in FLOORS.into_iter().chain(CEILINGS).chain(["pattern", "format", "multipleOf", "default"]) {
            let [old, new] = get(key);
            let is_tighter = match (old.and_then(Value::as_f64).zip(new.and_then(Value::as_f64)), key) {
                (_, "default") => None,
                (Some((old, new)), _) if FLOORS.contains(&key) => Some(new > old),
                (Some((old, new)), _) if CEILINGS.contains(&key) => Some(new < old),
                _ => Some(new.is_some()),
            };
            if !json::equal(old.unwrap_or_default(), new.unwrap_or_default()) {
                let [old, new] = [old, new].map(|value| value.map_or("none".to_owned(), Value::to_string));
                self.note(
                    path,
                    &format!("had the {key} {old}, and has {new}"),
                    is_tighter == Some(true),
                    is_tighter == Some(false),
                );
            }
        }
        if let [old, Some(Value::Bool(false))] = get("additionalProperties")
            && old != Some(&Value::Bool(false))
        {
            self.note(path, "allows no further keys now", true, false);
        }
        if get("description")[0] != get("description")[1] {
            self.note(path, "has another description", false, false);
        }
        if let [Some(old), Some(new)] = get("items") {
            self.compare([old, new], &format!("{path}[]"), depth + 1);
        }
        self.compare_properties(&sides, path, depth);
    }

    fn compare_properties(&mut self, sides: &[Vec<&'a Value>; 2], path: &str, depth: usize) {
        let names: BTreeSet<&String> =
            sides.iter().flatten().flat_map(|branch| sample::properties(branch)).map(|(name, _)| name).collect();
        for name in names {
            let below = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
            let [was_required, is_required] =
                sides.each_ref().map(|side| side.iter().any(|branch| sample::required(branch).any(|own| own == name)));
            match sides.each_ref().map(|side| side.iter().find_map(|branch| branch["properties"].get(name))) {
                [Some(old), Some(new)] => {
                    if was_required != is_required {
                        self.note(
                            &below,
                            if is_required { "is required now" } else { "is no longer required" },
                            is_required,
                            was_required,
                        );
                    }
                    self.compare([old, new], &below, depth + 1);
                }
                [Some(_), None] => self.note(&below, "is gone", true, true),
                _ => self.note(&below, if is_required { "is new and required" } else { "is new" }, is_required, false),
            }
        }
    }
}
