//! A finished run on the terminal: a table, each failure with its cause, and the counts.

use super::sheets::Sheet;
use super::style::{BOLD, DIM, PLAIN, WARNING, indent, out, paint};
use super::table::table;
use super::{checks, sheets, style, transcript, words};
use crate::record::{CaseResult, CheckStatus, Comparison, Run, Status};
use crate::util::text;

/// A longer table leaves the passes out.
const MAX_ROWS: usize = 200;
const MAX_CAUSES: usize = 50;
const MAX_WARNINGS: usize = 20;

/// Cases that ended for the same cause.
struct Cause {
    status: Status,
    message: String,
    cases: Vec<String>,
    rerun: Option<String>,
    notes: Vec<(String, String)>,
}

pub fn heading(run: &Run) -> String {
    let models = words::models(run).map(|models| format!(" with {models}")).unwrap_or_default();
    paint(BOLD, run.suite_name()) + &paint(PLAIN, &format!(" on {}{models}", run.server_names()))
}

/// Takes the cases one at a time, and keeps what the terminal will show of them.
pub struct Digest<'a> {
    run: &'a Run,
    rows: Vec<Vec<String>>,
    causes: Vec<Cause>,
    more_causes: usize,
    warnings: Vec<String>,
    checks: checks::Blocks,
    trials: Sheet,
}

impl<'a> Digest<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            rows: Vec::new(),
            causes: Vec::new(),
            more_causes: 0,
            warnings: Vec::new(),
            checks: Default::default(),
            trials: Sheet::trials(),
        }
    }

    pub fn add(&mut self, entry: &CaseResult) {
        let Self { run, rows, causes, more_causes, warnings, checks, trials } = self;
        checks.add(&entry.probed);
        let name = run.name_of(entry);
        if rows.len() < MAX_ROWS && (run.summary.total_tests <= MAX_ROWS || !entry.success) {
            trials.add_trials(run, entry);
            let detail = text::excerpt(entry.message.lines().next().unwrap_or_default(), 90);
            rows.push(vec![
                paint(PLAIN, &name),
                paint(style::of(entry.status), &words::status(entry)),
                text::seconds(entry.execution_time),
                paint(PLAIN, &detail),
            ]);
        }
        let trials = entry.trials.iter();
        let shortened = trials.clone().filter_map(|trial| {
            Some(format!(
                "the judge of `{name}` saw a shortened transcript: {}",
                trial.evaluation.as_ref()?.shortened.as_ref()?
            ))
        });
        for warning in trials.flat_map(|trial| trial.warnings.iter().cloned()).chain(shortened) {
            if warnings.len() <= MAX_WARNINGS && !warnings.contains(&warning) && !entry.message.contains(&warning) {
                warnings.push(warning);
            }
        }
        if matches!(entry.status, Status::Failed | Status::Error) {
            // A failed check has a block of its own.
            let in_blocks = entry.probed.causes(CheckStatus::Failed);
            let lines: Vec<&str> =
                entry.message.lines().filter(|line| in_blocks.iter().all(|known| known != line)).collect();
            let message = lines.join("\n");
            match causes.iter().position(|cause| (cause.status, &cause.message) == (entry.status, &message)) {
                Some(known) => causes[known].cases.push(name),
                None if causes.len() == MAX_CAUSES => *more_causes += 1,
                None => causes.push(Cause {
                    status: entry.status,
                    message,
                    cases: vec![name],
                    rerun: entry.rerun.clone(),
                    notes: words::cause(entry),
                }),
            }
        }
    }

    pub fn show(self) {
        let Self { run, mut rows, causes, more_causes, warnings, checks, trials } = self;
        if let Some(why) = &run.stopped_because {
            // The cause is given once, below.
            let shown = paint(PLAIN, &text::excerpt(why.lines().next().unwrap_or_default(), 90));
            rows.iter_mut().filter(|row| row[3] == shown).for_each(|row| "the run was stopped".clone_into(&mut row[3]));
        }
        let hidden = run.summary.total_tests - rows.len();
        if !rows.is_empty() {
            out(&table(&["Case", "Status", "Time", "Detail"], rows));
        }
        if hidden > 0 {
            out(&paint(DIM, &format!("{} only in the report.", text::count(hidden, "more case"))));
        }
        show_sheet(trials);
        show_sheet(Sheet::models(run));
        if run.summary.tools.iter().any(|tool| tool.calls_by_agent > 0 || !tool.confused_with.is_empty()) {
            show_sheet(Sheet::tools(run));
        }
        checks.show();
        causes.iter().for_each(show_cause);
        if more_causes > 0 {
            out(&paint(DIM, &format!("\nThe report has the causes of {}.", text::count(more_causes, "more case"))));
        }
        for error in &run.errors {
            out(&format!("\n{} {}", paint(style::of(Status::Error), "error"), paint(PLAIN, error)));
        }
        for (number, warning) in warnings.iter().enumerate() {
            let warning = if number < MAX_WARNINGS { warning } else { "more are in the report" };
            if number == 0 {
                out("");
            }
            warn(warning);
        }
        if let Some(found) = &run.comparison {
            out("");
            comparison(found, if found.exit_code(run) == 0 { Status::Passed } else { Status::Error });
        }
        totals(run);
    }
}

pub fn warn(warning: &str) {
    out(&format!(
        "{} {}",
        paint(WARNING, "warning:"),
        style::wrap(&paint(PLAIN, warning), 9).replace('\n', "\n         ")
    ));
}

fn show_sheet(Sheet { head, rows }: Sheet) {
    let cell = |(column, cell): (usize, &String)| match (head[column], cell.as_str()) {
        ("Change", "regression" | "breaking") => paint(style::of(Status::Failed), cell),
        ("Change", "fixed") => paint(style::of(Status::Passed), cell),
        ("Change", "unsettled" | "not compared") => paint(WARNING, cell),
        _ => paint(PLAIN, cell),
    };
    if !rows.is_empty() {
        out(&table(&head, rows.iter().take(MAX_ROWS).map(|row| row.iter().enumerate().map(cell).collect())));
    }
    if rows.len() > MAX_ROWS {
        out(&paint(DIM, &format!("--json has {}.", text::count(rows.len() - MAX_ROWS, "more row"))));
    }
}

/// `without_regression` colours the last line if there is none.
pub fn comparison(found: &Comparison, without_regression: Status) {
    out(&paint(BOLD, &sheets::comparison_title(found)));
    show_sheet(Sheet::changed_cases(found));
    show_sheet(Sheet::changed_tools(found));
    found.warnings.iter().for_each(|warning| warn(warning));
    let status = if found.regressions.is_empty() { without_regression } else { Status::Failed };
    out(&paint(style::of(status), &sheets::comparison_outcome(found)));
}

fn show_cause(Cause { status, message, cases, rerun, notes }: &Cause) {
    const NAMED: usize = 5;
    let more = if cases.len() > NAMED { format!(" and {} more", cases.len() - NAMED) } else { String::new() };
    out(&format!(
        "\n{} {}",
        paint(style::of(*status), status.word()),
        paint(BOLD, &(cases[..cases.len().min(NAMED)].join(", ") + &more))
    ));
    out(&indent(
        &message.lines().map(|line| style::wrap(&style::paint_difference(line), 2)).collect::<Vec<_>>().join("\n"),
        "  ",
    ));
    for (label, note) in notes {
        out(&indent(&style::wrap(&format!("{} {}", paint(BOLD, &format!("{label}:")), paint(PLAIN, note)), 2), "  "));
    }
    rerun.iter().for_each(|rerun| out(&format!("  {} {}", paint(DIM, "rerun:"), paint(PLAIN, rerun))));
}

fn totals(run: &Run) {
    out("");
    run.summary.usage.iter().for_each(|(role, usage)| out(&paint(DIM, &words::usage(*role, usage))));
    let status = [Status::Passed, Status::Failed].get(usize::from(run.exit_code())).copied().unwrap_or(Status::Error);
    let cost = words::cost(run).map(|cost| format!(", for {cost}")).unwrap_or_default();
    out(&format!(
        "{} in {}{cost}",
        paint(style::of(status), &words::outcome(run)),
        text::seconds(run.summary.duration_seconds)
    ));
}

/// A stored run with all of its transcripts.
pub fn whole(run: &Run, entries: &[CaseResult]) {
    out(&heading(run));
    out(&paint(DIM, &format!("run {}, {}", run.run_id, run.local_time().strftime("%Y-%m-%d %H:%M:%S"))));
    if run.replayed {
        out(&paint(WARNING, words::replay_notice()));
    }
    words::judged_again(run).iter().for_each(|notice| out(&paint(WARNING, notice)));
    for entry in entries.iter().filter(|entry| !entry.trials.is_empty()) {
        out(&format!(
            "\n{} {} {}",
            paint(DIM, "──"),
            paint(BOLD, &run.name_of(entry)),
            paint(style::of(entry.status), &words::status(entry))
        ));
        entry.probed.checks.iter().for_each(|check| out(&checks::line(check)));
        for trial in &entry.trials {
            if entry.planned() > 1 {
                out(&format!(
                    "{} {}",
                    paint(BOLD, &format!("trial {}", trial.number)),
                    paint(style::of(trial.status), trial.status.word())
                ));
            }
            transcript::trial(trial).iter().for_each(|line| out(line));
        }
    }
    out("");
    let mut digest = Digest::new(run);
    entries.iter().for_each(|entry| digest.add(entry));
    digest.show();
}
