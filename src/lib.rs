//! `mcp-t` is used through its command line. This library exists so that the binary stays thin.

mod author;
mod bench;
mod catalogue;
mod cli;
mod compliance;
mod conversation;
mod demo;
mod effect;
mod environment;
mod events;
mod expect;
mod files;
mod json;
mod judge;
mod llm;
mod mcp;
mod mock;
mod net;
mod offer;
mod probe;
mod prompts;
mod recording;
mod report;
mod results;
mod runner;
mod score;
mod secrets;
mod security;
mod stage;
mod statistics;
mod suite;
mod text;
mod transcript;
mod ui;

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
