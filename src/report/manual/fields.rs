//! A schema as a table: a row for each field, with dotted names for nested ones.

use serde_json::Value;

use crate::report::sheets::Sheet;
use crate::util::json::sample::{self, Sampler};
use crate::util::{json, text};

const MAX_DEPTH: usize = 6;
const MAX_FIELDS: usize = 300;
const MAX_ALTERNATIVES: usize = 8;
/// The keywords that are shown after a field's description.
const SHOWN_KEYWORDS: [&str; 12] = [
    "default",
    "format",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "examples",
];

/// `title` heads the column of names.
pub fn sheet(schema: &Value, title: &'static str) -> Sheet {
    let mut fields = FieldRows {
        root: schema,
        rows: Vec::new(),
        open_references: Vec::new(),
    };
    fields.add_children(schema, "");
    Sheet::new(&[title, "Type", "Required", "Description"], fields.rows)
}

struct FieldRows<'a> {
    root: &'a Value,
    rows: Vec<Vec<String>>,
    /// The references that are being unfolded, so that a recursive one ends.
    open_references: Vec<String>,
}

impl FieldRows<'_> {
    fn add_children(&mut self, schema: &Value, parent: &str) {
        let branches = json::alternatives(schema, self.root, 0);
        let references: Vec<String> = branches
            .iter()
            .filter_map(|branch| branch["$ref"].as_str())
            .map(str::to_owned)
            .collect();
        let is_recursive = references
            .iter()
            .any(|reference| self.open_references.contains(reference));
        if is_recursive || parent.matches(['.', '[']).count() > MAX_DEPTH {
            return;
        }
        let open_before = self.open_references.len();
        self.open_references.extend(references);
        for branch in branches {
            if let Some(items) = branch.get("items") {
                self.add_children(items, &format!("{parent}[]"));
            }
            for (name, field) in sample::properties(branch) {
                let path = if parent.is_empty() {
                    name.clone()
                } else {
                    format!("{parent}.{name}")
                };
                let is_required = sample::required(branch).any(|required| required == name);
                self.add(field, &path, is_required);
            }
        }
        self.open_references.truncate(open_before);
    }

    fn add(&mut self, field: &Value, path: &str, is_required: bool) {
        if self.rows.len() >= MAX_FIELDS || self.rows.iter().any(|row| row[0] == path) {
            return;
        }
        let required = if is_required { "yes" } else { "" };
        self.rows.push(vec![
            path.to_owned(),
            self.type_of(field, 0),
            required.to_owned(),
            self.description_of(field),
        ]);
        self.add_children(field, path);
    }

    fn type_of(&self, schema: &Value, depth: usize) -> String {
        let mut types = Vec::new();
        for branch in json::alternatives(schema, self.root, 0)
            .into_iter()
            .take(MAX_ALTERNATIVES)
        {
            if let Some(values) = branch.get("enum").or(branch.get("const")) {
                types.extend(json::one_or_all(values).iter().map(Value::to_string));
            } else if let Some(items) = branch.get("items")
                && depth < MAX_DEPTH
            {
                types.push(format!("list of {}", self.type_of(items, depth + 1)));
            } else if let Some(names) = branch.get("type") {
                types.extend(
                    json::one_or_all(names)
                        .iter()
                        .map(|name| json::as_text(name).into_owned()),
                );
            }
        }
        types.dedup();
        if types.is_empty() {
            "any".to_owned()
        } else {
            text::excerpt(&types.join(" or "), 300)
        }
    }

    fn description_of(&self, field: &Value) -> String {
        let flat = Sampler::new(self.root, "").flat(field);
        let mut details = Vec::new();
        for keyword in SHOWN_KEYWORDS {
            if !flat[keyword].is_null() {
                details.push(format!("{keyword}: {}", flat[keyword]));
            }
        }
        let mut description = flat["description"].as_str().unwrap_or_default().to_owned();
        if !details.is_empty() {
            description += &format!(" ({})", details.join(", "));
        }
        description.trim().to_owned()
    }
}
