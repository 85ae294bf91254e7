//! `mcp-t login`

use serde::Serialize;

use super::options::VariableFlags;
use super::output::{Outcome, Output, Printable};
use crate::mcp::{Auth, Endpoint, OAuth};
use crate::report::style::{PLAIN, paint};
use crate::suite::Caller;
use crate::{run, suite};

#[derive(clap::Args)]
pub struct Arguments {
    /// A server's id, a file or a URL
    server: String,
    /// Log in as one of the server's `identities`
    #[arg(long, value_name = "NAME")]
    identity: Option<String>,
    /// Ask for this scope too, and keep those granted before
    #[arg(long = "scope", value_name = "SCOPE")]
    scopes: Vec<String>,
    #[command(flatten)]
    variables: VariableFlags,
}

#[derive(Debug, thiserror::Error)]
#[error("a login needs a server at a fixed address")]
struct NoFixedAddress;

impl crate::util::UserError for NoFixedAddress {}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let (_, variables) = arguments.variables.load()?;
    let file = suite::find_server(&arguments.server, None, &variables, &[])?;
    let server = file
        .server
        .bind(&variables.for_new_trial())
        .map_err(|_| NoFixedAddress)?;
    let mut target = server.target(&Caller::named(arguments.identity.clone()))?;
    // A bare URL has no file that could say `oauth: true`.
    if file.id.contains("://")
        && let Endpoint::Http(remote) = &mut target.endpoint
    {
        remote.auth = Some(Auth::oauth(OAuth::default()));
    }
    let scopes = arguments
        .scopes
        .iter()
        .flat_map(|scopes| scopes.split_whitespace())
        .map(str::to_owned)
        .collect();
    run::log_in(target, scopes).await?;
    Ok(output.print(&LoggedIn {
        logged_in: true,
        server: &file.name,
        identity: arguments.identity.as_deref(),
    }))
}

#[derive(Serialize)]
struct LoggedIn<'a> {
    logged_in: bool,
    server: &'a str,
    identity: Option<&'a str>,
}

impl Printable for LoggedIn<'_> {
    fn render(&self) -> Vec<String> {
        let line = match self.identity {
            Some(identity) => format!("Logged in to {} as {identity}.", self.server),
            None => format!("Logged in to {}.", self.server),
        };
        vec![paint(PLAIN, &line)]
    }
}
