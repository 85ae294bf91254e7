//! The compliance and security checks, as `explain`, `list checks` and the manual describe them.

mod category;
pub mod compliance;
pub mod security;

pub use category::{Category, Group};
use serde::Serialize;

use crate::util::text;

#[derive(Serialize)]
pub struct Described {
    pub id: &'static str,
    pub suite_type: &'static str,
    pub category: &'static str,
    /// `MUST` or `SHOULD`, or a severity.
    pub level: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub always_fails: Option<bool>,
    pub applies_to: String,
    pub title: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probe: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwe: Option<String>,
    pub spec: String,
    pub fix: &'static str,
}

pub fn all() -> impl Iterator<Item = Described> {
    let rules = compliance::rules().map(|rule| rule.describe());
    rules.chain(security::CHECKS.iter().map(|check| check.describe()))
}

/// The check that an id stands for, in any letter case.
pub fn find(written: &str) -> Result<Described, String> {
    let wanted = written.trim().to_uppercase().replace(['_', ' '], "-");
    all().find(|check| check.id == wanted).ok_or_else(|| match text::nearest(&wanted, all().map(|check| check.id)) {
        Some(near) => format!("did you mean `{near}`? `mcp-t list checks` lists all"),
        None => "`mcp-t list checks` lists all".to_owned(),
    })
}
