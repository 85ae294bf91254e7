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

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(&words::one_line(text)).replace(':', "%3A").replace(',', "%2C")
}

/// As the repository has it, wherever the job runs.
fn path_in_workspace(path: &str) -> String {
    let relative = || {
        Some(
            std::path::absolute(path)
                .ok()?
                .strip_prefix(std::env::var_os("GITHUB_WORKSPACE")?)
                .ok()?
                .to_string_lossy()
                .into_owned(),
        )
    };
    relative().unwrap_or(path.to_owned()).replace('\\', "/")
}

impl<'a> Github<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self { run, annotations: Spool::new(), summary: Overview::new(run), rows: 0 }
    }
}

impl Reporter for Github<'_> {
    fn add(&mut self, entry: &CaseResult) -> io::Result<()> {
        if self.rows < MAX_SUMMARY_ROWS && (self.run.summary.total_tests <= MAX_SUMMARY_ROWS || !entry.success) {
            self.rows += 1;
            self.summary.add(entry)?;
        }
        let level = match entry.status {
            Status::Failed | Status::Error => "error",
            _ if entry.flaky => "warning",
            _ => return Ok(()),
        };
        let path = self.run.suite_path(&entry.suite_id).unwrap_or_default();
        let steps = entry
            .trials
            .iter()
            .flat_map(|trial| &trial.steps)
            .filter(|step| step.status == entry.status && !entry.success);
        let line = steps
            .filter_map(|step| step.at.strip_prefix(path)?.strip_prefix(':')?.parse().ok())
            .next()
            .or(entry.line)
            .unwrap_or(1);
        let title = property(&format!("{} {}", self.run.name_of(entry), words::status(entry)));
        writeln!(
            self.annotations.0,
            "::{level} file={},line={line},title={title}::{}",
            property(&path_in_workspace(path)),
            data(&words::account(entry))
        )
    }

    fn write(self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        self.annotations.pour(out)?;
        self.run
            .troubles()
            .iter()
            .try_for_each(|(_, trouble)| writeln!(out, "::error title=mcp-t::{}", data(&words::one_line(trouble))))?;
        let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return Ok(()) };
        let mut summary = std::fs::File::options().create(true).append(true).open(path)?;
        self.summary.write(&mut summary)?;
        writeln!(summary)
    }
}
