//! What has changed between two runs.

mod failure;
mod schema;
mod tools;

use std::collections::HashMap;

use failure::Failure;

use super::Baseline;
use crate::record::{CaseResult, Change, Comparison, Role, Run, RunState, Side, Status, Tally};
use crate::util::statistics::{Paired, Significance, significance, trials_to_settle};
use crate::util::{secrets, text};

/// What a comparison needs of a result.
pub struct Outcome {
    position: Option<usize>,
    suite_id: String,
    test_id: String,
    model: Option<String>,
    /// A live model took part, so one trial is an anecdote.
    is_stochastic: bool,
    status: Status,
    tally: Tally,
    definition: Option<String>,
    failures: Vec<Failure>,
    was_cut_off: bool,
    message: String,
}

impl Outcome {
    pub fn of(entry: &CaseResult) -> Self {
        Self {
            position: entry.position,
            suite_id: secrets::redact_id(&entry.suite_id).into_owned(),
            test_id: secrets::redact_id(&entry.test_id).into_owned(),
            model: entry.model.clone(),
            is_stochastic: entry.model.is_some() && !entry.replayed,
            status: entry.status,
            tally: entry.tally(),
            definition: entry.definition.clone(),
            failures: Failure::all_of(entry),
            was_cut_off: entry.was_cut_off(),
            message: if entry.success {
                String::new()
            } else {
                text::excerpt(entry.message.lines().next().unwrap_or_default(), 300)
            },
        }
    }

    pub(super) fn suite_id(&self) -> &str {
        &self.suite_id
    }

    /// Whether this is the same case as `later`, and failed in every way in which that does.
    pub(super) fn forgives(&self, later: &Self) -> bool {
        let is_same_case = self.test_id == later.test_id && self.suite_id == later.suite_id;
        is_same_case && self.status == Status::Failed && later.failures_since(self).is_empty()
    }

    fn is_edited_since(&self, earlier: &Self) -> bool {
        self.definition.is_some() && earlier.definition.is_some() && self.definition != earlier.definition
    }

    /// Its failures that the earlier result does not have.
    fn failures_since(&self, earlier: &Self) -> Vec<&Failure> {
        let is_edited = self.is_edited_since(earlier);
        let is_new = |failure: &&Failure| !earlier.failures.iter().any(|known| failure.is_same_as(known, is_edited));
        self.failures.iter().filter(is_new).collect()
    }

    fn side(&self) -> Side {
        Side { status: self.status, trials: self.tally }
    }
}

impl Change {
    fn new(case: &Outcome, before: Option<&Outcome>, after: Option<&Outcome>) -> Self {
        Self {
            suite_id: case.suite_id.clone(),
            test_id: case.test_id.clone(),
            model: case.model.clone(),
            before: before.map(Outcome::side),
            after: after.map(Outcome::side),
            edited: before.zip(after).is_some_and(|(before, after)| after.is_edited_since(before)),
            reason: after.map(|after| after.message.clone()).unwrap_or_default(),
            p_value: None,
            trials_to_settle: None,
        }
    }
}

type Pair<'a> = (&'a Outcome, &'a Outcome);

fn paired((before, after): Pair) -> Paired {
    Paired { before: before.tally.share(), after: after.tally.share() }
}

impl Comparison {
    pub fn of(base: &Baseline, run: &Run, outcomes: &[Outcome]) -> Self {
        let mut found = Self {
            baseline: base.name.clone(),
            before_run_id: base.run.run_id.clone(),
            after_run_id: run.run_id.clone(),
            replayed: base.run.replayed || run.replayed,
            warnings: warnings(&base.run, run),
            cut_off: outcomes.iter().filter(|case| case.was_cut_off).count(),
            ..Self::default()
        };
        found.tool_changes = tools::changes(&base.run.tool_lists, &run.tool_lists, &mut found.warnings);
        if found.cut_off > 0 {
            found.warnings.push(format!(
                "the run stopped before {}, which could hide a regression",
                text::count(found.cut_off, "case")
            ));
        }
        // Two runs with one agent each compare those agents.
        let is_matrix = !(base.run.agents.is_empty() && run.agents.is_empty());
        let key =
            |case: &Outcome| (case.suite_id.clone(), case.test_id.clone(), case.model.clone().filter(|_| is_matrix));
        let mut earlier: HashMap<_, &Outcome> = base.outcomes.iter().map(|case| (key(case), case)).collect();
        let (mut later, mut chancy): (Vec<&Outcome>, _) = (outcomes.iter().collect(), Vec::new());
        later.sort_by_key(|case| case.position);
        for after in later {
            match earlier.remove(&key(after)) {
                None => found.new_cases.push(Change::new(after, None, Some(after))),
                Some(before) if found.decides((before, after)) => {}
                Some(before) => chancy.push((before, after)),
            }
        }
        let missing = base.outcomes.iter().filter(|case| earlier.contains_key(&key(case)));
        found.missing_cases = missing.map(|case| Change::new(case, Some(case), None)).collect();
        found.weigh(&chancy);
        found
    }

    /// Files a pair that needs no statistics, and says whether it was one.
    fn decides(&mut self, pair @ (before, after): Pair) -> bool {
        let mut change = Change::new(after, Some(before), Some(after));
        let has_verdict = |case: &Outcome| case.status != Status::Skipped && case.tally.share().of > 0;
        if !has_verdict(before) || !has_verdict(after) {
            let is_left_out = before.status == Status::Skipped && after.status == Status::Skipped;
            self.not_compared.extend((!is_left_out).then_some(change));
            return true;
        }
        self.compared += 1;
        let new_failures = after.failures_since(before);
        if before.status == Status::Failed && after.status == Status::Failed && !new_failures.is_empty() {
            let named: Vec<String> = new_failures.iter().map(ToString::to_string).collect();
            let could_be_chance = before.is_stochastic || after.is_stochastic;
            if !could_be_chance || new_failures.iter().any(|failure| failure.is_certain()) {
                change.reason = text::excerpt(&format!("it now also fails with {}", named.join(", ")), 300);
                self.regressions.push(change);
                return true;
            }
        }
        match (before.status, after.status) {
            _ if before.is_stochastic || after.is_stochastic => return false,
            (Status::Passed, Status::Failed) => self.regressions.push(change),
            (Status::Failed, Status::Passed) => self.fixes.push(change),
            _ if paired(pair).before.rate() != paired(pair).after.rate() => return false,
            _ => self.keep_unchanged(pair),
        }
        true
    }

    fn forgive(&mut self, (before, after): Pair) {
        self.forgiven += usize::from(after.status == Status::Failed && before.forgives(after));
    }

    fn keep_unchanged(&mut self, pair @ (before, after): Pair) {
        let change = Change::new(after, Some(before), Some(after));
        self.forgive(pair);
        if after.status == Status::Error {
            return self.not_compared.push(change);
        }
        if before.status == Status::Failed && after.status == Status::Failed && !before.forgives(after) {
            let reason = format!("it fails in another way, as a model may by chance: {}", after.message);
            return self.unsettled.push(Change { reason, ..change });
        }
        self.unchanged += 1;
        self.edited_cases.extend(change.edited.then_some(change));
    }

    fn weigh(&mut self, pairs: &[Pair]) {
        let drops: Vec<Paired> = pairs.iter().copied().map(paired).collect();
        let rises: Vec<Paired> = drops.iter().map(|case| case.reversed()).collect();
        let (worse, better) = (significance(&drops), significance(&rises));
        let changed = drops.iter().chain(&rises).filter(|case| case.has_dropped()).count();
        let mut needed = HashMap::new();
        for (index, pair @ (before, after)) in pairs.iter().copied().enumerate() {
            let is_worse = drops[index].has_dropped();
            let (case, evidence): (_, &Significance) =
                if is_worse { (drops[index], &worse) } else { (rises[index], &better) };
            let mut change =
                Change { p_value: Some(evidence.p_of_cases[index]), ..Change::new(after, Some(before), Some(after)) };
            if !case.has_dropped() {
                self.keep_unchanged(pair);
                continue;
            } else if !evidence.of_case(index) && evidence.of_suite() {
                change.p_value = Some(evidence.p_of_suite);
                "it is the suite as a whole that shows this, not this case alone".clone_into(&mut change.reason);
            } else if !evidence.of_case(index) {
                change.trials_to_settle = *needed.entry(case).or_insert_with(|| trials_to_settle(case, changed));
                change.reason = match change.trials_to_settle {
                    Some(trials) => {
                        format!("chance could explain it; about {trials} trials in each run would settle it")
                    }
                    None => "chance could explain it, even with 1000 trials in each run".to_owned(),
                };
                self.forgive(pair);
                self.unsettled.push(change);
                continue;
            }
            if is_worse {
                self.regressions.push(change);
            } else {
                self.forgive(pair);
                self.fixes.push(change);
            }
        }
    }

    /// For `compare`. With no regression, it is 2 where one could be hidden.
    pub fn exit_code(&self, after: &Run) -> u8 {
        let could_tell = self.compared > 0 && self.cut_off == 0 && after.is_whole();
        if self.regressions.is_empty() { 2 * u8::from(!could_tell) } else { 1 }
    }
}

fn warnings(before: &Run, after: &Run) -> Vec<String> {
    let players = |run: &Run, role: Role| match role {
        Role::Agent if !run.agents.is_empty() => None,
        Role::Judge if !run.judges.is_empty() => Some(run.judges.join(", ")),
        _ => run.models.get(&role).cloned(),
    };
    let differs = |role: Role| {
        let (then, now) = players(before, role).zip(players(after, role)).filter(|(then, now)| then != now)?;
        Some(format!("the {role} was {then} and is {now}, so a change need not be the server's"))
    };
    let unfinished = [before, after].into_iter().filter(|run| run.state != RunState::Finished);
    Role::ALL
        .into_iter()
        .filter_map(differs)
        .chain(unfinished.map(|run| format!("the run {} did not finish", run.short_id())))
        .collect()
}
