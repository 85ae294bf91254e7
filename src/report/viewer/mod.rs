//! The page that shows runs: as one file that holds a run, or served by `mcp-t ui`.

use std::io::{self, Write};
use std::sync::LazyLock;

use base64::Engine;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::reporter::{Reporter, Spool};
use super::sheets::Sheet;
use super::{sheets, words};
use crate::record::{CaseResult, Comparison, Run};

const SCRIPTS: [&str; 14] = [
    include_str!("vendor/preact.umd.js"),
    include_str!("vendor/hooks.umd.js"),
    include_str!("vendor/htm.umd.js"),
    include_str!("vendor/uPlot.iife.min.js"),
    include_str!("base.js"),
    include_str!("chat.js"),
    include_str!("timeline.js"),
    include_str!("checks.js"),
    include_str!("case.js"),
    include_str!("run.js"),
    include_str!("history.js"),
    include_str!("launch.js"),
    include_str!("tools.js"),
    include_str!("app.js"),
];
const STYLE: &str = concat!(include_str!("vendor/uPlot.min.css"), include_str!("style.css"));

/// A browser turns CRLF into LF before it takes the hash.
static SCRIPT: LazyLock<String> =
    LazyLock::new(|| SCRIPTS.join("\n;").replace('\r', "").replace("//# sourceMappingURL", "// "));

/// Only our own script and style run, and only a served page may connect, to where it came from.
pub fn policy(is_served: bool) -> String {
    let hash = |text: &str| base64::prelude::BASE64_STANDARD.encode(Sha256::digest(text));
    format!(
        "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; img-src data:; media-src data:; base-uri 'none'; form-action 'none'{}",
        hash(&SCRIPT),
        hash(&STYLE.replace('\r', "")),
        if is_served { "; connect-src 'self'" } else { "" }
    )
}

pub fn page(
    out: &mut dyn Write,
    is_served: bool,
    data: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    write!(
        out,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta http-equiv=\"Content-Security-Policy\" content=\"{}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<meta name=\"referrer\" content=\"same-origin\">\n\
         <link rel=\"icon\" href=\"data:,\">\n<title>mcp-t</title>\n<style>{STYLE}</style>\n<body>\n<div id=\"app\"></div>\n\
         <noscript>This page needs JavaScript. The Markdown report does not.</noscript>\n",
        policy(is_served)
    )?;
    data(out)?;
    writeln!(out, "<script>{}</script>\n</html>", *SCRIPT)
}

/// What the list of cases shows of one.
pub fn row(run: &Run, entry: &CaseResult) -> Value {
    json!({
        "name": run.name_of(entry), "suite_id": entry.suite_id, "test_id": entry.test_id, "model": entry.model, "status": entry.status,
        "flaky": entry.flaky, "seconds": entry.execution_time, "tags": entry.tags, "detail": words::first_line(&entry.message),
        "cause": words::cause(entry).first().map(|(_, cause)| cause), "trials": entry.statistics.trial_counts,
    })
}

/// The run with the words and tables that every report has.
pub fn head(run: &Run) -> Value {
    let notices: Vec<String> =
        run.replayed.then(|| words::replay_notice().to_owned()).into_iter().chain(words::judged_again(run)).collect();
    json!({
        "run_id": run.run_id, "timestamp": run.timestamp, "state": run.state, "summary": run.summary, "exit_code": run.exit_code(),
        "suite": run.suite_name(), "servers": run.server_names(), "models": words::models(run), "outcome": words::outcome(run),
        "replayed": run.replayed, "notices": notices, "troubles": run.troubles().into_iter().map(|(_, why)| why).collect::<Vec<_>>(), "agents": Sheet::models(run), "tools": Sheet::tools(run),
        "comparison": run.comparison.as_ref().map(comparison),
    })
}

pub fn comparison(found: &Comparison) -> Value {
    json!({
        "title": sheets::comparison_title(found), "outcome": sheets::comparison_outcome(found), "warnings": found.warnings,
        "regressions": found.regressions.len(), "cases": Sheet::changed_cases(found), "tools": Sheet::changed_tools(found),
    })
}

/// A result with the words for its cause and for how its conversations ended.
pub fn detail(entry: &CaseResult) -> Value {
    let endings: Vec<_> =
        entry.trials.iter().map(|trial| trial.completion_reason.map(|ending| ending.describe())).collect();
    let causes: Vec<_> = entry.trials.iter().map(|trial| trial.cause.as_ref().map(|cause| cause.describe())).collect();
    json!({"entry": entry, "notes": words::cause(entry), "endings": endings, "causes": causes})
}

/// The page parses a result only when it is opened, which keeps a large run quick.
pub struct Html<'a> {
    run: &'a Run,
    rows: Spool,
    details: Spool,
}

/// With no `<`, nothing in the data can end its element.
fn line(out: &mut dyn Write, value: &Value) -> io::Result<()> {
    writeln!(out, "{}", value.to_string().replace('<', "\\u003c"))
}

impl<'a> Html<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self { run, rows: Spool::new(), details: Spool::new() }
    }
}

impl Reporter for Html<'_> {
    fn add(&mut self, entry: &CaseResult) -> io::Result<()> {
        line(&mut self.rows.0, &row(self.run, entry))?;
        line(&mut self.details.0, &detail(entry))
    }

    fn write(self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        page(out, false, |out| {
            write!(out, "<script type=\"application/jsonl\" id=\"rows\">")?;
            line(out, &head(self.run))?;
            self.rows.pour(out)?;
            write!(out, "</script>\n<script type=\"application/jsonl\" id=\"details\">")?;
            self.details.pour(out)?;
            writeln!(out, "</script>")
        })
    }
}
