//! Holds an agent's calls to one `expect_tools`, and keeps what the cause of a failure is found from.

use std::sync::Arc;

use super::made_call::MadeCall;
use super::{FirstCall, ToolExpectations, confusion, limits};
use crate::record::{Cause, CauseKind, Check, Classification, Confusion, Failure, Missed, ToolCall, Trial, Turn};

/// What the agent did, and what is known of its tools.
pub struct Observed<'a> {
    /// They start with a message of the user.
    pub turns: &'a [Turn],
    /// The names of all tools that the agent could see at some point.
    pub offered: &'a [String],
    /// What the `say` steps among these turns expect, which is then no surprise to their case.
    pub of_steps: &'a [Arc<ToolExpectations>],
    pub only_reads: &'a dyn Fn(&str) -> bool,
    pub classify: &'a dyn Fn(&ToolCall) -> Option<Classification>,
}

#[derive(Default)]
pub struct Findings {
    checks: Vec<Check>,
    missed: Vec<Missed>,
    confusions: Vec<Confusion>,
    missteps: Vec<Cause>,
    allowed_refusals: Vec<String>,
}

impl Observed<'_> {
    pub fn hold_to(&self, expected: &ToolExpectations) -> Findings {
        let calls = MadeCall::all_in(self.turns);
        let wanted = || {
            expected
                .wanted()
                .chain(self.of_steps.iter().flat_map(|of_step| of_step.wanted()))
        };
        let is_foreseen = |call: &ToolCall| wanted().any(|pattern| pattern.names(call));
        let is_expected = |call: &ToolCall| expected.required().any(|pattern| pattern.names(call));

        let mut findings = Findings {
            checks: expected.check_lists(&calls, self.offered),
            missed: expected.missed(&calls, self.offered, self.only_reads),
            ..Findings::default()
        };
        if let Some(first) = &expected.first {
            findings.check_first(first, &calls, self);
        }
        if expected.only.is_some() {
            let is_allowed = |call: &ToolCall| wanted().any(|pattern| pattern.matches(call));
            findings.add(limits::check_only(&calls, is_allowed, self.classify, &expected.at));
        }
        if expected.no_repeats {
            findings.add(limits::check_no_repeats(&calls, &expected.at));
        }
        if let Some(max_calls) = expected.max_calls {
            findings.add(limits::check_max_calls(&calls, max_calls, &expected.at));
        }
        findings.note_calls_beyond_times(expected, &calls);
        let confusions = &mut findings.confusions;
        confusions.extend(confusion::replacements(&calls, &findings.missed, is_foreseen));
        confusions.extend(confusion::detours(self.turns, is_expected, is_foreseen));
        for made in &calls {
            if made.call.error.is_some() && expected.allows_refusal_of(made.call) {
                findings.allowed_refusals.push(made.call.tool_name.clone());
            }
        }
        findings
    }
}

impl Findings {
    fn add(&mut self, (check, misstep): limits::Limited) {
        self.checks.push(check);
        self.missteps.extend(misstep);
    }

    fn check_first(&mut self, first: &FirstCall, calls: &[MadeCall], observed: &Observed) {
        let made = calls.first();
        let outcome = first
            .check_is_possible(observed.offered, &[])
            .and_then(|()| first.check(made.map(|made| made.call)));
        if let Err(Failure {
            cause_kind: Some(kind), ..
        }) = outcome
        {
            let turn_number = observed.turns.last().map_or(1, |turn| turn.turn_number);
            let place = made.map_or_else(|| format!("turn {turn_number}"), MadeCall::place);
            self.missteps
                .push(Cause::new(kind, place, &format!("the case expects {first} first")));
            let is_detour = calls.iter().any(|made| first.confusion(made.call).is_none());
            let confusion = made
                .filter(|_| kind == CauseKind::WrongTool)
                .and_then(|made| first.confusion(made.call));
            self.confusions
                .extend(confusion.map(|pair| Confusion { is_detour, ..pair }));
        }
        self.checks
            .push(Check::new(format!("starts with {first}"), &first.at, outcome));
    }

    fn note_calls_beyond_times(&mut self, expected: &ToolExpectations, calls: &[MadeCall]) {
        for pattern in &expected.called {
            let mut meeting = calls.iter().filter(|made| pattern.is_met_by(made.call));
            if let Some(made) = pattern.times.and_then(|times| meeting.nth(times)) {
                let misstep = made.cause(CauseKind::UnmetExpectation, "it is beyond `times`");
                self.missteps.push(misstep);
            }
        }
    }

    /// Returns the checks, which belong to a step or to the case.
    pub fn store_in(self, trial: &mut Trial) -> Vec<Check> {
        trial.missed.extend(self.missed);
        trial.missteps.extend(self.missteps);
        trial.allowed_refusals.extend(self.allowed_refusals);
        // The table of confusions counts trials, so a trial has each pair once.
        for confusion in self.confusions {
            let is_same_pair =
                |known: &Confusion| known.expected == confusion.expected && known.called == confusion.called;
            if !trial.confusions.iter().any(is_same_pair) {
                trial.confusions.push(confusion);
            }
        }
        self.checks
    }
}
