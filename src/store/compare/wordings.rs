//! Compares the two wordings of one run, case by case.

use std::cmp::Ordering;
use std::collections::HashMap;

use super::outcome::CaseOutcome;
use super::texts::WordedLists;
use crate::record::{MovedCase, Run, WordingComparison, WordingVerdict};
use crate::util::statistics::{Gain, Pairs};

/// One case with both wordings.
struct Pair<'a> {
    before: &'a CaseOutcome,
    after: &'a CaseOutcome,
    trials: Pairs,
}

impl Run {
    /// Fills in the comparisons that the run was started with.
    pub fn compare_wordings(&mut self, outcomes: &[CaseOutcome]) {
        let Some([before, after]) = self.manifest.as_ref().map(|manifest| &manifest.overrides[..]) else {
            return;
        };
        let [before, after] = [before, after].map(|named| WordedLists {
            lists: &self.tool_lists,
            wording: &named.wording,
        });
        for comparison in &mut self.wording_comparisons {
            comparison.text_changes = before.changes_to(after);
            comparison.before.definition_tokens = before.tokens();
            comparison.after.definition_tokens = after.tokens();
            let pairs = pairs(comparison, outcomes);
            comparison.set_cases(&pairs);
            comparison.set_tokens(&pairs);
            comparison.set_gain(&pairs);
        }
    }
}

fn pairs<'a>(comparison: &WordingComparison, outcomes: &'a [CaseOutcome]) -> Vec<Pair<'a>> {
    let of_side = |label: &str| -> Vec<&'a CaseOutcome> {
        outcomes
            .iter()
            .filter(|case| case.model.as_deref() == Some(label))
            .collect()
    };
    let key = |case: &'a CaseOutcome| (&case.suite_id, &case.test_id);
    let earlier: HashMap<_, _> = of_side(&comparison.before.label)
        .into_iter()
        .map(|case| (key(case), case))
        .collect();
    let mut later = of_side(&comparison.after.label);
    later.sort_by_key(|case| case.position);
    let mut pairs = Vec::new();
    for after in later {
        let Some(&before) = earlier.get(&key(after)) else {
            continue;
        };
        let trials = Pairs::of(&before.passes(), &after.passes());
        pairs.push(Pair { before, after, trials });
    }
    pairs
}

impl WordingComparison {
    fn set_cases(&mut self, pairs: &[Pair]) {
        self.pairs_left_out = pairs.iter().map(|pair| pair.trials.left_out).sum();
        self.moved = pairs.iter().filter_map(Pair::moved).collect();
        self.moved.sort_by_key(|case| case.passed_after > case.passed_before);
    }

    fn set_tokens(&mut self, pairs: &[Pair]) {
        let mut before = Vec::new();
        let mut after = Vec::new();
        for pair in pairs {
            for (old, new) in pair.before.trials.iter().zip(&pair.after.trials) {
                if old.passed.is_some() && new.passed.is_some() {
                    before.push(old.agent_tokens);
                    after.push(new.agent_tokens);
                }
            }
        }
        self.before.tokens_per_trial = mean(&before);
        self.after.tokens_per_trial = mean(&after);
    }

    fn set_gain(&mut self, pairs: &[Pair]) {
        let trials: Vec<Pairs> = pairs.iter().map(|pair| pair.trials).collect();
        let gain = Gain::of(&trials);
        let gain = gain.as_ref();
        self.compared = gain.map_or(0, |gain| gain.cases);
        self.before.pass_rate = gain.map(|gain| gain.before);
        self.after.pass_rate = gain.map(|gain| gain.after);
        self.gain = gain.map(|gain| gain.after - gain.before);
        self.gain_interval = gain.map(|gain| gain.interval);
        self.p_value = gain.map(|gain| gain.p_value);
        self.cases_to_settle = gain.and_then(|gain| gain.cases_to_settle);
        self.verdict = match gain.map(|gain| gain.direction) {
            Some(Ordering::Greater) => WordingVerdict::Better,
            Some(Ordering::Less) => WordingVerdict::Worse,
            Some(Ordering::Equal) | None => WordingVerdict::NotShown,
        };
    }
}

impl Pair<'_> {
    fn moved(&self) -> Option<MovedCase> {
        let worse = match self.trials.passed_after.cmp(&self.trials.passed_before) {
            Ordering::Greater => self.before,
            Ordering::Less => self.after,
            Ordering::Equal => return None,
        };
        Some(MovedCase {
            suite_id: self.after.suite_id.clone(),
            test_id: self.after.test_id.clone(),
            trials: self.trials.decided,
            passed_before: self.trials.passed_before,
            passed_after: self.trials.passed_after,
            reason: worse.first_failure.clone(),
        })
    }
}

/// `None` if any is unknown.
fn mean(tokens: &[Option<u64>]) -> Option<f64> {
    let sum: f64 = tokens
        .iter()
        .map(|count| count.map(|count| count as f64))
        .sum::<Option<f64>>()?;
    (!tokens.is_empty()).then(|| sum / tokens.len() as f64)
}
