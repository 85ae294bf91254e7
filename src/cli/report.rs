//! `mcp-t report`

use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::options::StoreFlag;
use super::output::{Outcome, Output, Printable};
use super::reporters::ReporterFlags;
use crate::report::ReportError;
use crate::store::RunStore;
use crate::util::UserError;

#[derive(clap::Args)]
pub struct Arguments {
    /// `latest`, the start of a run's id, or a file
    #[arg(default_value = "latest")]
    run: String,
    #[command(flatten)]
    reporters: ReporterFlags,
    /// Open the report's file in the browser
    #[arg(long)]
    open: bool,
    #[command(flatten)]
    store: StoreFlag,
}

#[derive(Debug, thiserror::Error)]
enum ReportCommandError {
    #[error("--open needs a file; name one with --output")]
    NothingToOpen,
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
    Undelivered(Vec<ReportError>),
    #[error("cannot open a browser: {0}")]
    NoBrowser(io::Error),
}

impl UserError for ReportCommandError {}

#[derive(Serialize)]
struct Reported {
    run_id: String,
    files: Vec<PathBuf>,
}

impl Printable for Reported {
    /// Stdout may hold a report, and stderr has named the files.
    fn render(&self) -> Vec<String> {
        Vec::new()
    }
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let reports = arguments.reporters.options().or_html();
    let run_file = arguments.store.store()?.find(&arguments.run)?;
    reports.check(output.json)?;
    reports.check_beside(&run_file)?;
    if arguments.open && reports.takes_stdout() {
        return Err(ReportCommandError::NothingToOpen.into());
    }
    let (run, results) = RunStore::read(&run_file)?;
    let delivery = reports.deliver(&run, &results, &run_file).await?;
    if !delivery.errors.is_empty() {
        return Err(ReportCommandError::Undelivered(delivery.errors).into());
    }
    if arguments.open {
        for path in &delivery.files {
            open_in_browser(path).map_err(ReportCommandError::NoBrowser)?;
        }
    }
    Ok(output.print(&Reported {
        run_id: run.run_id,
        files: delivery.files,
    }))
}

fn open_in_browser(path: &Path) -> io::Result<()> {
    let address = url::Url::from_file_path(std::path::absolute(path)?).map_err(|()| io::ErrorKind::InvalidFilename)?;
    webbrowser::open(address.as_str())
}
