//! Everything that a server says of itself and that a model will read.

use serde_json::Value;

use super::inconclusive::Skip;
use super::notes::{Ended, Hit, Tried};
use super::options::SecurityOptions;
use super::scan::Scan;
use crate::checks::words::quoted;
use crate::mcp::Listing;
use crate::mcp::verbatim::{ConnectionRecord, Evidence, Pages};
use crate::record::Shown;
use crate::util::text;

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum DefinitionKind {
    Instructions,
    Tool,
    Resource,
    Template,
    Prompt,
}

impl From<Listing> for DefinitionKind {
    fn from(listing: Listing) -> Self {
        match listing {
            Listing::Tools => Self::Tool,
            Listing::Resources => Self::Resource,
            Listing::ResourceTemplates => Self::Template,
            Listing::Prompts => Self::Prompt,
        }
    }
}

pub struct Definition<'a> {
    pub kind: DefinitionKind,
    /// Empty for the instructions.
    name: &'a str,
    pub value: &'a Value,
    source: Box<dyn Evidence + 'a>,
}

impl Definition<'_> {
    /// Its key in a stored fingerprint, such as "tool add".
    pub fn key(&self) -> String {
        match self.kind {
            DefinitionKind::Instructions => self.kind.to_string(),
            kind => format!("{kind} {}", self.name),
        }
    }

    pub fn label(&self) -> String {
        match self.kind {
            DefinitionKind::Instructions => "the server's instructions".to_owned(),
            kind => format!("the {kind} {}", quoted(self.name)),
        }
    }

    /// Its name, if it is a tool.
    pub fn tool(&self) -> Option<&str> {
        (self.kind == DefinitionKind::Tool).then_some(self.name)
    }

    pub fn is_selected(&self, options: &SecurityOptions) -> bool {
        match self.tool() {
            Some(tool) => options.selects_tool(tool),
            None => !options.is_limited_to_tools(),
        }
    }

    pub fn strings(&self) -> Vec<&str> {
        strings(self.value)
    }

    fn frames(&self) -> Vec<Shown> {
        self.source.shown()
    }

    /// A finding in this definition.
    pub fn hit(&self, id: &'static str, message: String, evidence: impl Into<String>) -> Hit {
        Hit::new(id, message, evidence, self.frames()).of_tool(self.tool())
    }
}

/// Every string in a value. Keys too, since a model reads those as well.
pub fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => {
            let mut found = Vec::new();
            for (key, field) in fields {
                found.push(key.as_str());
                found.extend(strings(field));
            }
            found
        }
        _ => Vec::new(),
    }
}

pub fn all<'a>(record: &'a ConnectionRecord, lists: &'a [Pages]) -> Vec<Definition<'a>> {
    let mut definitions = Vec::new();
    if let Some(value) = record.server_info().get("instructions") {
        let source = Box::new(record.server_info.get());
        definitions.push(Definition {
            kind: DefinitionKind::Instructions,
            name: "",
            value,
            source,
        });
    }
    for pages in lists {
        for item in pages.entries() {
            let value = item.value();
            let name = value["name"].as_str().unwrap_or_default();
            definitions.push(Definition {
                kind: pages.listing.into(),
                name,
                value,
                source: Box::new(item),
            });
        }
    }
    definitions
}

/// Notes what `look` finds in each definition. It is also given all of them.
pub async fn read_each(scan: &Scan<'_>, mut look: impl FnMut(&Definition, &[Definition]) -> Option<Hit>) -> Ended {
    let session = scan.session().await?;
    let definitions = all(&session, &scan.lists);
    for definition in &definitions {
        // `look` sees those that are not selected too, since it may compare one with another.
        if let Some(hit) = look(definition, &definitions)
            && definition.is_selected(scan.options)
        {
            scan.notes.hit(hit);
        }
    }
    scan.require_whole_lists(&scan.lists)?;
    let first = definitions.first().ok_or(Skip::NoDefinitions)?;
    Ok(Tried {
        message: format!("read {}", text::count(definitions.len(), "definition")),
        frames: first.frames(),
    })
}
