//! How many cases a comparison of two wordings takes.

use crate::util::statistics::cases_to_show;

/// The gains for which a user is told how many cases it takes.
const LARGE_GAIN: f64 = 0.2;
const USUAL_GAIN: f64 = 0.1;

/// What a number of cases can show.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct ComparisonSize {
    pub cases: usize,
    /// About how many show a gain of 20 points four times in five.
    pub cases_for_20_points: usize,
    pub cases_for_10_points: usize,
}

impl ComparisonSize {
    /// `trials` has the number of each case's trials.
    pub fn of(trials: &[usize]) -> Self {
        let fewest = trials.iter().copied().min().unwrap_or(1);
        Self {
            cases: trials.len(),
            cases_for_20_points: cases_to_show(LARGE_GAIN, fewest),
            cases_for_10_points: cases_to_show(USUAL_GAIN, fewest),
        }
    }

    pub fn is_small(self) -> bool {
        self.cases < self.cases_for_20_points
    }

    pub fn advice(self) -> String {
        format!(
            "about {} cases would show a change of 20 points four times in five, and {} one of 10 points",
            self.cases_for_20_points, self.cases_for_10_points
        )
    }
}
