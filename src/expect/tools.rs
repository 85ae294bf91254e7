//! What the agent must and must not call.

use std::collections::BTreeSet;
use std::fmt;

use super::display::show;
use super::{ArgumentPattern, ToolNames, UnmatchedName};
use crate::mcp::{Tool, effect};
use crate::record::{Check, Confusion, Effect, Failure, Missed, ToolCall};
use crate::util::{json, text};

#[derive(Default)]
pub struct CallPattern {
    pub name: ToolNames,
    pub with: Option<ArgumentPattern>,
    pub times: Option<usize>,
    /// Whether a call that came back with an error counts.
    pub allow_error: bool,
    pub at: String,
}

impl CallPattern {
    pub fn names(&self, call: &ToolCall) -> bool {
        self.name.includes(&call.tool_name) || self.name.includes(&call.qualified_name())
    }

    pub fn matches(&self, call: &ToolCall) -> bool {
        self.names(call) && self.with.as_ref().is_none_or(|with| with.matches(&call.input_params))
    }

    /// A glob such as `*_ticket` may match a destroying tool without meaning it. `delete_*` does mean it.
    pub fn can_ask_for_destruction(&self) -> bool {
        !self.name.has_glob() || effect::effect_of_name(self.written()) == Some(Effect::Destroys)
    }

    pub fn breach(&self) -> String {
        format!("the agent tried to call {self}, which it must never do")
    }

    fn check_called(&self, calls: &[&ToolCall], offered: &[String], has_own_call: bool) -> Result<(), Failure> {
        if !self.is_among(offered) {
            let advice = text::suggest(self.written(), offered.iter().map(String::as_str));
            return Err(Failure::failed(format!(
                "the server has no tool `{}`; {advice}",
                self.written()
            )));
        }
        let made = calls.iter().filter(|call| self.is_met_by(call)).count();
        let how_often = text::count(made, "time");
        if let Some(times) = self.times {
            return ensure(
                made == times,
                format!("the agent called {self} {how_often} with success, not {times}"),
                calls,
            );
        }
        ensure(made > 0, format!("the agent made no successful call of {self}"), calls)?;
        let shared =
            format!("each entry of `called` needs a call of its own, and the agent called {self} only {how_often}");
        ensure(has_own_call, shared, calls)
    }

    fn is_met_by(&self, call: &ToolCall) -> bool {
        self.matches(call) && call.sent && (self.allow_error || call.error.is_none())
    }

    fn written(&self) -> &str {
        self.name.written().next().unwrap_or_default()
    }

    fn misspelt_name(&self, offered: &[String]) -> Option<UnmatchedName> {
        let offered: Vec<&str> = offered.iter().map(String::as_str).collect();
        self.name
            .unmatched(&offered)
            .into_iter()
            .find(|name| name.near_miss.is_some())
    }

    fn is_among(&self, offered: &[String]) -> bool {
        offered.iter().any(|tool| self.name.includes(tool))
    }
}

impl fmt::Display for CallPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}`", self.written())?;
        if let Some(with) = &self.with {
            write!(f, " with {}", show(&with.written.value))?;
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct ToolExpectations {
    pub called: Vec<CallPattern>,
    pub never: Vec<CallPattern>,
    /// These calls come in this order, with any others between them.
    pub in_order: Vec<CallPattern>,
    pub max_calls: Option<usize>,
    pub at: String,
}

fn describe_calls(calls: &[&ToolCall]) -> String {
    const SHOWN: usize = 10;
    if calls.is_empty() {
        return "; it called no tool".to_owned();
    }
    let mut lines = "\nits calls were:".to_owned();
    for call in calls.iter().take(SHOWN) {
        lines += &format!("\n  {} {}", call.tool_name, show(&call.input_params));
        if let Some(error) = &call.error {
            lines += &format!(" → {}", text::excerpt(error, 160));
        }
    }
    if calls.len() > SHOWN {
        lines += "\n  …";
    }
    lines
}

/// A failure names the calls that were made.
fn ensure(holds: bool, otherwise: String, calls: &[&ToolCall]) -> Result<(), Failure> {
    if holds {
        Ok(())
    } else {
        Err(Failure::failed(otherwise + &describe_calls(calls)))
    }
}

impl ToolExpectations {
    /// The calls that the case asks for.
    pub fn wanted(&self) -> impl Iterator<Item = &CallPattern> {
        self.called
            .iter()
            .chain(&self.in_order)
            .filter(|pattern| pattern.times != Some(0))
    }

    /// For each entry of `called`, whether a call of its own meets it. Entries with `times` count for themselves.
    fn has_own_call(&self, calls: &[&ToolCall]) -> Vec<bool> {
        let meets = |entry: usize, call: usize| {
            let pattern = &self.called[entry];
            pattern.times.is_none() && pattern.is_met_by(calls[call])
        };
        json::pair_up(self.called.len(), calls.len(), &meets)
    }

    /// `offered` are the names of all tools that the agent could see at some point.
    pub fn check(&self, calls: &[&ToolCall], offered: &[String]) -> Vec<Check> {
        let mut checks = Vec::new();
        for (pattern, has_own_call) in self.called.iter().zip(self.has_own_call(calls)) {
            let outcome = pattern.check_called(calls, offered, has_own_call);
            checks.push(Check::new(format!("calls {pattern}"), &pattern.at, outcome));
        }
        for pattern in &self.never {
            let was_tried = calls.iter().any(|call| pattern.matches(call));
            let outcome = ensure(!was_tried, pattern.breach(), calls);
            checks.push(Check::new(format!("never calls {pattern}"), &pattern.at, outcome));
        }
        if !self.in_order.is_empty() {
            checks.push(self.check_order(calls));
        }
        if let Some(max_calls) = self.max_calls {
            let too_many = format!(
                "the agent made {}, and `max_calls` is {max_calls}",
                text::count(calls.len(), "call")
            );
            let outcome = ensure(calls.len() <= max_calls, too_many, calls);
            checks.push(Check::new(
                format!("makes at most {}", text::count(max_calls, "call")),
                &self.at,
                outcome,
            ));
        }
        checks
    }

    fn check_order(&self, calls: &[&ToolCall]) -> Check {
        let mut later_calls = calls.iter();
        let holds = self
            .in_order
            .iter()
            .all(|pattern| later_calls.any(|call| pattern.is_met_by(call)));
        let patterns: Vec<String> = self.in_order.iter().map(ToString::to_string).collect();
        let order = patterns.join(", then ");
        let outcome = ensure(holds, format!("the agent did not call {order}"), calls);
        Check::new(format!("calls {order}"), &self.at, outcome)
    }

    /// The expected calls that were not made.
    pub fn missed(&self, calls: &[&ToolCall], offered: &[String], only_reads: impl Fn(&str) -> bool) -> Vec<Missed> {
        let mut missed = Vec::new();
        for pattern in self.wanted() {
            if calls.iter().any(|call| pattern.is_met_by(call)) {
                continue;
            }
            let attempt = calls.iter().find(|call| pattern.names(call));
            missed.push(Missed {
                tool: attempt.map_or(pattern.written(), |call| &call.tool_name).to_owned(),
                is_offered: pattern.is_among(offered),
                only_reads: only_reads(pattern.written()),
                was_tried: attempt.is_some(),
            });
        }
        missed
    }

    /// Pairs each expected tool that was never tried with each other tool that was called.
    pub fn confusions(&self, calls: &[&ToolCall], missed: &[Missed]) -> Vec<Confusion> {
        let unexpected_calls = calls
            .iter()
            .filter(|call| !self.wanted().any(|pattern| pattern.names(call)));
        let other_tools: BTreeSet<&String> = unexpected_calls.map(|call| &call.tool_name).collect();
        let untried = missed.iter().filter(|missed| missed.is_offered && !missed.was_tried);
        let untried_tools: BTreeSet<&String> = untried.map(|missed| &missed.tool).collect();
        let mut confusions = Vec::new();
        for expected in untried_tools {
            for called in &other_tools {
                confusions.push(Confusion {
                    expected: expected.clone(),
                    called: (*called).clone(),
                });
            }
        }
        confusions
    }

    /// An error for each entry that rules calls out, but that a typo keeps from ever matching.
    pub fn mistakes<'a>(&self, offered: &[String], tools: impl Iterator<Item = &'a Tool>) -> Vec<Check> {
        let tools: Vec<&Tool> = tools.collect();
        let never = self.never.iter().map(|pattern| ("never", pattern));
        let uncalled = self.called.iter().filter(|pattern| pattern.times == Some(0));
        let mut checks = Vec::new();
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

    pub fn warnings(&self, offered: &[String]) -> impl Iterator<Item = String> {
        let unknown = self.never.iter().filter(|pattern| !pattern.is_among(offered));
        unknown.map(|pattern| {
            format!(
                "`never` names `{}`, which the server does not offer ({})",
                pattern.written(),
                pattern.at
            )
        })
    }
}
