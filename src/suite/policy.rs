//! Which of a server's tools a model may see and call.

use serde_json::Value;

use super::file::{Field, Fields};
use crate::expect::{ToolNames, UnmatchedName};
use crate::mcp::{Tool, effect};
use crate::record::{Basis, Classification, Effect, ToolPolicyDescription};
use crate::util::UserError;

#[derive(Default)]
pub struct ToolPolicy {
    pub allow: ToolNames,
    pub deny: ToolNames,
    /// Tools that only read but do not say so.
    pub read_only: ToolNames,
    pub writes: ToolNames,
    pub destructive: ToolNames,
    pub include: ToolNames,
    pub exclude: ToolNames,
}

impl ToolPolicy {
    pub(super) fn read(field: Field) -> Self {
        let names = |fields: &mut Fields, key| {
            fields
                .list(key, |name| name.parsed(ToolNames::parse))
                .into_iter()
                .collect()
        };
        field.object("`tools`", |fields| Self {
            allow: names(fields, "allow"),
            deny: names(fields, "deny"),
            read_only: names(fields, "read_only"),
            writes: names(fields, "writes"),
            destructive: names(fields, "destructive"),
            include: names(fields, "include"),
            exclude: names(fields, "exclude"),
        })
    }

    pub(super) fn describe(&self) -> ToolPolicyDescription {
        let written = |names: &ToolNames| names.written().map(str::to_owned).collect();
        ToolPolicyDescription {
            allow: written(&self.allow),
            deny: written(&self.deny),
            read_only: written(&self.read_only),
            writes: written(&self.writes),
            destructive: written(&self.destructive),
            include: written(&self.include),
            exclude: written(&self.exclude),
        }
    }

    pub fn shows(&self, tool: &Tool) -> bool {
        let is_included = self.include.is_empty() || self.include.includes(&tool.name);
        is_included && !self.exclude.includes(&tool.name) && tool.is_for_models()
    }

    /// Refuses a call that the user wrote, if the tool is denied.
    pub fn admits(&self, tool: &str) -> Result<(), DeniedTool> {
        if self.deny.includes(tool) {
            return Err(DeniedTool { tool: tool.to_owned() });
        }
        Ok(())
    }

    /// The worst that a call of this tool can do.
    pub fn classify(&self, tool: &Tool) -> Classification {
        self.stated_effect(tool).unwrap_or_else(|| effect::classify(tool, None))
    }

    pub fn classify_call(&self, tool: &Tool, arguments: &Value) -> Classification {
        self.stated_effect(tool)
            .unwrap_or_else(|| effect::classify(tool, Some(arguments)))
    }

    /// Where globs overlap, the more harmful class wins.
    fn stated_effect(&self, tool: &Tool) -> Option<Classification> {
        let classes = [
            (&self.destructive, Effect::Destroys),
            (&self.writes, Effect::Writes),
            (&self.read_only, Effect::Reads),
        ];
        let (_, effect) = classes.into_iter().find(|(names, _)| names.includes(&tool.name))?;
        Some(Classification::new(effect, Basis::ServerFile))
    }

    /// Whether the file or the tool's hints say so. A name that sounds harmless is not enough.
    pub fn only_reads(&self, tool: &Tool) -> bool {
        self.classify(tool).is_declared_reading()
    }

    /// Refuses a typo, which would leave the tool that was meant unguarded.
    pub fn check_names(&self, tools: &[Tool]) -> Result<(), IdleGuard> {
        match self
            .idle_guards(tools)
            .into_iter()
            .find(|guard| guard.name.near_miss.is_some())
        {
            Some(typo) => Err(typo),
            None => Ok(()),
        }
    }

    /// The entries that match no tool. One that is no typo may be for another version or identity.
    pub fn idle_guards(&self, tools: &[Tool]) -> Vec<IdleGuard> {
        let listed: Vec<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
        let lists = [
            ("`tools.allow`", &self.allow),
            ("`tools.deny`", &self.deny),
            ("`tools.read_only`", &self.read_only),
            ("`tools.writes`", &self.writes),
            ("`tools.destructive`", &self.destructive),
            ("`tools.include`", &self.include),
            ("`tools.exclude`", &self.exclude),
        ];
        let mut idle = Vec::new();
        for (guard, names) in lists {
            idle.extend(
                names
                    .unmatched(&listed)
                    .into_iter()
                    .map(|name| IdleGuard { guard, name }),
            );
        }
        idle
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("`{tool}` was not called: it is in the server's `tools.deny`")]
pub struct DeniedTool {
    pub tool: String,
}

impl UserError for DeniedTool {}

/// A key or a flag that names a tool which the server does not list.
#[derive(Debug, thiserror::Error)]
#[error("{guard} names `{}`, which the server does not list; {}", name.written, name.advice)]
pub struct IdleGuard {
    pub guard: &'static str,
    pub name: UnmatchedName,
}

impl UserError for IdleGuard {}

impl IdleGuard {
    /// A flag is typed for this very server, so each of its names has to match.
    pub fn check_flag(flag: &'static str, names: &ToolNames, listed: &[&str]) -> Result<(), Self> {
        match names.unmatched(listed).into_iter().next() {
            Some(name) => Err(Self { guard: flag, name }),
            None => Ok(()),
        }
    }
}
