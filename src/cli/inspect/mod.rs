//! `mcp-t inspect`, and `record start`, which differs only in what `.save` writes.

mod answer;
mod completion;
mod input;
mod repl;

use super::options::{RetryFlags, ServerArguments};
use super::output::{Outcome, Output};
use crate::author::ServerChoice;
use crate::expect::ToolNames;
use crate::gateway::Guard;
use crate::llm::ModelName;
use crate::process::Orphans;
use crate::record::{Event, Speaker};
use crate::report;
use crate::report::style;
use crate::toolbox::inspect::{AgentModel, Inspector, SaveFormat};

const MAX_EVENT_CHARS: usize = 2000;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    server: ServerArguments,
    /// The agent's model, for `.say`
    #[arg(long, value_name = "PROVIDER/NAME", value_parser = ModelName::parse)]
    model: Option<ModelName>,
    /// Let the agent call this destructive tool; a name or a glob
    #[arg(long, value_name = "TOOL", value_parser = ToolNames::parse)]
    allow_tool: Vec<ToolNames>,
    #[command(flatten)]
    retry: RetryFlags,
}

pub async fn run(arguments: Arguments, default_format: SaveFormat, is_global: bool, output: Output) -> Outcome {
    let server = &arguments.server;
    let access = server.access()?;
    let (environment, _) = server.rest.variables.load()?;
    let models = arguments.retry.models(&Default::default());
    let inspector = Inspector {
        access: &access,
        written_server: ServerChoice::written(server.server.as_deref(), &server.rest.command),
        agent: AgentModel::open(arguments.model.clone(), &models, &environment),
        guard: Guard {
            allow: arguments.allow_tool.iter().cloned().collect(),
            ..Guard::default()
        },
        default_format,
        is_global,
        emit: &|event| show_event(event, output),
    };
    let _orphans = Orphans::adopt();
    let history = inspector
        .with_session(async |session| repl::run(session, output).await)
        .await?;
    Ok(output.print(&history))
}

fn show_event(event: Event, output: Output) {
    // The user has just typed it.
    if matches!(event, Event::Said(Speaker::User, _)) {
        return;
    }
    let Some(lines) = report::event_lines(event, MAX_EVENT_CHARS) else {
        return;
    };
    if output.json {
        style::err(&lines)
    } else {
        style::out(&lines)
    }
}
