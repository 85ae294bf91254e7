//! The result of one case with one model, and how its trials decide it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Cause, Probed, Status, Trial};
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
    /// The command that runs this case alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rerun: Option<String>,
    /// Present where there are several.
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
        *[&mut self.passed, &mut self.failed, &mut self.error, &mut self.skipped][status as usize] += 1;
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

    pub fn planned(&self) -> usize {
        self.planned_trials.unwrap_or(1)
    }

    /// How many of its trials have to pass.
    pub fn needed(&self) -> usize {
        // 0.7 times 10 must not come to 8.
        ((self.min_pass_rate.unwrap_or(1.0) * self.planned() as f64 - 1e-9).ceil() as usize)
            .clamp(1, self.planned().max(1))
    }

    pub fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        self.trials.iter().for_each(|trial| tally.count(trial.status));
        tally
    }

    /// One entry with the trials of all these parts of it.
    pub fn joined(mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        parts.sort_by_key(|part| part.trials.first().map(|trial| trial.number));
        let tallies: Vec<Tally> = parts.iter().map(Self::tally).collect();
        let mut trials: Vec<Trial> = parts.iter_mut().flat_map(|part| std::mem::take(&mut part.trials)).collect();
        trials.sort_by_key(|trial| trial.number);
        let (execution_time, flaky) =
            (parts.iter().map(|part| part.execution_time).sum(), parts.iter().any(|part| part.flaky));
        let (rerun, model) =
            (parts.iter().find_map(|part| part.rerun.clone()), parts.iter().find_map(|part| part.model.clone()));
        let cut_off = parts.iter().filter_map(|part| part.cut_off).max();
        // A case has one list of checks, which is that of its worst trial.
        let worst = (0..parts.len()).min_by_key(|index| {
            [tallies[*index].failed, tallies[*index].error, tallies[*index].passed].map(|count| count == 0)
        });
        let mut whole = Self {
            trials,
            execution_time,
            flaky,
            cut_off,
            rerun,
            model,
            ..worst.map(|index| parts.swap_remove(index)).unwrap_or_default()
        };
        whole.settle();
        whole.rerun.take_if(|_| !matches!(whole.status, Status::Failed | Status::Error));
        whole
    }

    /// A part for each trial. The case's checks go with one that had the case's outcome.
    pub fn parts(mut self) -> Vec<Self> {
        if self.trials.len() <= 1 {
            return vec![self];
        }
        let (trials, mut probed, status) =
            (std::mem::take(&mut self.trials), Some(std::mem::take(&mut self.probed)), self.status);
        let part = |trial: Trial| {
            let probed = probed.take_if(|_| trial.status == status).unwrap_or_default();
            let mut part = Self {
                execution_time: trial.execution_time,
                flaky: false,
                cut_off: if trial.status == Status::Skipped { self.cut_off } else { None },
                probed,
                trials: vec![trial],
                ..self.without_trials()
            };
            part.settle();
            part
        };
        trials.into_iter().map(part).collect()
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
    fn gate(&self, tally: Tally) -> Status {
        match tally {
            _ if tally.passed >= self.needed() => Status::Passed,
            _ if tally.failed + self.needed() > self.planned() => Status::Failed,
            _ if tally.error > 0 => Status::Error,
            _ => Status::Skipped,
        }
    }

    /// The trial that speaks for the case: of several failures, one with the most common cause.
    fn lead(&self, status: Status) -> Option<&Trial> {
        let kind = |trial: &Trial| trial.cause.as_ref().map(|cause| cause.kind);
        let mut counts = std::collections::BTreeMap::new();
        self.trials.iter().for_each(|trial| *counts.entry(kind(trial)).or_insert(0) += 1);
        let has_opinion = |trial: &Trial| trial.cause.as_ref().is_some_and(|cause| cause.model_opinion.is_some());
        self.trials.iter().rev().max_by_key(|trial| (trial.status == status, counts[&kind(trial)], has_opinion(trial)))
    }

    fn words_for_trials(&self, tally: Tally, status: Status, lead: &Trial) -> String {
        let errors = if tally.error > 0 { format!(", {} with no verdict", tally.error) } else { String::new() };
        let count = format!("{} of {} passed{errors}", tally.passed, text::count(self.planned(), "trial"));
        match status {
            _ if self.planned() == 1 => lead.message.clone(),
            Status::Passed => format!("{count}; {}", lead.message),
            Status::Skipped if lead.status != status => format!("{count}; the others have not run"),
            Status::Skipped => format!("{}\n{count}", lead.message),
            _ => format!("{}\nthat was trial {}; {count}, and it takes {}", lead.message, lead.number, self.needed()),
        }
    }

    /// Derives the verdict from the trials.
    pub fn settle(&mut self) {
        let (tally, status) = (self.tally(), self.gate(self.tally()));
        let Some(lead) = self.lead(status) else { return };
        let (message, cause) =
            (self.words_for_trials(tally, status, lead), lead.cause.clone().filter(|_| status == Status::Failed));
        (self.status, self.message) = match (self.known_failure.clone(), status) {
            (Some(_), Status::Failed) if self.trials.iter().any(|trial| trial.failed_teardown().is_some()) => {
                (Status::Error, message)
            }
            (Some(reason), Status::Failed) => (Status::Skipped, format!("known failure: {reason}\n{message}")),
            (Some(reason), Status::Passed) => {
                self.trials[0].warn(format!("`{}` passes now; remove its `known_failure` ({reason})", self.test_id));
                (status, format!("passes now, though marked as a known failure; {message}"))
            }
            _ => (status, message),
        };
        (self.success, self.cause) = (self.status == Status::Passed, cause);
        self.flaky |= tally.passed > 0 && tally.failed > 0;
        if self.planned() > 1 {
            self.statistics = TrialStatistics::of(tally);
        }
    }
}
