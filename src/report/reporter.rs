//! The kinds of report. Each takes a run's results one at a time, so that no run has to fit in memory.

use std::io::{self, BufWriter, Seek, Write};

use tempfile::SpooledTempFile;

use super::{github, junit, markdown, otlp, sarif, tap, viewer};
use crate::record::{CaseResult, Run};

pub trait Reporter {
    fn add(&mut self, entry: &CaseResult) -> io::Result<()>;

    fn write(self: Box<Self>, out: &mut dyn Write) -> io::Result<()>;
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum ReportFormat {
    Junit,
    Json,
    #[value(alias = "md")]
    Markdown,
    Html,
    Tap,
    Sarif,
    Github,
    Otlp,
    /// What is shown anyway.
    Console,
}

impl ReportFormat {
    pub fn reporter(self, run: &Run) -> Option<Box<dyn Reporter + '_>> {
        Some(match self {
            Self::Junit => Box::new(junit::Junit::new(run)),
            Self::Json => Box::new(Json { run, results: Spool::new(), count: 0 }),
            Self::Markdown => Box::new(markdown::Report::new(run)),
            Self::Html => Box::new(viewer::Html::new(run)),
            Self::Tap => Box::new(tap::Tap::new(run)),
            Self::Sarif => Box::new(sarif::Sarif::new(run)),
            Self::Github => Box::new(github::Github::new(run)),
            Self::Otlp => Box::new(otlp::Otlp::new(run)),
            Self::Console => return None,
        })
    }
}

/// Text that has to wait for what comes before it; in a temporary file once it is long.
pub struct Spool(pub BufWriter<SpooledTempFile>);

impl Spool {
    pub fn new() -> Self {
        Self(BufWriter::new(SpooledTempFile::new(1 << 20)))
    }

    pub fn pour(self, out: &mut dyn Write) -> io::Result<()> {
        let mut kept = self.0.into_inner()?;
        kept.rewind()?;
        io::copy(&mut kept, out).map(drop)
    }
}

struct Json<'a> {
    run: &'a Run,
    results: Spool,
    count: usize,
}

impl Reporter for Json<'_> {
    fn add(&mut self, entry: &CaseResult) -> io::Result<()> {
        self.count += 1;
        write!(self.results.0, "{}\n    ", if self.count > 1 { "," } else { "" })?;
        Ok(serde_json::to_writer(&mut self.results.0, entry)?)
    }

    fn write(self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        self.run.write_around(out, |out| self.results.pour(out))
    }
}
