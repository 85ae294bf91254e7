//! What happened in one trial.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cause::{Cause, Confusion, Missed};
use super::criterion::SuccessCriterion;
use super::discard::{Discarded, UserFault};
use super::hold::Hold;
use super::probed::Probed;
use super::stand_in::StandIn;
use super::tool_definition::ToolDefinition;
use super::turn::{StopReason, ToolCall, Turn};
use super::{
    Check, Evaluation, Failure, FailureOrigin, ModelRequestRecord, Phase, ProbeReport, Role, Status, StepRecord, Usage,
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trial {
    /// From 1; 0 in a run from before there were several.
    #[serde(skip_serializing_if = "is_zero")]
    pub number: usize,
    /// Present if no real agent played it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stand_in: Option<StandIn>,
    pub status: Status,
    pub message: String,
    pub execution_time: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<jiff::Timestamp>,
    /// The trace whose context the server was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<Turn>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion_reason: Option<StopReason>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepRecord>,
    /// The checks on the conversation that need no model.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assertions: Vec<Check>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub success_criteria: Vec<SuccessCriterion>,
    /// What only the simulated user knew, for the judge.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub user_facts: String,
    /// Of the tools that the agent called, for the judge.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_definitions: Vec<ToolDefinition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evaluation: Option<Evaluation>,
    /// A check without a model did not hold, so its `success_criteria` have no verdict.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub judge_not_asked: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub models: BTreeMap<Role, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub usage: BTreeMap<Role, Usage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub model_requests: Vec<ModelRequestRecord>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The errors of the attempts before this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_errors: Vec<String>,
    /// The attempts before this one in which the simulated user erred.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub discarded: Vec<Discarded>,
    /// It erred in this attempt too, which therefore has no verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_fault: Option<UserFault>,
    /// The numbers of the turns that open with a `user_follow_up`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub follow_up_turns: Vec<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub confusions: Vec<Confusion>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missed: Vec<Missed>,
    /// Its recording no longer fits, so it has no verdict. `message` says what changed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
    /// It replayed a trial that had passed, so chance has no part in a failure.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replays_a_pass: bool,
    /// Its recording was stale, so live models played it and made a new one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub recorded_again: bool,
    /// What the agent did that a check rules out. No further turn could have made it good.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missteps: Vec<Cause>,
    /// The tools whose refusal the case expects or allows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowed_refusals: Vec<String>,
    /// A name in the case that is almost surely a typo of one that the server has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub misspelling: Option<String>,
    /// All that went wrong, from which `status`, `message` and `cause` are decided.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
    /// A conversation's saved values, with which edited criteria can be filled in later.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub values: Value,
    /// Stored with the case, not with the trial.
    #[serde(skip)]
    pub probed: Option<Probed>,
}

impl Trial {
    /// A span goes by its start, so that its id need not be stored.
    pub fn span_id(trace_id: &str, start: jiff::Timestamp) -> String {
        let (whole, nanoseconds) = (format!("{trace_id}{start}"), start.subsec_nanosecond());
        format!("{}{nanoseconds:08x}", crate::util::text::short_hash(&whole))
    }

    /// The W3C trace context of a request that starts then, if the trial is traced.
    pub fn traceparent(&self, start: Option<jiff::Timestamp>) -> Option<String> {
        self.trace_id
            .as_ref()
            .zip(start)
            .map(|(trace_id, start)| format!("00-{trace_id}-{}-01", Self::span_id(trace_id, start)))
    }

    pub fn calls(&self) -> impl DoubleEndedIterator<Item = &ToolCall> {
        self.turns.iter().flat_map(|turn| &turn.tool_calls)
    }

    /// The judge's verdicts, if they had a part in the trial's own.
    pub fn deciding_evaluation(&self) -> Option<&Evaluation> {
        self.evaluation.as_ref().filter(|evaluation| !evaluation.advisory)
    }

    /// Whether its conversation came to an end, and then failed a check that needs no judge.
    pub fn failed_before_judge(&self) -> bool {
        self.status == Status::Failed && !self.success_criteria.is_empty() && self.deciding_evaluation().is_none()
    }

    pub fn note_tool(&mut self, tool: ToolDefinition) {
        if !self.tool_definitions.contains(&tool) {
            self.tool_definitions.push(tool);
        }
    }

    /// How many of its attempts the simulated user spoilt.
    pub fn discards(&self) -> usize {
        self.discarded.len() + usize::from(self.user_fault.is_some())
    }

    /// The calls that were held back, each with its tool.
    pub fn holds(&self) -> impl Iterator<Item = (&str, Hold)> {
        self.calls()
            .filter_map(|call| Some((call.tool_name.as_str(), call.held_back?)))
    }

    /// Whether it would have passed but for its teardown.
    pub fn only_teardown_failed(&self) -> bool {
        !self.failures.is_empty()
            && self
                .failures
                .iter()
                .all(|failure| failure.origin == FailureOrigin::Teardown)
    }

    pub fn add_report(&mut self, report: ProbeReport) {
        self.probed = report.probed;
        self.message = report.message;
        for warning in report.warnings {
            self.warn(warning);
        }
    }

    /// The first failure of its teardown.
    pub fn failed_teardown(&self) -> Option<&StepRecord> {
        self.steps
            .iter()
            .find(|step| step.phase == Phase::Teardown && matches!(step.status, Status::Failed | Status::Error))
    }

    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}
