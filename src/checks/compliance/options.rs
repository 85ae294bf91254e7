//! What a compliance case and the command line ask for.

use crate::catalogue::Category;
use crate::catalogue::compliance::{self, REQUIRED_CAPABILITIES, Rule};
use crate::gateway::Guard;
use crate::record::Revision;
use crate::servers::ProbeTarget;
use crate::suite::{Compliance, ProbeFlags, Revisions};

/// What the Python tool's suites mean when they name no revision.
const DEFAULT_REVISION: Revision = Revision::Jun2025;

pub struct ComplianceOptions<'a> {
    pub case: &'a Compliance,
    pub flags: &'a ProbeFlags,
    pub guard: &'a Guard,
    pub auth_required: bool,
}

impl ComplianceOptions<'_> {
    pub(super) fn selects(&self, rule: &Rule) -> bool {
        let is_in_case = match rule.id {
            REQUIRED_CAPABILITIES => !self.case.required_capabilities.is_empty(),
            _ => self.case.categories.contains(&rule.category),
        };
        is_in_case && self.flags.selects(rule.id)
    }

    pub fn rules(&self) -> impl Iterator<Item = &'static Rule> {
        compliance::rules().filter(|rule| self.selects(rule))
    }

    pub(super) fn makes_calls(&self) -> bool {
        self.rules()
            .any(|rule| !matches!(rule.category, Category::Resources | Category::Auth))
    }

    /// The rules of OAuth are checked from outside; all others need a session.
    pub(super) fn needs_session(&self) -> bool {
        self.rules().any(|rule| rule.category != Category::Auth)
    }

    pub(super) fn revisions(&self) -> Revisions {
        self.flags.protocol_version.unwrap_or(self.case.revisions)
    }

    /// The revisions in which to examine a server that speaks up to `newest`.
    pub(super) fn revisions_for(&self, target: &ProbeTarget, newest: Revision) -> Vec<Revision> {
        match self.revisions() {
            Revisions::All => Revision::ALL.to_vec(),
            Revisions::Named(revision) => vec![revision],
            Revisions::Negotiated => vec![newest],
            Revisions::Unnamed => vec![target.server.revision.unwrap_or(DEFAULT_REVISION)],
        }
    }
}
