//! Measures a judge against transcripts whose verdict is known.

mod built_in;
mod examples;
mod trust;

pub use built_in::built_in;
pub use examples::{Example, read_file};
use serde::Serialize;
pub use trust::Trust;

use crate::llm::ModelSession;
use crate::llm::prompts::Prompts;
use crate::record::Verdict;
use crate::util::statistics::{Share, kappa};
use crate::util::text;

/// What the judge made of one example.
#[derive(Serialize)]
pub struct Reading {
    pub id: String,
    pub label: Verdict,
    /// `unsure` also where its answer was unusable.
    pub verdict: Verdict,
    pub reason: String,
    pub shortened: bool,
    pub too_long: bool,
}

impl Example {
    pub async fn judged(mut self, session: &ModelSession<'_>, prompts: &Prompts) -> Reading {
        let outcome = super::judge(&mut self.trial, session, prompts).await;
        let (verdict, evaluation) = (Verdict::of(&outcome), self.trial.evaluation.unwrap_or_default());
        let reasons =
            || evaluation.criteria.iter().map(|criterion| criterion.reasoning.as_str()).collect::<Vec<_>>().join(" ");
        let reason = outcome.err().map_or_else(reasons, |fault| fault.message);
        Reading {
            id: self.id,
            label: self.label,
            verdict,
            shortened: evaluation.shortened.is_some(),
            too_long: verdict == Verdict::Unsure && reason.starts_with(super::TOO_LONG),
            reason: text::excerpt(&reason, 600),
        }
    }
}

#[derive(Default, Serialize)]
pub struct Confusion {
    pub true_pass: usize,
    pub false_pass: usize,
    pub true_fail: usize,
    pub false_fail: usize,
}

/// The rates are of the examples that got a verdict.
#[derive(Serialize)]
pub struct Agreement {
    pub total: usize,
    pub judged: usize,
    pub no_verdict: usize,
    pub too_long: usize,
    pub shortened: usize,
    pub confusion: Confusion,
    pub agreement: Option<f64>,
    pub agreement_interval: Option<[f64; 2]>,
    /// Of the examples labelled `fail`.
    pub false_pass_rate: Option<f64>,
    pub false_pass_interval: Option<[f64; 2]>,
    /// Of the examples labelled `pass`.
    pub false_fail_rate: Option<f64>,
    pub false_fail_interval: Option<[f64; 2]>,
    pub kappa: Option<f64>,
    pub kappa_interval: Option<[f64; 2]>,
    pub disagreements: Vec<Reading>,
    pub without_verdict: Vec<Reading>,
}

impl Agreement {
    pub fn of(readings: Vec<Reading>) -> Self {
        let count = |holds: &dyn Fn(&Reading) -> bool| readings.iter().filter(|reading| holds(reading)).count();
        let cell = |label, verdict| count(&|reading| (reading.label, reading.verdict) == (label, verdict));
        let [[true_pass, false_fail], [false_pass, true_fail]] = [Verdict::Pass, Verdict::Fail]
            .map(|label| [Verdict::Pass, Verdict::Fail].map(|verdict| cell(label, verdict)));
        let (total, judged) = (readings.len(), true_pass + false_fail + false_pass + true_fail);
        let (too_long, shortened) =
            (count(&|reading| reading.too_long), count(&|reading| reading.shortened && !reading.too_long));
        let agreed = Share::new(true_pass + true_fail, judged);
        let (passed, failed) =
            (Share::new(false_pass, false_pass + true_fail), Share::new(false_fail, false_fail + true_pass));
        let (kappa, kappa_interval) = kappa([[true_pass, false_fail], [false_pass, true_fail]]).unzip();
        let (without_verdict, disagreements) = readings
            .into_iter()
            .filter(|reading| reading.verdict != reading.label)
            .partition(|reading| reading.verdict == Verdict::Unsure);
        Self {
            total,
            judged,
            no_verdict: total - judged - too_long,
            too_long,
            shortened,
            confusion: Confusion { true_pass, false_pass, true_fail, false_fail },
            agreement: agreed.rate(),
            agreement_interval: agreed.interval(),
            false_pass_rate: passed.rate(),
            false_pass_interval: passed.interval(),
            false_fail_rate: failed.rate(),
            false_fail_interval: failed.interval(),
            kappa,
            kappa_interval,
            disagreements,
            without_verdict,
        }
    }
}
