//! Rates and their 95% intervals.

/// The normal quantile that leaves 2.5% on each side.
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
        (0..k)
            .map(|drawn| self.hits.saturating_sub(drawn) as f64 / (self.of - drawn) as f64)
            .product()
    }

    /// The chance that any of `k` is a hit.
    pub fn any_of(self, k: usize) -> f64 {
        1.0 - self.misses().all_of(k)
    }
}

fn wilson(rate: f64, trials: f64) -> [f64; 2] {
    let centre = rate + Z * Z / (2.0 * trials);
    let spread = Z * (rate * (1.0 - rate) / trials + Z * Z / (4.0 * trials * trials)).sqrt();
    let scale = 1.0 + Z * Z / trials;
    // Rounding must not move an end away from exactly 0 or 1.
    let low = if rate == 0.0 { 0.0 } else { (centre - spread) / scale };
    let high = if rate == 1.0 { 1.0 } else { (centre + spread) / scale };
    [low, high]
}

/// The mean of the cases' rates. Trials of one case go together, so its interval comes from the spread between cases,
/// unless the trials alone leave more doubt.
pub fn mean_rate(cases: &[Share]) -> Option<(f64, [f64; 2])> {
    let rates: Vec<f64> = cases.iter().filter_map(|case| case.rate()).collect();
    if rates.is_empty() {
        return None;
    }
    let count = rates.len() as f64;
    let mean = rates.iter().sum::<f64>() / count;
    let variance = rates.iter().map(|rate| (rate - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0);
    let spread = Z * (variance / count).sqrt();
    let trials = cases.iter().map(|case| case.of as f64).sum();
    let [low_by_trials, high_by_trials] = wilson(mean, trials);
    let low = low_by_trials.min(mean - spread).max(0.0);
    let high = high_by_trials.max(mean + spread).min(1.0);
    Some((mean, [low, high]))
}

/// Cohen's kappa of two raters, with the interval that follows from that of their agreement.
pub fn kappa(table: [[usize; 2]; 2]) -> Option<(f64, [f64; 2])> {
    let [[both, only_first], [only_second, neither]] = table;
    let all = both + only_first + only_second + neither;
    let first = Share::new(both + only_first, all).rate()?;
    let second = Share::new(both + only_second, all).rate()?;
    let by_chance = first * second + (1.0 - first) * (1.0 - second);
    if by_chance >= 1.0 {
        return None;
    }
    let agreed = Share::new(both + neither, all);
    let beyond_chance = |rate: f64| ((rate - by_chance) / (1.0 - by_chance)).max(-1.0);
    Some((beyond_chance(agreed.rate()?), agreed.interval()?.map(beyond_chance)))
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
