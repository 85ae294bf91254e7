//! The commands: arguments in, exit code out.

mod baseline;
mod bench;
mod calibrate;
mod call;
mod ci_init;
mod clean;
mod collector;
mod compare;
mod conclusion;
mod convert;
mod coverage;
mod create;
mod docs;
mod doctor;
mod explain;
mod generate;
mod help;
mod init;
mod inspect;
mod judge;
mod label;
mod list;
mod login;
mod manual;
mod merge;
mod mutate;
mod options;
mod picking;
mod pin;
mod quickstart;
mod record;
mod report;
mod reporters;
mod run;
mod score;
mod serve;
mod show;
mod signals;
mod ui;
mod validate;
mod wizard;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use serde_json::json;

use crate::report::style;
use crate::suite::file::Problems;

/// Tests MCP servers: a simulated user talks to an agent that uses your tools, and checks and a judge give the verdict.
#[derive(Parser)]
#[command(name = "mcp-t", bin_name = "mcp-t", version, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, clap::Args)]
struct Output {
    /// Print one JSON document on stdout, and nothing else there
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

// Building the flags of every command would double the time to start.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Go from nothing to a first result: find a server, check it, draft a suite and run it
    Quickstart(quickstart::Arguments),
    /// Run a suite against a server
    Run(Box<run::Command>),
    /// Run tests as mcpspec and MXCP spell it: any number of files, or those that are found
    Test(Box<run::Test>),
    /// Draft a suite from what a server offers; no tool is called
    Generate(generate::Arguments),
    /// Create a suite, a server's file or a case, by wizard or by flags
    Create(create::Arguments),
    /// Write the tests of mcpspec, mcp-autotest or MXCP as a suite of ours
    Convert(convert::Arguments),
    /// Lay out a project
    Init(init::Arguments),
    /// Check suite and server files, without starting anything
    Validate(validate::Arguments),
    /// Show which tools, parameters, resources and prompts a suite's last run exercised
    Coverage(coverage::Arguments),
    /// Keep runs under names, for later runs to be held to
    Baseline(baseline::Arguments),
    /// Show regressions, fixes and changed tools between two runs
    Compare(compare::Arguments),
    /// Score a run's transcripts again, with another judge or edited criteria
    Judge(judge::Arguments),
    /// Store your own verdict on a conversation
    Label(label::Arguments),
    /// Measure how well a judge agrees with known verdicts
    Calibrate(calibrate::Arguments),
    /// Turn a conversation's tool calls into a suite that needs no model
    Pin(pin::Arguments),
    /// Test a suite: break one tool at a time, and list the faults that no case notices
    Mutate(mutate::Arguments),
    /// Write a stored run as HTML, JUnit or another report
    Report(report::Arguments),
    /// Browse, compare, start and label runs in the browser
    Ui(ui::Arguments),
    /// Make one run of the parts that `run --shard` made
    Merge(merge::Arguments),
    /// Delete old runs
    Clean(clean::Arguments),
    /// Write a CI pipeline or a pre-commit hook
    CiInit(ci_init::Arguments),
    /// Explore a server: list, call and chat, then save it as a suite
    Inspect(inspect::Arguments),
    /// Call one tool
    Call(call::Arguments),
    /// Record sessions with a server, and replay them against another version
    Record(record::Arguments),
    /// Serve a recording or a run as an MCP server
    Mock(serve::Arguments),
    /// Measure a tool's latency and throughput
    Bench(bench::Arguments),
    /// Run the security checks; by default those that call no tool
    Audit(Box<run::Audit>),
    /// Rate a server from 0 to 100, with a fix for each lost point
    Score(score::Arguments),
    /// Write a server's manual as Markdown or HTML
    Docs(docs::Arguments),
    /// List servers, suites, runs or checks
    List(list::Arguments),
    /// Show a server, a suite, or a run with its transcripts
    Show(show::Arguments),
    /// Explain a compliance or security check, with its frames from the latest run
    Explain(explain::Arguments),
    /// Check that the models and a server can be reached, and say what to fix
    Doctor(doctor::Arguments),
    /// Log in to a server that uses OAuth
    Login(login::Arguments),
    /// Print the JSON Schema of suite or server files
    Schema {
        #[arg(default_value = "suite")]
        kind: manual::FileKind,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
    /// Serve the built-in tea shop, on stdio or HTTP
    DemoServer(serve::Listening),
}

type Outcome = Result<u8, Problems>;

pub fn main() -> ExitCode {
    if crate::process::SelfProcess::serve_as_watchdog() {
        return ExitCode::SUCCESS;
    }
    if let Some(code) = crate::mcp::run_browser_helper() {
        return code;
    }
    let Cli { command, output } = match help::grouped(Cli::command())
        .try_get_matches()
        .and_then(|mut matches| Cli::from_arg_matches_mut(&mut matches))
    {
        Ok(cli) => cli,
        Err(error) => {
            if error.use_stderr() && std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json") {
                style::json(
                    &json!({"errors": [{"message": error.render().to_string().lines().next().map(|line| line.trim_start_matches("error: ")), "help": null, "file": null, "line": null}]}),
                );
            }
            if error.use_stderr() {
                error.exit()
            }
            style::out(error.render().ansi().to_string().trim_end());
            return exit_code(0);
        }
    };
    start_logging();
    let outcome = match command {
        Command::Run(arguments) => block_on(run::run(*arguments, output)),
        Command::Test(arguments) => block_on(run::test(*arguments, output)),
        Command::Convert(arguments) => wizard::finish(convert::run(&arguments, output)),
        Command::Quickstart(arguments) => block_on(async { wizard::finish(quickstart::run(arguments, output).await) }),
        Command::Generate(arguments) => block_on(async { wizard::finish(generate::run(arguments, output).await) }),
        Command::Create(arguments) => create::run(arguments, output),
        Command::Init(arguments) => init::run(&arguments, output),
        Command::Validate(arguments) => validate::run(&arguments, output),
        Command::Coverage(arguments) => block_on(signals::or_interrupted(coverage::run(arguments, output))),
        Command::Baseline(arguments) => baseline::run(&arguments, output),
        Command::Compare(arguments) => compare::run(&arguments, output),
        Command::Judge(arguments) => block_on(judge::run(arguments, output)),
        Command::Label(arguments) => label::run(arguments, output),
        Command::Calibrate(arguments) => block_on(calibrate::run(arguments, output)),
        Command::Pin(arguments) => wizard::finish(pin::run(&arguments, output)),
        Command::Mutate(arguments) => block_on(mutate::run(arguments, output)),
        Command::Report(arguments) => block_on(report::run(arguments, output)),
        Command::Ui(arguments) => block_on(ui::run(arguments, output)),
        Command::Merge(arguments) => block_on(merge::run(arguments, output)),
        Command::Clean(arguments) => clean::run(&arguments, output),
        Command::CiInit(arguments) => wizard::finish(ci_init::run(arguments, output)),
        Command::Schema { kind } => manual::schema(kind),
        Command::Completions { shell } => manual::completions(shell, output),
        Command::Man => manual::man(output),
        Command::List(arguments) => list::run(&arguments, output),
        Command::Show(arguments) => show::run(&arguments, output),
        Command::Explain(arguments) => explain::run(&arguments, output),
        Command::Doctor(arguments) => block_on(signals::or_interrupted(doctor::run(arguments, output))),
        Command::Login(arguments) => block_on(signals::or_interrupted(login::run(arguments, output))),
        Command::DemoServer(listening) => {
            block_on(listening.serve("demo server", crate::toolbox::Shop::default(), output))
        }
        Command::Inspect(arguments) => block_on(inspect::run(arguments, inspect::Keeping::Suite, false, output)),
        Command::Call(arguments) => block_on(signals::or_interrupted(call::run(arguments, output))),
        Command::Record(arguments) => block_on(record::run(arguments, output)),
        Command::Mock(arguments) => block_on(serve::mock(arguments, output)),
        Command::Bench(arguments) => block_on(signals::or_interrupted(bench::run(arguments, output))),
        Command::Audit(arguments) => block_on(run::audit(*arguments, output)),
        Command::Score(arguments) => block_on(signals::or_interrupted(score::run(arguments, output))),
        Command::Docs(arguments) => block_on(signals::or_interrupted(docs::run(arguments, output))),
    };
    exit_code(outcome.unwrap_or_else(|problems| {
        style::err(&problems.render());
        if output.json {
            style::json(&json!({"errors": problems.to_json()}));
        }
        2
    }))
}

/// A command whose output was lost has not succeeded.
fn exit_code(code: u8) -> ExitCode {
    let Some(error) = crate::report::stream::stdout_failure() else { return ExitCode::from(code) };
    style::err(&style::paint(style::WARNING, &format!("cannot write to stdout: {error}")));
    ExitCode::from(if code == 0 { 2 } else { code })
}

/// Parses a stored command line, in which a flag that is given again wins.
fn parse_again(words: &[String]) -> Result<Command, String> {
    let matches = Cli::command().no_binary_name(true).args_override_self(true).try_get_matches_from(words);
    let parsed = matches.and_then(|matches| Cli::from_arg_matches(&matches));
    parsed
        .map(|cli| cli.command)
        .map_err(|error| error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned())
}

/// One thread serves all cases: they wait far more than they compute, and need no locks this way.
fn block_on(work: impl Future<Output = Outcome>) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| format!("cannot start: {error}"))?;
    let outcome = runtime.block_on(Box::pin(work));
    runtime.block_on(crate::mcp::finish_renewals());
    runtime.shutdown_background();
    outcome
}

fn start_logging() {
    /// Takes each log line whole, and redacts it.
    struct Redacted;

    impl std::io::Write for Redacted {
        fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
            style::err(&style::paint(style::PLAIN, String::from_utf8_lossy(line).trim_end()));
            Ok(line.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    if let Ok(directives) = std::env::var("RUST_LOG") {
        // rmcp's OAuth code logs codes and tokens before we can know them as secrets.
        let filter = tracing_subscriber::EnvFilter::new(format!("{directives},rmcp::transport::auth=off"));
        tracing_subscriber::fmt().with_env_filter(filter).with_ansi(false).with_writer(|| Redacted).init();
    }
}
