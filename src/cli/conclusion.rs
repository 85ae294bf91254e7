//! The end of every command that makes a run: storing it, comparing it and reporting it.

use std::path::PathBuf;

use super::Output;
use super::reporters::ReporterFlags;
use crate::record::{Comparison, Run, Summary};
use crate::report;
use crate::report::style::{DIM, WARNING, paint};
use crate::report::{Reporter, markdown, stream, style, terminal};
use crate::store::{Baseline, Journal};
use crate::util::files;

/// How a run ended. One that was only described, or cut off before it began, has no file.
#[derive(Default)]
pub struct Finished {
    pub code: u8,
    pub path: Option<PathBuf>,
    pub summary: Summary,
}

impl Finished {
    /// Prints the stored run if JSON is wanted, and gives the exit code.
    pub fn print(&self, output: Output) -> u8 {
        if let Some(path) = self.path.as_ref().filter(|_| output.json) {
            stream::print(|stdout| std::io::copy(&mut std::fs::File::open(path)?, stdout).map(drop));
        }
        self.code
    }
}

pub async fn conclude(
    mut run: Run,
    mut journal: Journal,
    baseline: Option<&Baseline>,
    reporters: &ReporterFlags,
    output: Output,
) -> Result<Finished, String> {
    run.summary = Summary { duration_seconds: run.summary.duration_seconds, ..journal.summary()? };
    run.comparison =
        baseline.zip(journal.outcomes.take()).map(|(baseline, outcomes)| Comparison::of(baseline, &run, &outcomes));
    let run = run.redacted().map_err(|error| error.to_string())?;
    let (stored, twin) = (journal.beside("json"), journal.beside("md"));
    let (mut report, mut digest) = (Box::new(markdown::Report::new(&run)), terminal::Digest::new(&run));
    let mut reports = reporters.open(&run, &stored)?;
    journal.store(&run, |entry| {
        digest.add(entry);
        reports.add(entry).and_then(|()| report.add(entry))
    })?;
    files::write_whole(&twin, |out| report.write(out))
        .map_err(|error| format!("cannot write {}: {error}", twin.display()))?;
    if output.json || reporters.takes_stdout() {
        run.stopped_because.iter().chain(&run.errors).for_each(|why| style::err(&paint(WARNING, why)));
        style::err(&report::outcome(&run));
    } else {
        digest.show();
        style::out(&paint(DIM, &format!("Report: {}", twin.display())));
    }
    journal.remove();
    let (_, troubles) = reports.write().await;
    // The run's own document goes to stdout, so these cannot become a second one.
    troubles.iter().for_each(|why| style::err(&paint(WARNING, why)));
    let code = if !troubles.is_empty() && run.exit_code() == 0 { 2 } else { run.exit_code() };
    Ok(Finished { code, path: Some(stored), summary: run.summary.clone() })
}
