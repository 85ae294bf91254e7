//! What compliance and security cases share: waivers, and the flags that narrow or sharpen them.

use super::Revisions;
use super::file::{Field, Fields, Problem};
use crate::catalogue;
use crate::expect::ToolNames;
use crate::record::Severity;

#[derive(Clone)]
pub struct Waiver {
    pub id: &'static str,
    /// Empty for every tool.
    pub tools: ToolNames,
    pub reason: String,
}

impl Waiver {
    /// Reads `waivers`: a map from ids to reasons, or a list of `{id, reason, tool}`.
    pub(super) fn read_all(fields: &mut Fields, suite_type: &str) -> Vec<Self> {
        let id = |field: Field, written: &str| {
            let problem = |help| {
                Problem::new(format!("there is no {suite_type} check `{}`", crate::util::text::excerpt(written, 40)))
                    .help(help)
            };
            let found = catalogue::find(written).and_then(|check| match check.suite_type == suite_type {
                true => Ok(check.id),
                false => Err(format!("it is a {} check", check.suite_type)),
            });
            found.map_err(|help| field.complain(problem(help))).ok()
        };
        let listed = |field: Field| {
            field.object("a waiver", |fields| {
                let (written, reason) = (fields.require("id"), fields.require("reason").and_then(Field::word));
                let tools = if suite_type == "security" {
                    fields.list("tool", |name| name.parsed(ToolNames::parse))
                } else {
                    Vec::new()
                };
                Some(Self { id: id(written?, &written?.word()?)?, tools: tools.into_iter().collect(), reason: reason? })
            })
        };
        let mapped = |(written, field): (String, Field)| {
            Some(Self { id: id(field, &written)?, tools: ToolNames::default(), reason: field.word()? })
        };
        match fields.get("waivers") {
            Some(field) if field.is_map() && !field.has("id") => {
                field.entries().into_iter().filter_map(mapped).collect()
            }
            field => field.map(|field| field.each(listed)).unwrap_or_default(),
        }
    }

    /// Parses the `ID=REASON` or `ID:TOOL=REASON` of a flag.
    pub fn parse_flag(written: &str) -> Result<Self, String> {
        let parts = written.split_once('=').filter(|(_, reason)| !reason.trim().is_empty());
        let (what, reason) = parts.ok_or("write ID=REASON; a waiver needs its reason")?;
        let (id, tool) = what.split_once(':').map_or((what, None), |(id, tool)| (id, Some(tool)));
        let check = catalogue::find(id)?;
        if tool.is_some() && check.suite_type != "security" {
            return Err("only a security check can be waived for one tool".to_owned());
        }
        Ok(Self {
            id: check.id,
            tools: tool.map(ToolNames::parse).transpose()?.unwrap_or_default(),
            reason: reason.trim().to_owned(),
        })
    }

    fn subject(&self) -> String {
        std::iter::once(self.id).chain(self.tools.written()).collect::<Vec<_>>().join(":")
    }

    pub fn as_flag(&self) -> String {
        format!("{}={}", self.subject(), self.reason)
    }

    pub fn covers(&self, id: &str, tool: Option<&str>) -> bool {
        self.id == id && (self.tools.is_empty() || tool.is_some_and(|tool| self.tools.includes(tool)))
    }

    pub fn needless(&self) -> String {
        format!("the waiver of {} is no longer needed; remove it ({})", self.subject(), self.reason)
    }
}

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

impl FailOn {
    fn all() -> impl Iterator<Item = Self> {
        [FailLevel::Must, FailLevel::Should]
            .map(Self::Level)
            .into_iter()
            .chain(Severity::ALL.map(Self::Severity))
            .chain([Self::Suspected])
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Level(level) => ["must", "should"][level as usize],
            Self::Severity(severity) => severity.word(),
            Self::Suspected => "suspected",
        }
    }

    pub fn parse(written: &str) -> Result<Self, String> {
        let found = Self::all().find(|choice| choice.word().eq_ignore_ascii_case(written.trim()));
        found.ok_or_else(|| crate::util::text::suggest(written, Self::all().map(Self::word)))
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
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
        ["passive", "active", "aggressive"][self as usize]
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
        self.fail_on.iter().rev().find_map(|choice| if let FailOn::Level(level) = choice { Some(*level) } else { None })
    }

    pub fn fail_severity(&self) -> Option<Severity> {
        self.fail_on
            .iter()
            .rev()
            .find_map(|choice| if let FailOn::Severity(severity) = choice { Some(*severity) } else { None })
    }

    pub fn waiver<'a>(&'a self, of_case: &'a [Waiver], id: &str, tool: Option<&str>) -> Option<&'a Waiver> {
        self.waivers.iter().chain(of_case).find(|waiver| waiver.covers(id, tool))
    }
}
