//! `mcp-t run`

mod audit;
mod checks;
mod description;
mod dry;
mod recorder;
mod rerun;
mod selection;
mod test;
mod watch;
mod words;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Instant;

pub use audit::{Audit, audit};
use recorder::RunRecorder;
use selection::{Earlier, Selection};
pub use test::{Test, USUAL, test};

use super::conclusion::{Finished, conclude};
use super::options::{BudgetFlags, Choice, ModelFlags, VariableFlags};
use super::{Outcome, Output, login, reporters, signals};
use crate::expect::ToolNames;
use crate::gateway::Guard;
use crate::llm::{Models, ReplayMode};
use crate::mcp::{Login, Orphans};
use crate::record::Run;
use crate::report;
use crate::report::style::{DIM, WARNING, paint};
use crate::report::{Progress, style};
use crate::run::{Overrides, Plan, Request, Runner, TrialSpec};
use crate::servers::{ConnectOptions, Trace};
use crate::store::{Journal, RunStore};
use crate::suite::file::Problems;
use crate::suite::{MAX_TRIALS, ProbeFlags, parse_pass_rate};
use crate::util::text;

#[derive(clap::Args)]
pub struct Command {
    /// A suite's id, a file, or a folder of suites
    #[arg(required_unless_present_any = ["failed", "resume"])]
    suite: Option<String>,
    /// A server's id, a file, a URL or a quoted command line; optional if the suite names one
    server: Option<String>,
    /// The server as a command
    #[arg(last = true, conflicts_with = "server")]
    command: Vec<String>,
    /// Where the server listens, which the command after `--` starts
    #[arg(short, long, conflicts_with = "server")]
    url: Option<String>,
    #[command(flatten)]
    arguments: Arguments,
}

impl From<Command> for Arguments {
    fn from(Command { suite, server, command, url, arguments }: Command) -> Self {
        Self {
            suites: Vec::from_iter(suite),
            server,
            command,
            overrides: Overrides { url, ..Overrides::default() },
            ..arguments
        }
    }
}

// What `run` and `test` share. Each fills in the skipped fields in its own way.
#[derive(clap::Args)]
struct Arguments {
    #[arg(skip)]
    suites: Vec<String>,
    #[arg(skip)]
    server: Option<String>,
    #[arg(skip)]
    command: Vec<String>,
    #[arg(skip)]
    overrides: Overrides,
    /// The flags that only `test` takes, as written.
    #[arg(skip)]
    flags_of_test: Vec<String>,
    /// The whole command line.
    #[arg(skip = words::of_process())]
    words: Vec<String>,
    /// Show each turn, tool call and step as it happens
    #[arg(short, long)]
    verbose: bool,
    /// Plain output: no colours and no progress bar
    #[arg(long)]
    ci: bool,
    /// Run only the cases with these ids; `*` matches any text
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<String>,
    /// Run only the cases with one of these tags, or with KEY=VALUE in their metadata
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    #[command(flatten)]
    selection: selection::SelectionFlags,
    /// Run again whenever a file of the project changes
    #[arg(long, conflicts_with_all = ["json", "resume", "dry_run"])]
    watch: bool,
    /// How many cases run at once, in place of the suite's `parallelism`
    #[arg(short, long, visible_alias = "parallel", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    jobs: Option<u16>,
    /// Run each case N times, and give its pass rate
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_TRIALS as i64))]
    trials: Option<u16>,
    /// The share of a case's trials that have to pass, such as 0.8; all by default
    #[arg(long, value_name = "SHARE", value_parser = parse_pass_rate)]
    min_pass_rate: Option<f64>,
    /// Fail on regressions from this baseline or run file, and forgive the failures that it has too
    #[arg(long, value_name = "NAME")]
    baseline: Option<String>,
    /// Start no more cases once one has failed or erred
    #[arg(long)]
    fail_fast: bool,
    /// Run a case again up to N times after an error, never after a failure
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(0..=10))]
    retries: Option<u8>,
    #[command(flatten)]
    variables: VariableFlags,
    /// Take variables from one of the suite's `environments`
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// Run the cases that name no identity as this one of the server's
    #[arg(long, value_name = "NAME")]
    identity: Option<String>,
    /// Write snapshots that are missing or differ, and approve changed tool definitions
    #[arg(long)]
    update_snapshots: bool,
    /// Store every frame to and from the server, redacted, beside the results
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    reporters: reporters::ReporterFlags,
    /// Store the results in the global folder
    #[arg(long)]
    global: bool,
    /// Open the browser if a server needs a login, even without a terminal
    #[arg(long)]
    login: bool,
    /// List what would run, and call no tool or model
    #[arg(long, help_heading = "Safety")]
    dry_run: bool,
    /// Send a model's calls only to tools that are marked read-only
    #[arg(long, help_heading = "Safety")]
    read_only: bool,
    /// Let models call this destructive tool, and checks this one that writes; a name or a glob
    #[arg(long, value_name = "TOOL", help_heading = "Safety", value_parser = ToolNames::parse)]
    allow_tool: Vec<ToolNames>,
    #[command(flatten)]
    models: ModelFlags,
    /// Keep the models' replies in this folder
    #[arg(long, value_name = "DIR", conflicts_with = "replay")]
    record: Option<PathBuf>,
    /// Take the models' replies from this folder; the server is still called
    #[arg(long, value_name = "DIR")]
    replay: Option<PathBuf>,
    /// Add the judge's opinion on why each failed case failed
    #[arg(long, conflicts_with = "replay")]
    explain: bool,
    #[command(flatten)]
    budget: BudgetFlags,
    #[command(flatten)]
    checks: checks::CheckFlags,
}

pub async fn run(command: Command, output: Output) -> Outcome {
    let arguments = Arguments::from(command);
    if !arguments.suites.is_empty() {
        return run_and_print(arguments, output).await;
    }
    let words = words::of_earlier(
        arguments.selection.resume.as_deref().unwrap_or("latest"),
        &RunStore::new(arguments.global)?,
    )?;
    style::err(&paint(DIM, &text::shell_line(["mcp-t"].into_iter().chain(words.iter().map(String::as_str)))));
    run_and_print(parse(words)?, output).await
}

fn parse(words: Vec<String>) -> Result<Arguments, Problems> {
    let arguments = match super::parse_again(&words)? {
        super::Command::Run(command) => Arguments::from(*command),
        super::Command::Test(test) => test.into_arguments()?,
        super::Command::Audit(audit) => audit.into_arguments(),
        _ => return Err("that run was made by another command; give SUITE and SERVER".to_owned().into()),
    };
    Ok(Arguments { words, ..arguments })
}

async fn run_and_print(arguments: Arguments, output: Output) -> Outcome {
    if arguments.watch {
        return watch::run(&arguments).await;
    }
    let arguments = match &arguments.selection.resume {
        Some(wanted) => parse(words::with_selection_of(wanted, &arguments.words, &RunStore::new(arguments.global)?)?)?,
        None => arguments,
    };
    Ok(execute(arguments, output).await?.print(output))
}

/// Runs with these words after `run`, for a command that prints its own JSON document.
pub async fn within_another_command(
    words: &[String],
    overrides: Overrides,
    output: Output,
) -> Result<Finished, Problems> {
    let super::Command::Run(command) = super::parse_again(&[&["run".to_owned()], words].concat())? else {
        unreachable!("the first word names the command")
    };
    Box::pin(execute(Arguments { overrides, words: Vec::new(), ..(*command).into() }, output)).await
}

impl Arguments {
    fn plan(&self, models: &Rc<Models>, probing: &ProbeFlags) -> Result<Vec<Plan>, Problems> {
        let (environment, variables) = self.variables.load()?;
        Request {
            suites: &self.suites,
            overrides: &self.overrides,
            server: self.server.as_deref(),
            command: &self.command,
            cases: &self.cases,
            tags: &self.tags,
            environment_name: self.env.as_deref(),
            model_flags: &self.models.choice()?,
            explains: self.explain,
            tape: self
                .record
                .clone()
                .map(ReplayMode::Record)
                .or(self.replay.clone().map(ReplayMode::Replay))
                .unwrap_or_default(),
            models: models.clone(),
            is_dry: self.dry_run,
            probing,
            variables,
            environment,
        }
        .plan()
    }
}

async fn execute(mut arguments: Arguments, output: Output) -> Result<Finished, Problems> {
    (arguments.overrides.trials, arguments.overrides.min_pass_rate) =
        (arguments.trials.map(usize::from), arguments.min_pass_rate);
    arguments.overrides.identity = arguments.identity.clone();
    let arguments = &arguments;
    if arguments.ci {
        anstream::ColorChoice::Never.write_global();
    }
    arguments.reporters.check(output.json)?;
    let (store, probing) = (RunStore::new(arguments.global)?, arguments.checks.parsed());
    let models = arguments.models.patience.models(&arguments.budget);
    let plans = arguments.plan(&models, &probing)?;
    let baseline = arguments.baseline.as_deref().map(|name| store.baseline(name)).transpose()?;
    let mut trial_specs: Vec<TrialSpec> = TrialSpec::all(&plans).collect();
    let setting = selection::setting(&plans, arguments);
    let is_filtered = !arguments.cases.is_empty() || !arguments.tags.is_empty();
    let Selection { shard, selected, earlier } =
        arguments.selection.apply(&mut trial_specs, is_filtered, &store, &setting)?;
    let guard = Guard { read_only: arguments.read_only, allow: arguments.allow_tool.iter().cloned().collect() };
    if arguments.dry_run {
        let described = dry::run(&trial_specs, &guard, &probing, arguments.retries.map(usize::from), output);
        return Ok(Finished { code: signals::or_interrupted(described).await?, ..Finished::default() });
    }
    if let Some(folder) = &arguments.record {
        let cases =
            trial_specs.iter().map(|trial_spec| (trial_spec.plan.suite.id.as_str(), trial_spec.case.id.as_str()));
        crate::util::files::overwrite::check_recordings(folder, cases, arguments.reporters.force)?;
    }
    let (orphans, interrupt) = (Orphans::adopt(), signals::interrupt()?);
    let login = if arguments.login || std::io::stdin().is_terminal() { Login::IfNeeded } else { Login::Never };
    if login == Login::IfNeeded
        && interrupt.run_until_cancelled(login::where_lacking(&plans)).await.transpose()?.is_none()
    {
        return Ok(Finished { code: 130, ..Finished::default() });
    }
    let server_argument =
        Choice::written(arguments.server.as_deref(), &arguments.command).filter(|_| arguments.overrides.url.is_none());
    let mut run = Run {
        server_argument,
        shard,
        selected,
        setting: Some(setting),
        arguments: words::to_store(&arguments.words),
        ..description::of(&arguments.suites.join(", "), &plans)
    };
    if let Some(baseline) = &baseline {
        baseline.check_suites_of(&run).map_err(|error| error.to_string())?;
    }
    let (mut journal, spent) = match earlier {
        None => (Journal::start(&store, &run)?, 0.0),
        Some(Earlier { path, run: earlier, kept }) => {
            style::err(&paint(
                DIM,
                &format!("Keeping {}; {} to go.", text::count(kept.len(), "finished trial"), trial_specs.len()),
            ));
            let Run {
                run_id, timestamp, tool_lists, errors, suite_errors, server_config, other_servers, summary, ..
            } = earlier;
            run = Run { run_id, timestamp, tool_lists, errors, suite_errors, server_config, other_servers, ..run };
            (Journal::resume(&store, &path, &run, kept, baseline.is_some())?, summary.duration_seconds)
        }
    };
    journal.outcomes = journal.outcomes.take().or(baseline.as_ref().map(|_| Vec::new()));
    let frames = journal.beside("trace.jsonl");
    let trace = arguments.trace.then(|| Trace::create(&frames)).transpose()?.map(Rc::new);
    description::announce(&run, &trial_specs);
    let progress = Progress::new(trial_specs.len(), arguments.verbose, arguments.ci);
    let recorder = RunRecorder::new(arguments, &run, progress, journal, interrupt.clone());
    let runner = Runner {
        jobs: arguments.jobs.map(usize::from),
        retries: arguments.retries.map(usize::from),
        fail_fast: arguments.fail_fast,
        baseline: baseline.as_ref(),
        update_snapshots: arguments.update_snapshots,
        is_traced: arguments.reporters.wants_traces(),
        manner: ConnectOptions { login, trace },
        results: store.folder().to_owned(),
        guard,
        probing,
        ..Runner::new(models.clone(), interrupt.clone(), &recorder)
    };
    let started = Instant::now();
    let errors = tokio::select! {
        errors = runner.run_by_suite(&trial_specs) => errors,
        never = recorder.tell_of_interruption() => match never {},
    };
    drop(orphans);
    let (journal, recorded_models) = recorder.end()?;
    run.end(interrupt.is_cancelled(), models.halt.get(), started.elapsed());
    for (suite_id, error) in errors {
        run.replace_suite_error(&suite_id, error);
    }
    run.summary.duration_seconds += spent;
    run.models.extend(recorded_models);
    description::add_servers(&mut run, &plans);
    let replays_demo = plans.iter().any(|plan| plan.replays_demo);
    // The process ends next, and freeing a large suite piece by piece takes longer than storing its results.
    std::mem::forget(plans);
    let finished = conclude(run, journal, baseline.as_ref(), &arguments.reporters, output).await?;
    if replays_demo && !output.json && !arguments.reporters.takes_stdout() {
        style::out(&paint(WARNING, &format!("{}\n{}", report::replay_notice(), description::GO_LIVE)));
    }
    if arguments.trace {
        style::err(&paint(DIM, &format!("Frames: {}", frames.display())));
    }
    Ok(finished)
}
