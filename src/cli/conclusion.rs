//! The end of every command that makes a run: its Markdown twin, its summary, and the reports that were asked for.

use std::path::PathBuf;

use super::output::{ERROR, INTERRUPTED, Output, SUCCESS};
use crate::record::{Run, Summary};
use crate::report;
use crate::report::style::{DIM, WARNING, paint};
use crate::report::{ReportOptions, Reporter, markdown, stream, style, terminal};
use crate::run::RunOutcome;
use crate::store::{Baseline, Journal};
use crate::suite::file::Problems;
use crate::util::files;
use crate::util::files::WriteError;

/// How a run ended. One that was only described, or cut off before it began, has no file.
#[derive(Default)]
pub struct Finished {
    pub code: u8,
    pub path: Option<PathBuf>,
    pub summary: Summary,
}

impl Finished {
    pub fn without_file(code: u8) -> Self {
        Self {
            code,
            ..Self::default()
        }
    }

    pub fn was_interrupted(&self) -> bool {
        self.code == INTERRUPTED
    }

    /// Prints the stored run if JSON is wanted, and gives the exit code.
    pub fn print(&self, output: Output) -> u8 {
        if output.json
            && let Some(path) = &self.path
        {
            stream::print(|stdout| std::io::copy(&mut std::fs::File::open(path)?, stdout).map(drop));
        }
        self.code
    }
}

/// Stores a run that was put together from others, and reports it.
pub async fn conclude(
    run: Run,
    journal: Journal,
    baseline: Option<&Baseline>,
    options: &ReportOptions,
    output: Output,
) -> Result<Finished, Problems> {
    report_outcome(&RunOutcome::store(run, journal, baseline)?, options, output).await
}

pub async fn report_outcome(
    outcome: &RunOutcome,
    options: &ReportOptions,
    output: Output,
) -> Result<Finished, Problems> {
    let run = &outcome.run;
    let mut twin = Box::new(markdown::Report::new(run));
    let mut summary = terminal::TerminalReport::new(run);
    let mut reports = options.open(run, &outcome.path)?;
    let twin_path = outcome.path.with_extension("md");
    let filled = outcome.each_result(|result| {
        summary.add(result);
        reports.add(result)?;
        twin.add(result)
    });
    filled
        .and_then(|()| files::write_whole(&twin_path, |out| twin.write(out)))
        .map_err(|error| WriteError::new(&twin_path, error))?;

    if output.json || options.takes_stdout() {
        for reason in run.stopped_because.iter().chain(&run.errors) {
            style::err(&paint(WARNING, reason));
        }
        style::err(&report::outcome(run));
    } else {
        summary.show();
        style::out(&paint(DIM, &format!("Report: {}", twin_path.display())));
    }
    // The run's own document goes to stdout, so these errors cannot become a second one.
    let errors = reports.write().await.errors;
    for error in &errors {
        style::err(&paint(WARNING, &error.to_string()));
    }
    let code = if run.exit_code() == SUCCESS && !errors.is_empty() {
        ERROR
    } else {
        run.exit_code()
    };
    Ok(Finished {
        code,
        path: Some(outcome.path.clone()),
        summary: run.summary.clone(),
    })
}
