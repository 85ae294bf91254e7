//! `mcp-t ui`

use std::io::IsTerminal;
use std::net::IpAddr;

use tokio::net::TcpListener;

use super::options::{StoreFlag, VariableFlags};
use super::{Outcome, Output, signals};
use crate::mcp::Orphans;
use crate::report::style;
use crate::report::style::{DIM, paint};
use crate::ui;
use crate::ui::Setup;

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

fn parse_host(written: &str) -> Result<IpAddr, String> {
    let address = written.replace("localhost", "127.0.0.1").parse().ok().filter(IpAddr::is_loopback);
    address.ok_or_else(|| {
        "the page can start runs and call tools, so it listens only on loopback; reach it through a tunnel".to_owned()
    })
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let given = arguments.variables.values.iter().map(|(name, value)| format!("--var={name}={value}"));
    let flags = given.chain(arguments.store.global.then(|| "--global".to_owned())).collect();
    let setup = Setup { store: arguments.store.store()?, variables: arguments.variables.load()?.1, flags };
    let cannot = |error| format!("cannot listen on port {}: {error}; choose another with --port", arguments.port);
    let listener = TcpListener::bind((arguments.host, arguments.port)).await.map_err(cannot)?;
    let gate = ui::Gate::new(listener.local_addr().map_err(cannot)?);
    let (_orphans, interrupt, url) = (Orphans::adopt(), signals::interrupt()?, gate.url());
    if output.json {
        style::out(&serde_json::json!({"url": url}).to_string())
    } else {
        style::out(&url)
    }
    style::err(&paint(DIM, "Anyone on this machine with that address can use the page. Ctrl-C ends it."));
    if !arguments.no_open && std::io::stdout().is_terminal() {
        // The address is printed, so a machine without a browser loses nothing.
        tokio::spawn(async move { crate::mcp::open_in_browser(&url).await });
    }
    ui::serve(listener, gate, setup, interrupt).await;
    Ok(0)
}
