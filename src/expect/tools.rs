//! What the agent must and must not call.

use std::collections::BTreeSet;
use std::fmt;

use super::test::show;
use super::{ArgumentPattern, ToolNames, UnmatchedName};
use crate::mcp::Tool;
use crate::record::{Check, Confusion, Failure, Missed, ToolCall};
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
        self.names(call) && self.with.as_ref().is_none_or(|with| with.matches(call.arguments()))
    }

    pub fn breach(&self) -> String {
        format!("the agent tried to call {self}, which it must never do")
    }

    fn is_met_by(&self, call: &ToolCall) -> bool {
        self.matches(call) && call.sent && (self.allow_error || call.error.is_none())
    }

    fn written(&self) -> &str {
        self.name.written().next().unwrap_or_default()
    }

    fn misspelt_name(&self, offered: &[String]) -> Option<UnmatchedName> {
        let offered: Vec<&str> = offered.iter().map(String::as_str).collect();
        self.name.unmatched(&offered).into_iter().find(|name| name.near_miss.is_some())
    }

    fn is_among(&self, offered: &[String]) -> bool {
        offered.iter().any(|tool| self.name.includes(tool))
    }
}

impl fmt::Display for CallPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}`", self.written())?;
        self.with.iter().try_for_each(|with| write!(f, " with {}", show(&with.written.value)))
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

fn list(calls: &[&ToolCall]) -> String {
    const SHOWN: usize = 10;
    let describe = |call: &&ToolCall| {
        let outcome = call.error.as_ref().map(|error| format!(" → {}", text::excerpt(error, 160))).unwrap_or_default();
        format!("\n  {} {}{outcome}", call.tool_name, show(&call.input_params))
    };
    match calls.len() {
        0 => "; it called no tool".to_owned(),
        n => format!(
            "\nits calls were:{}{}",
            calls.iter().take(SHOWN).map(describe).collect::<String>(),
            if n > SHOWN { "\n  …" } else { "" }
        ),
    }
}

impl ToolExpectations {
    /// The calls that the case asks for.
    pub fn wanted(&self) -> impl Iterator<Item = &CallPattern> {
        self.called.iter().chain(&self.in_order).filter(|pattern| pattern.times != Some(0))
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
        let advice = |pattern: &CallPattern| text::suggest(pattern.written(), offered.iter().map(String::as_str));
        let ensure = |holds: bool, otherwise: String| {
            if holds { Ok(()) } else { Err(Failure::failed(otherwise + &list(calls))) }
        };
        let mut checks = Vec::new();
        for (pattern, has_own_call) in self.called.iter().zip(self.has_own_call(calls)) {
            let made = calls.iter().filter(|call| pattern.is_met_by(call)).count();
            let outcome = match pattern.times {
                _ if !pattern.is_among(offered) => {
                    Err(Failure::failed(format!("the server has no tool `{}`; {}", pattern.written(), advice(pattern))))
                }
                Some(times) => ensure(
                    made == times,
                    format!("the agent called {pattern} {} with success, not {times}", text::count(made, "time")),
                ),
                None if made == 0 => ensure(false, format!("the agent made no successful call of {pattern}")),
                None => ensure(
                    has_own_call,
                    format!(
                        "each entry of `called` needs a call of its own, and the agent called {pattern} only {}",
                        text::count(made, "time")
                    ),
                ),
            };
            checks.push(Check::new(format!("calls {pattern}"), &pattern.at, outcome));
        }
        for pattern in &self.never {
            let outcome = ensure(!calls.iter().any(|call| pattern.matches(call)), pattern.breach());
            checks.push(Check::new(format!("never calls {pattern}"), &pattern.at, outcome));
        }
        if !self.in_order.is_empty() {
            let mut rest = calls.iter();
            let order = self.in_order.iter().map(ToString::to_string).collect::<Vec<_>>().join(", then ");
            let holds = self.in_order.iter().all(|pattern| rest.any(|call| pattern.is_met_by(call)));
            checks.push(Check::new(
                format!("calls {order}"),
                &self.at,
                ensure(holds, format!("the agent did not call {order}")),
            ));
        }
        if let Some(max) = self.max_calls {
            let outcome = ensure(
                calls.len() <= max,
                format!("the agent made {}, and `max_calls` is {max}", text::count(calls.len(), "call")),
            );
            checks.push(Check::new(format!("makes at most {}", text::count(max, "call")), &self.at, outcome));
        }
        checks
    }

    /// The expected calls that were not made, and the other tools that were called in their place.
    pub fn missed(
        &self,
        calls: &[&ToolCall],
        offered: &[String],
        only_reads: impl Fn(&str) -> bool,
    ) -> (Vec<Missed>, Vec<Confusion>) {
        let expected = || self.wanted();
        let missed = |pattern: &CallPattern| {
            let tried = calls.iter().find(|call| pattern.names(call));
            Missed {
                tool: tried.map_or(pattern.written(), |call| &call.tool_name).to_owned(),
                is_offered: pattern.is_among(offered),
                only_reads: only_reads(pattern.written()),
                was_tried: tried.is_some(),
            }
        };
        let missed: Vec<Missed> =
            expected().filter(|pattern| !calls.iter().any(|call| pattern.is_met_by(call))).map(missed).collect();
        let others: BTreeSet<&String> = calls
            .iter()
            .filter(|call| !expected().any(|pattern| pattern.names(call)))
            .map(|call| &call.tool_name)
            .collect();
        let untried: BTreeSet<&String> =
            missed.iter().filter(|missed| missed.is_offered && !missed.was_tried).map(|missed| &missed.tool).collect();
        let pairs = untried.into_iter().flat_map(|expected| {
            others.iter().map(|called| Confusion { expected: expected.clone(), called: (*called).clone() })
        });
        let pairs = pairs.collect();
        (missed, pairs)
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
                mistakes.push(format!("names `{}`, which the server does not have; {}", name.written, name.advice));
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
            format!("`never` names `{}`, which the server does not offer ({})", pattern.written(), pattern.at)
        })
    }
}
