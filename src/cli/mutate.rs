//! `mcp-t mutate`

use serde::Serialize;

use super::options::{BudgetFlags, ModelFlags, RerunArguments};
use super::output::{INTERRUPTED, Outcome, Output, Printable, exit_code_of};
use super::{options, signals};
use crate::gateway::MutationKind;
use crate::improve::mutation::{
    FailedTeardown, Findings, MutantResult, MutantStatus, MutationProgress, PlannedMutation,
};
use crate::process::Orphans;
use crate::record::Status;
use crate::report::style::{BOLD, DIM, PLAIN, paint};
use crate::report::table::table;
use crate::report::{style, terminal};
use crate::run::{Purpose, RunConfig};
use crate::util::text;

/// How many warnings of one kind are shown.
const MAX_WARNINGS: usize = 20;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    rerun: RerunArguments,
    /// Exit with 1 if less than this percentage of the faults is noticed
    #[arg(long, value_name = "PERCENT", value_parser = options::parse_percent)]
    min_score: Option<f64>,
    /// Use only the cases with these ids; `*` matches any text
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<String>,
    /// Only say how many model calls it could take
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    models: ModelFlags,
    #[command(flatten)]
    budget: BudgetFlags,
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let config = RunConfig {
        cases: arguments.cases,
        models: arguments.models.choice()?,
        model_limits: arguments.models.retry.limits(&arguments.budget),
        ..arguments.rerun.config()
    };
    let purpose = if arguments.dry_run {
        Purpose::Describe
    } else {
        Purpose::Execute
    };
    let mutation = PlannedMutation::new(config, purpose)?;
    let cost = Cost {
        dry_run: arguments.dry_run,
        max_model_calls_without_fault: mutation.max_model_calls_without_fault(),
        faults_for_each_tool: MutationKind::ALL.len(),
    };
    if arguments.dry_run {
        return Ok(output.print(&cost));
    }
    if cost.max_model_calls_without_fault > 0 {
        style::err(&cost.sentence());
    }
    let _orphans = Orphans::adopt();
    match mutation
        .run(arguments.min_score, &show_progress, signals::interrupt()?)
        .await?
    {
        Some(findings) => Ok(output.print(&findings)),
        None => Ok(INTERRUPTED),
    }
}

#[derive(Serialize)]
struct Cost {
    dry_run: bool,
    max_model_calls_without_fault: usize,
    faults_for_each_tool: usize,
}

impl Cost {
    fn sentence(&self) -> String {
        format!(
            "At most {} model calls for a run with no fault, and {} times as many for each tool that those cases call.",
            self.max_model_calls_without_fault, self.faults_for_each_tool
        )
    }
}

impl Printable for Cost {
    fn render(&self) -> Vec<String> {
        vec![self.sentence()]
    }
}

fn show_progress(progress: MutationProgress) {
    match progress {
        MutationProgress::SuiteStarted { name, jobs } => {
            signals::make_room_for_jobs(jobs);
            style::err(&(paint(BOLD, name) + &paint(PLAIN, ": running it with no fault")));
        }
        MutationProgress::BreakingTools {
            tools,
            reruns,
            model_calls,
        } => {
            let calls = if model_calls > 0 {
                format!(" and {model_calls} model calls")
            } else {
                String::new()
            };
            let tools = text::count(tools, "tool");
            style::err(&format!(
                "Breaking {tools}, in at most {}{calls}",
                text::count(reruns, "rerun")
            ));
        }
        MutationProgress::MutantTried(result) => {
            let status = match result.status {
                MutantStatus::Killed => Status::Passed,
                MutantStatus::Survived => Status::Failed,
                MutantStatus::Unclear => Status::Error,
            };
            let fault = format!("{} {}", result.mutant.tool, result.mutant.damage.words());
            style::err(&format!(
                "{} {}",
                paint(style::of(status), style::mark(status)),
                paint(DIM, &fault)
            ));
        }
    }
}

impl Printable for Findings {
    fn render(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.summary.killed < self.summary.total {
            let unnoticed = self
                .mutants
                .iter()
                .filter(|result| result.status != MutantStatus::Killed);
            let headings = ["Tool", "Fault that no case noticed", "Cases that met it", "What to do"];
            lines.push(table(&headings, unnoticed.map(row)));
        }
        lines.extend(warnings(self).iter().map(|warning| terminal::warning(warning)));
        lines.push(score_line(self));
        lines
    }

    fn exit_code(&self) -> u8 {
        exit_code_of(self.status())
    }
}

fn row(result: &MutantResult) -> Vec<String> {
    let advice = match result.status {
        MutantStatus::Unclear => format!("could not tell: {}", result.message),
        _ => result.message.clone(),
    };
    let cases = text::excerpt(&result.cases.join(", "), 80);
    let cells = [&result.mutant.tool, result.mutant.damage.words(), &cases, &advice];
    cells.map(|cell| paint(PLAIN, cell)).to_vec()
}

fn warnings(findings: &Findings) -> Vec<String> {
    let mut warnings = Vec::new();
    for case in findings.left_out.iter().take(MAX_WARNINGS) {
        warnings.push(format!("`{}` was left out: {}", case.test_id, case.reason));
    }
    if !findings.untested_tools.is_empty() {
        let tools = text::excerpt(&findings.untested_tools.join(", "), 400);
        warnings.push(format!("the score leaves out the tools that no case tests: {tools}"));
    }
    warnings.extend(
        findings
            .failed_teardowns
            .iter()
            .take(MAX_WARNINGS)
            .map(describe_teardown),
    );
    warnings.extend(findings.stopped_because.clone());
    warnings
}

fn score_line(findings: &Findings) -> String {
    let summary = &findings.summary;
    let minimum = summary
        .min_score
        .map(|minimum| format!("; the minimum is {minimum}%"))
        .unwrap_or_default();
    // Survivors fail nothing without a minimum, but are no good news either.
    let colour = if summary.min_score.is_none() && summary.survived > 0 {
        Status::Error
    } else {
        findings.status()
    };
    let faults = text::count(summary.total, "fault");
    let line = format!(
        "Score {}%: the cases noticed {} of {faults}{minimum}",
        summary.score.floor(),
        summary.killed
    );
    paint(style::of(colour), &line)
}

fn describe_teardown(teardown: &FailedTeardown) -> String {
    let owner = teardown
        .test_id
        .as_ref()
        .map_or("the suite".to_owned(), |case| format!("`{case}`"));
    let when = match &teardown.mutant {
        Some(mutant) => format!("while `{}` {}", mutant.tool, mutant.damage.words()),
        None => "with no fault".to_owned(),
    };
    format!(
        "the teardown of {owner} failed {when}, and may have left data behind: {}",
        teardown.message
    )
}
