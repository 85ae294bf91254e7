//! Checks whose failure the user has accepted, with a reason.

use super::file::{Field, Fields, Problem};
use crate::catalogue::{self, CheckKind, UnknownCheck};
use crate::expect::{InvalidGlob, ToolNames};
use crate::util::text;

#[derive(Clone)]
pub struct Waiver {
    pub id: &'static str,
    /// Empty for every tool.
    pub tools: ToolNames,
    pub reason: String,
}

#[derive(Debug, thiserror::Error)]
pub enum WaiverFlagError {
    #[error("write ID=REASON; a waiver needs its reason")]
    NoReason,
    #[error(transparent)]
    UnknownCheck(#[from] UnknownCheck),
    #[error("only a security check can be waived for one tool")]
    ToolOnComplianceCheck,
    #[error(transparent)]
    Tool(#[from] InvalidGlob),
}

impl Waiver {
    /// Reads `waivers`: a map from ids to reasons, or a list of `{id, reason, tool}`.
    pub(super) fn read_all(fields: &mut Fields, kind: CheckKind) -> Vec<Self> {
        let Some(field) = fields.get("waivers") else {
            return Vec::new();
        };
        if field.is_map() && !field.has("id") {
            field
                .entries()
                .into_iter()
                .filter_map(|(id, reason)| Self::read_short(&id, reason, kind))
                .collect()
        } else {
            field.each(|item| item.object("a waiver", |fields| Self::read_full(fields, kind)))
        }
    }

    fn read_short(id: &str, reason: Field, kind: CheckKind) -> Option<Self> {
        Some(Self {
            id: find_check(id, kind, reason)?,
            tools: ToolNames::default(),
            reason: reason.word()?,
        })
    }

    fn read_full(fields: &mut Fields, kind: CheckKind) -> Option<Self> {
        let id_field = fields.require("id");
        let reason = fields.require("reason").and_then(Field::word);
        let tools = match kind {
            CheckKind::Security => fields
                .list("tool", |name| name.parsed(ToolNames::parse))
                .into_iter()
                .collect(),
            CheckKind::Compliance => ToolNames::default(),
        };
        let id_field = id_field?;
        Some(Self {
            id: find_check(&id_field.word()?, kind, id_field)?,
            tools,
            reason: reason?,
        })
    }

    /// Parses the `ID=REASON` or `ID:TOOL=REASON` of a flag.
    pub fn parse_flag(written: &str) -> Result<Self, WaiverFlagError> {
        let (subject, reason) = written.split_once('=').ok_or(WaiverFlagError::NoReason)?;
        let reason = reason.trim().to_owned();
        if reason.is_empty() {
            return Err(WaiverFlagError::NoReason);
        }
        let Some((id, tool)) = subject.split_once(':') else {
            return Ok(Self {
                id: catalogue::find(subject)?.id,
                tools: ToolNames::default(),
                reason,
            });
        };
        let check = catalogue::find(id)?;
        if check.suite_type != CheckKind::Security {
            return Err(WaiverFlagError::ToolOnComplianceCheck);
        }
        Ok(Self {
            id: check.id,
            tools: ToolNames::parse(tool)?,
            reason,
        })
    }

    fn subject(&self) -> String {
        std::iter::once(self.id)
            .chain(self.tools.written())
            .collect::<Vec<_>>()
            .join(":")
    }

    pub fn as_flag(&self) -> String {
        format!("{}={}", self.subject(), self.reason)
    }

    pub fn covers(&self, id: &str, tool: Option<&str>) -> bool {
        self.id == id && (self.tools.is_empty() || tool.is_some_and(|tool| self.tools.includes(tool)))
    }

    pub fn needless(&self) -> String {
        format!(
            "the waiver of {} is no longer needed; remove it ({})",
            self.subject(),
            self.reason
        )
    }
}

/// The id as the catalogue spells it. A mistake is reported at `place`.
fn find_check(written: &str, kind: CheckKind, place: Field) -> Option<&'static str> {
    let help = match catalogue::find(written) {
        Ok(check) if check.suite_type == kind => return Some(check.id),
        Ok(check) => format!("it is a {} check", check.suite_type),
        Err(unknown) => unknown.to_string(),
    };
    place.complain(Problem::new(format!("there is no {kind} check `{}`", text::excerpt(written, 40))).help(help));
    None
}
