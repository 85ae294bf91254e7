//! What stderr shows while a run goes on.

use std::cell::RefCell;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::style::{DIM, PLAIN, paint};
use super::{style, transcript, words};
use crate::record::{CaseResult, Event};
use crate::util::text;

pub struct Progress {
    bar: Option<ProgressBar>,
    verbose: bool,
    in_flight: RefCell<Vec<String>>,
    /// The case whose line was printed last.
    speaking: RefCell<String>,
}

impl Progress {
    pub fn new(cases: usize, verbose: bool, is_plain: bool) -> Self {
        let is_interactive =
            !is_plain && std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let bar = is_interactive.then(|| {
            let layout = ProgressStyle::with_template("{spinner} {pos}/{len} {elapsed} {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            ProgressBar::new(cases as u64).with_style(layout)
        });
        Self { bar, verbose, in_flight: RefCell::default(), speaking: RefCell::default() }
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
            style::err(painted);
        }
    }

    pub fn event(&self, case: &str, event: Event) {
        if let (Event::Started, Some(bar)) = (event, &self.bar) {
            self.in_flight.borrow_mut().push(text::excerpt(case, 60));
            if bar.position() == 0 {
                bar.enable_steady_tick(Duration::from_millis(120));
            }
            bar.set_message(text::printable(&self.in_flight.borrow().join(", ")).into_owned());
        }
        let Some(lines) =
            (self.verbose || matches!(event, Event::Notice(_))).then(|| transcript::event(event, 240)).flatten()
        else {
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
            let name = text::excerpt(label, 60);
            self.in_flight.borrow_mut().retain(|case| *case != name);
            bar.inc(1);
            bar.set_message(text::printable(&self.in_flight.borrow().join(", ")).into_owned());
        }
    }

    pub fn finished(&self, name: &str, entry: &CaseResult) {
        // On a terminal the bar counts the passes, and the table follows.
        if !entry.trials.is_empty() && (self.verbose || self.bar.is_none() || !entry.success) {
            self.speaking.take();
            let status =
                paint(style::of(entry.status), &format!("{} {}", style::mark(entry.status), words::status(entry)));
            let time =
                format!("{}{}", text::seconds(entry.execution_time), if entry.replayed { ", replayed" } else { "" });
            self.say(&format!(
                "{status} {} {}{}",
                paint(PLAIN, name),
                paint(DIM, &time),
                if self.verbose { "\n" } else { "" }
            ));
        }
    }

    pub fn end(&self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
