//! Reads an overrides file: other words for a server's tools and instructions.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::file::{self, Field, Fields, Problem, Problems, Source, Variables};
use crate::record::{NamedWording, OWN_WORDING, ToolWording, Wording};

/// The limit of the protocol.
const MAX_NAME_LENGTH: usize = 128;

pub struct OverridesFile {
    /// As `--overrides` was given it.
    pub written: String,
    /// What results call it.
    pub name: String,
    pub wording: Wording,
    /// The `file:line` of each tool's entry.
    pub places: BTreeMap<String, String>,
}

impl OverridesFile {
    pub fn read(written: &str, variables: &Variables) -> Result<Self, Problems> {
        if written.eq_ignore_ascii_case(OWN_WORDING) {
            return Ok(Self::empty(Path::new(OWN_WORDING)));
        }
        Self::of_source(&Source::read(Path::new(written))?, variables)
    }

    fn empty(path: &Path) -> Self {
        Self {
            written: path.display().to_string(),
            name: path.file_name().unwrap_or(path.as_os_str()).display().to_string(),
            wording: Wording::default(),
            places: BTreeMap::new(),
        }
    }

    pub fn of_source(source: &Arc<Source>, variables: &Variables) -> Result<Self, Problems> {
        let mut overrides = Self::empty(&source.path);
        file::read(source, variables, |root| {
            root.object("an overrides file", |fields| overrides.read_keys(fields));
        })?;
        Ok(overrides)
    }

    /// Whether a file has an overrides file's keys, and none by which a suite or a server is known.
    pub fn is_in(source: &Source) -> bool {
        let document = source.literal().unwrap_or_default();
        let has_key = |wanted: &&str| {
            let mut keys = document.as_object().into_iter().flat_map(|fields| fields.keys());
            keys.any(|key| key.eq_ignore_ascii_case(wanted))
        };
        let is_other_kind = ["suite_id", "test_cases", "command", "url"].iter().any(has_key);
        ["tools", "instructions"].iter().any(has_key) && !is_other_kind
    }

    pub fn describe(&self) -> NamedWording {
        NamedWording {
            name: self.name.clone(),
            wording: self.wording.clone(),
        }
    }

    fn read_keys(&mut self, fields: &mut Fields) {
        fields.file_header();
        self.wording.instructions = fields.read("instructions", Field::text);
        for (tool, field) in fields.entries("tools") {
            self.places.insert(tool.clone(), field.place());
            let wording = field.object("a tool's overrides", read_tool);
            self.wording.tools.insert(tool, wording);
        }
        if self.wording.is_empty() {
            fields.complain_if_sound(Problem::new("this file overrides nothing").help("add `tools` or `instructions`"));
        }
    }
}

fn read_tool(fields: &mut Fields) -> ToolWording {
    let wording = ToolWording {
        name: fields.read("name", read_name),
        description: fields.read("description", Field::text),
        arguments: fields
            .get("arguments")
            .map(|arguments| arguments.each_entry(read_argument))
            .unwrap_or_default(),
    };
    if wording == ToolWording::default() {
        let problem = Problem::new("this changes nothing about the tool");
        fields.complain_if_sound(problem.help("add `description`, `name` or `arguments`"));
    }
    wording
}

fn read_name(field: Field) -> Option<String> {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "_-.".contains(character);
    let advice = format!("use up to {MAX_NAME_LENGTH} letters, digits, `_`, `-` and `.`");
    field.parsed_or(advice, |name| {
        let is_valid = (1..=MAX_NAME_LENGTH).contains(&name.len()) && name.chars().all(is_allowed);
        is_valid.then(|| name.to_owned())
    })
}

/// The text alone, or under `description` as in a schema.
fn read_argument(field: Field) -> Option<String> {
    if !field.is_map() {
        return field.text();
    }
    field.object("an argument's overrides", |fields| {
        fields.require("description")?.text()
    })
}
