//! `mcp-t explain`

use std::path::Path;

use serde::Serialize;

use super::output::{Outcome, Output, Printable, warn_left_out};
use crate::catalogue::{self, Described};
use crate::record::{CheckResult, CheckStatus, Run};
use crate::report::checks::{frames, labelled, style_of};
use crate::report::style::{BOLD, DIM, paint};
use crate::report::{self, style};
use crate::store::{RunStore, StoreError};
use crate::suite::file::Problem;
use crate::util::{UserError, text};

const LABEL_WIDTH: usize = 6;
const MAX_FRAME_CHARS: usize = 1500;
/// How far back a run with the check is looked for.
const RECENT_RUNS: usize = 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// A check's id, such as TOOL-14 or INJ-6
    id: String,
    /// Show what this run saw, in place of the latest run that has the check
    #[arg(long, value_name = "RUN")]
    run: Option<String>,
    /// Look for the run in the global folder
    #[arg(long)]
    global: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("that run does not have {0}")]
struct NotInRun(&'static str);

impl UserError for NotInRun {}

pub fn run(arguments: &Arguments, output: Output) -> Outcome {
    let check = catalogue::find(&arguments.id).map_err(|unknown| {
        Problem::new(format!("there is no check `{}`", text::excerpt(&arguments.id, 60))).help(unknown.to_string())
    })?;
    let store = RunStore::new(arguments.global)?;
    let last_run = match &arguments.run {
        Some(wanted) => Some(CheckInRun::read(&store.find(wanted)?, &check)?.ok_or(NotInRun(check.id))?),
        None => CheckInRun::latest(&store, &check),
    };
    Ok(output.print(&Explanation { check, last_run }))
}

#[derive(Serialize)]
struct Explanation {
    #[serde(flatten)]
    check: Described,
    last_run: Option<CheckInRun>,
}

/// What one run saw of a check.
#[derive(Serialize)]
struct CheckInRun {
    run_id: String,
    checks: Vec<CheckResult>,
    #[serde(skip)]
    run: Run,
}

impl CheckInRun {
    fn latest(store: &RunStore, check: &Described) -> Option<Self> {
        let has_such_suite = |run: Run| {
            run.suites()
                .iter()
                .any(|suite| suite.suite_type == check.suite_type.word())
        };
        let search = |path: &Path| {
            if !has_such_suite(RunStore::read_summary(path)?) {
                return Ok(None);
            }
            Self::read(path, check)
        };
        for path in store.files().iter().take(RECENT_RUNS) {
            match search(path) {
                Ok(None) => {}
                Ok(found) => return found,
                Err(error) => warn_left_out(error),
            }
        }
        None
    }

    fn read(path: &Path, check: &Described) -> Result<Option<Self>, StoreError> {
        let (run, results) = RunStore::read(path)?;
        let mut checks = Vec::new();
        for result in results.iter() {
            let probed = result?.probed;
            let made = probed.checks.into_iter().chain(probed.portability);
            checks.extend(made.filter(|made| made.id == check.id));
        }
        if checks.is_empty() {
            return Ok(None);
        }
        if checks.iter().any(|made| made.status != CheckStatus::Skipped) {
            checks.retain(|made| made.status != CheckStatus::Skipped);
        }
        Ok(Some(Self {
            run_id: run.run_id.clone(),
            checks,
            run,
        }))
    }

    fn lines(&self) -> Vec<String> {
        let title = format!("\nOn {}, {}", self.run.server_names(), report::started(&self.run));
        let mut lines = vec![style::wrap(&paint(BOLD, &title), 0)];
        for check in &self.checks {
            let message = match &check.protocol_version {
                Some(revision) => format!("in {revision}, {}", check.message),
                None => check.message.clone(),
            };
            lines.push(labelled(
                check.status.word(),
                style_of(check.status),
                LABEL_WIDTH,
                &message,
            ));
            lines.extend(frames(&check.frames, MAX_FRAME_CHARS));
        }
        lines
    }
}

impl Printable for Explanation {
    fn render(&self) -> Vec<String> {
        let check = &self.check;
        let mut level = check.level.clone();
        if check.always_fails == Some(true) {
            level += "; a breach stops clients from working, so it always fails";
        }
        let place = format!(
            "{} suites, category `{}`; {}",
            check.suite_type, check.category, check.applies_to
        );
        let facts = [
            ("level", Some(level.as_str())),
            ("in", Some(&place)),
            ("probe", check.probe),
            ("note", check.note),
            ("cwe", check.cwe.as_deref()),
            ("spec", Some(&check.spec)),
            ("fix", Some(check.fix)),
        ];
        let mut lines = vec![style::wrap(&paint(BOLD, &format!("{} {}", check.id, check.title)), 0)];
        for (label, fact) in facts {
            if let Some(fact) = fact {
                lines.push(labelled(label, DIM, LABEL_WIDTH, fact));
            }
        }
        match &self.last_run {
            Some(last_run) => lines.extend(last_run.lines()),
            None => lines.push(paint(
                DIM,
                "\nNo recent run has this check, so there are no frames to show.",
            )),
        }
        lines
    }
}
