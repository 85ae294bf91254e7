//! What is particular to a compliance case.

use super::Waiver;
use super::file::{Field, Fields, Problem};
use crate::catalogue::Category;
use crate::record::Revision;
use crate::util::text;

#[derive(Clone, Copy, PartialEq)]
pub enum Revisions {
    /// The default revision if the server speaks it, and else the negotiated one.
    Unnamed,
    Negotiated,
    Named(Revision),
    All,
}

impl Revisions {
    pub fn parse(written: &str) -> Result<Self, String> {
        match written.to_lowercase().as_str() {
            "all" => Ok(Self::All),
            "negotiated" => Ok(Self::Negotiated),
            other => other.parse().map(Self::Named).map_err(|_| {
                format!("choose from {}, all, negotiated", Revision::ALL.map(Revision::as_str).join(", "))
            }),
        }
    }

    pub fn word(self) -> Option<&'static str> {
        match self {
            Self::Unnamed => None,
            Self::Negotiated => Some("negotiated"),
            Self::Named(revision) => Some(revision.as_str()),
            Self::All => Some("all"),
        }
    }
}

#[derive(Clone)]
pub struct Compliance {
    pub revisions: Revisions,
    pub required_capabilities: Vec<String>,
    pub categories: Vec<Category>,
    pub strict: bool,
    pub waivers: Vec<Waiver>,
}

impl Default for Compliance {
    fn default() -> Self {
        Self {
            revisions: Revisions::Unnamed,
            required_capabilities: Vec::new(),
            categories: Category::ALL[..4].to_vec(),
            strict: true,
            waivers: Vec::new(),
        }
    }
}

/// A list of choices that cannot be empty, since a case that checks nothing is a mistake.
pub(super) fn read_choices<T: Copy>(field: Field, choices: &[(&str, T)]) -> Vec<T> {
    if field.items().is_empty() {
        field.complain(
            Problem::new("this list is empty, so nothing would be checked").help("name some, or leave the key out"),
        );
    }
    field.each(|field| field.choice(choices))
}

fn read_capability(field: Field) -> Option<String> {
    const KNOWN: [&str; 8] =
        ["tools", "resources", "prompts", "logging", "completions", "tasks", "extensions", "experimental"];
    let written = field.word()?;
    let (name, part) = written.split_at(written.find('.').unwrap_or(written.len()));
    // The set is open, so only a near miss is a mistake.
    match text::nearest(name, KNOWN).filter(|_| !KNOWN.contains(&name)) {
        Some(known) if known.eq_ignore_ascii_case(name) => Some(format!("{known}{part}")),
        Some(known) => field.parsed(|_| Err(format!("did you mean `{known}`?"))),
        None => Some(written),
    }
}

impl Compliance {
    /// A case's settings on top of its suite's, or a suite's on top of the defaults.
    pub(super) fn read(&self, fields: &mut Fields) -> Self {
        let categories = Category::ALL.map(|category| (category.word(), category));
        Self {
            revisions: fields
                .read("protocol_version", |field| field.parsed(Revisions::parse))
                .unwrap_or(self.revisions),
            required_capabilities: [
                self.required_capabilities.clone(),
                fields.list("required_capabilities", read_capability),
            ]
            .concat(),
            categories: fields
                .get("check_categories")
                .map_or_else(|| self.categories.clone(), |field| read_choices(field, &categories)),
            strict: fields.read("strict_mode", Field::boolean).unwrap_or(self.strict),
            waivers: [self.waivers.clone(), Waiver::read_all(fields, "compliance")].concat(),
        }
    }
}
