//! How often a judge's verdicts agree with the labels.

use serde::Serialize;

use super::example::Reading;
use crate::record::Verdict;
use crate::util::statistics::{Share, kappa};

#[derive(Default, PartialEq, Serialize)]
pub struct ConfusionMatrix {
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
    pub confusion: ConfusionMatrix,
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
    pub without_evidence_rule: UncheckedAgreement,
    pub disagreements: Vec<Reading>,
    pub without_verdict: Vec<Reading>,
}

/// What the same replies would have come to, had the judge been taken at its word.
#[derive(Serialize)]
pub struct UncheckedAgreement {
    pub confusion: ConfusionMatrix,
    pub false_pass_rate: Option<f64>,
    pub false_pass_interval: Option<[f64; 2]>,
    pub kappa: Option<f64>,
    pub kappa_interval: Option<[f64; 2]>,
}

impl UncheckedAgreement {
    fn of(readings: &[Reading]) -> Self {
        let confusion = ConfusionMatrix::of(readings, |reading| reading.unchecked_verdict);
        let wrongly_passed = confusion.wrongly_passed();
        let (kappa, kappa_interval) = confusion.kappa().unzip();
        Self {
            confusion,
            false_pass_rate: wrongly_passed.rate(),
            false_pass_interval: wrongly_passed.interval(),
            kappa,
            kappa_interval,
        }
    }
}

impl ConfusionMatrix {
    fn wrongly_passed(&self) -> Share {
        Share::new(self.false_pass, self.false_pass + self.true_fail)
    }

    fn kappa(&self) -> Option<(f64, [f64; 2])> {
        kappa([[self.true_pass, self.false_fail], [self.false_pass, self.true_fail]])
    }

    fn of(readings: &[Reading], verdict_of: impl Fn(&Reading) -> Verdict) -> Self {
        let mut matrix = Self::default();
        for reading in readings {
            match (reading.label, verdict_of(reading)) {
                (Verdict::Pass, Verdict::Pass) => matrix.true_pass += 1,
                (Verdict::Fail, Verdict::Pass) => matrix.false_pass += 1,
                (Verdict::Fail, Verdict::Fail) => matrix.true_fail += 1,
                (Verdict::Pass, Verdict::Fail) => matrix.false_fail += 1,
                (Verdict::Unsure, _) | (_, Verdict::Unsure) => {}
            }
        }
        matrix
    }
}

impl Agreement {
    pub fn of(readings: Vec<Reading>) -> Self {
        let confusion = ConfusionMatrix::of(&readings, |reading| reading.verdict);
        let without_evidence_rule = UncheckedAgreement::of(&readings);
        let ConfusionMatrix {
            true_pass,
            false_pass,
            true_fail,
            false_fail,
        } = confusion;
        let total = readings.len();
        let judged = true_pass + false_fail + false_pass + true_fail;
        let too_long = readings.iter().filter(|reading| reading.too_long).count();
        let shortened = readings
            .iter()
            .filter(|reading| reading.shortened && !reading.too_long)
            .count();

        let agreed = Share::new(true_pass + true_fail, judged);
        let wrongly_passed = confusion.wrongly_passed();
        let wrongly_failed = Share::new(false_fail, false_fail + true_pass);
        let (kappa, kappa_interval) = confusion.kappa().unzip();

        let unlike_label = readings.into_iter().filter(|reading| reading.verdict != reading.label);
        let (without_verdict, disagreements) = unlike_label.partition(|reading| reading.verdict == Verdict::Unsure);
        Self {
            total,
            judged,
            no_verdict: total - judged - too_long,
            too_long,
            shortened,
            confusion,
            agreement: agreed.rate(),
            agreement_interval: agreed.interval(),
            false_pass_rate: wrongly_passed.rate(),
            false_pass_interval: wrongly_passed.interval(),
            false_fail_rate: wrongly_failed.rate(),
            false_fail_interval: wrongly_failed.interval(),
            kappa,
            kappa_interval,
            without_evidence_rule,
            disagreements,
            without_verdict,
        }
    }
}
