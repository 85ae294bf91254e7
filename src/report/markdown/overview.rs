//! The facts and tables that open the report.

use std::io::{self, Write};

use super::syntax::{fenced, inline, table_head, table_row};
use crate::record::{CaseResult, Comparison, Run, TextChange, WordingComparison};
use crate::report::matrix::{Cell, Matrix};
use crate::report::reporter::Spool;
use crate::report::sheets::Sheet;
use crate::report::{comparison, wording, words};
use crate::util::text;

pub struct Overview<'a> {
    run: &'a Run,
    rows: Spool,
    matrix: Matrix<'a>,
    /// The rows of the table of trials, once there is one.
    trials: Option<Spool>,
}

impl<'a> Overview<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            rows: Spool::new(),
            matrix: Matrix::new(run),
            trials: None,
        }
    }

    pub fn add(&mut self, result: &CaseResult) -> io::Result<()> {
        let mut trials = Sheet::trials();
        trials.add_trials(self.run, result);
        if !trials.rows.is_empty() {
            write_rows(self.trials.get_or_insert_with(Spool::new), &trials)?;
        }
        self.matrix.add(result);
        let cells = [
            inline(&self.run.name_of(result)),
            words::status(result),
            text::seconds(result.execution_time),
            inline(result.message.lines().next().unwrap_or_default()),
        ];
        table_row(&mut self.rows, &cells)
    }

    pub fn write(self, out: &mut dyn Write) -> io::Result<()> {
        write_facts(out, self.run)?;
        table_head(out, &["Case", "Status", "Time", "Detail"])?;
        self.rows.copy_to(out)?;
        write_matrix(out, &self.matrix)?;
        if let Some(rows) = self.trials {
            writeln!(out)?;
            table_head(out, &Sheet::trials().head)?;
            rows.copy_to(out)?;
        }
        write_sheet(out, &Sheet::models(self.run))?;
        write_sheet(out, &Sheet::tools(self.run))?;
        if let Some(changes) = &self.run.comparison {
            write_comparison(out, changes)?;
        }
        for wordings in &self.run.wording_comparisons {
            write_wordings(out, wordings)?;
        }
        Ok(())
    }
}

fn write_facts(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    writeln!(out, "# {}\n", inline(run.suite_name()))?;
    writeln!(
        out,
        "**{}** in {}\n",
        words::outcome(run),
        text::seconds(run.summary.duration_seconds)
    )?;
    if run.replayed {
        writeln!(out, "**{}**\n", words::replay_notice())?;
    }
    if let Some(notice) = words::judged_again(run) {
        writeln!(out, "{}\n", inline(&notice))?;
    }
    writeln!(out, "- Server: {}", inline(&run.server_names()))?;
    if let Some(models) = words::models(run) {
        writeln!(out, "- Models: {}", inline(&models))?;
    }
    for (role, usage) in &run.summary.usage {
        writeln!(out, "- Use by the {}", inline(&words::usage(*role, usage)))?;
    }
    let started = run.timestamp.strftime("%Y-%m-%d %H:%M:%S UTC");
    writeln!(out, "- Run: {}, {started}, mcp-t {}\n", run.run_id, run.mcp_t_version)?;
    for error in run.stopped_because.iter().chain(&run.errors) {
        writeln!(out, "{}\n", fenced(error))?;
    }
    Ok(())
}

fn write_comparison(out: &mut dyn Write, changes: &Comparison) -> io::Result<()> {
    writeln!(out, "\n## {}", inline(&comparison::title(changes)))?;
    writeln!(out, "\n**{}**", comparison::outcome(changes))?;
    for sheet in comparison::sheets(changes) {
        write_sheet(out, &sheet)?;
    }
    write_texts(out, &changes.text_changes)?;
    for warning in &changes.warnings {
        writeln!(out, "\nWarning: {}", inline(warning))?;
    }
    Ok(())
}

fn write_matrix(out: &mut dyn Write, matrix: &Matrix) -> io::Result<()> {
    if matrix.rows.is_empty() {
        return Ok(());
    }
    let show = |cell: &Option<Cell>| match cell {
        Some(cell) if cell.effort.is_empty() => cell.verdict.clone(),
        Some(cell) => format!("{}: {}", cell.verdict, cell.effort),
        None => "-".to_owned(),
    };
    let head: Vec<String> = matrix.head().into_iter().map(inline).collect();
    writeln!(out)?;
    table_head(out, &head.iter().map(String::as_str).collect::<Vec<_>>())?;
    for row in &matrix.rows {
        let mut cells = vec![inline(&row.case)];
        cells.extend(row.cells.iter().map(show));
        table_row(out, &cells)?;
    }
    Ok(())
}

fn write_wordings(out: &mut dyn Write, wordings: &WordingComparison) -> io::Result<()> {
    writeln!(out, "\n## {}", inline(&wording::title(wordings)))?;
    writeln!(out, "\n**{}**", wording::outcome(wordings))?;
    write_sheet(out, &wording::figures(wordings))?;
    write_sheet(out, &wording::moved_cases(wordings))?;
    write_texts(out, &wordings.text_changes)
}

fn write_texts(out: &mut dyn Write, changes: &[TextChange]) -> io::Result<()> {
    for change in changes.chunks(1) {
        writeln!(out, "\n{}", fenced(&wording::difference(change).join("\n")))?;
    }
    Ok(())
}

fn write_sheet(out: &mut dyn Write, sheet: &Sheet) -> io::Result<()> {
    if sheet.rows.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    table_head(out, &sheet.head)?;
    write_rows(out, sheet)
}

fn write_rows(out: &mut dyn Write, sheet: &Sheet) -> io::Result<()> {
    for row in &sheet.rows {
        let cells: Vec<String> = row.iter().map(|cell| inline(cell)).collect();
        table_row(out, &cells)?;
    }
    Ok(())
}
