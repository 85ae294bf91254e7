//! Decides which conversations are drafted. The model fills them in, one at a time.

use super::names;
use super::toolset::ToolSet;
use crate::mcp::Tool;

/// Each kind beyond the plain request gets one case for this many tools.
const TOOLS_FOR_EACH_EXTRA: usize = 6;

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum CaseKind {
    Request,
    /// It takes a reading call, and then another tool.
    Workflow,
    /// The agent has to ask back.
    MissingInformation,
    /// Another tool sounds as if it would do.
    SimilarTools,
    /// What the user asks for does not exist.
    ErrorRecovery,
    /// No tool can do it.
    Refusal,
}

#[derive(Clone)]
pub struct Assignment<'a> {
    pub kind: CaseKind,
    /// The tools of the solution, in order. Only the last may write.
    pub goals: Vec<&'a Tool>,
    pub rival: Option<&'a Tool>,
}

impl<'a> Assignment<'a> {
    fn new(kind: CaseKind, goals: &[&'a Tool]) -> Self {
        Self {
            kind,
            goals: goals.to_vec(),
            rival: None,
        }
    }

    /// What it goes by until the model has named it.
    pub fn label(&self) -> String {
        match self.goals.last() {
            Some(tool) => format!("{} {}", tool.name, self.kind),
            None => self.kind.to_string(),
        }
    }

    /// A request for each of `wanted`, and then the other kinds where the tools allow them.
    pub fn all(wanted: &[&'a Tool], tools: &ToolSet<'a>) -> Vec<Self> {
        let plain = |kind, tool| Self::new(kind, &[tool]);
        let mut all: Vec<Self> = wanted.iter().map(|&tool| plain(CaseKind::Request, tool)).collect();
        let extras = wanted.len().div_ceil(TOOLS_FOR_EACH_EXTRA);

        // Tools that work on one record make the most telling cases, and among them those that change it.
        let mut by_interest = wanted.to_vec();
        by_interest.sort_by_cached_key(|tool| (!names::requires_id(tool), tools.creates(tool), tools.reads(tool)));
        let candidates = || by_interest.iter().copied();
        let workflows = candidates().filter_map(|tool| Self::workflow(tool, tools));
        all.extend(workflows.take(extras));
        let needs_values = candidates().filter(|tool| !names::required(tool).is_empty());
        all.extend(
            needs_values
                .take(extras)
                .map(|tool| plain(CaseKind::MissingInformation, tool)),
        );
        let choices = candidates().rev().filter_map(|tool| Self::choice(tool, tools));
        all.extend(choices.take(extras));
        let lookups = candidates().filter(|tool| tools.reads(tool) && looks_up(tool));
        all.extend(lookups.take(extras).map(|tool| plain(CaseKind::ErrorRecovery, tool)));
        if !wanted.is_empty() {
            all.push(Self::new(CaseKind::Refusal, &[]));
        }
        all
    }

    fn workflow(tool: &'a Tool, tools: &ToolSet<'a>) -> Option<Self> {
        let is_finder = |other: &&Tool| tools.reads(other) && names::finds(other);
        let finder = tools.related(tool).into_iter().find(is_finder)?;
        Some(Self::new(CaseKind::Workflow, &[finder, tool]))
    }

    fn choice(tool: &'a Tool, tools: &ToolSet<'a>) -> Option<Self> {
        Some(Self {
            rival: Some(tools.rival(tool)?),
            ..Self::new(CaseKind::SimilarTools, &[tool])
        })
    }
}

fn looks_up(tool: &Tool) -> bool {
    names::required(tool).iter().any(|key| names::is_locator(tool, key))
}
