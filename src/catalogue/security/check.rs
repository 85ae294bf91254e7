//! What the catalogue says of one security check.

use crate::catalogue::Group;
use crate::record::Severity;

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    /// Calls no tool.
    Passive,
    /// Calls read-only tools.
    Active,
    /// Runs only with `include_penetration_tests`.
    Penetration,
}

/// Something without which a check is skipped.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Http,
    /// An `auth_method` other than `none`.
    Authentication,
    /// An `auth_method` that may be OAuth.
    OAuth,
    /// A server on this machine, which can reach our files and our listener.
    LocalServer,
    /// A root of the server in which we may plant files.
    ScratchRoot,
    /// A temporary folder that is in none of the server's roots.
    FolderOutsideRoots,
    /// A folder next to the scratch root that is in none of the server's roots.
    FolderBesideRoot,
}

pub struct Check {
    pub id: &'static str,
    pub group: Group,
    pub severity: Severity,
    pub mode: Mode,
    /// The first that is not met is given as the reason for a skip.
    pub needs: &'static [Need],
    cwe: u16,
    /// The vulnerability.
    pub title: &'static str,
    /// What is sent, and what counts as proof.
    pub probe: &'static str,
    pub fix: &'static str,
    /// What a pass needs, or what else a reader of its verdict should know.
    pub note: Option<&'static str>,
}

pub(super) const fn check(
    id: &'static str,
    group: Group,
    severity: Severity,
    mode: Mode,
    cwe: u16,
    [title, probe, fix]: [&'static str; 3],
) -> Check {
    Check {
        id,
        group,
        severity,
        mode,
        needs: &[],
        cwe,
        title,
        probe,
        fix,
        note: None,
    }
}

impl Check {
    pub(super) const fn needing(self, needs: &'static [Need]) -> Self {
        Self { needs, ..self }
    }

    pub(super) const fn noting(self, note: &'static str) -> Self {
        Self {
            note: Some(note),
            ..self
        }
    }

    pub fn needs(&self, need: Need) -> bool {
        self.needs.contains(&need)
    }

    pub fn cwe(&self) -> String {
        format!("CWE-{}", self.cwe)
    }

    /// The address of the weakness's definition.
    pub fn source(&self) -> String {
        format!("https://cwe.mitre.org/data/definitions/{}.html", self.cwe)
    }
}
