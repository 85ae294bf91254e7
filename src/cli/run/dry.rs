//! What `mcp-t run --dry-run` prints.

use super::forecast;
use crate::checks::Planned;
use crate::cli::output::{ERROR, Printable, SUCCESS};
use crate::report::checks::labelled;
use crate::report::style::{BOLD, DIM, PLAIN, WARNING, paint};
use crate::report::table::table;
use crate::run::{DryCase, DryRun, DrySuite};
use crate::util::text;

impl Printable for DryRun {
    fn render(&self) -> Vec<String> {
        let mut lines: Vec<String> = self.suites.iter().flat_map(suite_lines).collect();
        lines.extend(forecast::lines(self));
        lines.push("No tool or model was called.".to_owned());
        lines
    }

    fn exit_code(&self) -> u8 {
        if self.has_errors() { ERROR } else { SUCCESS }
    }
}

fn suite_lines(suite: &DrySuite) -> Vec<String> {
    let mut lines = vec![paint(BOLD, &suite.suite_id)];
    if suite.replayed {
        lines.push(paint(WARNING, "The models' replies would be replayed."));
    } else if !suite.models.is_empty() {
        lines.extend(
            suite
                .models
                .iter()
                .map(|(role, model)| paint(PLAIN, &format!("{}: {model}", role.key()))),
        );
    } else if suite.cases.iter().any(|case| !case.roles.is_empty()) {
        lines.push(paint(WARNING, "No model is configured, and a real run needs one."));
    }
    let headings = [
        "Case",
        "Roles",
        "Likely calls",
        "Most calls",
        "Writing tools within reach",
    ];
    lines.push(table(&headings, suite.cases.iter().map(row)));
    for case in &suite.cases {
        if let Some(probes) = &case.probes {
            lines.push(format!("\n{}", paint(BOLD, &format!("Probes of {}", case.test_id))));
            lines.extend(probes.iter().map(probe_line));
        }
    }
    lines
}

fn row(case: &DryCase) -> Vec<String> {
    let tools = match (&case.skip, &case.error) {
        (Some(reason), _) => format!("skipped: {reason}"),
        (None, Some(error)) => format!("unknown: {error}"),
        (None, None) => case.writing_tools.as_deref().unwrap_or_default().join(", "),
    };
    let roles: Vec<&str> = case.roles.iter().map(|role| role.key()).collect();
    let cells = [
        case.test_id.clone(),
        roles.join(", "),
        case.likely.model_calls.round().to_string(),
        case.max_model_calls.to_string(),
        tools,
    ];
    cells.map(|cell| paint(PLAIN, &cell)).to_vec()
}

fn probe_line(probe: &Planned) -> String {
    let words = match (&probe.skipped, &probe.tool) {
        (Some(reason), None) => format!("would be skipped: {reason}"),
        (Some(reason), Some(tool)) => format!("{tool} would be left alone: {reason}"),
        (None, Some(tool)) => {
            let arguments = probe.arguments.clone().unwrap_or_default().to_string();
            format!("{tool} {}", text::excerpt(&arguments, 400))
        }
        (None, None) => probe.probe.to_owned(),
    };
    let style = if probe.skipped.is_some() { DIM } else { PLAIN };
    labelled(probe.id, style, 8, &words)
}
