//! Parses the process's arguments, and runs the command that they name.

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use serde_json::json;
use tokio::runtime::LocalOptions;

use super::command::{Cli, Command};
use super::output::{ERROR, Outcome, Output, SUCCESS};
use super::{
    baseline, bench, calibrate, call, ci_init, clean, compare, convert, coverage, create, docs, doctor, explain,
    generate, help, init, inspect, judge, label, list, logging, login, manual, merge, mutate, optimize, pin,
    quickstart, record, report, run, score, serve, show, signals, ui, validate, wizard,
};
use crate::report::{stream, style};
use crate::toolbox::inspect::SaveFormat;

#[derive(Debug, thiserror::Error)]
#[error("cannot start: {0}")]
struct NoRuntime(std::io::Error);

impl crate::util::UserError for NoRuntime {}

pub fn main() -> ExitCode {
    if crate::process::SelfProcess::serve_as_watchdog() {
        return ExitCode::SUCCESS;
    }
    if let Some(code) = crate::mcp::run_browser_helper() {
        return code;
    }
    let write_line = |line: &str| stream::print(|stdout| writeln!(stdout, "{line}"));
    if let Some(code) = crate::agent::serve_as_stdio_relay(write_line) {
        return code;
    }
    let Cli { command, output } = match parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => exit_with_usage_error(&error),
        // clap hands over `--help` and `--version` as errors too.
        Err(help) => {
            style::out(help.render().ansi().to_string().trim_end());
            return exit_code(SUCCESS);
        }
    };
    logging::start();
    let code = dispatch(command, output).unwrap_or_else(|problems| output.print_problems(&problems));
    exit_code(code)
}

fn parse() -> Result<Cli, clap::Error> {
    let mut matches = help::grouped(Cli::command()).try_get_matches()?;
    Cli::from_arg_matches_mut(&mut matches)
}

fn exit_with_usage_error(error: &clap::Error) -> ! {
    let wants_json = std::env::args_os()
        .take_while(|word| word != "--")
        .any(|word| word == "--json");
    if wants_json {
        let rendered = error.render().to_string();
        let message = rendered.lines().next().map(|line| line.trim_start_matches("error: "));
        style::json(&json!({"errors": [{"message": message, "help": null, "file": null, "line": null}]}));
    }
    error.exit()
}

fn dispatch(command: Command, output: Output) -> Outcome {
    match command {
        Command::Run(arguments) => block_on(run::run(*arguments, output)),
        Command::Test(arguments) => block_on(run::test(*arguments, output)),
        Command::Convert(arguments) => convert::run(&arguments, output),
        Command::Quickstart(arguments) => {
            block_on(async move { wizard::finish(quickstart::run(arguments, output).await) })
        }
        Command::Generate(arguments) => block_on(async move { wizard::finish(generate::run(arguments, output).await) }),
        Command::Create(arguments) => block_on(async move { wizard::finish(create::run(arguments, output).await) }),
        Command::Init(arguments) => wizard::finish(init::run(&arguments, output)),
        Command::Validate(arguments) => validate::run(&arguments, output),
        Command::Coverage(arguments) => block_on(signals::or_interrupted(coverage::run(arguments, output))),
        Command::Baseline(arguments) => baseline::run(&arguments, output),
        Command::Compare(arguments) => compare::run(&arguments, output),
        Command::Judge(arguments) => block_on(judge::run(arguments, output)),
        Command::Label(arguments) => label::run(arguments, output),
        Command::Calibrate(arguments) => block_on(calibrate::run(arguments, output)),
        Command::Pin(arguments) => pin::run(&arguments, output),
        Command::Mutate(arguments) => block_on(mutate::run(arguments, output)),
        Command::Optimize(arguments) => block_on(optimize::run(*arguments, output)),
        Command::Report(arguments) => block_on(report::run(arguments, output)),
        Command::Ui(arguments) => block_on(ui::run(arguments, output)),
        Command::Merge(arguments) => block_on(merge::run(arguments, output)),
        Command::Clean(arguments) => clean::run(&arguments, output),
        Command::CiInit(arguments) => wizard::finish(ci_init::run(arguments, output)),
        Command::Schema { kind } => manual::schema(kind),
        Command::Completions { shell } => manual::completions(Cli::command(), shell, output),
        Command::Man => manual::man(Cli::command(), output),
        Command::List(arguments) => list::run(&arguments, output),
        Command::Show(arguments) => show::run(&arguments, output),
        Command::Explain(arguments) => explain::run(&arguments, output),
        Command::Doctor(arguments) => block_on(signals::or_interrupted(doctor::run(arguments, output))),
        Command::Login(arguments) => block_on(signals::or_interrupted(login::run(arguments, output))),
        Command::DemoServer(listening) => block_on(serve::demo(listening, output)),
        Command::Inspect(arguments) => block_on(inspect::run(arguments, SaveFormat::Suite, false, output)),
        Command::Call(arguments) => block_on(signals::or_interrupted(call::run(arguments, output))),
        Command::Record(arguments) => block_on(record::run(arguments, output)),
        Command::Mock(arguments) => block_on(serve::mock(arguments, output)),
        Command::Bench(arguments) => block_on(signals::or_interrupted(bench::run(arguments, output))),
        Command::Audit(arguments) => block_on(run::audit(*arguments, output)),
        Command::Score(arguments) => block_on(signals::or_interrupted(score::run(arguments, output))),
        Command::Docs(arguments) => block_on(signals::or_interrupted(docs::run(arguments, output))),
    }
}

/// A command whose output was lost has not succeeded.
fn exit_code(code: u8) -> ExitCode {
    let Some(error) = stream::stdout_failure() else {
        return ExitCode::from(code);
    };
    style::err(&style::paint(
        style::WARNING,
        &format!("cannot write to stdout: {error}"),
    ));
    ExitCode::from(if code == SUCCESS { ERROR } else { code })
}

/// One thread serves all cases: they wait far more than they compute, and need no locks this way.
fn block_on(work: impl Future<Output = Outcome> + 'static) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build_local(LocalOptions::default())
        .map_err(NoRuntime)?;
    // Tokio asks the system for events before each turn of the future that it blocks on, but not of a task.
    let joined = runtime.block_on(runtime.spawn_local(Box::pin(work)));
    let outcome = joined.unwrap_or_else(|panicked| std::panic::resume_unwind(panicked.into_panic()));
    runtime.block_on(crate::mcp::finish_renewals());
    runtime.shutdown_background();
    outcome
}
