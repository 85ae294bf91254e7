//! A finished run on the terminal: a table, each failure with its cause, and the counts.

use super::checks::CheckBlocks;
use super::matrix::{Cell, Matrix};
use super::sheets::{Sheet, Tone};
use super::style::{BOLD, DIM, PLAIN, WARNING, indent, paint};
use super::table::table;
use super::{comparison, style, wording, words};
use crate::record::{CaseResult, CheckStatus, Comparison, Run, Status, WordingComparison};
use crate::util::text;

/// A longer table leaves the passes out.
const MAX_ROWS: usize = 200;
const MAX_FAILURE_GROUPS: usize = 50;
const MAX_NAMED_CASES: usize = 5;
const MAX_WARNINGS: usize = 20;

pub fn heading(run: &Run) -> String {
    let models = words::models(run)
        .map(|models| format!(" with {models}"))
        .unwrap_or_default();
    paint(BOLD, run.suite_name()) + &paint(PLAIN, &format!(" on {}{models}", run.server_names()))
}

/// Takes the cases one at a time, and keeps what the terminal will show of them.
pub struct TerminalReport<'a> {
    run: &'a Run,
    rows: Vec<Vec<String>>,
    matrix: Matrix<'a>,
    /// The results that have a row or a cell.
    shown_results: usize,
    trials: Sheet,
    checks: CheckBlocks,
    failures: Vec<FailureGroup>,
    /// The failed cases for which there was no room in `failures`.
    further_failures: usize,
    warnings: Vec<String>,
}

impl<'a> TerminalReport<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            rows: Vec::new(),
            matrix: Matrix::new(run),
            shown_results: 0,
            trials: Sheet::trials(),
            checks: CheckBlocks::default(),
            failures: Vec::new(),
            further_failures: 0,
            warnings: Vec::new(),
        }
    }

    pub fn add(&mut self, result: &CaseResult) {
        let name = self.run.name_of(result);
        self.checks.add(&result.probed);
        // A comparison of wordings lists the cases that moved.
        if !self.run.wording_comparisons.is_empty() && result.status != Status::Error {
            return self.add_warnings(&name, result);
        }
        let shows_passes = self.run.summary.total_tests <= MAX_ROWS;
        if self.shown_results < MAX_ROWS && (shows_passes || !result.success) {
            self.add_row(&name, result);
        }
        self.add_warnings(&name, result);
        if matches!(result.status, Status::Failed | Status::Error) {
            self.add_failure(name, result);
        }
    }

    fn add_row(&mut self, name: &str, result: &CaseResult) {
        self.shown_results += 1;
        self.trials.add_trials(self.run, result);
        if self.matrix.add(result) {
            return;
        }
        let shorten = |message: &str| text::excerpt(message.lines().next().unwrap_or_default(), 90);
        let mut detail = shorten(&result.message);
        // Why the run was stopped is said once, below the table.
        if self
            .run
            .stopped_because
            .as_deref()
            .is_some_and(|why| shorten(why) == detail)
        {
            detail = "the run was stopped".to_owned();
        }
        self.rows.push(vec![
            paint(PLAIN, name),
            paint(style::of(result.status), &words::status(result)),
            text::seconds(result.execution_time),
            paint(PLAIN, &detail),
        ]);
    }

    fn add_warnings(&mut self, name: &str, result: &CaseResult) {
        let mut warnings: Vec<String> = result.trials.iter().flat_map(|trial| trial.warnings.clone()).collect();
        for evaluation in result.trials.iter().filter_map(|trial| trial.evaluation.as_ref()) {
            if let Some(shortened) = &evaluation.shortened {
                warnings.push(format!("the judge of `{name}` saw a shortened transcript: {shortened}"));
            }
        }
        for warning in warnings {
            let is_shown = self.warnings.contains(&warning) || result.message.contains(&warning);
            // One more than is shown tells that there are more.
            if !is_shown && self.warnings.len() <= MAX_WARNINGS {
                self.warnings.push(warning);
            }
        }
    }

    fn add_failure(&mut self, name: String, result: &CaseResult) {
        // A failed check has a block of its own.
        let in_blocks = result.probed.causes(CheckStatus::Failed);
        let lines: Vec<&str> = result
            .message
            .lines()
            .filter(|line| in_blocks.iter().all(|known| known != line))
            .collect();
        let message = lines.join("\n");

        let alike = self
            .failures
            .iter_mut()
            .find(|group| group.status == result.status && group.message == message);
        if let Some(group) = alike {
            group.cases.push(name);
        } else if self.failures.len() == MAX_FAILURE_GROUPS {
            self.further_failures += 1;
        } else {
            self.failures.push(FailureGroup {
                status: result.status,
                message,
                cases: vec![name],
                notes: words::cause(result)
                    .into_iter()
                    .chain(super::unjudged::note(result))
                    .collect(),
                rerun: result.rerun.clone(),
            });
        }
    }

    pub fn show(self) {
        let run = self.run;
        let mut lines = self.tables();
        lines.extend(self.checks.lines());
        lines.extend(self.failure_lines());
        lines.extend(self.warning_lines());
        if let Some(changes) = &run.comparison {
            lines.push(String::new());
            lines.extend(comparison(changes, run));
        }
        lines.extend(run.wording_comparisons.iter().flat_map(wording_comparison));
        lines.push(String::new());
        lines.extend(totals(run));
        for line in lines {
            style::out(&line);
        }
    }

    fn tables(&self) -> Vec<String> {
        let summary = &self.run.summary;
        let mut lines = Vec::new();
        if !self.rows.is_empty() {
            lines.push(table(&["Case", "Status", "Time", "Detail"], self.rows.clone()));
        }
        if !self.matrix.rows.is_empty() {
            lines.push(matrix_table(&self.matrix));
        }
        let hidden = summary.total_tests.saturating_sub(self.shown_results);
        if hidden > 0 {
            lines.push(paint(
                DIM,
                &format!("{} only in the report.", text::count(hidden, "more case")),
            ));
        }
        lines.extend(sheet_lines(&self.trials));
        lines.extend(sheet_lines(&Sheet::models(self.run)));
        if summary
            .tools
            .iter()
            .any(|tool| tool.calls_by_agent > 0 || !tool.confused_with.is_empty())
        {
            lines.extend(sheet_lines(&Sheet::tools(self.run)));
        }
        lines
    }

    fn failure_lines(&self) -> Vec<String> {
        let mut lines: Vec<String> = self.failures.iter().flat_map(FailureGroup::lines).collect();
        if self.further_failures > 0 {
            let cases = text::count(self.further_failures, "more case");
            lines.push(paint(DIM, &format!("\nThe report has the causes of {cases}.")));
        }
        for error in &self.run.errors {
            lines.push(format!(
                "\n{} {}",
                paint(style::of(Status::Error), "error"),
                paint(PLAIN, error)
            ));
        }
        lines
    }

    fn warning_lines(&self) -> Vec<String> {
        if self.warnings.is_empty() {
            return Vec::new();
        }
        let mut lines = vec![String::new()];
        lines.extend(self.warnings.iter().take(MAX_WARNINGS).map(|text| warning(text)));
        if self.warnings.len() > MAX_WARNINGS {
            lines.push(warning("more are in the report"));
        }
        lines
    }
}

/// Cases that failed or erred with the same message.
struct FailureGroup {
    status: Status,
    message: String,
    cases: Vec<String>,
    notes: Vec<(String, String)>,
    rerun: Option<String>,
}

impl FailureGroup {
    fn lines(&self) -> Vec<String> {
        let status = paint(style::of(self.status), self.status.word());
        let cases = paint(BOLD, &words::some_of(&self.cases, MAX_NAMED_CASES));
        let message: Vec<String> = self
            .message
            .lines()
            .map(|line| style::wrap(&style::paint_difference(line), 2))
            .collect();
        let mut lines = vec![format!("\n{status} {cases}"), indent(&message.join("\n"), "  ")];
        for (label, note) in &self.notes {
            let labelled = format!("{} {}", paint(BOLD, &format!("{label}:")), paint(PLAIN, note));
            lines.push(indent(&style::wrap(&labelled, 2), "  "));
        }
        if let Some(rerun) = &self.rerun {
            lines.push(format!("  {} {}", paint(DIM, "rerun:"), paint(PLAIN, rerun)));
        }
        lines
    }
}

fn matrix_table(matrix: &Matrix) -> String {
    let show = |cell: &Option<Cell>| match cell {
        Some(cell) => format!(
            "{}\n{}",
            paint(style::of(cell.status), &cell.verdict),
            paint(DIM, &cell.effort)
        ),
        None => "-".to_owned(),
    };
    let mut rows = Vec::new();
    for row in &matrix.rows {
        let mut cells = vec![paint(PLAIN, &row.case)];
        cells.extend(row.cells.iter().map(show));
        rows.push(cells);
    }
    table(&matrix.head(), rows)
}

pub fn warning(text: &str) -> String {
    let wrapped = style::wrap(&paint(PLAIN, text), 9).replace('\n', "\n         ");
    format!("{} {wrapped}", paint(WARNING, "warning:"))
}

pub fn warn(text: &str) {
    style::out(&warning(text));
}

fn sheet_lines(sheet: &Sheet) -> Vec<String> {
    let mut rows = Vec::new();
    for (index, cells) in sheet.rows.iter().take(MAX_ROWS).enumerate() {
        let first_style = match sheet.tones.get(index) {
            Some(Tone::Good) => style::of(Status::Passed),
            Some(Tone::Bad) => style::of(Status::Failed),
            Some(Tone::Doubtful) => WARNING,
            Some(Tone::Neutral) | None => PLAIN,
        };
        let mut row = vec![paint(first_style, &cells[0])];
        row.extend(cells[1..].iter().map(|cell| paint(PLAIN, cell)));
        rows.push(row);
    }
    let mut lines = Vec::new();
    if !rows.is_empty() {
        lines.push(table(&sheet.head, rows));
    }
    if sheet.rows.len() > MAX_ROWS {
        lines.push(paint(
            DIM,
            &format!("--json has {}.", text::count(sheet.rows.len() - MAX_ROWS, "more row")),
        ));
    }
    lines
}

fn style_of_exit_code(code: u8) -> anstyle::Style {
    style::of(match code {
        0 => Status::Passed,
        1 => Status::Failed,
        _ => Status::Error,
    })
}

pub fn comparison(changes: &Comparison, later: &Run) -> Vec<String> {
    let mut lines = vec![paint(BOLD, &comparison::title(changes))];
    lines.extend(comparison::sheets(changes).iter().flat_map(sheet_lines));
    lines.extend(wording::painted_difference(&changes.text_changes));
    lines.extend(changes.warnings.iter().map(|text| warning(text)));
    lines.push(paint(
        style_of_exit_code(changes.exit_code(later)),
        &comparison::outcome(changes),
    ));
    lines
}

pub fn wording_comparison(comparison: &WordingComparison) -> Vec<String> {
    let mut lines = vec![format!("\n{}", paint(BOLD, &wording::title(comparison)))];
    lines.extend(wording::painted_difference(&comparison.text_changes));
    lines.extend(sheet_lines(&wording::moved_cases(comparison)));
    lines.extend(sheet_lines(&wording::figures(comparison)));
    lines.push(wording::painted_outcome(comparison));
    lines
}

fn totals(run: &Run) -> Vec<String> {
    let mut lines = Vec::new();
    for (role, usage) in &run.summary.usage {
        lines.push(paint(DIM, &words::usage(*role, usage)));
    }
    lines.extend(words::stale_recordings(run).map(|notice| paint(WARNING, &notice)));
    if run.summary.discarded_trials > 0 {
        let attempts = text::count(run.summary.discarded_trials, "attempt");
        lines.push(paint(
            WARNING,
            &format!("Discarded: {attempts} in which the simulated user erred."),
        ));
    }
    let outcome = paint(style_of_exit_code(run.exit_code()), &words::outcome(run));
    let cost = words::cost(run).map(|cost| format!(", for {cost}")).unwrap_or_default();
    lines.push(format!(
        "{outcome} in {}{cost}",
        text::seconds(run.summary.duration_seconds)
    ));
    lines
}
