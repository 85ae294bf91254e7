//! `mcp-t ui`

use std::io::{self, IsTerminal};
use std::net::IpAddr;

use tokio::net::TcpListener;

use super::options::{StoreFlag, VariableFlags};
use super::output::{Outcome, Output, SUCCESS};
use super::signals;
use crate::process::Orphans;
use crate::report::style;
use crate::report::style::{DIM, paint};
use crate::ui;
use crate::ui::Setup;
use crate::util::UserError;

#[derive(clap::Args)]
pub struct Arguments {
    /// The port; by default a free one
    #[arg(short, long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// A loopback address to listen on
    #[arg(long, default_value = "127.0.0.1", value_parser = parse_host)]
    host: IpAddr,
    /// Only print the address
    #[arg(long)]
    no_open: bool,
    #[command(flatten)]
    variables: VariableFlags,
    #[command(flatten)]
    store: StoreFlag,
}

#[derive(Debug, thiserror::Error)]
enum ListenError {
    #[error("the page can start runs and call tools, so it listens only on loopback; reach it through a tunnel")]
    NotLoopback,
    #[error("cannot listen on port {port}: {cause}; choose another with --port")]
    Refused { port: u16, cause: io::Error },
}

impl UserError for ListenError {}

fn parse_host(written: &str) -> Result<IpAddr, ListenError> {
    match written.replace("localhost", "127.0.0.1").parse::<IpAddr>() {
        Ok(address) if address.is_loopback() => Ok(address),
        _ => Err(ListenError::NotLoopback),
    }
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let store = arguments.store.store()?;
    let (_, variables) = arguments.variables.load()?;
    let setup = Setup {
        store,
        is_global: arguments.store.global,
        variables,
        given_variables: arguments.variables.values.clone(),
    };
    let refused = |cause| ListenError::Refused {
        port: arguments.port,
        cause,
    };
    let listener = TcpListener::bind((arguments.host, arguments.port))
        .await
        .map_err(refused)?;
    let gate = ui::Gate::new(listener.local_addr().map_err(refused)?);
    let _orphans = Orphans::adopt();
    let interrupt = signals::interrupt()?;

    // It is one line either way, since whoever started us reads it while we go on.
    let url = gate.url();
    if output.json {
        style::out(&serde_json::json!({"url": url}).to_string());
    } else {
        style::out(&url);
    }
    style::err(&paint(
        DIM,
        "Anyone on this machine with that address can use the page. Ctrl-C ends it.",
    ));
    if !arguments.no_open && io::stdout().is_terminal() {
        // The address is printed, so a machine without a browser loses nothing.
        tokio::spawn(async move { crate::mcp::open_in_browser(&url).await });
    }
    ui::serve(listener, gate, setup, interrupt).await;
    Ok(SUCCESS)
}
