//! What is particular to a compliance case.

use super::file::{Field, Fields, Problem};
use super::waiver::Waiver;
use crate::catalogue::{Category, CheckKind};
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

#[derive(Debug, thiserror::Error)]
#[error("choose from {}, all, negotiated", Revision::ALL.map(Revision::as_str).join(", "))]
pub struct UnknownRevision;

impl Revisions {
    pub fn parse(written: &str) -> Result<Self, UnknownRevision> {
        match written.to_lowercase().as_str() {
            "all" => Ok(Self::All),
            "negotiated" => Ok(Self::Negotiated),
            other => other.parse().map(Self::Named).map_err(|_| UnknownRevision),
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
            categories: vec![
                Category::Handshake,
                Category::Capabilities,
                Category::Tools,
                Category::Resources,
            ],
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
    const KNOWN: [&str; 8] = [
        "tools",
        "resources",
        "prompts",
        "logging",
        "completions",
        "tasks",
        "extensions",
        "experimental",
    ];
    let written = field.word()?;
    let (name, part) = written.split_at(written.find('.').unwrap_or(written.len()));
    if KNOWN.contains(&name) {
        return Some(written);
    }
    // The set is open, so only a near miss is a mistake.
    match text::nearest(name, KNOWN) {
        Some(known) if known.eq_ignore_ascii_case(name) => Some(format!("{known}{part}")),
        Some(known) => field.refuse(&written, format!("did you mean `{known}`?")),
        None => Some(written),
    }
}

impl Compliance {
    /// A case's settings on top of its suite's, or a suite's on top of the defaults.
    pub(super) fn read(&self, fields: &mut Fields) -> Self {
        let mut settings = self.clone();
        if let Some(revisions) = fields.read("protocol_version", |field| field.parsed(Revisions::parse)) {
            settings.revisions = revisions;
        }
        settings
            .required_capabilities
            .extend(fields.list("required_capabilities", read_capability));
        if let Some(field) = fields.get("check_categories") {
            settings.categories = read_choices(field, &Category::ALL.map(|category| (category.word(), category)));
        }
        if let Some(strict) = fields.read("strict_mode", Field::boolean) {
            settings.strict = strict;
        }
        settings.waivers.extend(Waiver::read_all(fields, CheckKind::Compliance));
        settings
    }
}
