//! The arguments of `mcp-t optimize`, and what they start.

use std::path::PathBuf;

use super::answer::Plan;
use super::progress::StepObserver;
use crate::cli::options::{BudgetFlags, ModelFlags, RerunArguments};
use crate::cli::output::{INTERRUPTED, Outcome, Output, Printable};
use crate::cli::run::default_login;
use crate::cli::signals;
use crate::improve::optimization::PlannedOptimization;
use crate::llm::Spent;
use crate::process::Orphans;
use crate::report::style;
use crate::report::style::{WARNING, paint};
use crate::run::{ModelLimits, Purpose, RunConfig};
use crate::suite::MAX_TRIALS;
use crate::suite::file::Problems;
use crate::util::files::overwrite::{self, Artifact};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    rerun: RerunArguments,
    /// Where the overrides go, if a change is proposed
    #[arg(short, long, value_name = "FILE", default_value = "overrides.yaml")]
    output: PathBuf,
    /// Replace that file even if it is not this command's unchanged output
    #[arg(long)]
    force: bool,
    /// The most rewrites to try on the training cases
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=20))]
    rewrites: u8,
    /// Run each case N times with each wording
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_TRIALS as i64))]
    trials: Option<u16>,
    /// How many cases run at once, in place of the suite's `parallelism`
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    jobs: Option<u16>,
    /// Run an agent program whose own shell, file and web tools are on, and let it use them
    #[arg(long, requires = "agent")]
    allow_agent_tools: bool,
    /// Only show the split, and how many model calls it could take
    #[arg(long)]
    dry_run: bool,
    /// Who talks to the server [default: model]
    #[arg(long, value_name = "AGENT", help_heading = "Models")]
    agent: Option<String>,
    #[command(flatten)]
    models: ModelFlags,
    #[command(flatten)]
    budget: BudgetFlags,
}

impl Arguments {
    fn config(&self, spent: &Spent) -> Result<RunConfig, Problems> {
        Ok(RunConfig {
            jobs: self.jobs.map(usize::from),
            trials: self.trials.map(usize::from),
            agents: Vec::from_iter(self.agent.clone()),
            allows_agent_tools: self.allow_agent_tools,
            models: self.models.choice()?,
            model_limits: ModelLimits {
                spent: spent.clone(),
                ..self.models.retry.limits(&self.budget)
            },
            login: default_login(),
            ..self.rerun.config()
        })
    }
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let spent = Spent::default();
    let configure = || arguments.config(&spent);
    let purpose = if arguments.dry_run {
        Purpose::Describe
    } else {
        Purpose::Execute
    };
    let optimization = PlannedOptimization::new(&configure, purpose, arguments.rewrites.into())?;
    let plan = Plan {
        dry_run: arguments.dry_run,
        outlook: optimization.outlook(),
    };
    if arguments.dry_run {
        return Ok(output.print(&plan));
    }
    overwrite::check(&arguments.output, Artifact::Stamped, arguments.force)?;
    for line in plan.render() {
        style::err(&line);
    }
    let _orphans = Orphans::adopt();
    let observer = StepObserver::default();
    let optimized = optimization
        .run(&arguments.output, arguments.force, &observer, signals::interrupt()?)
        .await;
    observer.end_bar();
    match optimized? {
        Some(optimized) => Ok(output.print(&optimized)),
        None => {
            style::err(&paint(WARNING, "Stopped. Run the same command again to go on."));
            Ok(INTERRUPTED)
        }
    }
}
