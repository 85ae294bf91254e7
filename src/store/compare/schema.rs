//! How a JSON Schema has changed, and whether that can break a client.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use crate::util::json;
use crate::util::json::sample;

const MAX_DEPTH: usize = 16;
const FLOORS: [&str; 5] = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
const CEILINGS: [&str; 5] = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];
const OTHER_KEYWORDS: [&str; 4] = ["pattern", "format", "multipleOf", "default"];

/// Arguments break a client by allowing less, and results by allowing more.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    In,
    Out,
}

pub struct DefinitionChange {
    pub words: String,
    pub is_breaking: bool,
}

impl DefinitionChange {
    pub fn breaking(words: &str) -> Self {
        Self {
            words: words.to_owned(),
            is_breaking: true,
        }
    }

    pub fn compatible(words: &str) -> Self {
        Self {
            words: words.to_owned(),
            is_breaking: false,
        }
    }
}

/// What a change does to the values that a schema allows.
#[derive(Clone, Copy)]
struct Allows {
    less: bool,
    more: bool,
}

impl Allows {
    const SAME: Self = Self {
        less: false,
        more: false,
    };
    const LESS: Self = Self {
        less: true,
        more: false,
    };
    const MORE: Self = Self {
        less: false,
        more: true,
    };
    const OTHERS: Self = Self { less: true, more: true };
}

pub fn changes(old: &Value, new: &Value, flow: Flow) -> Vec<DefinitionChange> {
    let mut walk = Walk {
        old_root: old,
        new_root: new,
        flow,
        seen: HashSet::new(),
        changes: Vec::new(),
    };
    walk.compare(old, new, "", 0);
    if walk.changes.is_empty() && !json::equal(old, new) {
        walk.note(
            "",
            "changed in a way that no rule here knows; read the schemas",
            Allows::SAME,
        );
    }
    walk.changes
}

/// The names of types, or values as JSON. `None` allows any.
type Allowed = Option<BTreeSet<String>>;

/// A schema with what it stands for: itself, or those that it refers to or offers as alternatives.
struct Resolved<'a> {
    schema: &'a Value,
    branches: Vec<&'a Value>,
}

impl<'a> Resolved<'a> {
    fn new(schema: &'a Value, root: &'a Value) -> Self {
        let mut branches = json::alternatives(schema, root, 0);
        branches.retain(|branch| {
            ["type", "properties", "enum", "const"]
                .iter()
                .any(|key| branch.get(key).is_some())
        });
        if branches.is_empty() {
            branches.push(schema);
        }
        Self { schema, branches }
    }

    fn get(&self, keyword: &str) -> Option<&'a Value> {
        self.schema
            .get(keyword)
            .or_else(|| self.branches.iter().find_map(|branch| branch.get(keyword)))
    }

    fn types(&self) -> Allowed {
        let mut types = BTreeSet::new();
        for branch in &self.branches {
            let names = json::one_or_all(branch.get("type")?);
            types.extend(names.iter().map(|name| json::as_text(name).into_owned()));
        }
        Some(types)
    }

    /// Apart from null.
    fn values(&self) -> Allowed {
        let mut values = BTreeSet::new();
        for branch in self.branches.iter().filter(|branch| branch["type"] != "null") {
            let listed = branch.get("enum").or(branch.get("const"))?;
            values.extend(json::one_or_all(listed).iter().map(Value::to_string));
        }
        if values.is_empty() { None } else { Some(values) }
    }

    fn property_names(&self) -> Vec<&'a String> {
        self.branches
            .iter()
            .flat_map(|branch| sample::properties(branch))
            .map(|(name, _)| name)
            .collect()
    }

    fn property(&self, name: &str) -> Option<&'a Value> {
        self.branches.iter().find_map(|branch| branch["properties"].get(name))
    }

    fn requires(&self, name: &str) -> bool {
        self.branches
            .iter()
            .any(|branch| sample::required(branch).any(|required| required == name))
    }

    fn is_closed(&self) -> bool {
        self.get("additionalProperties") == Some(&Value::Bool(false))
    }
}

fn covers(wide: &Allowed, narrow: &Allowed) -> bool {
    let Some(wide) = wide else { return true };
    let Some(narrow) = narrow else { return false };
    narrow
        .iter()
        .all(|one| wide.contains(one) || one == "integer" && wide.contains("number"))
}

/// For a keyword whose value has changed.
fn effect_of(keyword: &str, old: Option<&Value>, new: Option<&Value>) -> Allows {
    if keyword == "default" {
        return Allows::SAME;
    }
    let is_tighter = match (old.and_then(Value::as_f64), new.and_then(Value::as_f64)) {
        (Some(old), Some(new)) if FLOORS.contains(&keyword) => new > old,
        (Some(old), Some(new)) if CEILINGS.contains(&keyword) => new < old,
        _ => new.is_some(),
    };
    if is_tighter { Allows::LESS } else { Allows::MORE }
}

struct Walk<'a> {
    old_root: &'a Value,
    new_root: &'a Value,
    flow: Flow,
    /// Definitions may refer to each other, so each pair is looked at once.
    seen: HashSet<[*const Value; 2]>,
    changes: Vec<DefinitionChange>,
}

impl<'a> Walk<'a> {
    fn note(&mut self, path: &str, what: &str, allows: Allows) {
        let subject = match (self.flow, path) {
            (Flow::In, "") => "its input".to_owned(),
            (Flow::Out, "") => "its result".to_owned(),
            (Flow::In, path) => format!("the argument `{path}`"),
            (Flow::Out, path) => format!("the result's `{path}`"),
        };
        let is_breaking = match self.flow {
            Flow::In => allows.less,
            Flow::Out => allows.more,
        };
        self.changes.push(DefinitionChange {
            words: format!("{subject} {what}"),
            is_breaking,
        });
    }

    fn compare(&mut self, old: &'a Value, new: &'a Value, path: &str, depth: usize) {
        if depth > MAX_DEPTH || !self.seen.insert([old, new].map(std::ptr::from_ref)) {
            return;
        }
        let old = Resolved::new(old, self.old_root);
        let new = Resolved::new(new, self.new_root);
        self.compare_allowed(&old.types(), &new.types(), path, "of any type");
        self.compare_allowed(&old.values(), &new.values(), path, "any value");
        for keyword in FLOORS.into_iter().chain(CEILINGS).chain(OTHER_KEYWORDS) {
            self.compare_keyword(keyword, old.get(keyword), new.get(keyword), path);
        }
        if new.is_closed() && !old.is_closed() {
            self.note(path, "allows no further keys now", Allows::LESS);
        }
        if old.get("description") != new.get("description") {
            self.note(path, "has another description", Allows::SAME);
        }
        if let (Some(old_items), Some(new_items)) = (old.get("items"), new.get("items")) {
            self.compare(old_items, new_items, &format!("{path}[]"), depth + 1);
        }
        self.compare_properties(&old, &new, path, depth);
    }

    /// `any` is what to say of no restriction.
    fn compare_allowed(&mut self, old: &Allowed, new: &Allowed, path: &str, any: &str) {
        if old == new {
            return;
        }
        let words = |allowed: &Allowed| match allowed {
            Some(set) => set.iter().cloned().collect::<Vec<_>>().join(" or "),
            None => any.to_owned(),
        };
        let allows = Allows {
            less: !covers(new, old),
            more: !covers(old, new),
        };
        self.note(path, &format!("was {}, and is {}", words(old), words(new)), allows);
    }

    fn compare_keyword(&mut self, keyword: &str, old: Option<&Value>, new: Option<&Value>, path: &str) {
        if json::equal(old.unwrap_or_default(), new.unwrap_or_default()) {
            return;
        }
        let words = |value: Option<&Value>| value.map_or("none".to_owned(), Value::to_string);
        let what = format!("had the {keyword} {}, and has {}", words(old), words(new));
        self.note(path, &what, effect_of(keyword, old, new));
    }

    fn compare_properties(&mut self, old: &Resolved<'a>, new: &Resolved<'a>, parent: &str, depth: usize) {
        let names: BTreeSet<&String> = old.property_names().into_iter().chain(new.property_names()).collect();
        for name in names {
            let path = if parent.is_empty() {
                name.clone()
            } else {
                format!("{parent}.{name}")
            };
            match (old.property(name), new.property(name)) {
                (Some(old_property), Some(new_property)) => {
                    match (old.requires(name), new.requires(name)) {
                        (false, true) => self.note(&path, "is required now", Allows::LESS),
                        (true, false) => self.note(&path, "is no longer required", Allows::MORE),
                        _ => {}
                    }
                    self.compare(old_property, new_property, &path, depth + 1);
                }
                (Some(_), None) => self.note(&path, "is gone", Allows::OTHERS),
                (None, _) if new.requires(name) => self.note(&path, "is new and required", Allows::LESS),
                (None, _) => self.note(&path, "is new", Allows::SAME),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn found(old: &Value, new: &Value, flow: Flow) -> Vec<(String, bool)> {
        changes(old, new, flow)
            .into_iter()
            .map(|change| (change.words, change.is_breaking))
            .collect()
    }

    #[test]
    fn allowing_less_breaks_arguments_but_not_results() {
        let wide = json!({"type": "number"});
        let narrow = json!({"type": "integer"});
        assert_eq!(
            found(&wide, &narrow, Flow::In),
            [("its input was number, and is integer".to_owned(), true)]
        );
        assert_eq!(
            found(&wide, &narrow, Flow::Out),
            [("its result was number, and is integer".to_owned(), false)]
        );
    }

    #[test]
    fn a_recursive_definition_is_compared_once() {
        let tree = |maximum| {
            let node = json!({"properties": {"next": {"$ref": "#/$defs/node"}}, "maxProperties": maximum});
            json!({"$ref": "#/$defs/node", "$defs": {"node": node}})
        };
        let changes = found(&tree(2), &tree(1), Flow::In);
        assert_eq!(
            changes[0],
            ("its input had the maxProperties 2, and has 1".to_owned(), true)
        );
        assert!(changes.len() <= 2);
    }
}
