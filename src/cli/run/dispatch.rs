//! From the arguments of `run`, `test` or `audit` to a run, a dry run or a watch.

use clap::Parser;
use serde_json::json;

use super::audit::Audit;
use super::command::Command;
use super::flags::Invocation;
use super::presentation::{TerminalObserver, execute_and_report};
use super::test::Test;
use super::{watch, words};
use crate::cli::conclusion::Finished;
use crate::cli::output::{Outcome, Output};
use crate::cli::signals;
use crate::report::style::{DIM, paint};
use crate::report::{mxcp, style};
use crate::run::dry_run;
use crate::suite::ScanMode;
use crate::suite::file::Problems;
use crate::util::{UserError, secrets, text};

pub async fn run(command: Command, output: Output) -> Outcome {
    let invocation = command.into_invocation();
    if !invocation.suites.is_empty() {
        return start(invocation, output).await;
    }
    // With no suite, `--resume` and `--failed` repeat the command line of an earlier run.
    let flags = &invocation.flags;
    let words = words::of_earlier(flags.selection.resume.as_deref().unwrap_or("latest"), &flags.store()?)?;
    let line = text::shell_line(["mcp-t"].into_iter().chain(words.iter().map(String::as_str)));
    style::err(&paint(DIM, &line));
    start(parse_stored(words)?, output).await
}

pub async fn audit(audit: Audit, output: Output) -> Outcome {
    let invocation = audit.into_invocation();
    if invocation.flags.checks.mode == Some(ScanMode::Passive) {
        style::err(&paint(
            DIM,
            "A passive audit calls no tool, so it cannot find injections; --mode active can.",
        ));
    }
    start(invocation, output).await
}

pub async fn test(test: Test, output: Output) -> Outcome {
    if !test.json_output {
        return start(test.into_invocation()?, output).await;
    }
    let outcome = test_as_mxcp(test).await;
    if let Err(problems) = &outcome {
        style::json(&secrets::redacted_document(
            json!({"status": "error", "error": problems.to_string()}),
        ));
    }
    outcome
}

/// Prints the results as `mxcp test --json-output` does.
async fn test_as_mxcp(test: Test) -> Outcome {
    let is_one_endpoint = test.named_endpoint().is_some();
    let finished = run_once(test.into_invocation()?, Output { json: true }).await?;
    style::json(&mxcp::document(
        finished.path.as_deref(),
        finished.code,
        is_one_endpoint,
    )?);
    Ok(finished.code)
}

async fn start(mut invocation: Invocation, output: Output) -> Outcome {
    if invocation.flags.watch {
        return watch::run(&invocation).await;
    }
    if let Some(resumed) = &invocation.flags.selection.resume {
        invocation = parse_stored(words::with_checks_of(
            resumed,
            &invocation.words,
            &invocation.flags.store()?,
        )?)?;
    }
    Ok(run_once(invocation, output).await?.print(output))
}

async fn run_once(invocation: Invocation, output: Output) -> Result<Finished, Problems> {
    let is_dry = invocation.flags.dry_run;
    let presentation = invocation.flags.presentation();
    if presentation.is_plain {
        anstream::ColorChoice::Never.write_global();
    }
    presentation.reports.check(output.json)?;
    let config = invocation.into_config()?;
    if !is_dry {
        return execute_and_report(config, &presentation, output).await;
    }
    let describe = async { Ok(output.print(&dry_run(&config, &TerminalObserver::default()).await?)) };
    Ok(Finished::without_file(signals::or_interrupted(describe).await?))
}

// A stored command line, in which a flag that is given again wins.
#[derive(Parser)]
#[command(name = "mcp-t", no_binary_name = true, args_override_self = true)]
struct StoredLine {
    #[command(subcommand)]
    command: StoredCommand,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Subcommand)]
enum StoredCommand {
    Run(Box<Command>),
    Test(Box<Test>),
    Audit(Box<Audit>),
}

#[derive(Debug, thiserror::Error)]
enum StoredLineError {
    #[error("that run was made by another command; give SUITE and SERVER")]
    OtherCommand,
    #[error("{}", .0.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))]
    Invalid(clap::Error),
}

impl UserError for StoredLineError {}

fn parse_stored(words: Vec<String>) -> Result<Invocation, Problems> {
    let line = StoredLine::try_parse_from(&words).map_err(|error| match error.kind() {
        clap::error::ErrorKind::InvalidSubcommand => StoredLineError::OtherCommand,
        _ => StoredLineError::Invalid(error),
    })?;
    let invocation = match line.command {
        StoredCommand::Run(command) => command.into_invocation(),
        StoredCommand::Test(test) => test.into_invocation()?,
        StoredCommand::Audit(audit) => audit.into_invocation(),
    };
    Ok(Invocation { words, ..invocation })
}
