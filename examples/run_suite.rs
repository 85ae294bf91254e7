//! Runs a suite from a program: `cargo run --example run_suite -- SUITE [SERVER]`

use mcp_t::{CancellationToken, RunConfig, RunError, Summary};

#[tokio::main]
async fn main() -> Result<std::process::ExitCode, RunError> {
    let mut arguments = std::env::args().skip(1);
    let mut config = RunConfig::new(arguments.next().unwrap_or("suites".to_owned()));
    config.server = arguments.next();

    let outcome = mcp_t::execute(config, &(), CancellationToken::new()).await?;

    let Summary { passed, failed, .. } = outcome.run.summary;
    println!("{passed} passed, {failed} failed: {}", outcome.path.display());
    Ok(outcome.exit_code().into())
}
