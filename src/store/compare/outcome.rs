//! What a comparison needs of a result.

use super::signature::FailureSignature;
use crate::record::{CaseResult, Role, Side, Status, Tally, Trial};
use crate::suite::MAX_TRIALS;
use crate::util::{secrets, text};

pub struct CaseOutcome {
    pub(super) position: Option<usize>,
    pub(super) suite_id: String,
    pub(super) test_id: String,
    pub(super) model: Option<String>,
    /// A live model took part, so one trial is an anecdote.
    pub(super) is_stochastic: bool,
    /// The same replies passed when they were recorded, and fail now.
    pub(super) broke_since_recording: bool,
    pub(super) status: Status,
    pub(super) tally: Tally,
    pub(super) was_cut_off: bool,
    /// The start of its message, unless it passed.
    pub(super) message: String,
    /// That of its first failed trial.
    pub(super) first_failure: String,
    /// One for each planned trial, in order.
    pub(super) trials: Vec<TrialOutcome>,
    definition: Option<String>,
    failures: Vec<FailureSignature>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct TrialOutcome {
    /// `None` without a verdict.
    pub passed: Option<bool>,
    pub agent_tokens: Option<u64>,
}

impl TrialOutcome {
    fn all_of(result: &CaseResult) -> Vec<Self> {
        let mut all = vec![Self::default(); result.planned().min(MAX_TRIALS)];
        for trial in &result.trials {
            if let Some(outcome) = all.get_mut(trial.number.saturating_sub(1)) {
                *outcome = Self::of(trial);
            }
        }
        all
    }

    fn of(trial: &Trial) -> Self {
        Self {
            passed: match trial.status {
                Status::Passed => Some(true),
                Status::Failed => Some(false),
                Status::Error | Status::Skipped => None,
            },
            agent_tokens: trial.usage.get(&Role::Agent).and_then(|usage| usage.tokens()),
        }
    }
}

impl CaseOutcome {
    pub fn of(result: &CaseResult) -> Self {
        let first_line = result.message.lines().next().unwrap_or_default();
        let failed_trial = result.trials.iter().find(|trial| trial.status == Status::Failed);
        let first_failure = failed_trial.and_then(|trial| trial.message.lines().next());
        Self {
            first_failure: text::excerpt(first_failure.unwrap_or_default(), 300),
            trials: TrialOutcome::all_of(result),
            position: result.position,
            suite_id: secrets::redact_id(&result.suite_id).into_owned(),
            test_id: secrets::redact_id(&result.test_id).into_owned(),
            model: result.model.clone(),
            is_stochastic: result.model.is_some() && !result.replayed,
            broke_since_recording: result
                .trials
                .iter()
                .any(|trial| trial.replays_a_pass && trial.status == Status::Failed),
            status: result.status,
            tally: result.tally(),
            was_cut_off: result.was_cut_off(),
            message: if result.success {
                String::new()
            } else {
                text::excerpt(first_line, 300)
            },
            definition: result.definition.clone(),
            failures: FailureSignature::all_of(result),
        }
    }

    /// Whether each trial passed, if it has a verdict.
    pub fn passes(&self) -> Vec<Option<bool>> {
        self.trials.iter().map(|trial| trial.passed).collect()
    }

    pub(super) fn has_verdict(&self) -> bool {
        self.status != Status::Skipped && self.tally.share().of > 0
    }

    /// Whether it passed with no live model, so that chance had no part in it.
    pub(super) fn is_certain_pass(&self) -> bool {
        self.status == Status::Passed && self.has_verdict() && !self.is_stochastic
    }

    /// Whether this is the same case as `later`, and failed in every way in which that does.
    pub(super) fn forgives(&self, later: &Self) -> bool {
        let is_same_case = self.test_id == later.test_id && self.suite_id == later.suite_id;
        is_same_case && self.status == Status::Failed && later.failures_since(self).is_empty()
    }

    pub(super) fn is_edited_since(&self, earlier: &Self) -> bool {
        self.definition.is_some() && earlier.definition.is_some() && self.definition != earlier.definition
    }

    /// Its failures that the earlier result does not have.
    pub(super) fn failures_since(&self, earlier: &Self) -> Vec<&FailureSignature> {
        let is_edited = self.is_edited_since(earlier);
        let is_known = |failure: &FailureSignature| {
            earlier
                .failures
                .iter()
                .any(|known| failure.is_same_as(known, is_edited))
        };
        self.failures.iter().filter(|failure| !is_known(failure)).collect()
    }

    pub(super) fn side(&self) -> Side {
        Side {
            status: self.status,
            trials: self.tally,
        }
    }
}
