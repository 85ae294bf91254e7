//! One trial's place, variables and record, as its steps and turns share them.

use std::rc::Rc;
use std::sync::Arc;

use crate::expect::Snapshots;
use crate::gateway::{FaultInjector, Guard};
use crate::llm::ModelSession;
use crate::llm::prompts::Prompts;
use crate::mcp::{ClientCapabilities, McpError};
use crate::record::{Emit, Failure, Outage, Trial};
use crate::servers::{Connection, ServerPool};
use crate::suite::Caller;
use crate::suite::file::{Late, Variables};
use crate::util::json::Mask;

/// What stays the same throughout a trial.
#[derive(Clone, Copy)]
pub struct TrialContext<'a> {
    pub pool: &'a ServerPool<'a>,
    pub session: &'a ModelSession<'a>,
    pub prompts: &'a Prompts,
    pub guard: &'a Guard,
    pub snapshots: &'a Snapshots,
    pub masks: &'a [Mask],
    pub client_capabilities: ClientCapabilities,
    pub auth_required: bool,
    pub injector: Option<&'a FaultInjector<'a>>,
    pub emit: Emit<'a>,
}

pub struct TrialState<'a> {
    pub setting: TrialContext<'a>,
    pub variables: Variables,
    pub trial: Trial,
    /// As whom the case runs. Read when first needed, since its headers may use what setup saves.
    pub(super) caller: Option<Late<Caller>>,
    connections: Vec<Rc<Connection>>,
    /// What is under way, for the message of a time-out.
    pub doing: String,
    /// A call in `never`. It fails the case even if the conversation then ends in an error.
    pub breach: Option<Failure>,
}

impl<'a> TrialState<'a> {
    pub fn new(setting: TrialContext<'a>, variables: Variables, caller: Option<Late<Caller>>) -> Self {
        Self {
            setting,
            variables,
            trial: Trial::default(),
            caller,
            connections: Vec::new(),
            doing: String::new(),
            breach: None,
        }
    }

    pub(super) fn bind<T>(&self, late: &Late<T>) -> Result<Arc<T>, Failure> {
        late.bind(&self.variables).map_err(|problems| Failure::error(problems.to_string()))
    }

    pub fn caller(&self, of_step: Option<&Caller>) -> Result<Caller, Failure> {
        let of_step = self.identified(of_step.cloned().unwrap_or_default())?;
        let of_case = match &self.caller {
            Some(late) if of_step.identity.is_none() => self.identified((*self.bind(late)?).clone())?,
            _ => Caller::default(),
        };
        Ok(of_step.within(&of_case))
    }

    /// A user context has no form on the wire, so it stands for the identity that declares it.
    fn identified(&self, mut caller: Caller) -> Result<Caller, Failure> {
        let Some(context) = caller.context.take() else { return Ok(caller) };
        let found = self
            .setting
            .pool
            .server_entries
            .iter()
            .find_map(|server_entry| server_entry.file.server.identity_with(&context));
        let advice = format!("identities: {{NAME: {{authorization_token: \"${{TOKEN}}\", user_context: {context}}}}}");
        let unknown = || {
            Failure::error(format!(
                "no identity of the server has this `user_context`; run it on a server whose file has\n{advice}"
            ))
        };
        Ok(Caller { identity: Some(found.ok_or_else(unknown)?.to_owned()), ..caller })
    }

    /// Refuses to go on without the credentials that the suite says are needed.
    pub fn admits(&self, index: usize, caller: &Caller) -> Result<(), McpError> {
        let server = &self.setting.pool.server_entries[index].file.server;
        if self.setting.auth_required
            && server.is_http()
            && caller.identity.is_none()
            && !server.has_credentials(caller)
        {
            let advice = "give it `authorization_token`, `headers`, `oauth` or `token_command`";
            return Err(McpError::Unreachable(format!(
                "the suite has `auth_required: true`, and the server has no credentials; {advice}, or write `auth_required: false`"
            )));
        }
        Ok(())
    }

    /// The connection to a server. An error here means that nothing was tested.
    pub(super) async fn connection(&mut self, index: usize, caller: &Caller) -> Result<Rc<Connection>, McpError> {
        let TrialContext { pool, client_capabilities, .. } = self.setting;
        self.admits(index, caller)?;
        let connection = pool.connection(index, caller, client_capabilities, &self.variables).await?;
        if !self.connections.iter().any(|known| Rc::ptr_eq(known, &connection)) {
            if let Some(death) = connection.death().await {
                return Err(McpError::Unreachable(format!("it was gone before this case could use it: {death}")));
            }
            self.connections.push(connection.clone());
        }
        Ok(connection)
    }

    /// Connects to each server as the case's caller.
    pub(super) async fn connect_to_all(&mut self) -> Result<Vec<Rc<Connection>>, Failure> {
        "connecting to the server".clone_into(&mut self.doing);
        let server_entries = self.setting.pool.server_entries;
        let of_case = self.caller(None)?;
        let mut connections = Vec::new();
        for (index, server_entry) in server_entries.iter().enumerate() {
            // Of several servers, only some may know the case's identity.
            let knows = |name: &str| server_entry.file.server.identities().any(|known| known == name);
            let is_known = of_case.identity.as_deref().is_none_or(knows) || server_entries.len() == 1;
            let caller = if is_known { of_case.clone() } else { Caller::default() };
            connections.push(self.connection(index, &caller).await.map_err(|error| self.unreachable(index, &error))?);
        }
        Ok(connections)
    }

    pub fn unreachable(&self, index: usize, error: &McpError) -> Failure {
        let file = &self.setting.pool.server_entries[index].file;
        let fault = Failure::error(format!("cannot connect to {}: {error}{}", file.name, error.advice()));
        // A server that somebody else runs may still be starting.
        let may_come_up = match error {
            McpError::Unreachable(_) => file.server.launch.is_none(),
            _ => Outage::of(error).is_some(),
        };
        Failure { outage: may_come_up.then_some(Outage::NotRun), ..fault }
    }

    /// Fails if a server has died, even though nothing was waiting for it.
    pub async fn check_servers(&self) -> Result<(), Failure> {
        for connection in &self.connections {
            if let Some(death) = connection.death().await {
                return Err(death.into());
            }
        }
        Ok(())
    }

    /// The trial, with the warnings of its connections.
    pub fn into_trial(mut self) -> Trial {
        self.connections
            .iter()
            .flat_map(|connection| connection.client.warnings())
            .for_each(|warning| self.trial.warn(warning));
        for path in self.setting.snapshots.written.take() {
            self.trial.warn(format!("wrote the snapshot {}; review it", path.display()));
        }
        self.trial
    }
}
