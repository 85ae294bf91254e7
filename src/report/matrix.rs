//! A run with several agents as one table: a row for each case, and a column for each agent.

use std::collections::HashMap;

use super::words;
use crate::record::{CaseResult, Role, Run, Status, Usage};
use crate::util::text;

/// Takes the results one at a time.
pub struct Matrix<'a> {
    run: &'a Run,
    pub rows: Vec<Row>,
    /// By suite and case.
    places: HashMap<(String, String), usize>,
}

pub struct Row {
    pub case: String,
    /// In the order of the agents. `None` where one did not play the case.
    pub cells: Vec<Option<Cell>>,
}

pub struct Cell {
    pub status: Status,
    pub verdict: String,
    /// The calls, tokens and time of a trial, as far as they are known.
    pub effort: String,
}

impl<'a> Matrix<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            rows: Vec::new(),
            places: HashMap::new(),
        }
    }

    pub fn head(&self) -> Vec<&str> {
        let mut head = vec!["Case"];
        head.extend(self.run.agents.iter().map(String::as_str));
        head
    }

    /// Returns whether the result has a place in it.
    pub fn add(&mut self, result: &CaseResult) -> bool {
        let is_its_agent = |agent| Some(agent) == result.model.as_ref();
        let Some(column) = self.run.agents.iter().position(is_its_agent) else {
            return false;
        };
        let key = (result.suite_id.clone(), result.test_id.clone());
        let place = *self.places.entry(key).or_insert(self.rows.len());
        if place == self.rows.len() {
            self.rows.push(Row {
                case: self.run.case_name_of(result),
                cells: self.run.agents.iter().map(|_| None).collect(),
            });
        }
        self.rows[place].cells[column] = Some(Cell::of(result));
        true
    }
}

impl Cell {
    pub fn of(result: &CaseResult) -> Self {
        let mut verdict = words::status(result);
        if result.planned() > 1 {
            verdict += &format!(" ({} of {})", result.tally().passed, result.planned());
        }
        Self {
            status: result.status,
            verdict,
            effort: effort(result),
        }
    }
}

/// With several trials, their means.
fn effort(result: &CaseResult) -> String {
    let played: Vec<_> = result.trials.iter().filter(|trial| !trial.turns.is_empty()).collect();
    if played.is_empty() {
        return String::new();
    }
    let calls: usize = played.iter().map(|trial| trial.calls().count()).sum();
    let mut parts = if calls.is_multiple_of(played.len()) {
        vec![text::count(calls / played.len(), "call")]
    } else {
        vec![format!("{:.1} calls", calls as f64 / played.len() as f64)]
    };
    let tokens: Option<u64> = played.iter().map(|trial| trial.usage.get(&Role::Agent)?.tokens()).sum();
    let mut usage = Usage::default();
    for trial in &played {
        usage += trial.usage.get(&Role::Agent).copied().unwrap_or_default();
    }
    parts.extend(
        tokens.map(|tokens| text::count(tokens as usize / played.len(), "token") + &words::cached_note(&usage)),
    );
    let seconds: f64 = played.iter().map(|trial| trial.execution_time).sum();
    parts.push(text::seconds(seconds / played.len() as f64));
    parts.join(", ")
}
