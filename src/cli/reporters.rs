//! `--reporter` and `--output`: reports beside the stored run.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::collector::Collector;
use crate::record::{CaseResult, Run};
use crate::report::style::{DIM, paint};
use crate::report::{ReportFormat, Reporter, stream, style};
use crate::util::files;
use crate::util::files::overwrite;
use crate::util::files::overwrite::Artifact;

#[derive(Default, clap::Args)]
pub struct ReporterFlags {
    /// Write a report: junit, json, markdown, html, tap, sarif, github or otlp; repeat it for several
    #[arg(long, value_name = "KIND[=PATH]", value_parser = parse, display_order = 50)]
    reporter: Vec<Wanted>,
    /// The file for a --reporter that names none, in place of stdout
    #[arg(short, long, value_name = "PATH", display_order = 50)]
    output: Option<PathBuf>,
    /// Send the trials as traces to this OTLP/HTTP collector, or to that of OTEL_EXPORTER_OTLP_ENDPOINT
    #[arg(long, value_name = "URL", num_args = 0..=1, default_missing_value = "", display_order = 50)]
    otlp: Option<String>,
    /// Let output replace a file that mcp-t did not write
    #[arg(long, display_order = 50)]
    pub force: bool,
}

#[derive(Clone)]
pub struct Wanted(ReportFormat, Option<PathBuf>);

fn parse(written: &str) -> Result<Wanted, String> {
    let (kind, path) = written.split_once('=').map_or((written, None), |(kind, path)| (kind, Some(path.into())));
    let names: Vec<_> = ReportFormat::value_variants().iter().filter_map(ReportFormat::to_possible_value).collect();
    ReportFormat::from_str(kind.trim(), true)
        .map(|kind| Wanted(kind, path))
        .map_err(|_| crate::util::text::suggest(kind, names.iter().map(|name| name.get_name())))
}

enum Destination {
    Stdout,
    File(PathBuf),
    Collector(Collector),
}

impl ReporterFlags {
    /// For `report`, which has to write something.
    pub fn or_html(mut self) -> Self {
        let by_extension =
            self.output.as_ref().and_then(|path| parse(&path.extension()?.to_str()?.replace("xml", "junit")).ok());
        if self.reporter.is_empty() && self.otlp.is_none() {
            self.reporter.push(by_extension.unwrap_or(Wanted(ReportFormat::Html, None)));
        }
        self
    }

    /// Each report with its file. Annotations are for the log, so --output is theirs only if no other needs it.
    fn wanted(&self) -> impl Iterator<Item = (ReportFormat, Option<&PathBuf>)> {
        let all = self.reporter.iter().filter(|wanted| wanted.0 != ReportFormat::Console);
        let has_other = all.clone().any(|wanted| wanted.0 != ReportFormat::Github && wanted.1.is_none());
        all.map(move |Wanted(kind, path)| {
            (*kind, path.as_ref().or(self.output.as_ref().filter(|_| *kind != ReportFormat::Github || !has_other)))
        })
    }

    /// A page is of no use on a terminal, so there it goes beside the run.
    fn is_beside(kind: ReportFormat) -> bool {
        kind == ReportFormat::Html && io::stdout().is_terminal()
    }

    pub fn takes_stdout(&self) -> bool {
        self.wanted().any(|(kind, path)| path.is_none() && kind != ReportFormat::Github && !Self::is_beside(kind))
    }

    pub fn wants_traces(&self) -> bool {
        self.otlp.is_some() || self.wanted().any(|(kind, _)| kind == ReportFormat::Otlp)
    }

    /// Finds mistakes before the run, whose report would otherwise be lost.
    pub fn check(&self, json: bool) -> Result<(), String> {
        let paths: Vec<&PathBuf> = self.wanted().filter_map(|(_, path)| path).collect();
        if self.wanted().filter(|(_, path)| path.is_none()).count() + usize::from(json) > 1 {
            return Err("two documents cannot share stdout; give the report a file with --output".to_owned());
        } else if self.output.as_ref().is_some_and(|output| !paths.contains(&output)) {
            return Err("--output has no use without a --reporter that names no file of its own".to_owned());
        }
        self.otlp.as_deref().map(Collector::at).transpose()?;
        for (index, path) in paths.iter().enumerate() {
            if path.is_dir() || path.as_os_str().is_empty() {
                return Err(format!("`{}` cannot hold a report; name a file", path.display()));
            } else if paths[..index].contains(path) {
                return Err(format!("two reports cannot share {}; write each as --reporter KIND=PATH", path.display()));
            }
        }
        for (kind, path) in self.wanted() {
            if let Some(path) = path {
                let artifact = if kind == ReportFormat::Json { Artifact::RunJson } else { Artifact::Report };
                overwrite::check(path, artifact, self.force)?;
            }
        }
        Ok(())
    }

    /// [`Self::check`] for the page that goes beside a run's file, which the user may have named.
    pub fn check_beside(&self, stored: &Path) -> Result<(), String> {
        if self.wanted().any(|(kind, path)| path.is_none() && Self::is_beside(kind)) {
            overwrite::check(&stored.with_extension("html"), Artifact::Report, self.force)?;
        }
        Ok(())
    }

    /// `stored` is the run's own file.
    pub fn open<'a>(&self, run: &'a Run, stored: &Path) -> Result<Reports<'a>, String> {
        let destination = |kind, path: Option<&PathBuf>| {
            path.cloned()
                .or(Self::is_beside(kind).then(|| stored.with_extension("html")))
                .map_or(Destination::Stdout, Destination::File)
        };
        let collector = self
            .otlp
            .as_deref()
            .map(Collector::at)
            .transpose()?
            .map(|collector| (ReportFormat::Otlp, Destination::Collector(collector)));
        let all = self.wanted().map(|(kind, path)| (kind, destination(kind, path))).chain(collector);
        Ok(Reports(all.filter_map(|(kind, destination)| Some((kind.reporter(run)?, destination))).collect()))
    }
}

pub struct Reports<'a>(Vec<(Box<dyn Reporter + 'a>, Destination)>);

impl Reports<'_> {
    pub fn add(&mut self, entry: &CaseResult) -> io::Result<()> {
        self.0.iter_mut().try_for_each(|(reporter, _)| reporter.add(entry))
    }

    /// The files that were written, and why any report was not. One that fails does not stop the others.
    pub async fn write(self) -> (Vec<PathBuf>, Vec<String>) {
        let (mut written, mut troubles) = (Vec::new(), Vec::new());
        for (reporter, destination) in self.0 {
            let outcome = match destination {
                Destination::Stdout => {
                    stream::print(|stdout| reporter.write(stdout));
                    Ok(())
                }
                Destination::File(path) => files::write_whole(&path, |out| reporter.write(out))
                    .map_err(|error| format!("cannot write {}: {error}", path.display()))
                    .map(|()| written.push(path)),
                Destination::Collector(collector) => collector.send(reporter).await,
            };
            troubles.extend(outcome.err());
        }
        written.iter().for_each(|path| style::err(&paint(DIM, &format!("Wrote {}", path.display()))));
        (written, troubles)
    }
}
