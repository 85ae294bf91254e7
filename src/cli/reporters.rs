//! `--reporter` and `--output`: reports beside the stored run.

use std::path::PathBuf;

use serde_json::Value;

use crate::files;
use crate::report::style;

#[derive(clap::Args)]
pub struct ReporterFlags {
    /// Also write a report: `sarif`, to stdout or to --output, or `sarif=PATH`
    #[arg(long, value_name = "KIND[=PATH]", value_parser = parse)]
    reporter: Vec<Destination>,
    /// The file for a --reporter that names none
    #[arg(long, value_name = "PATH", requires = "reporter")]
    output: Option<PathBuf>,
}

/// `None` is stdout.
#[derive(Clone)]
pub struct Destination(Option<PathBuf>);

fn parse(written: &str) -> Result<Destination, String> {
    let (kind, path) = written.split_once('=').map_or((written, None), |(kind, path)| (kind, Some(path.into())));
    if kind.eq_ignore_ascii_case("sarif") { Ok(Destination(path)) } else { Err("choose from sarif".to_owned()) }
}

impl ReporterFlags {
    fn paths(&self) -> impl Iterator<Item = Option<&PathBuf>> {
        self.reporter.iter().map(|destination| destination.0.as_ref().or(self.output.as_ref()))
    }

    pub fn is_wanted(&self) -> bool {
        !self.reporter.is_empty()
    }

    pub fn takes_stdout(&self) -> bool {
        self.paths().any(|path| path.is_none())
    }

    /// Finds mistakes before the run, whose report would otherwise be lost.
    pub fn check(&self, json: bool) -> Result<(), String> {
        if self.paths().filter(Option::is_none).count() + usize::from(json) > 1 {
            return Err("two documents cannot share stdout; give the report a file with --output".to_owned());
        }
        if self.output.is_some() && self.reporter.iter().all(|destination| destination.0.is_some()) {
            return Err("--output has no use, since each --reporter names its own file".to_owned());
        }
        let folder = self.paths().flatten().find(|path| path.is_dir() || path.as_os_str().is_empty());
        folder.map_or(Ok(()), |path| Err(format!("`{}` cannot hold a report; name a file", path.display())))
    }

    pub fn write(&self, report: &Value) -> Result<(), String> {
        for path in self.paths() {
            let Some(path) = path else {
                style::json(report);
                continue;
            };
            files::write_whole(path, |out| writeln!(out, "{report:#}"))
                .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
        Ok(())
    }
}
