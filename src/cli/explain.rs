//! `mcp-t explain`

use serde_json::json;

use super::{Outcome, Output};
use crate::catalogue;
use crate::catalogue::Described;
use crate::record::{CheckResult, CheckStatus, Run};
use crate::report::checks::{frames, labelled, style_of};
use crate::report::style;
use crate::report::style::{BOLD, DIM, paint};
use crate::store::RunStore;
use crate::suite::file::Problem;
use crate::util::text;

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

pub fn run(arguments: &Arguments, output: Output) -> Outcome {
    let unknown = |help| Problem::new(format!("there is no check `{}`", text::excerpt(&arguments.id, 60))).help(help);
    let check = catalogue::find(&arguments.id).map_err(unknown)?;
    let store = RunStore::new(arguments.global)?;
    let seen = match &arguments.run {
        Some(wanted) => Some(
            results_in(&store.find(wanted)?, &check)?.ok_or_else(|| format!("that run does not have {}", check.id))?,
        ),
        None => {
            let may_have_it = |path: &_| {
                super::show::head_or_warn(path).is_some_and(|run| run.test_suite.to_string().contains(check.suite_type))
            };
            let recent = store.files();
            recent
                .iter()
                .take(RECENT_RUNS)
                .filter(|path| may_have_it(path.as_path()))
                .find_map(|path| results_in(path, &check).ok()?)
        }
    };
    if output.json {
        let mut document = json!(check);
        document["last_run"] = json!(seen.map(|(run, results)| json!({"run_id": run.run_id, "checks": results})));
        style::json(&document);
    } else {
        show(&check, seen.as_ref());
    }
    Ok(0)
}

fn results_in(path: &std::path::Path, check: &Described) -> Result<Option<(Run, Vec<CheckResult>)>, String> {
    let (run, entries) = RunStore::read(path)?;
    let all = entries.into_iter().flat_map(|entry| entry.probed.checks.into_iter().chain(entry.probed.portability));
    let mut results: Vec<CheckResult> = all.filter(|result| result.id == check.id).collect();
    if results.iter().any(|result| result.status != CheckStatus::Skipped) {
        results.retain(|result| result.status != CheckStatus::Skipped);
    }
    Ok((!results.is_empty()).then_some((run, results)))
}

fn show(check: &Described, seen: Option<&(Run, Vec<CheckResult>)>) {
    style::out(&style::wrap(&paint(BOLD, &format!("{} {}", check.id, check.title)), 0));
    let level = match check.always_fails {
        Some(true) => format!("{}; a breach stops clients from working, so it always fails", check.level),
        _ => check.level.clone(),
    };
    let place = format!("{} suites, category `{}`; {}", check.suite_type, check.category, check.applies_to);
    let facts = [
        ("level", Some(level.as_str())),
        ("in", Some(&place)),
        ("probe", check.probe),
        ("cwe", check.cwe.as_deref()),
        ("spec", Some(&check.spec)),
        ("fix", Some(check.fix)),
    ];
    facts
        .into_iter()
        .filter_map(|(label, fact)| Some(labelled(label, DIM, 6, fact?)))
        .for_each(|line| style::out(&line));
    let Some((run, results)) = seen else {
        return style::out(&paint(DIM, "\nNo recent run has this check, so there are no frames to show."));
    };
    let when = run.local_time().strftime("%Y-%m-%d %H:%M");
    style::out(&style::wrap(&paint(BOLD, &format!("\nOn {}, {when}", run.server_names())), 0));
    for result in results {
        let revision = result.protocol_version.as_ref().map(|revision| format!("in {revision}, ")).unwrap_or_default();
        style::out(&labelled(
            result.status.word(),
            style_of(result.status),
            6,
            &format!("{revision}{}", result.message),
        ));
        frames(&result.frames, 1500).iter().for_each(|line| style::out(line));
    }
}
