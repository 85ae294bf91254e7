//! `mcp-t inspect`, and `record start`, which differs only in what `.save` writes.

mod input;
mod session;

use std::io::IsTerminal;

use input::{Input, Vocabulary};
use serde_json::json;
use session::InspectSession;

use super::options::{Choice, RetryFlags, ServerArguments};
use super::{Outcome, Output, signals};
use crate::agent::Chat;
use crate::expect::{Snapshots, ToolNames};
use crate::gateway::{Guard, ToolGateway, TrialContext};
use crate::llm::prompts::Prompts;
use crate::llm::{ModelName, ReplayMode, RoleModels, RoleSettings};
use crate::mcp::{ClientCapabilities, Orphans};
use crate::record::{Event, Role, Roles, Speaker};
use crate::report::style;
use crate::report::style::{BOLD, DIM, WARNING, paint};
use crate::servers::{ServerInventory, ServerPool};
use crate::suite::Dialogue;
use crate::suite::file::{Late, Problems};
use crate::util::{secrets, text};
use crate::{llm, report};

const COMMANDS: [(&str, &str, &str); 13] = [
    (".tools", "", "List the tools"),
    (".schema", "TOOL", "Show a tool's definition"),
    (".call", "TOOL [JSON | NAME=VALUE…]", "Call a tool"),
    (".resources", "", "List the resources and their templates"),
    (".read", "URI", "Read a resource"),
    (".prompts", "", "List the prompts"),
    (".prompt", "NAME [JSON | NAME=VALUE…]", "Get a prompt"),
    (".say", "TEXT", "Talk to an agent that has the tools"),
    (".steps", "", "List the requests so far"),
    (".save", "NAME [suite | recording] [--force]", "Write them to a file"),
    (".info", "", "Show what the server says of itself"),
    (".help", "", "Show this"),
    (".exit", "", "Leave; so does Ctrl-D"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Keeping {
    Suite,
    Recording,
}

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
    patience: RetryFlags,
}

impl Arguments {
    /// Why there is no agent matters only once someone talks to it.
    fn agent(&self) -> Result<(RoleModels, Prompts), String> {
        let (environment, mut roles) = (self.server.rest.variables.load()?.0, Roles::<RoleSettings>::default());
        let model = self.model.clone().map_or_else(
            || llm::default_model(&environment).map(|found| found.map(|(model, _)| model)),
            |model| Ok(Some(model)),
        )?;
        roles[Role::Agent].model =
            Some(model.ok_or_else(|| format!("`.say` needs a model; {}", llm::ways_to_set_a_model()))?);
        Ok((
            RoleModels::new(roles.clone(), ReplayMode::None)
                .opened(&self.patience.models(&Default::default()), &environment)?,
            Prompts::load(&roles)?,
        ))
    }
}

pub async fn run(arguments: Arguments, keeping: Keeping, is_global: bool, output: Output) -> Outcome {
    let (visit, agent, _orphans) = (arguments.server.visit()?, arguments.agent(), Orphans::adopt());
    let work = async |pool: &ServerPool<'_>| {
        let connection = visit.connection(pool).await?;
        let offer = ServerInventory::read(&connection)
            .await
            .map_err(|error| format!("cannot read what the server offers: {error}"))?;
        let emit = |event: Event| match report::event_lines(event, 2000) {
            _ if matches!(event, Event::Said(Speaker::User, _)) => {}
            Some(lines) if output.json => style::err(&lines),
            lines => lines.iter().for_each(|lines| style::out(lines)),
        };
        let on_notice = |notice: String| emit(Event::Notice(&notice));
        let models = agent.as_ref().map(|(role_models, prompts)| (role_models.live(&on_notice), prompts));
        let (guard, snapshots) = (
            Guard { read_only: false, allow: arguments.allow_tool.iter().cloned().collect() },
            Snapshots::new(Default::default(), false),
        );
        let gateway = models.as_ref().map_err(|why| (*why).clone()).map(|(session, prompts)| {
            let setting = TrialContext {
                pool,
                session,
                prompts,
                guard: &guard,
                snapshots: &snapshots,
                masks: &[],
                client_capabilities: ClientCapabilities::Nothing,
                auth_required: false,
                injector: None,
                emit: &emit,
            };
            ToolGateway::new(setting, visit.variables.clone(), Some(Late::fixed(visit.caller.clone())))
        });
        let chat = match &gateway {
            Ok(gateway) => Ok(Chat::with_built_in_agent(gateway, &Dialogue::default(), Default::default())),
            Err(why) => Err(why.clone()),
        };
        let server = Choice::written(arguments.server.server.as_deref(), &arguments.server.rest.command);
        let mut session = InspectSession {
            connection,
            offer,
            chat,
            keeping,
            is_global,
            server,
            identity: visit.caller.identity.clone(),
            steps: Vec::new(),
            saved: Vec::new(),
        };
        converse(&mut session, output).await
    };
    Ok(visit.with_pool(work).await?)
}

async fn converse(session: &mut InspectSession<'_>, output: Output) -> Result<u8, String> {
    let (mut input, mut done, mut code) = (Input::new(Vocabulary::of(&session.offer))?, Vec::new(), 0);
    if std::io::stdin().is_terminal() {
        let tools = text::count(session.offer.tools.len(), "tool");
        style::err(&format!(
            "{} {}",
            paint(BOLD, &session.connection.name),
            paint(DIM, &format!("has {tools}. Tab completes, and .help lists the commands."))
        ));
    }
    let mut interrupt = signals::next()?;
    loop {
        // For a person, Ctrl-C ends only the command under way.
        if interrupt.is_cancelled() {
            interrupt = signals::next()?;
        }
        let Some(Some(line)) = interrupt.run_until_cancelled(input.line()).await else {
            code = if interrupt.is_cancelled() { 130 } else { code };
            break;
        };
        let (command, rest) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
        let outcome = match command.to_lowercase().as_str() {
            ".exit" | ".quit" => break,
            blank if blank.is_empty() || blank.starts_with('#') => continue,
            command => interrupt.run_until_cancelled(session.obey(command, rest.trim())).await,
        };
        input.remember(&line);
        match outcome.unwrap_or_else(|| Err(Problems::from("interrupted".to_owned()))) {
            Ok((value, _)) if output.json => done.push(json!({"command": line, "output": value})),
            Ok((_, shown)) => shown.lines().for_each(style::out),
            Err(why) => {
                style::err(&paint(WARNING, &why.to_string()));
                done.push(json!({"command": line, "error": why.to_string()}));
                code = if input.is_person() { 0 } else { 2 };
            }
        }
        if interrupt.is_cancelled() && !input.is_person() {
            code = 130;
            break;
        }
    }
    if output.json {
        style::json(&secrets::redacted_document(json!({"commands": done})));
    }
    Ok(code)
}
