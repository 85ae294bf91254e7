//! How often a judge's verdicts agree with the labels.

use serde::Serialize;

use super::example::Reading;
use crate::record::Verdict;
use crate::util::statistics::{Share, kappa};

#[derive(Default, Serialize)]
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
    pub disagreements: Vec<Reading>,
    pub without_verdict: Vec<Reading>,
}

impl ConfusionMatrix {
    fn of(readings: &[Reading]) -> Self {
        let mut matrix = Self::default();
        for reading in readings {
            match (reading.label, reading.verdict) {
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
        let confusion = ConfusionMatrix::of(&readings);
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
        let wrongly_passed = Share::new(false_pass, false_pass + true_fail);
        let wrongly_failed = Share::new(false_fail, false_fail + true_pass);
        let (kappa, kappa_interval) = kappa([[true_pass, false_fail], [false_pass, true_fail]]).unzip();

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
            disagreements,
            without_verdict,
        }
    }
}
