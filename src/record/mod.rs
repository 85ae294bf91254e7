//! What is stored, as plain types: runs, results, trials and calls. Fields may be added, but never renamed.

mod action;
mod case_result;
mod cause;
mod comparison;
mod criterion;
mod discard;
mod effect;
mod evaluation;
mod event;
mod failure;
mod hold;
mod manifest;
mod mcp_call;
mod migrate;
mod probed;
mod quote;
pub mod redaction;
mod revision;
mod role;
mod run;
mod server_and_suite;
mod stand_in;
mod status;
mod step;
mod tool_definition;
mod totals;
mod transport;
mod trial;
mod turn;
mod usage;
mod view;
mod wording;
mod wording_comparison;

pub use action::ActionKind;
pub use case_result::{CaseResult, Tally};
pub use cause::{Cause, CauseKind, Confusion, Missed, Opinion};
pub use comparison::{Change, Comparison, SetupChange, Side, ToolChange};
pub use criterion::{CriterionKind, SuccessCriterion};
pub use discard::{Discarded, UserFault, UserFaultKind};
pub use effect::{Basis, Classification, Effect};
pub use evaluation::{Criterion, Evaluation, Rejected, Verdict, Vote};
pub use event::{Emit, Event};
pub use failure::{Failure, FailureOrigin, Outage};
pub use hold::{Hold, HoldReason};
pub use manifest::{
    AgentProgram, CaseManifest, Differences, Digest, ManifestItem, ModelSetting, RoleManifest, RunManifest,
    ServerManifest, SuiteManifest, ToolCatalogue,
};
pub use mcp_call::McpCall;
pub use probed::{
    CheckResult, CheckStatus, Confidence, Direction, Finding, ProbeReport, Probed, Proof, RevisionResult, Severity,
    Shown, Unprobed, tally,
};
pub use quote::{Quote, QuotePlace, QuoteSpeaker};
pub use revision::Revision;
pub use role::{Role, Roles};
pub use run::{CaseId, FORMAT_VERSION, Run, RunState, Shard, StoredRun};
pub use server_and_suite::{
    ConnectedServer, RunSuites, ServerDescription, SuiteDescription, ToolList, ToolPolicyDescription,
};
pub use stand_in::StandIn;
pub use status::Status;
pub use step::{Check, Phase, Raw, StepRecord};
pub use tool_definition::ToolDefinition;
pub use totals::{ModelSummary, Summary, ToolUse, Totals, estimated_tokens};
pub use transport::Transport;
pub use trial::Trial;
pub use turn::{ServerMessage, Speaker, StopReason, ToolCall, Turn};
pub use usage::{ModelRequestRecord, Usage};
pub use view::{View, readable, readable_lines};
pub use wording::{NamedWording, OWN_WORDING, TextChange, TextPlace, ToolWording, Wording};
pub use wording_comparison::{MovedCase, WordingComparison, WordingSide, WordingVerdict};
