//! What has changed between two runs.

mod schema;
mod tools;

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
pub use tools::ToolChange;

use super::{Baseline, Entry, Run, State, Tally};
use crate::llm::Role;
use crate::statistics::{Paired, Significance, significance, trials_to_settle};
use crate::transcript::{CheckStatus, Phase, Status, StepRecord};
use crate::{secrets, text};

/// What a comparison needs of a result.
pub struct Outcome {
    position: Option<usize>,
    suite_id: String,
    test_id: String,
    model: Option<String>,
    /// A live model took part, so one trial is an anecdote.
    is_chancy: bool,
    status: Status,
    tally: Tally,
    definition: Option<String>,
    failed_checks: BTreeSet<String>,
    /// The earliest step at which a trial failed.
    failed_step: Option<(Phase, usize)>,
    /// What still held in the steps that failed: an assertion, by its place, or with `None` that a result came.
    held: BTreeSet<(Phase, usize, Option<usize>)>,
    was_cut_off: bool,
    message: String,
}

fn held_in(step: &StepRecord) -> impl Iterator<Item = (Phase, usize, Option<usize>)> {
    let assertions = step.assertions.iter().enumerate().filter(|(_, check)| check.status == Status::Passed);
    let came = (step.error.is_none() && !step.result.is_none()).then_some(None);
    assertions.map(|(index, _)| Some(index)).chain(came).map(|part| (step.phase, step.number, part))
}

impl Outcome {
    pub fn of(entry: &Entry) -> Self {
        let checks = entry.probed.checks.iter().filter(|check| check.status == CheckStatus::Failed);
        let checks = checks
            .map(|check| (&check.id, check.protocol_version.as_ref().filter(|_| entry.probed.revisions.len() > 1)));
        let findings = entry.probed.findings.iter().flatten().filter(|finding| finding.status == CheckStatus::Failed);
        let name =
            |(id, within): (&String, Option<&String>)| within.map_or(id.clone(), |within| format!("{id} ({within})"));
        let steps = entry.trials.iter().flat_map(|trial| &trial.steps).filter(|step| step.status == Status::Failed);
        Self {
            position: entry.position,
            suite_id: secrets::redact(&entry.suite_id).into_owned(),
            test_id: secrets::redact(&entry.test_id).into_owned(),
            model: entry.model.clone(),
            is_chancy: entry.model.is_some() && !entry.replayed,
            status: entry.status,
            tally: entry.tally(),
            definition: entry.definition.clone(),
            failed_checks: checks
                .chain(findings.map(|finding| (&finding.id, finding.tool.as_ref())))
                .map(name)
                .collect(),
            failed_step: steps.clone().map(|step| (step.phase, step.number)).min(),
            held: steps.flat_map(held_in).collect(),
            was_cut_off: entry.was_cut_off(),
            message: if entry.success {
                String::new()
            } else {
                text::excerpt(entry.message.lines().next().unwrap_or_default(), 300)
            },
        }
    }

    pub(super) fn is_failure_of(&self, entry: &Entry) -> bool {
        self.status == Status::Failed && self.test_id == entry.test_id && self.suite_id == entry.suite_id
    }

    fn side(&self) -> Side {
        Side { status: self.status, trials: self.tally }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Side {
    pub status: Status,
    pub trials: Tally,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub suite_id: String,
    pub test_id: String,
    pub model: Option<String>,
    pub before: Option<Side>,
    pub after: Option<Side>,
    pub edited: bool,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub p_value: Option<f64>,
    /// In each run, if the rates stay as they were seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trials_to_settle: Option<usize>,
}

impl Change {
    fn new(case: &Outcome, before: Option<&Outcome>, after: Option<&Outcome>) -> Self {
        let definitions =
            before.and_then(|before| before.definition.as_ref()).zip(after.and_then(|after| after.definition.as_ref()));
        Self {
            suite_id: case.suite_id.clone(),
            test_id: case.test_id.clone(),
            model: case.model.clone(),
            before: before.map(Outcome::side),
            after: after.map(Outcome::side),
            edited: definitions.is_some_and(|(before, after)| before != after),
            reason: after.map(|after| after.message.clone()).unwrap_or_default(),
            p_value: None,
            trials_to_settle: None,
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Comparison {
    pub baseline: Option<String>,
    pub before_run_id: String,
    pub after_run_id: String,
    pub replayed: bool,
    /// The cases that have a verdict in both runs.
    pub compared: usize,
    pub unchanged: usize,
    /// The failed cases that had failed before, and no worse.
    pub forgiven: usize,
    /// The cases that the later run did not get to.
    pub cut_off: usize,
    pub regressions: Vec<Change>,
    pub fixes: Vec<Change>,
    /// Changes that chance could explain.
    pub unsettled: Vec<Change>,
    /// Cases that lack a verdict in one of the runs.
    pub not_compared: Vec<Change>,
    pub new_cases: Vec<Change>,
    pub missing_cases: Vec<Change>,
    /// The edited cases that are in no other list.
    pub edited_cases: Vec<Change>,
    pub tool_changes: Vec<ToolChange>,
    pub warnings: Vec<String>,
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
        let newly_broken: Vec<&str> =
            after.failed_checks.difference(&before.failed_checks).map(String::as_str).collect();
        let fails_sooner = after
            .failed_step
            .zip(before.failed_step)
            .is_some_and(|(now, then)| now < then || now == then && !before.held.is_subset(&after.held))
            && !change.edited;
        match (before.status, after.status) {
            _ if before.is_chancy || after.is_chancy => return false,
            (Status::Passed, Status::Failed) => self.regressions.push(change),
            (Status::Failed, Status::Passed) => self.fixes.push(change),
            (Status::Failed, Status::Failed) if !newly_broken.is_empty() => {
                change.reason = format!("it now also fails {}", newly_broken.join(", "));
                self.regressions.push(change);
            }
            (Status::Failed, Status::Failed) if fails_sooner => {
                change.reason = format!("it now fails at a step or an assertion that passed: {}", after.message);
                self.regressions.push(change);
            }
            _ if paired(pair).before.rate() != paired(pair).after.rate() => return false,
            _ => self.keep_unchanged(pair),
        }
        true
    }

    fn forgive(&mut self, (before, after): Pair) {
        self.forgiven += usize::from(before.status == Status::Failed && after.status == Status::Failed);
    }

    fn keep_unchanged(&mut self, pair @ (before, after): Pair) {
        let change = Change::new(after, Some(before), Some(after));
        self.forgive(pair);
        if after.status == Status::Error {
            return self.not_compared.push(change);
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
    let unfinished = [before, after].into_iter().filter(|run| run.state != State::Finished);
    Role::ALL
        .into_iter()
        .filter_map(differs)
        .chain(unfinished.map(|run| format!("the run {} did not finish", run.short_id())))
        .collect()
}
