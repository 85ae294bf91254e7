//! What the figures say of a judge.

use serde::Serialize;

use super::Agreement;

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
    pub fn of(found: &Agreement) -> Self {
        if found.judged == 0 {
            return Self::NoVerdicts;
        }
        let has_both_labels = found.false_pass_rate.is_some() && found.false_fail_rate.is_some();
        match found.kappa_interval {
            Some([_, high]) if has_both_labels && high < GOOD_KAPPA => Self::Disagrees,
            _ if found.judged * 5 < found.total * 4 => Self::TooFewVerdicts,
            _ if !has_both_labels => Self::OneSidedLabels,
            Some([low, _]) if low > GOOD_KAPPA && found.confusion.false_pass == 0 => Self::Agrees,
            Some([low, _]) if low > GOOD_KAPPA => Self::AgreesWithFalsePasses,
            _ => Self::TooFewLabels,
        }
    }
}
