//! Rates, their 95% intervals, and tests of whether a rate has changed.

mod change;

pub use change::{Paired, Significance, significance, trials_to_settle};

const Z: f64 = 1.96;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Share {
    pub hits: usize,
    pub of: usize,
}

impl Share {
    pub fn new(hits: usize, of: usize) -> Self {
        Self { hits, of }
    }

    fn misses(self) -> Self {
        Self::new(self.of - self.hits, self.of)
    }

    pub fn rate(self) -> Option<f64> {
        (self.of > 0).then(|| self.hits as f64 / self.of as f64)
    }

    /// Wilson's, which stays honest at few trials and at rates of 0 and 1.
    pub fn interval(self) -> Option<[f64; 2]> {
        self.rate().map(|rate| wilson(rate, self.of as f64))
    }

    /// The chance that `k` of these trials, drawn at random, are all hits.
    pub fn all_of(self, k: usize) -> f64 {
        (0..k).map(|drawn| self.hits.saturating_sub(drawn) as f64 / (self.of - drawn) as f64).product()
    }

    /// The chance that any of `k` is a hit.
    pub fn any_of(self, k: usize) -> f64 {
        1.0 - self.misses().all_of(k)
    }
}

fn wilson(rate: f64, n: f64) -> [f64; 2] {
    let (centre, spread) = (rate + Z * Z / (2.0 * n), Z * (rate * (1.0 - rate) / n + Z * Z / (4.0 * n * n)).sqrt());
    let bound = |edge: f64, at: f64| if rate == edge { edge } else { at / (1.0 + Z * Z / n) };
    [bound(0.0, centre - spread), bound(1.0, centre + spread)]
}

/// The mean of the cases' rates. Trials of one case go together, so its interval comes from the spread between cases,
/// unless the trials alone leave more doubt.
pub fn mean_rate(cases: &[Share]) -> Option<(f64, [f64; 2])> {
    let rates: Vec<f64> = cases.iter().filter_map(|case| case.rate()).collect();
    let count = Some(rates.len() as f64).filter(|count| *count > 0.0)?;
    let mean = rates.iter().sum::<f64>() / count;
    let variance = rates.iter().map(|rate| (rate - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0);
    let (spread, [low, high]) =
        (Z * (variance / count).sqrt(), wilson(mean, cases.iter().map(|case| case.of as f64).sum()));
    Some((mean, [low.min(mean - spread).max(0.0), high.max(mean + spread).min(1.0)]))
}

/// Cohen's kappa of two raters, with the interval that follows from that of their agreement.
pub fn kappa(table: [[usize; 2]; 2]) -> Option<(f64, [f64; 2])> {
    let [[both, only_first], [only_second, neither]] = table;
    let all = both + only_first + only_second + neither;
    let (first, second) = (Share::new(both + only_first, all).rate()?, Share::new(both + only_second, all).rate()?);
    let by_chance = Some(first * second + (1.0 - first) * (1.0 - second)).filter(|chance| *chance < 1.0)?;
    let (agreed, beyond) =
        (Share::new(both + neither, all), |rate: f64| ((rate - by_chance) / (1.0 - by_chance)).max(-1.0));
    Some((beyond(agreed.rate()?), agreed.interval()?.map(beyond)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_textbook_values_come_out() {
        let rounded = |value: f64| (value * 1000.0).round() / 1000.0;
        for (hits, of, interval) in [(3, 3, [0.438, 1.0]), (8, 10, [0.49, 0.943]), (0, 10, [0.0, 0.278])] {
            assert_eq!(Share::new(hits, of).interval().unwrap().map(rounded), interval);
        }
        assert_eq!((Share::new(3, 4).all_of(2), Share::new(1, 4).any_of(2)), (0.5, 0.5));
        assert_eq!(rounded(kappa([[27, 3], [6, 24]]).unwrap().0), 0.7);
        assert_eq!(kappa([[30, 0], [30, 0]]).unwrap().0, 0.0);
        assert!(kappa([[5, 0], [0, 0]]).is_none());
    }

    #[test]
    fn cases_that_differ_widen_the_interval_of_their_mean() {
        let width = |cases: &[Share]| mean_rate(cases).map(|(_, [low, high])| high - low).unwrap();
        let (all, none, half) = (Share::new(20, 20), Share::new(0, 20), Share::new(10, 20));
        assert!(width(&[all, none, all, none]) > 2.0 * width(&[half; 4]));
    }
}
