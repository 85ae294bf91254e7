//! Checks that the models, agents and a server can be reached.

use std::collections::HashSet;
use std::fmt::Display;
use std::rc::Rc;

use serde::Serialize;
use serde_json::json;

use crate::agent::{AgentChoice, ExternalAgent};
use crate::llm;
use crate::llm::{
    Message, ModelName, Models, ReplayMode, Request, RoleModels, RoleSettings, SystemPrompt, ToolOffer, ToolSpec,
};
use crate::mcp::{ClientCapabilities, McpError};
use crate::record::{Role, Roles, Status};
use crate::run::{ModelChoice, model_settings};
use crate::servers::{ConnectOptions, ServerEntry, ServerPool};
use crate::suite::file::{Problems, Variables};
use crate::suite::{ANONYMOUS, Caller, ServerFile};
use crate::util::environment::Environment;
use crate::util::text;

#[derive(Serialize)]
pub struct Diagnosis {
    /// Something was reached, and nothing is broken.
    pub healthy: bool,
    pub checks: Vec<HealthCheck>,
}

#[derive(Serialize)]
pub struct HealthCheck {
    /// The model, the agent or the server that was checked.
    pub check: String,
    pub status: Status,
    pub message: String,
    pub warnings: Vec<String>,
}

impl HealthCheck {
    fn new(check: String, status: Status, message: impl Display) -> Self {
        Self {
            check,
            status,
            message: message.to_string(),
            warnings: Vec::new(),
        }
    }
}

pub struct Doctor<'a> {
    pub choice: ModelChoice,
    /// What `--agent` names.
    pub agents: &'a [String],
    /// Each model gets limits of its own, so that one's failure does not stop the next.
    pub new_models: &'a dyn Fn() -> Rc<Models>,
    pub environment: &'a Environment,
    pub variables: &'a Variables,
    pub on_notice: &'a dyn Fn(&dyn Display),
}

struct ModelAnswer {
    seconds: f64,
    called_tool: bool,
}

impl Doctor<'_> {
    pub async fn diagnose(&self, server: Option<ServerFile>) -> Result<Diagnosis, Problems> {
        let mut agents = Vec::new();
        for written in self.agents {
            agents.push(AgentChoice::named(written, self.variables, self.environment)?);
        }
        let mut checks = Vec::new();
        for (role, model) in self.distinct_models()? {
            checks.push(self.check_model(role, &model).await);
        }
        if checks.is_empty() {
            let message = format!(
                "none is configured, so only suites of steps can run; {}",
                llm::ways_to_set_a_model()
            );
            checks.push(HealthCheck::new("model".to_owned(), Status::Skipped, message));
        }
        for agent in agents.iter().filter_map(AgentChoice::external) {
            checks.push(check_agent(agent).await);
        }
        if let Some(server) = server {
            checks.extend(check_server(&server, &self.variables.for_new_trial()).await);
        }
        let has_status = |status| checks.iter().any(|check| check.status == status);
        Ok(Diagnosis {
            healthy: has_status(Status::Passed) && !has_status(Status::Error),
            checks,
        })
    }

    /// Each model that a run would use, with the first role that it has.
    fn distinct_models(&self) -> Result<Vec<(Role, ModelName)>, Problems> {
        let default = llm::default_model(self.environment)?.map(|(model, _)| model);
        let settings = model_settings(Roles::default(), &self.choice.first(), default);
        let mut models = Vec::new();
        models.extend(
            Role::ALL
                .into_iter()
                .filter_map(|role| Some((role, settings[role].model.clone()?))),
        );
        models.extend(self.choice.agents.iter().map(|model| (Role::Agent, model.clone())));
        models.extend(self.choice.judges.iter().map(|model| (Role::Judge, model.clone())));
        let mut seen = HashSet::new();
        models.retain(|(_, model)| seen.insert(model.to_string()));
        Ok(models)
    }

    async fn check_model(&self, role: Role, model: &ModelName) -> HealthCheck {
        let name = format!("model {model}");
        let needs_tools = role == Role::Agent;
        let answer = match self.ask(model, needs_tools).await {
            Ok(answer) => answer,
            Err(error) => return HealthCheck::new(name, Status::Error, error),
        };
        let mut check = HealthCheck::new(
            name,
            Status::Passed,
            format!("it answered in {}", text::seconds(answer.seconds)),
        );
        if answer.called_tool {
            check.message += ", with a tool call";
        } else if needs_tools {
            check
                .warnings
                .push("it did not call the tool that it was offered, and an agent has to".to_owned());
        }
        check
    }

    /// Makes one small request.
    async fn ask(&self, model: &ModelName, offers_tool: bool) -> Result<ModelAnswer, Box<dyn std::error::Error>> {
        let mut roles = Roles::<RoleSettings>::default();
        roles[Role::Agent].model = Some(model.clone());
        let role_models = RoleModels::new(roles, ReplayMode::None).opened(&(self.new_models)(), self.environment)?;
        let on_notice = |notice| (self.on_notice)(&notice);
        let session = role_models.live(&on_notice);
        let tools = session.offer(vec![ToolSpec {
            name: "get_weather".to_owned(),
            description: "Gets the weather in a city.".to_owned(),
            schema: json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}),
        }]);
        let system = SystemPrompt::default();
        let messages = [Message::User("What is the weather in Oslo?".to_owned())];
        let request = Request {
            tools: offers_tool.then_some(&tools),
            ..Request::new(&system, &messages)
        };
        let reply = session.ask(Role::Agent, request).await?;
        let seconds = session.usage().values().map(|usage| usage.seconds).sum();
        Ok(ModelAnswer {
            seconds,
            called_tool: !reply.calls.is_empty(),
        })
    }
}

/// Starts it, and sends no message, so the key is found but not tried.
async fn check_agent(agent: &ExternalAgent) -> HealthCheck {
    let name = format!("agent {}", agent.name());
    if let Err(problems) = agent.check_installed() {
        return HealthCheck::new(name, Status::Error, problems);
    }
    let mut message = match agent.try_out().await {
        Ok(reached) => reached.to_string(),
        Err(error) => return HealthCheck::new(name, Status::Error, format!("it {error}")),
    };
    let program = agent.program();
    if let Some(version) = program.version {
        message += &format!("; version {version}");
    }
    if let Some(model) = program.model {
        message += &format!("; model {model}");
    }
    let mut check = HealthCheck::new(name, Status::Passed, message);
    if agent.has_own_tools() {
        let warning = "its own shell, file and web tools are on, so a run needs --allow-agent-tools";
        check.warnings.push(warning.to_owned());
    }
    check
}

/// Connects as each identity and lists the tools. It calls none.
async fn check_server(file: &ServerFile, variables: &Variables) -> Vec<HealthCheck> {
    let mut identities = vec![None];
    identities.extend(file.server.identities().filter(|name| *name != ANONYMOUS).map(Some));
    // A server that admits only its identities is healthy if they get in.
    let may_refuse_default = identities.len() > 1 && !file.server.has_credentials(&Caller::default());
    let entries = [ServerEntry::new(file.clone())];
    let options = ConnectOptions::default();
    let pool = ServerPool::new(&entries, &options, "doctor");
    let mut checks: Vec<HealthCheck> = Vec::new();
    for identity in identities {
        let name = match identity {
            Some(identity) => format!("server {} as {identity}", file.name),
            None => format!("server {}", file.name),
        };
        let caller = Caller::named(identity.map(str::to_owned));
        let mut check = match check_connection(&name, &pool, &caller, variables).await {
            Ok(check) => check,
            Err(error) => {
                let is_unauthorized = matches!(error, McpError::Http { status: 401, .. });
                let is_expected = is_unauthorized && identity.is_none() && may_refuse_default;
                let status = if is_expected { Status::Skipped } else { Status::Error };
                HealthCheck::new(name, status, format!("{error}{}", error.advice()))
            }
        };
        check
            .warnings
            .retain(|warning| !checks.iter().any(|earlier| earlier.warnings.contains(warning)));
        checks.push(check);
    }
    pool.close().await;
    checks
}

async fn check_connection(
    name: &str,
    pool: &ServerPool<'_>,
    caller: &Caller,
    variables: &Variables,
) -> Result<HealthCheck, McpError> {
    let connection = pool
        .connection(0, caller, ClientCapabilities::Nothing, variables)
        .await?;
    let tools = connection.tools().await?;
    let client = &connection.client;
    let info = &client.server_info;
    let own_name = info.name.as_deref().unwrap_or("a server with no name");
    let title = format!("{own_name} {}", info.version.as_deref().unwrap_or_default());
    let tool_count = text::count(tools.len(), "tool");
    let message = format!(
        "{} speaks {} over {} and has {tool_count}",
        title.trim(),
        info.revision,
        client.transport().word()
    );

    let mut specs = Vec::new();
    for tool in tools.iter() {
        specs.push(ToolSpec {
            name: tool.name.clone(),
            description: String::new(),
            schema: tool.input_schema().clone(),
        });
    }
    let mut check = HealthCheck::new(name.to_owned(), Status::Passed, message);
    check.warnings.extend(client.warnings());
    check.warnings.extend(ToolOffer::warnings_of_all_providers(&specs));
    Ok(check)
}
