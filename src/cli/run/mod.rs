//! `mcp-t run`

mod checks;
mod dry;
mod reporters;
mod rerun;
mod test;

use std::cell::RefCell;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Instant;

use serde_json::json;
pub use test::{Test, test};
use tokio_util::sync::CancellationToken;

use super::options::{ModelFlags, VariableFlags};
use super::{Outcome, Output, login, signals};
use crate::conversation::Guard;
use crate::events::Event;
use crate::expect::ToolNames;
use crate::files;
use crate::llm::{Budget, ModelName, Price, Role, Tape};
use crate::mcp::{Login, Orphans};
use crate::report::style::{self, DIM, WARNING, paint};
use crate::report::{self, Progress, markdown, terminal};
use crate::results::{Entry, Journal, Run, Shelf, State, Summary};
use crate::runner::{Observer, Overrides, Plan, Request, Runner};
use crate::stage::{Manner, Trace};
use crate::suite::file::Problems;
use crate::transcript::Status;

#[derive(clap::Args)]
pub struct Command {
    /// A suite's id, a file, or a folder of suites
    suite: String,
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
        Self { suites: vec![suite], server, command, overrides: Overrides { url, ..Overrides::default() }, ..arguments }
    }
}

/// What `run` and `test` share. Each fills in the skipped fields in its own way.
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
    /// How many cases run at once, in place of the suite's `parallelism`
    #[arg(short, long, visible_alias = "parallel", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    jobs: Option<u16>,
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
    /// Stop once the models have used this many tokens
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    /// Stop once the models have cost this many US dollars
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    max_cost: Option<f64>,
    /// A model's price in US dollars per million tokens
    #[arg(long, value_name = "MODEL=IN/OUT", value_parser = parse_price)]
    price: Vec<(String, Price)>,
    #[command(flatten)]
    checks: checks::CheckFlags,
}

fn parse_dollars(written: &str) -> Result<f64, String> {
    written
        .trim_start_matches('$')
        .parse()
        .ok()
        .filter(|dollars: &f64| dollars.is_finite() && *dollars > 0.0)
        .ok_or_else(|| "write a number above 0".to_owned())
}

fn parse_price(written: &str) -> Result<(String, Price), String> {
    let (model, price) = written.rsplit_once('=').ok_or("write for example openai/gpt-6-luna=0.1/0.5")?;
    Ok((ModelName::parse(model)?.to_string(), Price::parse(price)?))
}

/// Shows a run's progress and keeps its journal.
struct Scribe<'a> {
    arguments: &'a Arguments,
    progress: Progress,
    journal: RefCell<Journal>,
    /// A journal that cannot be written ends the run, whose results would be lost.
    trouble: RefCell<Option<String>>,
    interrupt: CancellationToken,
    recorded_models: RefCell<std::collections::BTreeMap<Role, String>>,
}

impl Scribe<'_> {
    async fn tell_of_interruption(&self) -> std::convert::Infallible {
        self.interrupt.cancelled().await;
        self.progress.say(&paint(WARNING, "\nStopping: teardown runs first. Press Ctrl-C again to skip it."));
        std::future::pending().await
    }
}

impl Observer for Scribe<'_> {
    fn event(&self, case: &str, event: Event) {
        self.progress.event(case, event);
    }

    fn finished(&self, place: usize, plan: &Plan, mut entry: Entry) {
        entry.rerun = matches!(entry.status, Status::Failed | Status::Error)
            .then(|| self.arguments.rerun(plan, &entry.test_id, None));
        for finding in entry.probed.findings.iter_mut().flatten() {
            finding.reproduce = self.arguments.rerun(plan, &entry.test_id, Some(finding));
        }
        self.recorded_models
            .borrow_mut()
            .extend(entry.trials.iter().filter(|_| entry.replayed).flat_map(|trial| trial.models.clone()));
        if let Err(why) = self.journal.borrow_mut().add(place, &entry) {
            self.trouble.replace(Some(why));
            self.interrupt.cancel();
        }
        self.progress.finished(&entry);
    }
}

/// How a run ended. One that was only described, or cut off before it began, has no file.
#[derive(Default)]
pub struct Finished {
    pub code: u8,
    pub path: Option<PathBuf>,
    pub summary: Summary,
}

pub async fn run(command: Command, output: Output) -> Outcome {
    run_and_print(&command.into(), output).await
}

async fn run_and_print(arguments: &Arguments, output: Output) -> Outcome {
    let finished = execute(arguments, output).await?;
    if let Some(path) = finished.path.as_ref().filter(|_| output.json) {
        let _ = std::fs::File::open(path).and_then(|mut file| std::io::copy(&mut file, &mut std::io::stdout().lock()));
    }
    Ok(finished.code)
}

/// Runs with these words after `run`, for a command that prints its own JSON document.
pub async fn within_another_command(
    words: &[String],
    overrides: Overrides,
    output: Output,
) -> Result<Finished, Problems> {
    use clap::{Args, FromArgMatches};
    let matches = Command::augment_args(clap::Command::new("run").no_binary_name(true)).try_get_matches_from(words);
    let arguments =
        matches.and_then(|matches| Command::from_arg_matches(&matches)).map_err(|error| error.to_string())?;
    Box::pin(execute(&Arguments { overrides, ..arguments.into() }, output)).await
}

async fn execute(arguments: &Arguments, output: Output) -> Result<Finished, Problems> {
    if arguments.ci {
        anstream::ColorChoice::Never.write_global();
    }
    arguments.reporters.check(output.json)?;
    let ((environment, variables), probing) = (arguments.variables.load()?, arguments.checks.parsed());
    let models = arguments
        .models
        .models(Budget::new(arguments.max_tokens, arguments.max_cost), arguments.price.iter().cloned().collect());
    let plans = Request {
        suites: &arguments.suites,
        overrides: &arguments.overrides,
        server: arguments.server.as_deref(),
        command: &arguments.command,
        cases: &arguments.cases,
        tags: &arguments.tags,
        probing: &probing,
        environment_name: arguments.env.as_deref(),
        model_flags: arguments.models.names(),
        tape: arguments
            .record
            .clone()
            .map(Tape::Record)
            .or(arguments.replay.clone().map(Tape::Replay))
            .unwrap_or_default(),
        models: models.clone(),
        is_dry: arguments.dry_run,
        variables,
        environment,
    }
    .plan()?;
    let guard = Guard { read_only: arguments.read_only, allow: arguments.allow_tool.iter().cloned().collect() };
    if arguments.dry_run {
        let described = dry::run(&plans, &guard, &probing, arguments.retries.map(usize::from), output);
        return Ok(Finished { code: signals::or_interrupted(described).await?, ..Finished::default() });
    }
    let (orphans, interrupt) = (Orphans::adopt(), signals::interrupt()?);
    let login = if arguments.login || std::io::stdin().is_terminal() { Login::IfNeeded } else { Login::Never };
    if login == Login::IfNeeded
        && interrupt.run_until_cancelled(login::where_lacking(&plans)).await.transpose()?.is_none()
    {
        return Ok(Finished { code: 130, ..Finished::default() });
    }
    let mut run = describe(&arguments.suites.join(", "), &plans);
    let shelf = Shelf::new(arguments.global)?;
    let journal = Journal::start(&shelf, &run)?;
    let trace = arguments.trace.then(|| Trace::create(&journal.beside("trace.jsonl"))).transpose()?.map(Rc::new);
    announce(&run, &plans);
    let progress =
        Progress::new(plans.iter().map(|plan| plan.suite.cases.len()).sum(), arguments.verbose, arguments.ci);
    let scribe = Scribe {
        arguments,
        progress,
        journal: journal.into(),
        trouble: None.into(),
        interrupt: interrupt.clone(),
        recorded_models: RefCell::default(),
    };
    let runner = Runner {
        jobs: arguments.jobs.map(usize::from),
        retries: arguments.retries.map(usize::from),
        fail_fast: arguments.fail_fast,
        update_snapshots: arguments.update_snapshots,
        manner: Manner { login, trace },
        models: models.clone(),
        interrupt: interrupt.clone(),
        observer: &scribe,
        has_failed: false.into(),
        results: shelf.folder().to_owned(),
        guard,
        probing,
    };
    let started = Instant::now();
    let errors = tokio::select! {
        errors = runner.run(&plans) => errors,
        never = scribe.tell_of_interruption() => match never {},
    };
    drop(orphans);
    scribe.progress.end();
    scribe.trouble.take().map_or(Ok(()), Err)?;
    let journal = scribe.journal.into_inner();
    let stopped_because = models.halt.get().cloned();
    let state = if interrupt.is_cancelled() {
        State::Interrupted
    } else if stopped_because.is_some() {
        State::Stopped
    } else {
        State::Finished
    };
    // By now the servers have said who they are.
    let Run { server_config, other_servers, .. } = describe(&arguments.suites.join(", "), &plans);
    run = Run { state, stopped_because, errors, server_config, other_servers, summary: journal.summary.clone(), ..run };
    run.summary.duration_seconds = started.elapsed().as_secs_f64();
    run.models.extend(scribe.recorded_models.into_inner());
    let replays_demo = plans.iter().any(|plan| plan.replays_demo);
    // The process ends next, and freeing a large suite piece by piece takes longer than storing its results.
    std::mem::forget(plans);
    conclude(&run, journal, arguments, output, replays_demo)
}

fn describe(asked: &str, plans: &[Plan]) -> Run {
    let mut servers = Vec::new();
    for venue in plans.iter().flat_map(|plan| &plan.venues) {
        let mut server = venue.file.describe();
        venue.seen.get().iter().for_each(|seen| server["server_info"] = (*seen).clone());
        if !servers.contains(&server) {
            servers.push(server);
        }
    }
    let test_suite = match plans {
        [only] => only.suite.describe(),
        _ => {
            json!({"suite_id": asked, "name": asked, "suites": plans.iter().map(|plan| plan.suite.describe()).collect::<Vec<_>>()})
        }
    };
    let mut servers = servers.into_iter();
    Run {
        replayed: plans.iter().any(|plan| plan.cast.is_replayed()),
        models: plans.iter().rev().flat_map(|plan| plan.cast.names()).collect(),
        server_config: servers.next().unwrap_or_default(),
        other_servers: servers.collect(),
        test_suite,
        ..Run::new()
    }
}

const GO_LIVE: &str = "To run it live: export OPENAI_API_KEY=… (or ANTHROPIC_API_KEY)";

fn announce(run: &Run, plans: &[Plan]) {
    let chosen_by = plans
        .iter()
        .find_map(|plan| plan.model_chosen_by)
        .map(|variable| format!(" (chosen by {variable})"))
        .unwrap_or_default();
    style::err(&(terminal::heading(run) + &paint(DIM, &chosen_by)));
    if plans.iter().any(|plan| plan.replays_demo) {
        style::err(&paint(WARNING, &format!("No model is configured.\n{}\n{GO_LIVE}", report::replay_notice())));
    } else if run.replayed {
        style::err(&paint(WARNING, report::replay_notice()));
    }
}

fn conclude(
    run: &Run,
    journal: Journal,
    arguments: &Arguments,
    output: Output,
    replays_demo: bool,
) -> Result<Finished, Problems> {
    let run = run.redacted().map_err(|error| error.to_string())?;
    let (mut report, mut digest) = (markdown::Report::new(&run), terminal::Digest::new(&run));
    let mut sarif = arguments.reporters.is_wanted().then(|| report::sarif::Sarif::new(&run));
    journal.store(&run, |entry| {
        sarif.iter_mut().for_each(|sarif| sarif.add(entry));
        digest.add(entry);
        report.add(entry)
    })?;
    let (stored, twin) = (journal.beside("json"), journal.beside("md"));
    files::write_whole(&twin, |out| report.write(out))
        .map_err(|error| format!("cannot write {}: {error}", twin.display()))?;
    let reported = sarif.map_or(Ok(()), |sarif| arguments.reporters.write(&sarif.finish()));
    if output.json || arguments.reporters.takes_stdout() {
        run.stopped_because.iter().chain(&run.errors).for_each(|why| style::err(&paint(WARNING, why)));
        style::err(&report::outcome(&run));
    } else {
        digest.show();
        style::out(&paint(DIM, &format!("Report: {}", twin.display())));
        if replays_demo {
            style::out(&paint(WARNING, &format!("{}\n{GO_LIVE}", report::replay_notice())));
        }
    }
    if arguments.trace {
        style::err(&paint(DIM, &format!("Frames: {}", journal.beside("trace.jsonl").display())));
    }
    journal.remove();
    // The run's own document goes to stdout, so this cannot become a second one.
    reported.as_ref().err().into_iter().for_each(|why| style::err(&paint(WARNING, why)));
    let code = if reported.is_err() && run.exit_code() == 0 { 2 } else { run.exit_code() };
    Ok(Finished { code, path: Some(stored), summary: run.summary.clone() })
}
