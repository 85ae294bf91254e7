//! Both kinds of check in one form, to be listed and looked up.

use serde::Serialize;

use super::CheckKind;
use super::compliance::{self, Rule};
use super::security::{self, Check, Need};
use crate::record::Revision;
use crate::util::text;

#[derive(Serialize)]
pub struct Described {
    pub id: &'static str,
    pub suite_type: CheckKind,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<&'static str>,
}

impl From<&Rule> for Described {
    fn from(rule: &Rule) -> Self {
        Self {
            id: rule.id,
            suite_type: CheckKind::Compliance,
            category: rule.category.word(),
            level: rule.describe_level(),
            always_fails: Some(rule.can_block()),
            applies_to: rule.describe_scope(),
            title: rule.title,
            probe: None,
            cwe: None,
            spec: rule.spec(Revision::NEWEST_LEGACY),
            fix: rule.fix,
            note: rule.note,
        }
    }
}

impl From<&Check> for Described {
    fn from(check: &Check) -> Self {
        let mode = check.mode;
        Self {
            id: check.id,
            suite_type: CheckKind::Security,
            category: check.group.word(),
            level: check.severity.word().to_owned(),
            always_fails: None,
            applies_to: if check.needs(Need::Http) {
                format!("{mode}, HTTP")
            } else {
                mode.to_string()
            },
            title: check.title,
            probe: Some(check.probe),
            cwe: Some(check.cwe()),
            spec: check.source(),
            fix: check.fix,
            note: check.note,
        }
    }
}

/// An id that no check has. It reads as advice, since the caller says what was written.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum UnknownCheck {
    #[error("did you mean `{0}`? `mcp-t list checks` lists all")]
    Near(String),
    #[error("`mcp-t list checks` lists all")]
    NothingNear,
}

pub fn all() -> impl Iterator<Item = Described> {
    let rules = compliance::rules().map(Described::from);
    rules.chain(security::CHECKS.iter().map(Described::from))
}

/// The check that an id stands for, in any letter case.
pub fn find(written: &str) -> Result<Described, UnknownCheck> {
    let wanted = written.trim().to_uppercase().replace(['_', ' '], "-");
    if let Some(check) = all().find(|check| check.id == wanted) {
        return Ok(check);
    }
    match text::nearest(&wanted, all().map(|check| check.id)) {
        Some(near) => Err(UnknownCheck::Near(near.to_string())),
        None => Err(UnknownCheck::NothingNear),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_found_however_it_is_written() {
        let check = find(" inj_6 ").unwrap();
        assert_eq!(check.id, "INJ-6");
        assert_eq!(check.suite_type, CheckKind::Security);
        assert_eq!(find("AGNET-1").err(), Some(UnknownCheck::Near("AGENT-1".to_owned())));
    }

    #[test]
    fn no_two_checks_share_an_id() {
        let mut seen = std::collections::HashSet::new();
        for check in all() {
            assert!(seen.insert(check.id), "{} is there twice", check.id);
        }
    }
}
