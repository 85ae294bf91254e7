//! The flags that narrow or sharpen compliance and security cases.

use super::compliance::Revisions;
use super::waiver::Waiver;
use crate::expect::ToolNames;
use crate::record::Severity;
use crate::util::text;

#[derive(Clone, Copy, PartialEq)]
pub enum FailLevel {
    Must,
    Should,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FailOn {
    Level(FailLevel),
    Severity(Severity),
    Suspected,
}

#[derive(Debug, thiserror::Error)]
#[error("{}", text::suggest(written, FailOn::all().into_iter().map(FailOn::word)))]
pub struct UnknownFailOn {
    written: String,
}

impl FailOn {
    fn all() -> Vec<Self> {
        let mut all = vec![Self::Level(FailLevel::Must), Self::Level(FailLevel::Should)];
        all.extend(Severity::ALL.map(Self::Severity));
        all.push(Self::Suspected);
        all
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Level(FailLevel::Must) => "must",
            Self::Level(FailLevel::Should) => "should",
            Self::Severity(severity) => severity.word(),
            Self::Suspected => "suspected",
        }
    }

    pub fn parse(written: &str) -> Result<Self, UnknownFailOn> {
        let found = Self::all()
            .into_iter()
            .find(|choice| choice.word().eq_ignore_ascii_case(written.trim()));
        found.ok_or_else(|| UnknownFailOn {
            written: written.to_owned(),
        })
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ScanMode {
    /// Call no tool
    Passive,
    /// Also call tools that only read
    Active,
    /// Add the penetration checks, and the allowed tools that write
    Aggressive,
}

impl ScanMode {
    pub fn word(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Default)]
pub struct ProbeFlags {
    pub fail_on: Vec<FailOn>,
    pub checks: Vec<&'static str>,
    pub tools: ToolNames,
    pub waivers: Vec<Waiver>,
    pub excluded_tools: ToolNames,
    pub mode: Option<ScanMode>,
    pub protocol_version: Option<Revisions>,
    pub acknowledges_risk: bool,
}

impl ProbeFlags {
    pub fn selects(&self, id: &str) -> bool {
        self.checks.is_empty() || self.checks.contains(&id)
    }

    pub fn fail_level(&self) -> Option<FailLevel> {
        self.fail_on.iter().rev().find_map(|choice| match choice {
            FailOn::Level(level) => Some(*level),
            _ => None,
        })
    }

    pub fn fail_severity(&self) -> Option<Severity> {
        self.fail_on.iter().rev().find_map(|choice| match choice {
            FailOn::Severity(severity) => Some(*severity),
            _ => None,
        })
    }

    pub fn waiver<'a>(&'a self, of_case: &'a [Waiver], id: &str, tool: Option<&str>) -> Option<&'a Waiver> {
        self.waivers
            .iter()
            .chain(of_case)
            .find(|waiver| waiver.covers(id, tool))
    }
}
