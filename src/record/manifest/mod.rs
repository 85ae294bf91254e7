//! Everything that decides a run's verdicts, so that two runs can be held against each other.

mod contents;
mod difference;

pub use contents::{
    AgentProgram, CaseManifest, Digest, RoleManifest, RunManifest, ServerManifest, SuiteManifest, ToolCatalogue,
};
pub use difference::{Differences, ManifestDifference, ManifestItem, ModelSetting};
