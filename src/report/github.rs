//! Annotations for GitHub Actions, and its job summary.

use std::io::{self, Write};

use super::markdown::Overview;
use super::reporter::{Reporter, Spool};
use super::words;
use crate::record::{CaseResult, Run, Status};

/// GitHub drops a summary of more than 1 MiB.
const MAX_SUMMARY_ROWS: usize = 500;

pub struct Github<'a> {
    run: &'a Run,
    annotations: Spool,
    summary: Overview<'a>,
    rows: usize,
}

fn escaped_data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn escaped_property(text: &str) -> String {
    escaped_data(&words::one_line(text))
        .replace(':', "%3A")
        .replace(',', "%2C")
}

/// As the repository has it, wherever the job runs.
fn path_in_workspace(path: &str) -> String {
    if let Some(workspace) = std::env::var_os("GITHUB_WORKSPACE")
        && let Ok(absolute) = std::path::absolute(path)
        && let Ok(relative) = absolute.strip_prefix(workspace)
    {
        return relative.to_string_lossy().replace('\\', "/");
    }
    path.replace('\\', "/")
}

/// The line of the first step in the suite's own file that did not pass as the case did not.
fn line_of_failed_step(result: &CaseResult, suite_path: &str) -> Option<usize> {
    if result.success {
        return None;
    }
    let prefix = format!("{suite_path}:");
    let steps = result.trials.iter().flat_map(|trial| &trial.steps);
    let mut failed = steps.filter(|step| step.status == result.status);
    failed.find_map(|step| step.at.strip_prefix(&prefix)?.parse().ok())
}

impl<'a> Github<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            annotations: Spool::new(),
            summary: Overview::new(run),
            rows: 0,
        }
    }
}

impl Reporter for Github<'_> {
    fn add(&mut self, result: &CaseResult) -> io::Result<()> {
        let shows_passes = self.run.summary.total_tests <= MAX_SUMMARY_ROWS;
        if self.rows < MAX_SUMMARY_ROWS && (shows_passes || !result.success) {
            self.rows += 1;
            self.summary.add(result)?;
        }
        let level = match result.status {
            Status::Failed | Status::Error => "error",
            _ if result.flaky => "warning",
            _ => return Ok(()),
        };
        let path = self.run.suite_path(&result.suite_id).unwrap_or_default();
        let file = escaped_property(&path_in_workspace(path));
        let line = line_of_failed_step(result, path).or(result.line).unwrap_or(1);
        let title = escaped_property(&format!("{} {}", self.run.name_of(result), words::status(result)));
        let message = escaped_data(&words::account(result));
        writeln!(
            self.annotations,
            "::{level} file={file},line={line},title={title}::{message}"
        )
    }

    fn write(self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        self.annotations.copy_to(out)?;
        for (_, trouble) in self.run.troubles() {
            writeln!(out, "::error title=mcp-t::{}", escaped_data(&words::one_line(&trouble)))?;
        }
        let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else {
            return Ok(());
        };
        let mut summary = std::fs::File::options().create(true).append(true).open(path)?;
        self.summary.write(&mut summary)?;
        writeln!(summary)
    }
}
