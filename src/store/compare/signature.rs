//! How a case failed, as facts that stay the same from run to run. Messages hold ids and timings, so none is read.

use std::fmt;

use crate::record::{CaseResult, CauseKind, Check, CheckStatus, Phase, Status, StepRecord, StopReason, Trial, Verdict};
use crate::util::secrets;

/// One thing that went wrong.
#[derive(Clone, PartialEq)]
pub enum FailureSignature {
    /// A compliance or security check, and the revision or tool for which it failed.
    Check {
        id: String,
        within: Option<String>,
    },
    /// A failure of the server, and the tool that the agent was calling if it ended the conversation.
    Server {
        cause: CauseKind,
        tool: Option<String>,
    },
    Step {
        phase: Phase,
        step: Item,
        outcome: StepOutcome,
    },
    /// An assertion on a step, or on the whole conversation.
    Assertion {
        step: Option<(Phase, Item)>,
        assertion: Item,
    },
    Criterion(Item),
    TooManyCalls,
    /// A failure of which only the cause is known.
    Other(Option<CauseKind>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum StepOutcome {
    NoResult,
    Result,
    /// With its JSON-RPC code, unless a tool reported it.
    Error(Option<i64>),
}

/// A step, an assertion or a criterion. Its text may hold values that differ between runs, and an edit may move it.
#[derive(Clone, PartialEq)]
pub struct Item {
    number: usize,
    text: String,
}

impl Item {
    fn new(number: usize, text: &str) -> Self {
        Self {
            number,
            text: text.to_owned(),
        }
    }

    fn of_step(step: &StepRecord) -> Self {
        Self::new(step.number, &step.step)
    }

    /// The earlier text has been stored, and so redacted.
    fn has_text_of(&self, earlier: &Self) -> bool {
        self.text == earlier.text || secrets::redact(&self.text) == earlier.text
    }

    fn is_same_step(&self, earlier: &Self, is_edited: bool) -> bool {
        if is_edited {
            self.has_text_of(earlier)
        } else {
            self.number == earlier.number
        }
    }

    /// Checks that mcp-t adds can move an assertion, so an equal text is always enough.
    fn is_same_check(&self, earlier: &Self, is_edited: bool) -> bool {
        self.has_text_of(earlier) || !is_edited && self.number == earlier.number
    }
}

impl FailureSignature {
    /// The failures of all of a case's trials.
    pub fn all_of(result: &CaseResult) -> Vec<Self> {
        let mut failures = of_checks(result);
        let has_failed_check = !failures.is_empty();
        for trial in result.trials.iter().filter(|trial| trial.status == Status::Failed) {
            let mut found = of_trial(trial);
            if found.is_empty() && !has_failed_check {
                found.push(Self::Other(trial.cause.as_ref().map(|cause| cause.kind)));
            }
            found.retain(|failure| !failures.contains(failure));
            failures.extend(found);
        }
        failures
    }

    /// `is_edited` says whether the case has been edited since the earlier run.
    pub fn is_same_as(&self, earlier: &Self, is_edited: bool) -> bool {
        match (self, earlier) {
            (
                Self::Step { phase, step, outcome },
                Self::Step {
                    phase: earlier_phase,
                    step: earlier_step,
                    outcome: earlier_outcome,
                },
            ) => phase == earlier_phase && outcome == earlier_outcome && step.is_same_step(earlier_step, is_edited),
            (
                Self::Assertion { step, assertion },
                Self::Assertion {
                    step: earlier_step,
                    assertion: earlier,
                },
            ) => {
                let is_same_step = match (step, earlier_step) {
                    (Some((phase, step)), Some((earlier_phase, earlier_step))) => {
                        phase == earlier_phase && step.is_same_step(earlier_step, is_edited)
                    }
                    (None, None) => true,
                    _ => false,
                };
                is_same_step && assertion.is_same_check(earlier, is_edited)
            }
            (Self::Criterion(criterion), Self::Criterion(earlier)) => criterion.is_same_check(earlier, is_edited),
            // An earlier mcp-t stored a refusal as a server error.
            (
                Self::Server {
                    cause: CauseKind::CallRefused,
                    ..
                },
                Self::Server {
                    cause: CauseKind::ServerError,
                    tool: None,
                },
            ) => true,
            _ => self == earlier,
        }
    }

    /// Whether it is the server's doing whatever a model did.
    pub fn is_certain(&self) -> bool {
        matches!(
            self,
            Self::Server {
                cause: CauseKind::ServerCrash | CauseKind::MissingTool,
                ..
            }
        )
    }
}

fn of_checks(result: &CaseResult) -> Vec<FailureSignature> {
    let mut failures = Vec::new();
    let has_several_revisions = result.probed.revisions.len() > 1;
    for check in result
        .probed
        .checks
        .iter()
        .filter(|check| check.status == CheckStatus::Failed)
    {
        let within = if has_several_revisions {
            check.protocol_version.clone()
        } else {
            None
        };
        failures.push(FailureSignature::Check {
            id: check.id.clone(),
            within,
        });
    }
    for finding in result
        .probed
        .findings
        .iter()
        .flatten()
        .filter(|finding| finding.status == CheckStatus::Failed)
    {
        let failure = FailureSignature::Check {
            id: finding.id.clone(),
            within: finding.tool.clone(),
        };
        if !failures.contains(&failure) {
            failures.push(failure);
        }
    }
    failures
}

fn of_trial(trial: &Trial) -> Vec<FailureSignature> {
    let mut failures = Vec::new();
    failures.extend(of_server(trial));
    if trial.completion_reason == Some(StopReason::ToolCallLimit) {
        failures.push(FailureSignature::TooManyCalls);
    }
    for step in trial
        .steps
        .iter()
        .filter(|step| matches!(step.status, Status::Failed | Status::Error))
    {
        failures.push(FailureSignature::Step {
            phase: step.phase,
            step: Item::of_step(step),
            outcome: outcome_of(step),
        });
        failures.extend(of_assertions(&step.assertions, Some(step)));
    }
    failures.extend(of_assertions(&trial.assertions, None));
    let criteria = trial
        .deciding_evaluation()
        .into_iter()
        .flat_map(|evaluation| &evaluation.criteria);
    for (criterion, number) in criteria.zip(1..) {
        if criterion.verdict == Verdict::Fail {
            failures.push(FailureSignature::Criterion(Item::new(number, &criterion.criterion)));
        }
    }
    failures
}

/// The other causes are guesses at why an agent missed a check, and vary while the same check fails.
fn of_server(trial: &Trial) -> Option<FailureSignature> {
    let cause = trial.cause.as_ref()?.kind;
    let is_servers_answer = matches!(
        cause,
        CauseKind::ServerError | CauseKind::CallRefused | CauseKind::MissingTool
    );
    if !is_servers_answer && !cause.is_breakdown() {
        return None;
    }
    let tool = match trial.completion_reason {
        Some(StopReason::ServerError) => trial.calls().next_back().map(|call| call.tool_name.clone()),
        _ => None,
    };
    Some(FailureSignature::Server { cause, tool })
}

fn outcome_of(step: &StepRecord) -> StepOutcome {
    if step.error.is_some() {
        StepOutcome::Error(step.error_code)
    } else if step.result.is_none() {
        StepOutcome::NoResult
    } else {
        StepOutcome::Result
    }
}

fn of_assertions(checks: &[Check], step: Option<&StepRecord>) -> Vec<FailureSignature> {
    let mut failures = Vec::new();
    for (check, number) in checks.iter().zip(1..) {
        if check.status == Status::Failed {
            failures.push(FailureSignature::Assertion {
                step: step.map(|step| (step.phase, Item::of_step(step))),
                assertion: Item::new(number, &check.assertion),
            });
        }
    }
    failures
}

impl fmt::Display for FailureSignature {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Check {
                id,
                within: Some(within),
            } => write!(out, "{id} ({within})"),
            Self::Check { id, within: None } => write!(out, "{id}"),
            Self::Server {
                cause,
                tool: Some(tool),
            } => write!(out, "{} in `{tool}`", cause.words()),
            Self::Server { cause, tool: None } | Self::Other(Some(cause)) => write!(out, "{}", cause.words()),
            Self::Step { phase, step, outcome } => {
                let how = match outcome {
                    StepOutcome::NoResult => "no result",
                    StepOutcome::Result => "a wrong result",
                    StepOutcome::Error(_) => "an error",
                };
                write!(out, "{how} at {} {}", phase.label(), step.number)
            }
            Self::Assertion { assertion, .. } => write!(out, "the assertion “{}”", assertion.text),
            Self::Criterion(criterion) => write!(out, "criterion {}", criterion.number),
            Self::TooManyCalls => write!(out, "`max_tool_calls`"),
            Self::Other(None) => write!(out, "an unknown cause"),
        }
    }
}
