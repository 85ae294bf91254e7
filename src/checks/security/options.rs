//! What a security case and the command line ask for.

use std::path::Path;

use crate::catalogue::security::{CHECKS, Check, Mode};
use crate::gateway::Guard;
use crate::suite::{ProbeFlags, ScanMode, Security};

pub struct SecurityOptions<'a> {
    pub case: &'a Security,
    pub flags: &'a ProbeFlags,
    pub guard: &'a Guard,
    pub updates_fingerprint: bool,
    /// The folder of results, in which fingerprints are kept.
    pub results: &'a Path,
}

impl SecurityOptions<'_> {
    pub fn checks(&self) -> impl Iterator<Item = &'static Check> {
        checks(self.case, self.flags)
    }

    /// Whether `--tool` is given, which leaves out resources, prompts and all other tools.
    pub(super) fn is_limited_to_tools(&self) -> bool {
        !self.flags.tools.is_empty()
    }

    pub(super) fn selects_tool(&self, name: &str) -> bool {
        !self.is_limited_to_tools() || self.flags.tools.includes(name)
    }
}

/// The checks of a case that the flags leave in.
pub fn checks(case: &Security, flags: &ProbeFlags) -> impl Iterator<Item = &'static Check> {
    CHECKS.iter().filter(|check| {
        let is_in_mode = check.mode == Mode::Passive || flags.mode != Some(ScanMode::Passive);
        is_in_mode && case.includes(check.group) && flags.selects(check.id)
    })
}
