//! How one category loses points.

use serde::{Serialize, Serializer};

use crate::mcp::McpError;
use crate::util::text;

#[derive(Serialize)]
pub struct Loss {
    /// Within its category a share; in a score, points of the hundred.
    pub points: f64,
    pub problem: String,
    pub fix: String,
}

pub(super) type Measure = Result<Vec<Loss>, NotMeasured>;

/// Why a category has no score.
#[derive(Debug, thiserror::Error)]
pub enum NotMeasured {
    #[error("the server offers nothing")]
    NothingOffered,
    #[error("the server has no tools")]
    NoTools,
    #[error(
        "no tool both has required arguments and is marked read-only; list some under the server's `tools.read_only`"
    )]
    NoToolToMisuse,
    #[error("no tool could be probed; list those that only read under the server's `tools.read_only`")]
    NoToolToProbe,
    #[error("{}", text::excerpt(message, 200))]
    CaseErred { message: String },
    #[error(transparent)]
    Server(#[from] McpError),
}

impl Serialize for NotMeasured {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A share of a category that is lost in proportion to the subjects that break the rule.
pub(super) struct Rule {
    pub share: f64,
    pub subjects: Vec<Subject>,
    pub problem: &'static str,
    pub fix: &'static str,
}

/// A tool, an argument, a resource or a prompt.
pub(super) struct Subject {
    pub name: String,
    pub keeps_rule: bool,
}

/// A rule that has no subject leaves its share to the others. `None` if none has any.
pub(super) fn apply_rules(rules: &[Rule]) -> Option<Vec<Loss>> {
    let applicable: Vec<&Rule> = rules.iter().filter(|rule| !rule.subjects.is_empty()).collect();
    if applicable.is_empty() {
        return None;
    }
    let all_shares: f64 = applicable.iter().map(|rule| rule.share).sum();
    let mut losses = Vec::new();
    for rule in applicable {
        let breaking = rule.subjects.iter().filter(|subject| !subject.keeps_rule);
        let names: Vec<&str> = breaking.map(|subject| subject.name.as_str()).collect();
        if names.is_empty() {
            continue;
        }
        let listed = text::excerpt(&names.join(", "), 120);
        losses.push(Loss {
            points: rule.share / all_shares * names.len() as f64 / rule.subjects.len() as f64,
            problem: format!("{} of {} {}: {listed}", names.len(), rule.subjects.len(), rule.problem),
            fix: rule.fix.to_owned(),
        });
    }
    Some(losses)
}

/// Nothing is lost up to `good`, and all from `bad` on; each doubling between them costs the same.
pub(super) struct Scale {
    pub good: f64,
    pub bad: f64,
}

impl Scale {
    /// From 0 to 1, or `None` if nothing is lost.
    pub fn lost_share(&self, value: f64) -> Option<f64> {
        if value <= self.good {
            return None;
        }
        let share = (value / self.good).ln() / (self.bad / self.good).ln();
        Some(share.min(1.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(share: f64, kept: &[bool]) -> Rule {
        let subjects = kept.iter().map(|keeps_rule| Subject {
            name: "t".to_owned(),
            keeps_rule: *keeps_rule,
        });
        Rule {
            share,
            subjects: subjects.collect(),
            problem: "tools are bad",
            fix: "",
        }
    }

    #[test]
    fn a_rule_without_subjects_leaves_its_share_to_the_others() {
        let losses = apply_rules(&[rule(25.0, &[true, false]), rule(25.0, &[true]), rule(50.0, &[])]).unwrap();
        assert_eq!(losses.len(), 1);
        assert_eq!(losses[0].points, 0.25);
        assert_eq!(losses[0].problem, "1 of 2 tools are bad: t");
        assert!(apply_rules(&[rule(50.0, &[])]).is_none());
    }

    #[test]
    fn each_doubling_costs_the_same() {
        let scale = Scale { good: 1.0, bad: 4.0 };
        assert_eq!(
            [1.0, 2.0, 4.0, 9.0].map(|value| scale.lost_share(value)),
            [None, Some(0.5), Some(1.0), Some(1.0)]
        );
    }
}
