//! What a run lays over the servers and cases of every suite.

use reqwest::header::{HeaderName, HeaderValue};

use super::plan::{self, Plan};
use crate::suite::file::Late;
use crate::suite::{Action, Caller, Step, Suite};
use crate::util::{UserError, text};

#[derive(Default)]
pub struct Overrides {
    /// Where the server listens, which the command starts if there is one.
    pub url: Option<String>,
    /// For each server's process.
    pub env: Vec<(String, String)>,
    /// For each request.
    pub headers: Vec<(HeaderName, HeaderValue)>,
    /// Every case runs as the identity that declares this context.
    pub user_context: Option<serde_json::Value>,
    /// Cases with a step that could do more than read, or that calls any other tool, are skipped.
    pub only_tools: Option<Vec<String>>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum OverrideError {
    #[error("--request-headers needs an HTTP server, and {server} speaks stdio")]
    HeadersWithoutHttp { server: String },
    #[error("--readonly and --profile are for a server that mcp-t starts, and {server} runs by itself")]
    EnvWithoutProcess { server: String },
    #[error("the server has no identity `{name}`; {}", text::suggest(name, known.iter().map(String::as_str)))]
    UnknownIdentity { name: String, known: Vec<String> },
}

impl UserError for OverrideError {}

impl Overrides {
    /// `identity` is for the cases that name none.
    pub(super) fn apply(&self, plan: &mut Plan, identity: Option<&str>) -> Result<(), OverrideError> {
        self.apply_to_servers(plan)?;
        if let Some(tools) = &self.only_tools {
            skip_cases_that_may_write(&mut plan.suite, tools);
        }
        if let Some(name) = identity {
            set_default_identity(plan, name)?;
        }
        if let Some(context) = &self.user_context {
            for case in &mut plan.suite.cases {
                case.caller = Some(Late::fixed(Caller {
                    context: Some(context.clone()),
                    ..Caller::default()
                }));
            }
        }
        Ok(())
    }

    fn apply_to_servers(&self, plan: &mut Plan) -> Result<(), OverrideError> {
        for entry in &mut plan.server_entries {
            let file = &entry.file;
            if !self.headers.is_empty() && !file.server.is_http() {
                return Err(OverrideError::HeadersWithoutHttp {
                    server: file.name.clone(),
                });
            }
            if !self.env.is_empty() && file.server.launch.is_none() {
                return Err(OverrideError::EnvWithoutProcess {
                    server: file.name.clone(),
                });
            }
            entry.env.extend_from_slice(&self.env);
            entry.headers.extend(self.headers.iter().cloned());
        }
        Ok(())
    }
}

fn skip_cases_that_may_write(suite: &mut Suite, reading_tools: &[String]) {
    let only_reads = |step: &Step| match &step.action {
        Action::Call { tool, .. } => reading_tools.contains(tool),
        Action::Send { .. } | Action::Exchange(_) | Action::Run(_) => false,
        _ => true,
    };
    let fixtures_only_read = plan::fixture_steps(suite).all(only_reads);
    for case in &mut suite.cases {
        if !fixtures_only_read || !case.all_steps().all(only_reads) {
            case.common
                .skip
                .get_or_insert_with(|| "it may write, so only `mcp-t run` runs it".to_owned());
        }
    }
}

fn set_default_identity(plan: &mut Plan, name: &str) -> Result<(), OverrideError> {
    let identities = plan
        .server_entries
        .iter()
        .flat_map(|entry| entry.file.server.identities());
    let known: Vec<String> = identities.map(str::to_owned).collect();
    if !known.iter().any(|identity| identity == name) {
        return Err(OverrideError::UnknownIdentity {
            name: name.to_owned(),
            known,
        });
    }
    for case in &mut plan.suite.cases {
        case.caller
            .get_or_insert_with(|| Late::fixed(Caller::named(Some(name.to_owned()))));
    }
    Ok(())
}
