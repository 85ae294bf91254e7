//! A test and eval engine for MCP servers. Most people use it through the `mcp-t` command.
//!
//! A program can make the same runs: fill a [`RunConfig`], pass it to [`execute`], and read the [`RunOutcome`].
//! An [`Observer`] follows the run, and a [`CancellationToken`] stops it.
//!
//! ```no_run
//! # async fn example() -> Result<(), mcp_t::RunError> {
//! let mut config = mcp_t::RunConfig::new("suites/orders.yaml");
//! config.server = Some("http://localhost:8000/mcp".to_owned());
//! let outcome = mcp_t::execute(config, &(), mcp_t::CancellationToken::new()).await?;
//! assert_eq!(outcome.exit_code(), 0, "see {}", outcome.path.display());
//! # Ok(())
//! # }
//! ```
//!
//! The library leaves the process to your program. It prints nothing, handles no signal, raises no limit, and never
//! starts your program again. So no watchdog ends the servers if your program is killed, and the built-in `demo`
//! server needs `mcp-t` on the `PATH`.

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

pub use record::{CaseResult, Event, Run, Status, Summary, Trial};
pub use run::{Observer, RunConfig, RunError, RunOutcome, RunStart, RunWarning, execute};
pub use tokio_util::sync::CancellationToken;

/// The whole of the `mcp-t` binary, which takes over the process. It is not for other programs.
#[doc(hidden)]
pub fn main() -> std::process::ExitCode {
    process::mark_as_own_program();
    cli::main()
}

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config {
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
