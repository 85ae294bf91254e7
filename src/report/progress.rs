//! What stderr shows while a run goes on.

use std::cell::RefCell;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::pieces::Pieces;
use super::style::{DIM, PLAIN, paint};
use super::{style, transcript, words};
use crate::record::{CaseResult, Event};
use crate::util::text;

const MAX_NAME_CHARS: usize = 60;
const MAX_RESULT_CHARS: usize = 240;

pub struct Progress {
    bar: Option<ProgressBar>,
    verbose: bool,
    /// The labels of the trials that have started and not ended.
    in_flight: RefCell<Vec<String>>,
    pieces: RefCell<Pieces>,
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
            pieces: RefCell::default(),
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

    pub fn event(&self, label: &str, event: Event) {
        if let Event::Started = event {
            self.start(label);
        }
        let is_wanted = self.verbose || matches!(event, Event::Notice(_));
        if is_wanted && let Some(lines) = transcript::event(event, MAX_RESULT_CHARS) {
            // A suite's own setup and teardown are no trial, and have no end to wait for.
            let is_trial = self.in_flight.borrow().iter().any(|started| started == label);
            let mut pieces = self.pieces.borrow_mut();
            if self.verbose && is_trial {
                pieces.add(label, lines);
            } else {
                pieces.add_alone(label, lines);
            }
        }
        self.say_what_is_due();
    }

    fn start(&self, label: &str) {
        self.in_flight.borrow_mut().push(label.to_owned());
        if let Some(bar) = &self.bar {
            if bar.position() == 0 {
                bar.enable_steady_tick(Duration::from_millis(120));
            }
            self.name_cases_in_flight(bar);
        }
    }

    pub fn trial_finished(&self, label: &str) {
        self.say_what_is_due();
        // What waited for this trial is not said yet, since its case's verdict may come first.
        self.pieces.borrow_mut().end(label);
        self.in_flight.borrow_mut().retain(|started| started != label);
        if let Some(bar) = &self.bar {
            bar.inc(1);
            self.name_cases_in_flight(bar);
        }
    }

    fn name_cases_in_flight(&self, bar: &ProgressBar) {
        let in_flight = self.in_flight.borrow();
        let names: Vec<String> = in_flight
            .iter()
            .map(|label| text::excerpt(label, MAX_NAME_CHARS))
            .collect();
        bar.set_message(text::printable(&names.join(", ")).into_owned());
    }

    pub fn finished(&self, name: &str, result: &CaseResult) {
        // On a terminal the bar counts the passes, and the table follows.
        let is_counted_by_bar = self.bar.is_some() && result.success && !self.verbose;
        if !result.trials.is_empty() && !is_counted_by_bar {
            self.pieces.borrow_mut().add_verdict(self.verdict_line(name, result));
        }
        self.say_what_is_due();
    }

    fn verdict_line(&self, name: &str, result: &CaseResult) -> String {
        let status = format!("{} {}", style::mark(result.status), words::status(result));
        let status = paint(style::of(result.status), &status);
        let replayed = if result.replayed { ", replayed" } else { "" };
        let time = paint(DIM, &format!("{}{replayed}", text::seconds(result.execution_time)));
        let gap = if self.verbose { "\n" } else { "" };
        format!("{status} {} {time}{gap}", paint(PLAIN, name))
    }

    fn say_what_is_due(&self) {
        let due = self.pieces.borrow_mut().take_due();
        if !due.is_empty() {
            self.say(&due.join("\n"));
        }
    }

    pub fn end(&self) {
        self.pieces.borrow_mut().end_all();
        self.say_what_is_due();
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}
