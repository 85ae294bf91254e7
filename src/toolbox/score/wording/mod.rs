//! Wording that is likely to mislead an agent. The rules read English and can err, so they cost no points.

mod overlap;
mod units;

use serde::Serialize;

use crate::mcp::Tool;

#[derive(Serialize)]
pub struct WordingAdvice {
    /// Pairs of tools whose descriptions do not tell them apart.
    pub overlapping_tools: Vec<[String; 2]>,
    /// As `TOOL.ARGUMENT`.
    pub arguments_without_format: Vec<String>,
    pub arguments_without_unit: Vec<String>,
}

impl WordingAdvice {
    pub(super) fn of(tools: &[Tool]) -> Self {
        Self {
            overlapping_tools: overlap::pairs(tools),
            arguments_without_format: units::lacking(tools, &units::FORMAT),
            arguments_without_unit: units::lacking(tools, &units::UNIT),
        }
    }
}
