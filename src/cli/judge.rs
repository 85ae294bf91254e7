//! `mcp-t judge`

use super::options::{JudgeFlags, StoreFlag, VariableFlags};
use super::output::{Outcome, Output};
use super::reporters::ReporterFlags;
use super::run::TerminalObserver;
use super::{conclusion, signals};
use crate::run::{RejudgeConfig, rejudge};

#[derive(clap::Args)]
pub struct Arguments {
    /// `latest`, the start of a run's id, or a file
    #[arg(default_value = "latest")]
    run: String,
    /// Judge only the cases with these ids
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<String>,
    /// Judge by this criterion in place of the cases' own; repeat it for several
    #[arg(long, value_name = "TEXT", conflicts_with = "suite", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    criteria: Vec<String>,
    /// Take edited criteria from this suite, in place of the file that the run was made from
    #[arg(long)]
    suite: Option<String>,
    #[command(flatten)]
    variables: VariableFlags,
    /// Take variables from one of the suite's `environments`
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// Add the judge's opinion on why each failed case failed
    #[arg(long)]
    explain: bool,
    /// Judge also the conversations that failed a check; they fail all the same
    #[arg(long)]
    judge_failures: bool,
    #[command(flatten)]
    store: StoreFlag,
    #[command(flatten)]
    reporters: ReporterFlags,
    #[command(flatten)]
    judges: JudgeFlags,
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let reports = arguments.reporters.options();
    reports.check(output.json)?;
    let config = RejudgeConfig {
        store: arguments.store.store()?,
        run: arguments.run,
        cases: arguments.cases,
        criteria: arguments.criteria,
        suite: arguments.suite,
        variables: arguments.variables.values,
        environment: arguments.env,
        explain: arguments.explain,
        judge_failures: arguments.judge_failures,
        model_limits: arguments.judges.limits(),
        jobs: arguments.judges.jobs.into(),
        judges: arguments.judges.judge_model,
    };
    let observer = TerminalObserver::default();
    let outcome = rejudge(config, &observer, signals::interrupt()?).await;
    observer.end();
    Ok(conclusion::report_outcome(&outcome?, &reports, output)
        .await?
        .print(output))
}
