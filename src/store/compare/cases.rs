//! Sorts the cases of two runs into regressions, fixes and the rest.

use std::collections::HashMap;

use super::outcome::CaseOutcome;
use crate::record::{Change, Comparison, Status};
use crate::util::statistics::{Paired, significance, trials_to_settle};
use crate::util::text;

/// One case in both runs.
#[derive(Clone, Copy)]
struct Pair<'a> {
    before: &'a CaseOutcome,
    after: &'a CaseOutcome,
}

impl Pair<'_> {
    fn change(self) -> Change {
        Change {
            before: Some(self.before.side()),
            edited: self.after.is_edited_since(self.before),
            ..new_case(self.after)
        }
    }

    fn shares(self) -> Paired {
        Paired {
            before: self.before.tally.share(),
            after: self.after.tally.share(),
        }
    }

    fn is_stochastic(self) -> bool {
        self.before.is_stochastic || self.after.is_stochastic
    }

    fn both_are(self, status: Status) -> bool {
        self.before.status == status && self.after.status == status
    }

    /// The ways in which a case that had failed before fails only now, unless chance could explain them.
    fn further_failures(self) -> Option<String> {
        if !self.both_are(Status::Failed) {
            return None;
        }
        let failures = self.after.failures_since(self.before);
        if !failures
            .iter()
            .any(|failure| failure.is_certain() || !self.is_stochastic())
        {
            return None;
        }
        Some(failures.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
    }
}

fn new_case(case: &CaseOutcome) -> Change {
    Change {
        suite_id: case.suite_id.clone(),
        test_id: case.test_id.clone(),
        model: case.model.clone(),
        before: None,
        after: Some(case.side()),
        edited: false,
        reason: case.message.clone(),
        p_value: None,
        trials_to_settle: None,
    }
}

fn missing_case(case: &CaseOutcome) -> Change {
    Change {
        before: Some(case.side()),
        after: None,
        reason: String::new(),
        ..new_case(case)
    }
}

/// What pairs a case with itself in the other run. Two runs with one agent each compare those agents.
pub(super) fn key(case: &CaseOutcome, is_matrix: bool) -> (&str, &str, Option<&str>) {
    let model = if is_matrix { case.model.as_deref() } else { None };
    (&case.suite_id, &case.test_id, model)
}

/// Whether the case would only add one to `compared` and to `unchanged`.
pub(super) fn passes_as_before(before: &CaseOutcome, after: &CaseOutcome) -> bool {
    before.is_certain_pass()
        && after.is_certain_pass()
        && before.tally.share() == after.tally.share()
        && !after.is_edited_since(before)
}

impl Comparison {
    pub(super) fn add_cases(&mut self, earlier: &[CaseOutcome], later: &[CaseOutcome], is_matrix: bool) {
        let mut unpaired: HashMap<_, _> = earlier.iter().map(|case| (key(case, is_matrix), case)).collect();
        let mut later: Vec<&CaseOutcome> = later.iter().collect();
        later.sort_by_key(|case| case.position);

        let mut undecided = Vec::new();
        for after in later {
            match unpaired.remove(&key(after, is_matrix)) {
                Some(before) => self.decide(Pair { before, after }, &mut undecided),
                None => self.new_cases.push(new_case(after)),
            }
        }
        let missing = earlier
            .iter()
            .filter(|case| unpaired.contains_key(&key(case, is_matrix)));
        self.missing_cases = missing.map(missing_case).collect();
        self.decide_by_statistics(&undecided);
    }

    /// Files a pair that needs no statistics, and leaves any other in `undecided`.
    fn decide<'a>(&mut self, pair: Pair<'a>, undecided: &mut Vec<Pair<'a>>) {
        if pair.both_are(Status::Skipped) {
            return;
        }
        if !pair.before.has_verdict() || !pair.after.has_verdict() {
            self.not_compared.push(pair.change());
            return;
        }
        self.compared += 1;
        if let Some(failures) = pair.further_failures() {
            let reason = text::excerpt(&format!("it now also fails with {failures}"), 300);
            self.regressions.push(Change {
                reason,
                ..pair.change()
            });
            return;
        }
        let shares = pair.shares();
        match (pair.before.status, pair.after.status) {
            (Status::Passed, Status::Failed) if pair.after.broke_since_recording => {
                self.regressions.push(pair.change())
            }
            _ if pair.is_stochastic() => undecided.push(pair),
            (Status::Passed, Status::Failed) => self.regressions.push(pair.change()),
            (Status::Failed, Status::Passed) => self.fixes.push(pair.change()),
            _ if shares.before.rate() != shares.after.rate() => undecided.push(pair),
            _ => self.add_same_rate(pair),
        }
    }

    fn forgive_if_known(&mut self, pair: Pair) {
        if pair.after.status == Status::Failed && pair.before.forgives(pair.after) {
            self.forgiven += 1;
            self.forgiven_cases.push(pair.change());
        }
    }

    fn add_same_rate(&mut self, pair: Pair) {
        let change = pair.change();
        self.forgive_if_known(pair);
        if pair.after.status == Status::Error {
            self.not_compared.push(change);
        } else if pair.both_are(Status::Failed) && !pair.before.forgives(pair.after) {
            let reason = format!(
                "it fails in another way, as a model may by chance: {}",
                pair.after.message
            );
            self.unsettled.push(Change { reason, ..change });
        } else {
            self.unchanged += 1;
            if change.edited {
                self.edited_cases.push(change);
            }
        }
    }

    /// A rise is tested as a drop with the two runs swapped.
    fn decide_by_statistics(&mut self, pairs: &[Pair]) {
        let drops: Vec<Paired> = pairs.iter().map(|pair| pair.shares()).collect();
        let rises: Vec<Paired> = drops.iter().map(|shares| shares.reversed()).collect();
        let evidence_of_drops = significance(&drops);
        let evidence_of_rises = significance(&rises);
        let changed_cases = drops.iter().chain(&rises).filter(|shares| shares.has_dropped()).count();
        // Many cases have the same counts, and the search is slow.
        let mut trials_needed = HashMap::new();

        for (index, &pair) in pairs.iter().enumerate() {
            let is_worse = drops[index].has_dropped();
            let shares = if is_worse { drops[index] } else { rises[index] };
            if !shares.has_dropped() {
                self.add_same_rate(pair);
                continue;
            }
            let evidence = if is_worse {
                &evidence_of_drops
            } else {
                &evidence_of_rises
            };
            let mut change = Change {
                p_value: Some(evidence.p_of_cases[index]),
                ..pair.change()
            };
            if !evidence.of_case(index) && !evidence.of_suite() {
                let trials = *trials_needed
                    .entry(shares)
                    .or_insert_with(|| trials_to_settle(shares, changed_cases));
                self.forgive_if_known(pair);
                self.unsettled.push(Change {
                    trials_to_settle: trials,
                    reason: why_unsettled(trials),
                    ..change
                });
                continue;
            }
            if !evidence.of_case(index) {
                change.p_value = Some(evidence.p_of_suite);
                change.reason = "it is the suite as a whole that shows this, not this case alone".to_owned();
            }
            if is_worse {
                self.regressions.push(change);
            } else {
                self.forgive_if_known(pair);
                self.fixes.push(change);
            }
        }
    }
}

fn why_unsettled(trials_to_settle: Option<usize>) -> String {
    match trials_to_settle {
        Some(trials) => format!("chance could explain it; about {trials} trials in each run would settle it"),
        None => "chance could explain it, even with 1000 trials in each run".to_owned(),
    }
}
