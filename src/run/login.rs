//! Logs in to servers that use OAuth.

use std::collections::BTreeSet;
use std::time::Duration;

use super::plan::Plan;
use crate::mcp::{Client, ClientCapabilities, Endpoint, Limits, Login, McpError, Memory, Target};
use crate::suite::{Caller, Suite};
use crate::util::UserError;

/// Long enough for a person to type a password in the middle of a request.
const TIME_TO_LOG_IN: Duration = Duration::from_secs(330);

#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error("this server speaks stdio, and only HTTP servers have a login")]
    NotHttp,
    #[error("this server or identity does not use OAuth; add `oauth: true` to it")]
    NotOAuth,
    #[error(transparent)]
    Server(#[from] McpError),
}

impl UserError for LoginError {}

/// Uses the server as a run would, so that its own refusals say which login and scopes it wants.
pub async fn log_in(mut target: Target, scopes: Vec<String>) -> Result<(), LoginError> {
    let Endpoint::Http(remote) = &mut target.endpoint else {
        return Err(LoginError::NotHttp);
    };
    let auth = remote
        .auth
        .as_mut()
        .filter(|auth| auth.is_oauth())
        .ok_or(LoginError::NotOAuth)?;
    auth.login = Login::Afresh(scopes);
    let auth = auth.clone();
    let url = remote.url.clone();
    target.limits = Limits {
        connect: TIME_TO_LOG_IN,
        idle: TIME_TO_LOG_IN,
        total: TIME_TO_LOG_IN,
        ..target.limits
    };
    let client = Client::connect(target, &Memory::default(), ClientCapabilities::Nothing, None).await?;
    let listed = client.tools().await;
    // A server may list its tools to anybody, and so never have asked for a login.
    let has_token = auth.ensure_token(&url).await;
    client.close().await;
    listed?;
    Ok(has_token?)
}

/// Logs in, before a run's clocks start, for each identity that it uses and that has never logged in.
pub(super) async fn log_in_where_lacking(plans: &[Plan]) -> Result<(), LoginError> {
    for plan in plans {
        let identities = identities_of(&plan.suite);
        let servers = plan.server_entries.iter().map(|entry| &entry.file.server);
        for server in servers.filter(|server| server.launch.is_none()) {
            for identity in &identities {
                if let Ok(target) = server.target(&Caller::named(identity.clone()))
                    && lacks_login(&target)
                {
                    log_in(target, Vec::new()).await?;
                }
            }
        }
    }
    Ok(())
}

/// `None` stands for the server's own credentials.
fn identities_of(suite: &Suite) -> BTreeSet<Option<String>> {
    let mut identities = BTreeSet::new();
    for case in &suite.cases {
        identities.insert(case.caller.as_ref().and_then(|caller| caller.identity.clone()));
        for caller in case.all_steps().filter_map(|step| step.caller.as_ref()) {
            identities.insert(caller.identity.clone());
        }
    }
    identities
}

fn lacks_login(target: &Target) -> bool {
    let Endpoint::Http(remote) = &target.endpoint else {
        return false;
    };
    remote.auth.as_ref().is_some_and(|auth| auth.lacks_login(&remote.url))
}
