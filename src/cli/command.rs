//! The list of commands. Their comments are the lines of `--help`.

use clap::{Parser, Subcommand};

use super::output::Output;
use super::{
    baseline, bench, calibrate, call, ci_init, clean, compare, convert, coverage, create, docs, doctor, explain,
    fine_print, generate, init, inspect, judge, label, list, login, manual, merge, mutate, optimize, pin, quickstart,
    record, report, run, score, serve, show, ui, validate,
};

/// Tests MCP servers: a simulated user talks to an agent that uses your tools, and checks and a judge give the verdict.
#[derive(Parser)]
#[command(name = "mcp-t", bin_name = "mcp-t", version, arg_required_else_help = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub output: Output,
}

// Building the flags of every command would double the time to start.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Go from nothing to a first result: find a server, check it, draft a suite and run it
    #[command(after_help = fine_print::QUICKSTART)]
    Quickstart(quickstart::Arguments),
    /// Run a suite against a server
    Run(Box<run::Command>),
    /// Run tests as mcpspec and MXCP spell it: any number of files, or those that are found
    Test(Box<run::Test>),
    /// Draft a suite, after a look at the server through the tools that only read
    #[command(after_help = fine_print::GENERATE)]
    Generate(generate::Arguments),
    /// Create a suite, a server's file or a case, by wizard or by flags
    #[command(after_help = fine_print::CREATE)]
    Create(create::Arguments),
    /// Write the tests of mcpspec, mcp-autotest or MXCP as a suite of ours
    Convert(convert::Arguments),
    /// Lay out a project
    #[command(after_help = fine_print::INIT)]
    Init(init::Arguments),
    /// Check suite and server files, without starting anything
    Validate(validate::Arguments),
    /// Show which tools, parameters, resources and prompts a suite's last run exercised
    Coverage(coverage::Arguments),
    /// Keep runs under names, for later runs to be held to
    Baseline(baseline::Arguments),
    /// Show regressions, fixes and changed tools between two runs
    #[command(after_help = fine_print::COMPARE)]
    Compare(compare::Arguments),
    /// Score a run's transcripts again, with another judge or edited criteria
    #[command(after_help = fine_print::JUDGE)]
    Judge(judge::Arguments),
    /// Store your own verdict on a conversation
    Label(label::Arguments),
    /// Measure how well a judge agrees with known verdicts
    #[command(after_help = fine_print::CALIBRATE)]
    Calibrate(calibrate::Arguments),
    /// Turn a conversation's tool calls into a suite that needs no model
    #[command(after_help = fine_print::PIN)]
    Pin(pin::Arguments),
    /// Test a suite: break one tool at a time, and list the faults that no case notices
    #[command(after_help = fine_print::MUTATE)]
    Mutate(mutate::Arguments),
    /// Rewrite tool descriptions from failing cases, and propose them only if held-out cases gain
    #[command(after_help = fine_print::OPTIMIZE)]
    Optimize(Box<optimize::Arguments>),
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
    #[command(after_help = fine_print::SCHEMA)]
    Schema {
        #[arg(default_value = "suite")]
        kind: manual::FileKind,
    },
    /// Print a shell's completion script
    #[command(after_help = fine_print::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    #[command(after_help = fine_print::MAN)]
    Man,
    /// Serve the built-in tea shop, on stdio or HTTP
    DemoServer(serve::Listening),
}
