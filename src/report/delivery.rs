//! Which reports are wanted, and where each goes: a file, stdout or a collector.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use super::collector::{Collector, CollectorError};
use super::format::{ReportFormat, UnknownFormat};
use super::reporter::Reporter;
use super::style::{DIM, paint};
use super::{stream, style};
use crate::record::{CaseResult, Run};
use crate::store::{ResultReader, StoreError};
use crate::util::UserError;
use crate::util::files::overwrite::{self, Artifact};
use crate::util::files::{self, OverwriteError, WriteError};

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error("two documents cannot share stdout; give the report a file with --output")]
    SharedStdout,
    #[error("--output has no use without a --reporter that names no file of its own")]
    UnusedOutput,
    #[error("`{}` cannot hold a report; name a file", .0.display())]
    NoFile(PathBuf),
    #[error("two reports cannot share {}; write each as --reporter KIND=PATH", .0.display())]
    SharedFile(PathBuf),
    #[error(transparent)]
    Overwrite(#[from] OverwriteError),
    #[error(transparent)]
    Unwritable(#[from] WriteError),
    #[error("cannot write the report: {0}")]
    Spool(#[from] io::Error),
    #[error(transparent)]
    Collector(#[from] CollectorError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl UserError for ReportError {}

#[derive(Clone)]
pub struct ReportRequest {
    pub format: ReportFormat,
    pub path: Option<PathBuf>,
}

impl ReportRequest {
    /// Reads `KIND` or `KIND=PATH`.
    pub fn parse(written: &str) -> Result<Self, UnknownFormat> {
        Ok(match written.split_once('=') {
            Some((format, path)) => Self {
                format: ReportFormat::parse(format)?,
                path: Some(path.into()),
            },
            None => Self {
                format: ReportFormat::parse(written)?,
                path: None,
            },
        })
    }

    /// A page is of no use on a terminal, so there it goes beside the run's file.
    fn goes_beside_run(&self) -> bool {
        self.path.is_none() && self.format == ReportFormat::Html && io::stdout().is_terminal()
    }
}

#[derive(Clone, Default)]
pub struct ReportOptions {
    pub reports: Vec<ReportRequest>,
    /// The file for a report that names none, in place of stdout.
    pub output: Option<PathBuf>,
    /// Where traces are sent. An empty address stands for that of the standard variables.
    pub collector: Option<String>,
    /// Whether a file that mcp-t did not write may be replaced.
    pub force: bool,
}

impl ReportOptions {
    /// If nothing is wanted, asks for the format that the ending of `output` names, or else for HTML.
    pub fn or_html(mut self) -> Self {
        if self.reports.is_empty() && self.collector.is_none() {
            let extension = self.output.as_ref().and_then(|path| path.extension()?.to_str());
            let format = match extension.unwrap_or_default() {
                "xml" => ReportFormat::Junit,
                other => ReportFormat::parse(other).unwrap_or(ReportFormat::Html),
            };
            self.reports.push(ReportRequest { format, path: None });
        }
        self
    }

    /// The reports with `output` filled in. Annotations are for the log, so they get it only if no other needs it.
    fn requests(&self) -> Vec<ReportRequest> {
        let mut requests = self.reports.clone();
        requests.retain(|request| request.format != ReportFormat::Console);
        let is_output_taken = requests
            .iter()
            .any(|request| request.format != ReportFormat::Github && request.path.is_none());
        for request in &mut requests {
            let stays_in_log = request.format == ReportFormat::Github && is_output_taken;
            if request.path.is_none() && !stays_in_log {
                request.path = self.output.clone();
            }
        }
        requests
    }

    pub fn takes_stdout(&self) -> bool {
        self.requests().iter().any(|request| {
            request.path.is_none() && request.format != ReportFormat::Github && !request.goes_beside_run()
        })
    }

    pub fn wants_traces(&self) -> bool {
        self.collector.is_some() || self.reports.iter().any(|request| request.format == ReportFormat::Otlp)
    }

    /// Finds mistakes before the run, whose report would otherwise be lost.
    pub fn check(&self, prints_json: bool) -> Result<(), ReportError> {
        let requests = self.requests();
        let paths: Vec<&PathBuf> = requests.iter().filter_map(|request| request.path.as_ref()).collect();
        let on_stdout = requests.len() - paths.len() + usize::from(prints_json);
        if on_stdout > 1 {
            return Err(ReportError::SharedStdout);
        }
        if self.output.as_ref().is_some_and(|output| !paths.contains(&output)) {
            return Err(ReportError::UnusedOutput);
        }
        if let Some(address) = &self.collector {
            Collector::at(address)?;
        }
        for (index, &path) in paths.iter().enumerate() {
            if path.is_dir() || path.as_os_str().is_empty() {
                return Err(ReportError::NoFile(path.clone()));
            }
            if paths[..index].contains(&path) {
                return Err(ReportError::SharedFile(path.clone()));
            }
        }
        for request in &requests {
            if let Some(path) = &request.path {
                let artifact = if request.format == ReportFormat::Json {
                    Artifact::RunJson
                } else {
                    Artifact::Report
                };
                overwrite::check(path, artifact, self.force)?;
            }
        }
        Ok(())
    }

    /// [`Self::check`] for the page that goes beside a run's file, which the user may have named.
    pub fn check_beside(&self, run_file: &Path) -> Result<(), ReportError> {
        if self.requests().iter().any(ReportRequest::goes_beside_run) {
            overwrite::check(&run_file.with_extension("html"), Artifact::Report, self.force)?;
        }
        Ok(())
    }

    pub fn open<'a>(&self, run: &'a Run, run_file: &Path) -> Result<Reports<'a>, ReportError> {
        let mut reports = Reports(Vec::new());
        for request in self.requests() {
            let destination = match &request.path {
                Some(path) => Destination::File(path.clone()),
                None if request.goes_beside_run() => Destination::File(run_file.with_extension("html")),
                None => Destination::Stdout,
            };
            reports.push(request.format, run, destination)?;
        }
        if let Some(address) = &self.collector {
            reports.push(ReportFormat::Otlp, run, Destination::Collector(Collector::at(address)?))?;
        }
        Ok(reports)
    }

    /// Writes the reports of a stored run. None is written unless every result could be read.
    pub async fn deliver(&self, run: &Run, results: &ResultReader, run_file: &Path) -> Result<Delivery, ReportError> {
        let mut reports = self.open(run, run_file)?;
        for result in results.iter() {
            reports.add(&result?)?;
        }
        Ok(reports.write().await)
    }
}

enum Destination {
    Stdout,
    File(PathBuf),
    Collector(Collector),
}

/// The reports of one run, while they take its results.
pub struct Reports<'a>(Vec<(Box<dyn Reporter + 'a>, Destination)>);

#[derive(Default)]
pub struct Delivery {
    pub files: Vec<PathBuf>,
    /// Why any report did not arrive.
    pub errors: Vec<ReportError>,
}

impl<'a> Reports<'a> {
    fn push(&mut self, format: ReportFormat, run: &'a Run, destination: Destination) -> io::Result<()> {
        if let Some(reporter) = format.reporter(run)? {
            self.0.push((reporter, destination));
        }
        Ok(())
    }

    pub fn add(&mut self, result: &CaseResult) -> io::Result<()> {
        for (reporter, _) in &mut self.0 {
            reporter.add(result)?;
        }
        Ok(())
    }

    /// Names each written file on stderr. A report that fails does not stop the others.
    pub async fn write(self) -> Delivery {
        let mut delivery = Delivery::default();
        for (reporter, destination) in self.0 {
            match destination {
                Destination::Stdout => stream::print(|stdout| reporter.write(stdout)),
                Destination::File(path) => match files::write_whole(&path, |out| reporter.write(out)) {
                    Ok(()) => delivery.files.push(path),
                    Err(cause) => delivery.errors.push(WriteError::new(&path, cause).into()),
                },
                Destination::Collector(collector) => {
                    if let Err(error) = collector.send(reporter).await {
                        delivery.errors.push(error.into());
                    }
                }
            }
        }
        for path in &delivery.files {
            style::err(&paint(DIM, &format!("Wrote {}", path.display())));
        }
        delivery
    }
}
