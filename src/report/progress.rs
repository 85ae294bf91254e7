//! What stderr shows while a run goes on.

use std::cell::RefCell;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::style::{DIM, PLAIN, paint};
use super::{style, transcript, words};
use crate::record::{CaseResult, Event};
use crate::util::text;

const MAX_NAME_CHARS: usize = 60;
const MAX_RESULT_CHARS: usize = 240;

pub struct Progress {
    bar: Option<ProgressBar>,
    verbose: bool,
    in_flight: RefCell<Vec<String>>,
    /// The case whose line was printed last.
    speaking: RefCell<String>,
}

impl Progress {
    pub fn new(cases: usize, verbose: bool, is_plain: bool) -> Self {
        let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        let is_interactive = !is_plain && !is_dumb && std::io::stderr().is_terminal();
        let bar = is_interactive.then(|| {
            let layout = ProgressStyle::with_template("{spinner} {pos}/{len} {elapsed} {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            ProgressBar::new(cases as u64).with_style(layout)
        });
        Self {
            bar,
            verbose,
            in_flight: RefCell::default(),
            speaking: RefCell::default(),
        }
    }

    pub fn say(&self, painted: &str) {
        match &self.bar {
            Some(bar) => bar.suspend(|| style::err(painted)),
            None => style::err(painted),
        }
    }

    /// A sign of life for a log, where there is no bar to give one.
    pub fn tell_without_bar(&self, painted: &str) {
        if self.bar.is_none() {
            self.say(painted);
        }
    }

    pub fn event(&self, case: &str, event: Event) {
        if let (Event::Started, Some(bar)) = (event, &self.bar) {
            self.in_flight.borrow_mut().push(text::excerpt(case, MAX_NAME_CHARS));
            if bar.position() == 0 {
                bar.enable_steady_tick(Duration::from_millis(120));
            }
            self.name_cases_in_flight(bar);
        }
        if !self.verbose && !matches!(event, Event::Notice(_)) {
            return;
        }
        let Some(lines) = transcript::event(event, MAX_RESULT_CHARS) else {
            return;
        };
        // Cases in flight take turns, so each run of lines is headed by its case.
        if self.speaking.replace(case.to_owned()) != case {
            self.say(&format!("{} {}", paint(DIM, "──"), paint(style::BOLD, case)));
        }
        self.say(&lines);
    }

    pub fn trial_finished(&self, label: &str) {
        if let Some(bar) = &self.bar {
            let name = text::excerpt(label, MAX_NAME_CHARS);
            self.in_flight.borrow_mut().retain(|case| *case != name);
            bar.inc(1);
            self.name_cases_in_flight(bar);
        }
    }

    fn name_cases_in_flight(&self, bar: &ProgressBar) {
        let names = self.in_flight.borrow().join(", ");
        bar.set_message(text::printable(&names).into_owned());
    }

    pub fn finished(&self, name: &str, result: &CaseResult) {
        // On a terminal the bar counts the passes, and the table follows.
        let is_counted_by_bar = self.bar.is_some() && result.success && !self.verbose;
        if result.trials.is_empty() || is_counted_by_bar {
            return;
        }
        self.speaking.borrow_mut().clear();
        let status = format!("{} {}", style::mark(result.status), words::status(result));
        let status = paint(style::of(result.status), &status);
        let replayed = if result.replayed { ", replayed" } else { "" };
        let time = paint(DIM, &format!("{}{replayed}", text::seconds(result.execution_time)));
        let gap = if self.verbose { "\n" } else { "" };
        self.say(&format!("{status} {} {time}{gap}", paint(PLAIN, name)));
    }

    pub fn end(&self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}
