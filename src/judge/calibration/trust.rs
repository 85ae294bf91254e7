//! What the figures say of a judge.

use serde::Serialize;

use super::agreement::Agreement;

/// A kappa above this is good by convention.
const GOOD_KAPPA: f64 = 0.6;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trust {
    Agrees,
    AgreesWithFalsePasses,
    Disagrees,
    NoVerdicts,
    TooFewVerdicts,
    OneSidedLabels,
    TooFewLabels,
}

impl Trust {
    pub fn of(agreement: &Agreement) -> Self {
        if agreement.judged == 0 {
            return Self::NoVerdicts;
        }
        let has_both_labels = agreement.false_pass_rate.is_some() && agreement.false_fail_rate.is_some();
        let has_few_verdicts = agreement.judged * 5 < agreement.total * 4;
        let unchecked_interval = agreement.without_evidence_rule.kappa_interval;
        let is_poor_alone = unchecked_interval.is_some_and(|[_, high]| high < GOOD_KAPPA);
        match agreement.kappa_interval {
            Some([_, high]) if has_both_labels && high < GOOD_KAPPA => Self::Disagrees,
            _ if has_few_verdicts => Self::TooFewVerdicts,
            _ if !has_both_labels => Self::OneSidedLabels,
            Some([low, _]) if low > GOOD_KAPPA && agreement.confusion.false_pass == 0 => Self::Agrees,
            Some([low, _]) if low > GOOD_KAPPA => Self::AgreesWithFalsePasses,
            // The evidence rule stops some of the false passes of any judge, and so could hide one that is no use.
            _ if is_poor_alone => Self::Disagrees,
            _ => Self::TooFewLabels,
        }
    }
}
