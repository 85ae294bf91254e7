//! The result of one case with one model, and how its trials decide it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Cause, CauseKind, Probed, Status, Trial};
use crate::util::statistics::Share;
use crate::util::text;

/// The largest k for which pass@k and pass^k are stored.
const MAX_K: usize = 100;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, remote = "Self")]
pub struct CaseResult {
    pub suite_id: String,
    pub test_id: String,
    pub model: Option<String>,
    pub status: Status,
    pub success: bool,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    pub execution_time: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Map<String, Value>>,
    /// Its place among the run's results.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<usize>,
    /// Where the case is in its suite's file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// A hash of the case as it was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definition: Option<String>,
    pub replayed: bool,
    /// Some trials passed and some failed, or one needed a retry.
    pub flaky: bool,
    /// For a skipped result: whether the run stopped before a trial had its verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_off: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known_failure: Option<String>,
    /// The crash or time-out that `known_failure` names as its cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known_cause: Option<CauseKind>,
    /// The command that runs this case alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rerun: Option<String>,
    /// How many trials it should have, if more than one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planned_trials: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_pass_rate: Option<f64>,
    #[serde(flatten)]
    pub statistics: TrialStatistics,
    #[serde(flatten)]
    pub probed: Probed,
    pub trials: Vec<Trial>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub error: usize,
    pub skipped: usize,
}

impl Tally {
    pub fn count(&mut self, status: Status) {
        match status {
            Status::Passed => self.passed += 1,
            Status::Failed => self.failed += 1,
            Status::Error => self.error += 1,
            Status::Skipped => self.skipped += 1,
        }
    }

    /// The passes among the trials that had a verdict.
    pub fn share(self) -> Share {
        Share::new(self.passed, self.passed + self.failed)
    }
}

/// The rates leave out trials without a verdict. The lists are for k = 1, 2 and so on.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TrialStatistics {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial_counts: Option<Tally>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pass_rate: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pass_rate_interval: Option<[f64; 2]>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pass_at_k: Vec<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pass_hat_k: Vec<f64>,
}

impl TrialStatistics {
    fn of(tally: Tally) -> Self {
        let share = tally.share();
        let for_each_k =
            |chance: fn(Share, usize) -> f64| (1..=share.of.min(MAX_K)).map(|k| chance(share, k)).collect();
        Self {
            trial_counts: Some(tally),
            pass_rate: share.rate(),
            pass_rate_interval: share.interval(),
            pass_at_k: for_each_k(Share::any_of),
            pass_hat_k: for_each_k(Share::all_of),
        }
    }
}

impl CaseResult {
    /// Whether it lacks a verdict because the run stopped early, and not because the suite skips it.
    pub fn was_cut_off(&self) -> bool {
        self.status == Status::Skipped && self.cut_off == Some(true)
    }

    /// Whether it lacks a verdict because a recording no longer fits.
    pub fn is_stale(&self) -> bool {
        self.status == Status::Error && self.trials.iter().any(|trial| trial.stale)
    }

    pub fn planned(&self) -> usize {
        self.planned_trials.unwrap_or(1)
    }

    /// How many of its trials have to pass.
    pub fn needed(&self) -> usize {
        // The small amount taken off keeps 0.7 times 10 from rounding up to 8.
        let exact = self.min_pass_rate.unwrap_or(1.0) * self.planned() as f64 - 1e-9;
        (exact.ceil() as usize).clamp(1, self.planned().max(1))
    }

    pub fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        for trial in &self.trials {
            tally.count(trial.status);
        }
        tally
    }

    /// How many attempts the simulated user spoilt.
    pub fn discards(&self) -> usize {
        self.trials.iter().map(Trial::discards).sum()
    }

    /// A crash or time-out of the server that `known_failure` does not name, and so does not excuse.
    pub fn unknown_breakdown(&self) -> Option<CauseKind> {
        let failures = self.trials.iter().flat_map(|trial| &trial.failures);
        failures
            .filter_map(|failure| failure.cause_kind)
            .find(|kind| kind.is_breakdown() && Some(*kind) != self.known_cause)
    }

    /// One result with the trials of all these parts of it.
    pub fn joined(mut parts: Vec<Self>) -> Self {
        if parts.len() <= 1 {
            return parts.pop().unwrap_or_default();
        }
        parts.sort_by_key(|part| part.trials.first().map(|trial| trial.number));
        // A case has one list of checks, which is that of its worst trial.
        let worst = (0..parts.len()).min_by_key(|index| parts[*index].rank()).unwrap_or(0);
        let mut trials: Vec<Trial> = parts
            .iter_mut()
            .flat_map(|part| std::mem::take(&mut part.trials))
            .collect();
        trials.sort_by_key(|trial| trial.number);
        let mut whole = Self {
            trials,
            execution_time: parts.iter().map(|part| part.execution_time).sum(),
            flaky: parts.iter().any(|part| part.flaky),
            replayed: parts.iter().any(|part| part.replayed),
            cut_off: parts.iter().filter_map(|part| part.cut_off).max(),
            rerun: parts.iter().find_map(|part| part.rerun.clone()),
            model: parts.iter().find_map(|part| part.model.clone()),
            ..parts.swap_remove(worst)
        };
        whole.settle();
        if !matches!(whole.status, Status::Failed | Status::Error) {
            whole.rerun = None;
        }
        whole
    }

    /// Sorts a result with a failure first, then one with an error, and then one with a pass.
    fn rank(&self) -> [bool; 3] {
        let tally = self.tally();
        [tally.failed == 0, tally.error == 0, tally.passed == 0]
    }

    /// A part for each trial. The case's checks go with the first that had the case's status.
    pub fn parts(mut self) -> Vec<Self> {
        if self.trials.len() <= 1 {
            return vec![self];
        }
        let mut parts = Vec::new();
        for trial in std::mem::take(&mut self.trials) {
            let mut part = self.without_trials();
            part.execution_time = trial.execution_time;
            part.flaky = false;
            if trial.status != Status::Skipped {
                part.cut_off = None;
            }
            if trial.status == self.status {
                part.probed = std::mem::take(&mut self.probed);
            }
            part.trials.push(trial);
            part.settle();
            parts.push(part);
        }
        parts
    }

    fn without_trials(&self) -> Self {
        Self {
            suite_id: self.suite_id.clone(),
            test_id: self.test_id.clone(),
            model: self.model.clone(),
            description: self.description.clone(),
            tags: self.tags.clone(),
            metadata: self.metadata.clone(),
            definition: self.definition.clone(),
            known_failure: self.known_failure.clone(),
            rerun: self.rerun.clone(),
            message: String::new(),
            cause: None,
            statistics: TrialStatistics::default(),
            probed: Probed::default(),
            trials: Vec::new(),
            ..*self
        }
    }

    /// A verdict holds only if it would whatever the trials without one had shown.
    fn status_of_trials(&self, tally: Tally) -> Status {
        if tally.passed >= self.needed() {
            Status::Passed
        } else if tally.failed + self.needed() > self.planned() {
            Status::Failed
        } else if tally.error > 0 {
            Status::Error
        } else {
            Status::Skipped
        }
    }

    /// The trial that speaks for the case: the first with its status and the most common cause.
    pub fn representative(&self, status: Status) -> Option<&Trial> {
        let cause_of = |trial: &Trial| trial.cause.as_ref().map(|cause| cause.kind);
        let has_opinion = |trial: &Trial| trial.cause.as_ref().is_some_and(|cause| cause.model_opinion.is_some());
        let mut counts = BTreeMap::new();
        for trial in &self.trials {
            *counts.entry(cause_of(trial)).or_insert(0) += 1;
        }
        // `max_by_key` takes the last of equals.
        let last_to_first = self.trials.iter().rev();
        last_to_first.max_by_key(|trial| (trial.status == status, counts[&cause_of(trial)], has_opinion(trial)))
    }

    fn message_for(&self, tally: Tally, status: Status, trial: &Trial) -> String {
        let message = &trial.message;
        if self.planned() == 1 {
            return message.clone();
        }
        let mut count = format!("{} of {} passed", tally.passed, text::count(self.planned(), "trial"));
        if tally.error > 0 {
            count += &format!(", {} with no verdict", tally.error);
        }
        match status {
            Status::Passed => format!("{count}; {message}"),
            Status::Skipped if trial.status != status => format!("{count}; the others have not run"),
            Status::Skipped => format!("{message}\n{count}"),
            Status::Failed | Status::Error => {
                format!(
                    "{message}\nthat was trial {}; {count}, and it takes {}",
                    trial.number,
                    self.needed()
                )
            }
        }
    }

    /// Derives the verdict from the trials.
    pub fn settle(&mut self) {
        let tally = self.tally();
        let status = self.status_of_trials(tally);
        let Some(trial) = self.representative(status) else {
            return;
        };
        let cause = if status == Status::Failed {
            trial.cause.clone()
        } else {
            None
        };
        self.message = self.message_for(tally, status, trial);
        if self.discards() > 0 {
            let attempts = text::count(self.discards(), "attempt");
            self.message += &format!("; {attempts} discarded, as the simulated user erred");
        }
        self.cause = cause;
        self.status = status;
        self.apply_known_failure();
        self.success = self.status == Status::Passed;
        self.flaky |= tally.passed > 0 && tally.failed > 0;
        if self.planned() > 1 {
            self.statistics = TrialStatistics::of(tally);
        }
    }

    fn apply_known_failure(&mut self) {
        let Some(reason) = &self.known_failure else { return };
        if self.status == Status::Failed
            && let Some(kind) = self.unknown_breakdown()
        {
            self.message += &format!(
                "\n`known_failure` does not cover a {}; if that is the known fault, write `known_failure: {}`",
                kind.words(),
                json!({"reason": reason, "cause": kind})
            );
            return;
        }
        match self.status {
            // The mark excuses the case, but not what it left behind.
            Status::Failed if self.trials.iter().any(|trial| trial.failed_teardown().is_some()) => {
                self.status = Status::Error;
            }
            Status::Failed => {
                self.status = Status::Skipped;
                self.message = format!("known failure: {reason}\n{}", self.message);
            }
            Status::Passed => {
                self.trials[0].warn(format!(
                    "`{}` passes now; remove its `known_failure` ({reason})",
                    self.test_id
                ));
                self.message = format!("passes now, though marked as a known failure; {}", self.message);
            }
            Status::Error | Status::Skipped => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Status::{Error, Failed, Passed, Skipped};
    use super::*;

    fn settled(planned: usize, min_pass_rate: f64, statuses: &[Status]) -> CaseResult {
        let trials = statuses.iter().zip(1..).map(|(&status, number)| Trial {
            status,
            number,
            ..Trial::default()
        });
        let mut result = CaseResult {
            planned_trials: Some(planned),
            min_pass_rate: Some(min_pass_rate),
            trials: trials.collect(),
            ..CaseResult::default()
        };
        result.settle();
        result
    }

    #[test]
    fn a_verdict_needs_enough_trials_to_be_certain() {
        assert_eq!(settled(3, 0.6, &[Passed, Error, Passed]).status, Passed);
        assert_eq!(settled(3, 0.6, &[Failed, Failed]).status, Failed);
        assert_eq!(settled(3, 0.6, &[Passed, Failed, Error]).status, Error);
        assert_eq!(settled(3, 0.6, &[Passed, Failed]).status, Skipped);
    }

    #[test]
    fn a_rate_that_is_met_exactly_is_met() {
        assert_eq!(settled(100, 0.07, &[]).needed(), 7);
    }

    #[test]
    fn parts_join_to_the_same_verdict_in_any_order() {
        let whole = || settled(3, 1.0, &[Passed, Failed, Passed]);
        let mut parts = whole().parts();
        parts.reverse();
        let joined = CaseResult::joined(parts);
        assert_eq!(joined.status, Failed);
        assert_eq!(joined.message, whole().message);
        assert!(joined.flaky);
    }
}
