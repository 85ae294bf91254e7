//! Whether a change helps, from trials made in pairs: one without it and one with it.
//!
//! The case is the unit, since trials of one case go together. If the change does nothing, each case's difference is
//! as likely to have either sign, which gives an exact test. With one trial each, that is McNemar's.

use std::cmp::Ordering;

/// For each direction, so that 5% of false alarms are allowed in all.
const LEVEL: f64 = 0.025;
/// The normal quantiles of that level, and of finding a real gain four times in five.
const Z_LEVEL: f64 = 1.96;
const Z_POWER: f64 = 0.8416;
/// Differences are counted in these steps, which is exact for up to six trials.
const STEPS: f64 = 60.0;
/// For planning: the share of cases that one trial each would move by chance.
const ASSUMED_NOISE: f64 = 0.1;

/// With fewer cases, not even all of them moving the same way is significant.
pub const FEWEST_CASES: usize = 6;

/// One case's pairs of trials.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pairs {
    /// Those with both verdicts, and the passes among them.
    pub decided: usize,
    pub passed_before: usize,
    pub passed_after: usize,
    /// Those that lack a verdict.
    pub left_out: usize,
    /// Those of `left_out` in which the other trial passed.
    only_before_passed: usize,
    only_after_passed: usize,
}

impl Pairs {
    /// Each item is whether a trial passed, if it has a verdict.
    pub fn of(before: &[Option<bool>], after: &[Option<bool>]) -> Self {
        let mut pairs = Self::default();
        for index in 0..before.len().max(after.len()) {
            let before = before.get(index).copied().flatten();
            let after = after.get(index).copied().flatten();
            if let Some((before, after)) = before.zip(after) {
                pairs.decided += 1;
                pairs.passed_before += usize::from(before);
                pairs.passed_after += usize::from(after);
            } else {
                pairs.left_out += 1;
                pairs.only_before_passed += usize::from(before == Some(true));
                pairs.only_after_passed += usize::from(after == Some(true));
            }
        }
        pairs
    }

    fn reversed(self) -> Self {
        Self {
            passed_before: self.passed_after,
            passed_after: self.passed_before,
            only_before_passed: self.only_after_passed,
            only_after_passed: self.only_before_passed,
            ..self
        }
    }

    fn rate(self, passes: usize) -> f64 {
        passes as f64 / self.decided as f64
    }

    /// A pass that became an error counts as lost, or a change that turns passes into errors could pass for a gain.
    fn cautious_difference(self) -> f64 {
        let losses = self.passed_before + self.only_before_passed;
        let pairs = self.decided + self.only_before_passed;
        (self.passed_after as f64 - losses as f64) / pairs.max(1) as f64
    }
}

#[derive(Debug)]
pub struct Gain {
    /// Those with a decided pair.
    pub cases: usize,
    /// The means of their rates.
    pub before: f64,
    pub after: f64,
    /// Of the difference. It holds 0 unless a direction is shown.
    pub interval: [f64; 2],
    /// Two-sided.
    pub p_value: f64,
    /// `Equal` if neither a gain nor a loss is shown.
    pub direction: Ordering,
    /// If none is: about how many cases would show a difference of this size.
    pub cases_to_settle: Option<usize>,
}

impl Gain {
    /// `None` if no pair has both verdicts.
    pub fn of(cases: &[Pairs]) -> Option<Self> {
        let decided = || cases.iter().filter(|case| case.decided > 0);
        let before: Vec<f64> = decided().map(|case| case.rate(case.passed_before)).collect();
        let after: Vec<f64> = decided().map(|case| case.rate(case.passed_after)).collect();
        if before.is_empty() {
            return None;
        }
        let differences: Vec<f64> = after
            .iter()
            .zip(&before)
            .map(|(after, before)| after - before)
            .collect();
        let p_of_gain = p_of_sum(cases.iter().copied());
        let p_of_loss = p_of_sum(cases.iter().map(|case| case.reversed()));
        let [low, high] = interval(&differences);
        let (direction, interval) = if p_of_gain <= LEVEL && low > 0.0 {
            (Ordering::Greater, [low, high])
        } else if p_of_loss <= LEVEL && high < 0.0 {
            (Ordering::Less, [low, high])
        } else {
            (Ordering::Equal, [low.min(0.0), high.max(0.0)])
        };
        Some(Self {
            cases: differences.len(),
            before: mean(&before),
            after: mean(&after),
            interval,
            p_value: (2.0 * p_of_gain.min(p_of_loss)).min(1.0),
            direction,
            cases_to_settle: direction.is_eq().then(|| cases_to_settle(&differences)).flatten(),
        })
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The chance of a sum as large as this one, if each case's sign were drawn by a coin.
fn p_of_sum(cases: impl Iterator<Item = Pairs>) -> f64 {
    let in_steps = cases.map(|case| (case.cautious_difference() * STEPS).round() as isize);
    let moves: Vec<isize> = in_steps.filter(|steps| *steps != 0).collect();
    let unit = moves
        .iter()
        .fold(0, |unit, steps| greatest_divisor(unit, steps.unsigned_abs()));
    // The chance of each sum of the gains alone, in units.
    let mut chances = vec![1.0];
    let mut gained = 0;
    for steps in moves {
        let size = steps.unsigned_abs() / unit;
        if steps > 0 {
            gained += size;
        }
        let mut next = vec![0.0; chances.len() + size];
        for (sum, chance) in chances.iter().enumerate() {
            next[sum] += chance / 2.0;
            next[sum + size] += chance / 2.0;
        }
        chances = next;
    }
    chances[gained..].iter().sum()
}

fn greatest_divisor(first: usize, second: usize) -> usize {
    if second == 0 {
        first
    } else {
        greatest_divisor(second, first % second)
    }
}

/// Agresti and Min's for paired rates: two further cases, half of them unmoved and the rest split, keep it honest
/// when few cases have moved.
fn interval(differences: &[f64]) -> [f64; 2] {
    let cases = differences.len() as f64 + 2.0;
    let centre = differences.iter().sum::<f64>() / cases;
    let squares = differences.iter().map(|difference| difference.powi(2)).sum::<f64>() + 1.0;
    let spread = Z_LEVEL * ((squares / cases - centre.powi(2)) / cases).sqrt();
    [(centre - spread).max(-1.0), (centre + spread).min(1.0)]
}

fn cases_to_settle(differences: &[f64]) -> Option<usize> {
    let gain = mean(differences).abs();
    let squares: Vec<f64> = differences.iter().map(|difference| difference.powi(2)).collect();
    let cases = (gain >= 0.005).then(|| cases_for(gain, mean(&squares)))?;
    (cases > differences.len()).then_some(cases)
}

/// Connor's formula, with `1 / gain` more for a test that is exact. `mean_square` is that of the cases' differences.
fn cases_for(gain: f64, mean_square: f64) -> usize {
    let spread = Z_LEVEL * mean_square.sqrt() + Z_POWER * (mean_square - gain.powi(2)).max(0.0).sqrt();
    let cases = (spread / gain).powi(2) + 1.0 / gain;
    (cases.ceil() as usize).max(FEWEST_CASES)
}

/// About how many cases show a real gain of this size four times in five, with so many trials of each.
pub fn cases_to_show(gain: f64, trials: usize) -> usize {
    cases_for(gain, gain + ASSUMED_NOISE / trials.max(1) as f64)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PASS: Option<bool> = Some(true);
    const FAIL: Option<bool> = Some(false);

    fn gain(groups: &[(usize, Option<bool>, Option<bool>)]) -> Gain {
        let of_group = |(count, before, after): &(usize, _, _)| vec![Pairs::of(&[*before], &[*after]); *count];
        Gain::of(&groups.iter().flat_map(of_group).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn mcnemars_exact_values_come_out() {
        let six = gain(&[(FEWEST_CASES, FAIL, PASS)]);
        assert_eq!((six.p_value, six.direction), (0.031_25, Ordering::Greater));
        let five = gain(&[(FEWEST_CASES - 1, FAIL, PASS), (15, PASS, PASS)]);
        assert_eq!((five.p_value, five.direction), (0.0625, Ordering::Equal));
        assert_eq!(five.interval[0], 0.0);
        let lost = gain(&[(2, FAIL, PASS), (10, PASS, FAIL), (30, FAIL, FAIL)]);
        assert!((lost.p_value - 158.0 / 4096.0).abs() < 1e-12);
        assert_eq!(lost.direction, Ordering::Less);
    }

    #[test]
    fn passes_that_became_errors_count_against_a_gain() {
        assert_eq!(gain(&[(8, FAIL, PASS), (8, FAIL, None)]).direction, Ordering::Greater);
        assert_eq!(gain(&[(8, FAIL, PASS), (8, PASS, None)]).direction, Ordering::Equal);
        assert_eq!(gain(&[(8, PASS, PASS), (8, PASS, None)]).direction, Ordering::Equal);
    }

    #[test]
    fn many_trials_of_one_case_show_nothing() {
        let gain = Gain::of(&[Pairs::of(&[FAIL; 100], &[PASS; 100])]).unwrap();
        assert_eq!(
            (gain.direction, gain.cases_to_settle),
            (Ordering::Equal, Some(FEWEST_CASES))
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_verdict_agrees_with_the_interval_and_turns_with_the_sides(
            trials in prop::collection::vec(any::<[[Option<bool>; 3]; 2]>(), 1..40),
            sure_gains in 0..20_usize,
        ) {
            let mut cases: Vec<Pairs> = trials.iter().map(|[before, after]| Pairs::of(before, after)).collect();
            cases.extend(vec![Pairs::of(&[FAIL], &[PASS]); sure_gains]);
            let reversed: Vec<Pairs> = cases.iter().map(|case| case.reversed()).collect();
            if let Some((gain, loss)) = Gain::of(&cases).zip(Gain::of(&reversed)) {
                prop_assert_eq!(gain.direction, loss.direction.reverse());
                prop_assert_eq!(gain.direction.is_eq(), gain.interval[0] <= 0.0 && gain.interval[1] >= 0.0);
                prop_assert!(gain.direction.is_eq() || gain.p_value <= 2.0 * LEVEL);
            }
        }
    }
}
