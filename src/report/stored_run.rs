//! A stored run on the terminal, with its transcripts.

use super::style::{BOLD, DIM, WARNING, paint};
use super::terminal::{self, TerminalReport};
use super::transcript::Extent;
use super::{checks, style, transcript, words};
use crate::record::{CaseResult, Run};
use crate::store::{ResultReader, StoreError};

/// The most characters shown of one result, where the whole run is shown.
const MAX_RESULT_CHARS: usize = 2000;

pub fn show(run: &Run, results: &ResultReader) -> Result<(), StoreError> {
    show_cases(run, results, Extent::Excerpt(MAX_RESULT_CHARS))
}

/// Shows the cases that `part` was narrowed to, with nothing cut from them.
pub fn show_part(whole: &Run, part: &Run, results: &ResultReader) -> Result<(), StoreError> {
    show_cases(part, results, Extent::Whole)?;
    if part.summary.total_tests < whole.summary.total_tests {
        style::out(&paint(DIM, &format!("The whole run: {}", words::outcome(whole))));
    }
    Ok(())
}

fn show_cases(run: &Run, results: &ResultReader, extent: Extent) -> Result<(), StoreError> {
    style::out(&terminal::heading(run));
    let started = run.local_time().strftime("%Y-%m-%d %H:%M:%S").to_string();
    style::out(&paint(DIM, &format!("run {}, {started}", run.run_id)));
    for notice in words::notices(run) {
        style::out(&paint(WARNING, &notice));
    }
    let mut report = TerminalReport::new(run);
    for result in results.iter() {
        let result = result?;
        report.add(&result);
        for line in case_lines(run, &result, extent) {
            style::out(&line);
        }
    }
    style::out("");
    report.show();
    Ok(())
}

fn case_lines(run: &Run, result: &CaseResult, extent: Extent) -> Vec<String> {
    if result.trials.is_empty() {
        return Vec::new();
    }
    let name = paint(BOLD, &run.name_of(result));
    let status = paint(style::of(result.status), &words::status(result));
    let mut lines = vec![format!("\n{} {name} {status}", paint(DIM, "──"))];
    lines.extend(result.probed.checks.iter().map(checks::line));
    for trial in &result.trials {
        if result.planned() > 1 {
            let title = paint(BOLD, &format!("trial {}", trial.number));
            let status = paint(style::of(trial.status), trial.status.word());
            let reason = paint(DIM, &words::first_line(&trial.message));
            lines.push(format!("{title} {status} {reason}"));
        }
        lines.extend(transcript::trial(trial, extent));
    }
    lines
}
