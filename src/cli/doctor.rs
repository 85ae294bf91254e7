//! `mcp-t doctor`

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::json;

use super::options::{ModelFlags, VariableFlags};
use super::{Outcome, Output, options};
use crate::llm;
use crate::llm::{Message, ReplayMode, Request, RoleModels, ToolOffer, ToolSpec};
use crate::mcp::ClientCapabilities;
use crate::record::{Role, Roles, Status};
use crate::report::style;
use crate::report::style::{BOLD, PLAIN, indent, paint};
use crate::run::model_settings;
use crate::servers::{ConnectOptions, ServerEntry, ServerPool};
use crate::suite::file::Variables;
use crate::suite::{ANONYMOUS, Caller, ServerFile};
use crate::util::environment::Environment;
use crate::util::{secrets, text};

#[derive(clap::Args)]
pub struct Arguments {
    /// A server's id, a file, a URL or a quoted command line
    server: Option<String>,
    /// The server as a command
    #[arg(last = true, conflicts_with = "server")]
    command: Vec<String>,
    #[command(flatten)]
    variables: VariableFlags,
    #[command(flatten)]
    models: ModelFlags,
}

#[derive(Serialize)]
struct Finding {
    check: String,
    status: Status,
    message: String,
    warnings: Vec<String>,
}

impl Finding {
    fn new(check: String, outcome: Result<String, String>, warnings: Vec<String>) -> Self {
        let (status, message) = outcome.map_or_else(|why| (Status::Error, why), |seen| (Status::Passed, seen));
        Self { check, status, message, warnings }
    }
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let (environment, variables) = arguments.variables.load()?;
    let server = options::server(arguments.server.as_deref(), &arguments.command, &variables)?;
    let mut findings = check_models(&arguments.models, &environment).await?;
    if let Some(server) = server {
        findings.extend(check_server(server, &variables).await);
    }
    let is_healthy = findings.iter().all(|finding| finding.status != Status::Error)
        && findings.iter().any(|finding| finding.status == Status::Passed);
    if output.json {
        style::json(&secrets::redacted_document(json!({"healthy": is_healthy, "checks": findings})));
    }
    for finding in findings.iter().filter(|_| !output.json) {
        style::out(&format!(
            "{} {}",
            paint(style::of(finding.status), style::mark(finding.status)),
            paint(BOLD, &finding.check)
        ));
        style::out(&indent(&paint(PLAIN, &finding.message), "  "));
        finding.warnings.iter().for_each(|warning| {
            style::out(&format!("  {} {}", paint(style::WARNING, "warning:"), paint(PLAIN, warning)))
        });
    }
    Ok(if is_healthy { 0 } else { 2 })
}

/// Makes one small request of each model, with a tool on offer.
async fn check_models(flags: &ModelFlags, environment: &Environment) -> Result<Vec<Finding>, String> {
    let choice = flags.choice()?;
    let settings =
        model_settings(Roles::default(), &choice.first(), llm::default_model(environment)?.map(|(model, _)| model));
    let (mut findings, mut seen) = (Vec::new(), BTreeSet::new());
    let others = [(Role::Agent, &choice.agents), (Role::Judge, &choice.judges)]
        .into_iter()
        .flat_map(|(role, all)| all.iter().map(move |name| (role, name)));
    let first = Role::ALL.into_iter().filter_map(|role| Some((role, settings[role].model.as_ref()?)));
    for (role, name) in first.chain(others).filter(|(_, name)| seen.insert(name.to_string())) {
        let mut alone = Roles::<llm::RoleSettings>::default();
        alone[Role::Agent].model = Some(name.clone());
        let ask = async {
            let role_models = RoleModels::new(alone, ReplayMode::None)
                .opened(&flags.patience.models(&Default::default()), environment)?;
            let on_notice = |notice: String| style::err(&paint(style::DIM, &notice));
            let session = role_models.live(&on_notice);
            let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
            let offer = session.offer(vec![ToolSpec {
                name: "get_weather".to_owned(),
                description: "Gets the weather in a city.".to_owned(),
                schema,
            }]);
            let messages = [Message::User("What is the weather in Oslo?".to_owned())];
            let request = Request { tools: (role == Role::Agent).then_some(&offer), ..Request::new("", &messages) };
            let reply = session.ask(Role::Agent, request).await.map_err(|error| error.to_string())?;
            Ok::<_, String>((session.usage().values().map(|usage| usage.seconds).sum(), !reply.calls.is_empty()))
        };
        let outcome = ask.await;
        let no_call = (role == Role::Agent && matches!(outcome, Ok((_, false))))
            .then(|| "it did not call the tool that it was offered, and an agent has to".to_owned());
        let outcome = outcome.map(|(seconds, called)| {
            format!("it answered in {}{}", text::seconds(seconds), if called { ", with a tool call" } else { "" })
        });
        findings.push(Finding::new(format!("model {name}"), outcome, no_call.into_iter().collect()));
    }
    if findings.is_empty() {
        let message = format!("none is configured, so only suites of steps can run; {}", llm::ways_to_set_a_model());
        findings.push(Finding { check: "model".to_owned(), status: Status::Skipped, message, warnings: Vec::new() });
    }
    Ok(findings)
}

/// Connects as each identity and lists the tools. It calls none.
async fn check_server(file: ServerFile, variables: &Variables) -> Vec<Finding> {
    let identities: Vec<Option<String>> = [None]
        .into_iter()
        .chain(file.server.identities().filter(|name| *name != ANONYMOUS).map(|name| Some(name.to_owned())))
        .collect();
    let (server_entries, manner, variables) =
        ([ServerEntry::new(file)], ConnectOptions::default(), variables.for_new_trial());
    let (pool, mut findings) = (ServerPool::new(&server_entries, &manner, "doctor"), Vec::new());
    for identity in &identities {
        let mut warnings = Vec::new();
        let look = async {
            let connection =
                pool.connection(0, &Caller::named(identity.clone()), ClientCapabilities::Nothing, &variables).await?;
            let (tools, server_info) = (connection.tools().await?, &connection.client.server_info);
            let specs = tools.iter().map(|tool| ToolSpec {
                name: tool.name.clone(),
                description: String::new(),
                schema: tool.input_schema().clone(),
            });
            warnings = connection
                .client
                .warnings()
                .into_iter()
                .chain(ToolOffer::warnings_of_all_providers(&specs.collect::<Vec<_>>()))
                .collect();
            let who = [
                server_info.name.as_deref().unwrap_or("a server with no name"),
                server_info.version.as_deref().unwrap_or_default(),
            ]
            .join(" ");
            Ok::<_, crate::mcp::McpError>(format!(
                "{} speaks {} over {} and has {}",
                who.trim(),
                server_info.revision,
                connection.client.transport(),
                text::count(tools.len(), "tool")
            ))
        };
        let outcome = look.await;
        warnings.retain(|warning| findings.iter().all(|earlier: &Finding| !earlier.warnings.contains(warning)));
        // A server that admits only its identities is healthy if they get in.
        let is_expected = identity.is_none()
            && identities.len() > 1
            && !server_entries[0].file.server.has_credentials(&Caller::default())
            && matches!(outcome, Err(crate::mcp::McpError::Http { status: 401, .. }));
        let check = format!(
            "server {}{}",
            server_entries[0].file.name,
            identity.as_ref().map(|name| format!(" as {name}")).unwrap_or_default()
        );
        let finding = Finding::new(check, outcome.map_err(|error| format!("{error}{}", error.advice())), warnings);
        findings.push(Finding { status: if is_expected { Status::Skipped } else { finding.status }, ..finding });
    }
    pool.close().await;
    findings
}
