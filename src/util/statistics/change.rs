//! Exact tests on the trials of two runs, paired by case.
//!
//! If nothing has changed, a case's passes are as likely to lie in either run. One test looks at the whole suite and
//! one at each case. Each may err half as often as we allow, so together they keep to that.

use super::Share;

/// Half of the 5% of false alarms that are allowed.
const LEVEL: f64 = 0.025;
const MOST_TRIALS: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Paired {
    pub before: Share,
    pub after: Share,
}

impl Paired {
    pub fn reversed(self) -> Self {
        Self { before: self.after, after: self.before }
    }

    pub fn has_dropped(self) -> bool {
        self.after.hits * self.before.of < self.before.hits * self.after.of
    }

    /// The chance of each count of passes in the later run, from the fewest possible on: hypergeometric.
    fn chances(self) -> (usize, Vec<f64>) {
        let (passes, before, after) = (self.before.hits + self.after.hits, self.before.of, self.after.of);
        let fewest = passes.saturating_sub(before);
        let step =
            |k: usize| ((after - k) as f64 * (passes - k) as f64 / ((k + 1) * (before + k + 1 - passes)) as f64).ln();
        let mut logs = vec![0.0];
        (fewest..passes.min(after)).for_each(|k| logs.push(logs[k - fewest] + step(k)));
        let top = logs.iter().copied().fold(0.0, f64::max);
        let total: f64 = logs.iter().map(|log| (log - top).exp()).sum();
        (fewest, logs.iter().map(|log| (log - top).exp() / total).collect())
    }

    /// Fisher's one-sided p-value of a drop, and the smallest that these totals allow.
    fn p_values(self) -> (f64, f64) {
        let (fewest, chances) = self.chances();
        (chances[..=self.after.hits - fewest].iter().sum::<f64>().min(1.0), chances[0])
    }
}

/// The p-value of a drop in the passes of all cases together. With one trial each, this is McNemar's exact test.
fn p_of_suite(cases: &[Paired]) -> f64 {
    let (mut fewest, mut chances) = (0, vec![1.0]);
    for (own_fewest, own) in cases.iter().map(|case| case.chances()) {
        let mut sums = vec![0.0; chances.len() + own.len() - 1];
        for (offset, chance) in own.iter().enumerate() {
            sums[offset..].iter_mut().zip(&chances).for_each(|(sum, earlier)| *sum += chance * earlier);
        }
        // Dropping the far tails keeps a large suite quick.
        let matters = |chance: &f64| *chance > 1e-18;
        let (start, end) = (sums.iter().position(matters).unwrap_or(0), sums.iter().rposition(matters).unwrap_or(0));
        (fewest, chances) = (fewest + own_fewest + start, sums[start..=end].to_vec());
    }
    let seen: usize = cases.iter().map(|case| case.after.hits).sum();
    chances.iter().take((seen + 1).saturating_sub(fewest)).sum::<f64>().min(1.0)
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
    let (p_of_cases, mut smallest): (Vec<f64>, Vec<f64>) = cases.iter().map(|case| case.p_values()).unzip();
    // Tarone's correction: the level is shared only among the cases that could reach it.
    smallest.sort_by(f64::total_cmp);
    let shares = (1..=cases.len()).find(|k| smallest.partition_point(|p| *p <= LEVEL / *k as f64) <= *k).unwrap_or(1);
    Significance { p_of_suite: p_of_suite(cases), p_of_cases, level_of_cases: LEVEL / shares as f64 }
}

/// The trials in each run at which a drop between these rates would count, as one of `changed` cases.
pub fn trials_to_settle(case: Paired, changed: usize) -> Option<usize> {
    let scaled = |share: Share, trials: usize| Share::new((share.hits * trials + share.of / 2) / share.of, trials);
    (case.before.of.min(case.after.of) + 1..=MOST_TRIALS).find(|trials| {
        Paired { before: scaled(case.before, *trials), after: scaled(case.after, *trials) }.p_values().0
            <= LEVEL / changed as f64
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::Rng;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    use super::*;

    fn paired(before: (usize, usize), after: (usize, usize)) -> Paired {
        Paired { before: Share::new(before.0, before.1), after: Share::new(after.0, after.1) }
    }

    #[test]
    fn the_exact_values_come_out() {
        let lost = paired((1, 1), (0, 1));
        assert!((p_of_suite(&[lost; 6]) - 1.0 / 64.0).abs() < 1e-12);
        assert!(significance(&[lost; 6]).of_suite() && !significance(&[lost; 5]).of_suite());
        assert!((paired((5, 5), (0, 5)).p_values().0 - 1.0 / 252.0).abs() < 1e-12);
        assert!((paired((9, 10), (3, 12)).p_values().0 - 0.003_405_6).abs() < 1e-4);
        assert_eq!(trials_to_settle(lost, 1), Some(4));
    }

    /// The share of 2,000 pairs of runs in which a regression is called.
    fn alarms(trials: usize, before: &[f64], after: &[f64]) -> f64 {
        let mut luck = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
        let mut run = |rate: f64| {
            Share::new((0..trials).filter(|_| f64::from(luck.next_u32()) < rate * 2_f64.powi(32)).count(), trials)
        };
        let is_alarm = |_: &usize| {
            let cases: Vec<Paired> = before
                .iter()
                .zip(after)
                .map(|(before, after)| Paired { before: run(*before), after: run(*after) })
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
            assert!(shares[0] <= 0.05 && alarms(trials, &[0.5], &[0.5]) <= 0.05, "{trials} trials: {shares:?}");
            assert!(trials < 10 || shares[1] > 0.9 && shares[2] > 0.9, "{trials} trials: {shares:?}");
            table += &format!(
                "| {trials} | {:.1}% | {:.0}% | {:.0}% |\n",
                shares[0] * 100.0,
                shares[1] * 100.0,
                shares[2] * 100.0
            );
        }
        assert!(include_str!("../../../docs/verdicts.md").contains(&table), "the manual should say:\n{table}");
    }
}
