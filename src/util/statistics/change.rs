//! Exact tests on the trials of two runs, paired by case.
//!
//! If nothing has changed, a case's passes are as likely to lie in either run. One test looks at the whole suite and
//! one at each case. Each may err half as often as we allow, so together they keep to that.

use super::rates::Share;

/// Half of the 5% of false alarms that are allowed.
const LEVEL: f64 = 0.025;
const MOST_TRIALS: usize = 1000;
/// Chances below this are dropped, which keeps a large suite quick.
const NEGLIGIBLE: f64 = 1e-18;

/// One case's passes in two runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Paired {
    pub before: Share,
    pub after: Share,
}

impl Paired {
    pub fn reversed(self) -> Self {
        Self {
            before: self.after,
            after: self.before,
        }
    }

    pub fn has_dropped(self) -> bool {
        self.after.hits * self.before.of < self.before.hits * self.after.of
    }

    /// How the passes of both runs would fall into the later one if nothing had changed: hypergeometric.
    fn distribution(self) -> Distribution {
        let passes = self.before.hits + self.after.hits;
        let fewest = passes.saturating_sub(self.before.of);
        let most = passes.min(self.after.of);
        // Each weight follows from the one before it. Logarithms keep them from overflowing.
        let mut log_weight = 0.0;
        let mut log_weights = vec![log_weight];
        for count in fewest..most {
            let numerator = (self.after.of - count) as f64 * (passes - count) as f64;
            let denominator = ((count + 1) * (self.before.of + count + 1 - passes)) as f64;
            log_weight += (numerator / denominator).ln();
            log_weights.push(log_weight);
        }
        let largest = log_weights.iter().copied().fold(0.0, f64::max);
        let weights: Vec<f64> = log_weights.iter().map(|log| (log - largest).exp()).collect();
        let total: f64 = weights.iter().sum();
        Distribution {
            fewest,
            chances: weights.iter().map(|weight| weight / total).collect(),
        }
    }

    /// Fisher's one-sided p-value of a drop.
    fn p_value(self) -> f64 {
        self.distribution().at_most(self.after.hits)
    }

    /// The smallest p-value that these totals allow.
    fn smallest_p_value(self) -> f64 {
        self.distribution().chances[0]
    }
}

/// The chance of each count of passes, from the `fewest` on.
struct Distribution {
    fewest: usize,
    chances: Vec<f64>,
}

impl Distribution {
    fn at_most(&self, count: usize) -> f64 {
        let counts = (count + 1).saturating_sub(self.fewest);
        self.chances.iter().take(counts).sum::<f64>().min(1.0)
    }

    /// The distribution of the sum of two independent counts.
    fn plus(&self, other: &Self) -> Self {
        let mut sums = vec![0.0; self.chances.len() + other.chances.len() - 1];
        for (offset, other_chance) in other.chances.iter().enumerate() {
            for (sum, chance) in sums[offset..].iter_mut().zip(&self.chances) {
                *sum += other_chance * chance;
            }
        }
        let first = sums.iter().position(|chance| *chance > NEGLIGIBLE).unwrap_or(0);
        let last = sums.iter().rposition(|chance| *chance > NEGLIGIBLE).unwrap_or(0);
        Self {
            fewest: self.fewest + other.fewest + first,
            chances: sums[first..=last].to_vec(),
        }
    }
}

/// The p-value of a drop in the passes of all cases together. With one trial each, this is McNemar's exact test.
fn p_of_suite(cases: &[Paired]) -> f64 {
    let mut total = Distribution {
        fewest: 0,
        chances: vec![1.0],
    };
    for case in cases {
        total = total.plus(&case.distribution());
    }
    total.at_most(cases.iter().map(|case| case.after.hits).sum())
}

pub struct Significance {
    pub p_of_suite: f64,
    pub p_of_cases: Vec<f64>,
    /// What the p-value of one case has to reach.
    pub level_of_cases: f64,
}

impl Significance {
    pub fn of_suite(&self) -> bool {
        self.p_of_suite <= LEVEL
    }

    pub fn of_case(&self, index: usize) -> bool {
        self.p_of_cases[index] <= self.level_of_cases
    }
}

/// How far the trials support a drop.
pub fn significance(cases: &[Paired]) -> Significance {
    Significance {
        p_of_suite: p_of_suite(cases),
        p_of_cases: cases.iter().map(|case| case.p_value()).collect(),
        level_of_cases: level_of_cases(cases),
    }
}

/// Tarone's correction: the level is shared only among the cases that could reach it.
fn level_of_cases(cases: &[Paired]) -> f64 {
    let mut smallest: Vec<f64> = cases.iter().map(|case| case.smallest_p_value()).collect();
    smallest.sort_by(f64::total_cmp);
    for shares in 1..=cases.len() {
        let level = LEVEL / shares as f64;
        let could_reach = smallest.partition_point(|p_value| *p_value <= level);
        if could_reach <= shares {
            return level;
        }
    }
    LEVEL
}

/// The trials in each run at which a drop between these rates would count, as one of `changed` cases.
pub fn trials_to_settle(case: Paired, changed: usize) -> Option<usize> {
    let scaled = |share: Share, trials: usize| Share::new((share.hits * trials + share.of / 2) / share.of, trials);
    let level = LEVEL / changed as f64;
    let so_far = case.before.of.min(case.after.of);
    (so_far + 1..=MOST_TRIALS).find(|trials| {
        let larger = Paired {
            before: scaled(case.before, *trials),
            after: scaled(case.after, *trials),
        };
        larger.p_value() <= level
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::Rng;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    use super::*;

    fn paired(before: (usize, usize), after: (usize, usize)) -> Paired {
        Paired {
            before: Share::new(before.0, before.1),
            after: Share::new(after.0, after.1),
        }
    }

    #[test]
    fn the_exact_values_come_out() {
        let lost = paired((1, 1), (0, 1));
        assert!((p_of_suite(&[lost; 6]) - 1.0 / 64.0).abs() < 1e-12);
        assert!(significance(&[lost; 6]).of_suite() && !significance(&[lost; 5]).of_suite());
        assert!((paired((5, 5), (0, 5)).p_value() - 1.0 / 252.0).abs() < 1e-12);
        assert!((paired((9, 10), (3, 12)).p_value() - 0.003_405_6).abs() < 1e-4);
        assert_eq!(trials_to_settle(lost, 1), Some(4));
    }

    /// The share of 2,000 pairs of runs in which a regression is called.
    fn alarms(trials: usize, before: &[f64], after: &[f64]) -> f64 {
        let mut luck = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
        let mut run = |rate: f64| {
            Share::new(
                (0..trials)
                    .filter(|_| f64::from(luck.next_u32()) < rate * 2_f64.powi(32))
                    .count(),
                trials,
            )
        };
        let is_alarm = |_: &usize| {
            let cases: Vec<Paired> = before
                .iter()
                .zip(after)
                .map(|(before, after)| Paired {
                    before: run(*before),
                    after: run(*after),
                })
                .collect();
            let found = significance(&cases);
            found.of_suite() || (0..cases.len()).any(|index| found.of_case(index))
        };
        (0..2000).filter(is_alarm).count() as f64 / 2000.0
    }

    /// Twenty cases that pass from 50% to 97.5% of their trials. The manual's table is this one.
    #[test]
    fn an_unchanged_flaky_suite_rarely_raises_an_alarm_and_a_real_drop_does() {
        let flaky: Vec<f64> = (0..20).map(|index| 0.5 + 0.025 * f64::from(index)).collect();
        let all_lower: Vec<f64> = flaky.iter().map(|rate| rate - 0.2).collect();
        let one_broken = [&flaky[..19], &[0.0]].concat();
        let mut table = String::new();
        for trials in [1, 3, 5, 10, 20] {
            let shares = [&flaky, &all_lower, &one_broken].map(|after| alarms(trials, &flaky, after));
            assert!(
                shares[0] <= 0.05 && alarms(trials, &[0.5], &[0.5]) <= 0.05,
                "{trials} trials: {shares:?}"
            );
            assert!(
                trials < 10 || shares[1] > 0.9 && shares[2] > 0.9,
                "{trials} trials: {shares:?}"
            );
            table += &format!(
                "| {trials} | {:.1}% | {:.0}% | {:.0}% |\n",
                shares[0] * 100.0,
                shares[1] * 100.0,
                shares[2] * 100.0
            );
        }
        assert!(
            include_str!("../../../docs/verdicts.md").contains(&table),
            "the manual should say:\n{table}"
        );
    }
}
