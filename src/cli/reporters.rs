//! `--reporter` and `--output`: reports beside the stored run.

use std::path::PathBuf;

use crate::report::{ReportOptions, ReportRequest};

#[derive(Default, clap::Args)]
pub struct ReporterFlags {
    /// Write a report: junit, json, markdown, html, tap, sarif, github or otlp; repeat it for several
    #[arg(long, value_name = "KIND[=PATH]", value_parser = ReportRequest::parse, display_order = 50)]
    reporter: Vec<ReportRequest>,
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

impl ReporterFlags {
    pub fn options(&self) -> ReportOptions {
        ReportOptions {
            reports: self.reporter.clone(),
            output: self.output.clone(),
            collector: self.otlp.clone(),
            force: self.force,
        }
    }
}
