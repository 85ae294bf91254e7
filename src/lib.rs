//! `mcp-t` is used through its command line. This library exists so that the binary stays thin.

mod agent;
mod author;
mod catalogue;
mod checks;
mod cli;
mod conversation;
mod expect;
mod gateway;
mod improve;
mod judge;
mod llm;
mod mcp;
mod process;
mod record;
mod report;
mod run;
mod servers;
mod steps;
mod store;
mod suite;
mod toolbox;
mod ui;
mod util;

/// Runs the command that the process's arguments name.
pub fn main() -> std::process::ExitCode {
    cli::main()
}

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
