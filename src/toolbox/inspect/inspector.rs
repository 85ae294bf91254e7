//! Opens a session: a connection to the server, and an agent that has its tools.

use std::rc::Rc;

use super::command::{InspectError, SaveFormat};
use super::session::{InspectSession, SaveOptions};
use crate::agent::Chat;
use crate::expect::Snapshots;
use crate::gateway::{Guard, ToolGateway, TrialContext};
use crate::llm;
use crate::llm::prompts::Prompts;
use crate::llm::{ModelName, Models, ReplayMode, RoleModels, RoleSettings};
use crate::mcp::ClientCapabilities;
use crate::record::{Emit, Event, Role, Roles};
use crate::servers::{ServerAccess, ServerInventory, ServerPool};
use crate::suite::Dialogue;
use crate::suite::file::{Late, Problems};
use crate::toolbox::docs::UnreadableInventory;
use crate::util::environment::Environment;

/// The model behind `.say`.
pub struct AgentModel {
    role_models: RoleModels,
    prompts: Prompts,
}

impl AgentModel {
    /// Without a name, the default model.
    pub fn open(model: Option<ModelName>, models: &Rc<Models>, environment: &Environment) -> Result<Self, Problems> {
        let model = match model {
            Some(model) => model,
            None => llm::default_model(environment)?
                .map(|(model, _)| model)
                .ok_or(InspectError::NoModel)?,
        };
        let mut roles = Roles::<RoleSettings>::default();
        roles[Role::Agent].model = Some(model);
        let role_models = RoleModels::new(roles.clone(), ReplayMode::None).opened(models, environment)?;
        Ok(Self {
            role_models,
            prompts: Prompts::load(&roles)?,
        })
    }
}

pub struct Inspector<'a> {
    pub access: &'a ServerAccess,
    /// As a suite can name the server.
    pub written_server: Option<String>,
    pub agent: Result<AgentModel, Problems>,
    /// What the agent may call.
    pub guard: Guard,
    pub default_format: SaveFormat,
    pub is_global: bool,
    /// Hears what the agent says and does.
    pub emit: Emit<'a>,
}

impl Inspector<'_> {
    /// Starts the server if need be, and stops it after `work`.
    pub async fn with_session<T>(
        &self,
        work: impl AsyncFnOnce(&mut InspectSession<'_>) -> Result<T, Problems>,
    ) -> Result<T, Problems> {
        self.access.with_pool(async |pool| self.in_pool(pool, work).await).await
    }

    async fn in_pool<T>(
        &self,
        pool: &ServerPool<'_>,
        work: impl AsyncFnOnce(&mut InspectSession<'_>) -> Result<T, Problems>,
    ) -> Result<T, Problems> {
        let connection = self.access.connection(pool).await?;
        let inventory = ServerInventory::read(&connection).await.map_err(UnreadableInventory)?;
        let save_options = SaveOptions {
            default_format: self.default_format,
            is_global: self.is_global,
            server: self.written_server.clone(),
            identity: self.access.caller.identity.clone(),
        };
        let agent = match &self.agent {
            Ok(agent) => agent,
            Err(problems) => {
                return work(&mut InspectSession::new(
                    connection,
                    inventory,
                    Err(problems.clone()),
                    save_options,
                ))
                .await;
            }
        };
        let on_notice = |notice: String| (self.emit)(Event::Notice(&notice));
        let model_session = agent.role_models.live(&on_notice);
        let snapshots = Snapshots::new(Default::default(), false);
        let context = TrialContext {
            pool,
            session: &model_session,
            prompts: &agent.prompts,
            guard: &self.guard,
            snapshots: &snapshots,
            masks: &[],
            client_capabilities: ClientCapabilities::Nothing,
            auth_required: false,
            injector: None,
            emit: self.emit,
        };
        let caller = Late::fixed(self.access.caller.clone());
        let gateway = ToolGateway::new(context, self.access.variables.clone(), Some(caller));
        let chat = Chat::with_built_in_agent(&gateway, &Dialogue::default(), Default::default());
        let mut session = InspectSession::new(connection, inventory, Ok(chat), save_options);
        work(&mut session).await
    }
}
