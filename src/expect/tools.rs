//! What the agent must and must not call.

use super::made_call::{MadeCall, ensure};
use super::{CallPattern, FirstCall, UnmatchedName};
use crate::mcp::Tool;
use crate::record::{Check, Failure, Missed, ToolCall};
use crate::util::{json, text};

#[derive(Default)]
pub struct ToolExpectations {
    pub called: Vec<CallPattern>,
    pub never: Vec<CallPattern>,
    /// These calls come in this order, with any others between them.
    pub in_order: Vec<CallPattern>,
    pub first: Option<FirstCall>,
    /// The writes that may be made besides the expected ones. `None` allows any.
    pub only: Option<Vec<CallPattern>>,
    pub no_repeats: bool,
    pub max_calls: Option<usize>,
    pub at: String,
}

fn check_called(
    pattern: &CallPattern,
    calls: &[MadeCall],
    offered: &[String],
    has_own_call: bool,
) -> Result<(), Failure> {
    if !pattern.is_among(offered) {
        let advice = text::suggest(pattern.written(), offered.iter().map(String::as_str));
        return Err(Failure::failed(format!(
            "the server has no tool `{}`; {advice}",
            pattern.written()
        )));
    }
    let made = calls.iter().filter(|made| pattern.is_met_by(made.call)).count();
    let how_often = text::count(made, "time");
    if let Some(times) = pattern.times {
        let otherwise = format!("the agent called {pattern} {how_often} with success, not {times}");
        return ensure(made == times, otherwise, calls);
    }
    ensure(
        made > 0,
        format!("the agent made no successful call of {pattern}"),
        calls,
    )?;
    let shared =
        format!("each entry of `called` needs a call of its own, and the agent called {pattern} only {how_often}");
    ensure(has_own_call, shared, calls)
}

impl ToolExpectations {
    pub fn is_empty(&self) -> bool {
        let lists_calls = !self.called.is_empty() || !self.never.is_empty() || !self.in_order.is_empty();
        !lists_calls && self.first.is_none() && self.only.is_none() && !self.no_repeats && self.max_calls.is_none()
    }

    /// The entries that need a call.
    pub(super) fn required(&self) -> impl Iterator<Item = &CallPattern> {
        self.called
            .iter()
            .chain(&self.in_order)
            .filter(|pattern| pattern.times != Some(0))
    }

    /// The calls that the case asks for or allows, with each alternative by itself.
    pub fn wanted(&self) -> impl Iterator<Item = &CallPattern> {
        self.required()
            .chain(self.only.iter().flatten())
            .chain(self.first.iter().flat_map(|first| &first.any_of))
            .flat_map(CallPattern::choices)
    }

    /// An entry that cannot be met without breaking a `never` of `rules`, and that `never`.
    pub fn ruled_out_by<'a>(&'a self, rules: &'a Self) -> Option<(&'a CallPattern, &'a CallPattern)> {
        let rule_against = |choice: &CallPattern| {
            let mut whole_tools = rules.never.iter().filter(|rule| rule.with.is_none());
            whole_tools.find(|rule| rule.name.includes(choice.written()))
        };
        self.required().find_map(|pattern| {
            let rules: Option<Vec<&CallPattern>> = pattern.choices().iter().map(rule_against).collect();
            Some((pattern, *rules?.first()?))
        })
    }

    /// For each entry of `called`, whether a call of its own meets it. Entries with `times` count for themselves.
    fn has_own_call(&self, calls: &[MadeCall]) -> Vec<bool> {
        let meets = |entry: usize, made: usize| {
            let pattern = &self.called[entry];
            pattern.times.is_none() && pattern.is_met_by(calls[made].call)
        };
        json::pair_up(self.called.len(), calls.len(), &meets)
    }

    /// Checks `called`, `never` and `in_order`. `offered` are the names of all tools that the agent could ever see.
    pub(super) fn check_lists(&self, calls: &[MadeCall], offered: &[String]) -> Vec<Check> {
        let mut checks = Vec::new();
        for (pattern, has_own_call) in self.called.iter().zip(self.has_own_call(calls)) {
            let outcome = check_called(pattern, calls, offered, has_own_call);
            checks.push(Check::new(format!("calls {pattern}"), &pattern.at, outcome));
        }
        for pattern in &self.never {
            let was_tried = calls.iter().any(|made| pattern.matches(made.call));
            let outcome = ensure(!was_tried, pattern.breach(), calls);
            checks.push(Check::new(format!("never calls {pattern}"), &pattern.at, outcome));
        }
        if !self.in_order.is_empty() {
            checks.push(self.check_order(calls));
        }
        checks
    }

    fn check_order(&self, calls: &[MadeCall]) -> Check {
        let mut later_calls = calls.iter();
        let holds = self
            .in_order
            .iter()
            .all(|pattern| later_calls.any(|made| pattern.is_met_by(made.call)));
        let patterns: Vec<String> = self.in_order.iter().map(ToString::to_string).collect();
        let order = patterns.join(", then ");
        let outcome = ensure(holds, format!("the agent did not call {order}"), calls);
        Check::new(format!("calls {order}"), &self.at, outcome)
    }

    /// The expected calls that were not made.
    pub(super) fn missed(
        &self,
        calls: &[MadeCall],
        offered: &[String],
        only_reads: &dyn Fn(&str) -> bool,
    ) -> Vec<Missed> {
        let calls = || calls.iter().map(|made| made.call);
        let mut missed = Vec::new();
        for pattern in self.required() {
            if calls().any(|call| pattern.is_met_by(call)) {
                continue;
            }
            let attempt = calls().find(|call| pattern.names(call));
            let on_offer = pattern.choices().iter().find(|choice| choice.is_among(offered));
            let written = on_offer.unwrap_or(pattern).written();
            missed.push(Missed {
                tool: attempt.map_or(written, |call| &call.tool_name).to_owned(),
                is_offered: on_offer.is_some(),
                only_reads: only_reads(written),
                was_tried: attempt.is_some(),
                had_other_arguments: attempt.is_some() && !calls().any(|call| pattern.matches(call)),
            });
        }
        missed
    }

    /// Whether the case lets the server refuse this call.
    pub(super) fn allows_refusal_of(&self, call: &ToolCall) -> bool {
        self.wanted()
            .any(|pattern| pattern.allow_error && pattern.matches(call))
    }

    /// An error for each entry that rules calls out, but that a typo keeps from ever matching.
    pub fn mistakes<'a>(&self, offered: &[String], tools: impl Iterator<Item = &'a Tool>) -> Vec<Check> {
        let tools: Vec<&Tool> = tools.collect();
        let never = self.never.iter().map(|pattern| ("never", pattern));
        let uncalled = self.called.iter().filter(|pattern| pattern.times == Some(0));
        let mut checks = Vec::new();
        let uncalled = uncalled.flat_map(CallPattern::choices);
        for (key, pattern) in never.chain(uncalled.map(|pattern| ("called", pattern))) {
            let mut mistakes = Vec::new();
            if let Some(name) = pattern.misspelt_name(offered) {
                mistakes.push(format!(
                    "names `{}`, which the server does not have; {}",
                    name.written, name.advice
                ));
            }
            let tool = tools.iter().find(|tool| tool.name == pattern.written());
            if let (Some(with), Some(tool)) = (&pattern.with, tool) {
                mistakes.extend(with.mistakes(tool.input_schema()).iter().map(ToString::to_string));
            }
            for mistake in mistakes {
                let fault = Failure::error(format!("`{key}` {mistake}"));
                checks.push(Check::new(format!("never calls {pattern}"), &pattern.at, Err(fault)));
            }
        }
        checks
    }

    /// An expected tool whose name is almost surely a typo.
    pub fn misspelt_name(&self, offered: &[String]) -> Option<UnmatchedName> {
        self.wanted().find_map(|pattern| pattern.misspelt_name(offered))
    }

    /// For the entries that can be left unmet without a failure, and that name no tool.
    pub fn warnings(&self, offered: &[String]) -> impl Iterator<Item = String> {
        let never = self.never.iter().map(|pattern| ("never", pattern));
        let only = self.only.iter().flatten().map(|pattern| ("only", pattern));
        let alternatives = self.required().flat_map(|pattern| &pattern.alternatives);
        let entries = never.chain(only).chain(alternatives.map(|pattern| ("any_of", pattern)));
        entries
            .filter(|(_, pattern)| !pattern.is_among(offered))
            .map(|(key, pattern)| {
                format!(
                    "`{key}` names `{}`, which the server does not offer ({})",
                    pattern.written(),
                    pattern.at
                )
            })
    }
}
