//! The arguments of `mcp-t optimize`, and what they start.

use std::path::PathBuf;

use super::answer::Plan;
use super::progress::StepObserver;
use crate::cli::options::{BudgetFlags, ModelFlags, VariableFlags};
use crate::cli::output::{INTERRUPTED, Outcome, Output, Printable};
use crate::cli::run::default_login;
use crate::cli::signals;
use crate::expect::ToolNames;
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
    /// A suite's id, a file, or a folder of suites
    suite: String,
    /// A server's id, a file, a URL or a quoted command line; optional if the suite names one
    server: Option<String>,
    /// The server as a command
    #[arg(last = true, conflicts_with = "server")]
    command: Vec<String>,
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
    /// Use only the cases with one of these tags
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    #[command(flatten)]
    variables: VariableFlags,
    /// Take variables from one of the suite's `environments`
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// Let models call this destructive tool; a name or a glob
    #[arg(long, value_name = "TOOL", value_parser = ToolNames::parse)]
    allow_tool: Vec<ToolNames>,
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
            server: self.server.clone(),
            command: self.command.clone(),
            tags: self.tags.clone(),
            variables: self.variables.values.clone(),
            environment: self.env.clone(),
            jobs: self.jobs.map(usize::from),
            trials: self.trials.map(usize::from),
            allowed_tools: self.allow_tool.iter().cloned().collect(),
            agents: Vec::from_iter(self.agent.clone()),
            allows_agent_tools: self.allow_agent_tools,
            models: self.models.choice()?,
            model_limits: ModelLimits {
                spent: spent.clone(),
                ..self.models.retry.limits(&self.budget)
            },
            login: default_login(),
            ..RunConfig::new(&self.suite)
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
        .run(&arguments.output, &observer, signals::interrupt()?)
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
