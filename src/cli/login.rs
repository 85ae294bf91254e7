//! `mcp-t login`

use std::time::Duration;

use serde_json::json;

use super::options::VariableFlags;
use super::{Outcome, Output};
use crate::mcp::{Auth, Client, ClientCapabilities, Endpoint, Limits, Login, Memory, OAuth, Target};
use crate::report::style;
use crate::report::style::{PLAIN, paint};
use crate::run::Plan;
use crate::suite;
use crate::suite::{Caller, Case};

/// Long enough for a person to type a password in the middle of a request.
const PATIENT: Duration = Duration::from_secs(330);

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

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let (_, variables) = arguments.variables.load()?;
    let file = suite::find_server(&arguments.server, None, &variables, &[])?;
    let mut target = file
        .server
        .bind(&variables.for_new_trial())
        .map_err(|_| "a login needs a server at a fixed address".to_owned())?
        .target(&Caller::named(arguments.identity.clone()))?;
    if let (Endpoint::Http(remote), true) = (&mut target.endpoint, file.id.contains("://")) {
        remote.auth = Some(Auth::oauth(OAuth::default()));
    }
    log_in(target, arguments.scopes.iter().flat_map(|scopes| scopes.split_whitespace()).map(str::to_owned).collect())
        .await?;
    if output.json {
        style::json(&json!({"logged_in": true, "server": file.name, "identity": arguments.identity}));
    } else {
        style::out(&paint(
            PLAIN,
            &format!(
                "Logged in to {}{}.",
                file.name,
                arguments.identity.map(|name| format!(" as {name}")).unwrap_or_default()
            ),
        ));
    }
    Ok(0)
}

/// Uses the server as a run would, so that its own refusals say which login and scopes it wants.
async fn log_in(mut target: Target, scopes: Vec<String>) -> Result<(), String> {
    let Endpoint::Http(remote) = &mut target.endpoint else {
        return Err("this server speaks stdio, and only HTTP servers have a login".to_owned());
    };
    let auth = remote
        .auth
        .as_mut()
        .filter(|auth| auth.is_oauth())
        .ok_or("this server or identity does not use OAuth; add `oauth: true` to it")?;
    auth.login = Login::Afresh(scopes);
    let (auth, url) = (auth.clone(), remote.url.clone());
    target.limits = Limits { connect: PATIENT, idle: PATIENT, total: PATIENT, ..target.limits };
    let client = Client::connect(target, &Memory::default(), ClientCapabilities::Nothing, None)
        .await
        .map_err(|error| error.to_string())?;
    let outcome = async { client.tools().await.and(auth.ensure_token(&url).await) }.await;
    client.close().await;
    outcome.map_err(|error| error.to_string())
}

/// Logs in, before a run's clocks start, for each identity that it uses and that has never logged in.
pub async fn where_lacking(plans: &[Plan]) -> Result<(), String> {
    for plan in plans {
        let of_case = |case: &Case| case.caller.as_deref().cloned().unwrap_or_default();
        let of_steps =
            plan.suite.cases.iter().flat_map(Case::all_steps).filter_map(|step| step.caller.as_deref().cloned());
        let identities: std::collections::BTreeSet<_> =
            plan.suite.cases.iter().map(of_case).chain(of_steps).map(|caller| caller.identity).collect();
        for server in plan
            .server_entries
            .iter()
            .map(|server_entry| &server_entry.file.server)
            .filter(|server| server.launch.is_none())
        {
            for target in identities.iter().filter_map(|identity| server.target(&Caller::named(identity.clone())).ok())
            {
                if matches!(&target.endpoint, Endpoint::Http(remote) if remote.auth.as_ref().is_some_and(|auth| auth.lacks_login(&remote.url)))
                {
                    log_in(target, Vec::new()).await?;
                }
            }
        }
    }
    Ok(())
}
