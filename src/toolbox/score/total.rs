//! Weighs the categories into one score.

use serde::Serialize;

use super::measure::{Loss, Measure, NotMeasured};

/// What a server with a proven critical vulnerability can reach at most.
const CEILING: f64 = 40.0;

#[derive(Serialize)]
pub struct Category {
    pub name: &'static str,
    pub weight: f64,
    /// From 0 to 100.
    pub score: Option<f64>,
    pub not_measured: Option<NotMeasured>,
    pub losses: Vec<Loss>,
}

impl Category {
    /// Its losses are shares of the category, until a `Score` turns them into points.
    pub(super) fn new(name: &'static str, weight: f64, measure: Measure) -> Self {
        match measure {
            Ok(losses) => {
                let score = 100.0 * (1.0 - sum(&losses).min(1.0));
                Self {
                    name,
                    weight,
                    score: Some(score),
                    not_measured: None,
                    losses,
                }
            }
            Err(reason) => Self {
                name,
                weight,
                score: None,
                not_measured: Some(reason),
                losses: Vec::new(),
            },
        }
    }
}

#[derive(Serialize)]
pub struct Score {
    pub score: f64,
    /// The share of the weights that could be measured, in percent.
    pub measured: f64,
    pub categories: Vec<Category>,
    /// What a critical vulnerability takes off besides.
    pub ceiling: Option<Loss>,
    /// Some request or check ended in an error, so the score could be too high.
    pub is_in_doubt: bool,
}

impl Score {
    pub(super) fn of(mut categories: Vec<Category>, has_critical_finding: bool) -> Self {
        let is_measured = |category: &&Category| category.score.is_some();
        let measured: f64 = categories
            .iter()
            .filter(is_measured)
            .map(|category| category.weight)
            .sum();
        let mut left = 100.0;
        for category in &mut categories {
            // However much is wrong, a category loses no more than it is worth.
            let points_per_share = 100.0 * category.weight / measured / sum(&category.losses).max(1.0);
            for loss in &mut category.losses {
                loss.points *= points_per_share;
            }
            left -= sum(&category.losses);
        }
        let mut ceiling = None;
        if has_critical_finding && left > CEILING {
            ceiling = Some(Loss {
                points: left - CEILING,
                problem: format!("a proven critical vulnerability holds the score to {CEILING}"),
                fix: "Mend the critical findings first.".to_owned(),
            });
            left = CEILING;
        }
        // Rounded down, so that 100 means that nothing was lost.
        let score = (left + 1e-9).floor().max(0.0);
        Self {
            score,
            measured,
            categories,
            ceiling,
            is_in_doubt: false,
        }
    }
}

fn sum(losses: &[Loss]) -> f64 {
    losses.iter().map(|loss| loss.points).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn categories(lost_shares: &[f64]) -> Vec<Category> {
        let loss = |share: &f64| Loss {
            points: *share,
            problem: String::new(),
            fix: String::new(),
        };
        vec![
            Category::new("flawed", 20.0, Ok(lost_shares.iter().map(loss).collect())),
            Category::new("sound", 60.0, Ok(Vec::new())),
            Category::new("unknown", 20.0, Err(NotMeasured::NoTools)),
        ]
    }

    #[test]
    fn a_category_loses_at_most_its_part_of_what_was_measured() {
        let score = Score::of(categories(&[1.0, 0.5]), false);
        assert_eq!(score.measured, 80.0);
        assert_eq!(score.score, 75.0);
    }

    #[test]
    fn the_least_loss_costs_a_point_and_a_critical_finding_most() {
        assert_eq!(Score::of(categories(&[0.001]), false).score, 99.0);
        assert_eq!(Score::of(categories(&[]), true).score, CEILING);
    }
}
