//! The connections that one trial uses, and as whom it makes them.

use std::cell::RefCell;
use std::rc::Rc;

use super::context::TrialContext;
use super::state::{Activity, TrialState};
use crate::mcp::{McpError, Unreachable};
use crate::record::{Failure, Outage};
use crate::servers::Connection;
use crate::suite::Caller;
use crate::suite::file::Late;

#[derive(Debug, thiserror::Error)]
#[error(
    "the suite has `auth_required: true`, and the server has no credentials; \
     give it `authorization_token`, `headers`, `oauth` or `token_command`, or write `auth_required: false`"
)]
struct MissingCredentials;

pub struct TrialConnections<'a> {
    context: TrialContext<'a>,
    state: Rc<TrialState>,
    /// As whom the case runs. It is read when first needed, since its headers may use what setup saves.
    case_caller: Option<Late<Caller>>,
    used: RefCell<Vec<Rc<Connection>>>,
}

impl<'a> TrialConnections<'a> {
    pub(super) fn new(context: TrialContext<'a>, state: Rc<TrialState>, case_caller: Option<Late<Caller>>) -> Self {
        Self {
            context,
            state,
            case_caller,
            used: RefCell::default(),
        }
    }

    pub(super) fn has_own_caller(&self) -> bool {
        self.case_caller.is_some()
    }

    /// A step's caller laid over the case's.
    pub fn caller(&self, of_step: Option<&Caller>) -> Result<Caller, Failure> {
        let of_step = self.identified(of_step.cloned().unwrap_or_default())?;
        let of_case = match &self.case_caller {
            Some(late) if of_step.identity.is_none() => {
                let written = self.state.bind(late)?;
                self.identified(Caller::clone(&written))?
            }
            _ => Caller::default(),
        };
        Ok(of_step.within(&of_case))
    }

    /// A user context has no form on the wire, so it stands for the identity that declares it.
    fn identified(&self, mut caller: Caller) -> Result<Caller, Failure> {
        let Some(user_context) = caller.context.take() else {
            return Ok(caller);
        };
        for entry in self.context.pool.server_entries {
            if let Some(identity) = entry.file.server.identity_with(&user_context) {
                caller.identity = Some(identity.to_owned());
                return Ok(caller);
            }
        }
        let example =
            format!("identities: {{NAME: {{authorization_token: \"${{TOKEN}}\", user_context: {user_context}}}}}");
        Err(Failure::error(format!(
            "no identity of the server has this `user_context`; run it on a server whose file has\n{example}"
        )))
    }

    /// Refuses to go on without the credentials that the suite says are needed.
    pub fn require_credentials(&self, server_index: usize, caller: &Caller) -> Result<(), McpError> {
        let server = &self.context.pool.server_entries[server_index].file.server;
        let is_needed = self.context.auth_required && server.is_http() && caller.identity.is_none();
        if is_needed && !server.has_credentials(caller) {
            return Err(McpError::setup(MissingCredentials));
        }
        Ok(())
    }

    /// The connection to a server. An error here means that nothing was tested.
    pub async fn connect(&self, server_index: usize, caller: &Caller) -> Result<Rc<Connection>, McpError> {
        self.require_credentials(server_index, caller)?;
        let variables = self.state.variables();
        let capabilities = self.context.client_capabilities;
        let connection = self
            .context
            .pool
            .connection(server_index, caller, capabilities, &variables)
            .await?;
        let is_known = self.used.borrow().iter().any(|known| Rc::ptr_eq(known, &connection));
        if !is_known {
            if let Some(death) = connection.death().await {
                return Err(Unreachable::AlreadyGone(Box::new(death)).into());
            }
            self.used.borrow_mut().push(connection.clone());
        }
        Ok(connection)
    }

    /// Connects to each server as the case's caller.
    pub async fn connect_to_all(&self) -> Result<Vec<Rc<Connection>>, Failure> {
        self.state.begin(Activity::Connecting);
        let entries = self.context.pool.server_entries;
        let of_case = self.caller(None)?;
        let mut connections = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            // Of several servers, only some may know the case's identity.
            let knows = |name: &str| entry.file.server.identities().any(|known| known == name);
            let is_known = of_case.identity.as_deref().is_none_or(knows) || entries.len() == 1;
            let caller = if is_known { of_case.clone() } else { Caller::default() };
            let connected = self.connect(index, &caller).await;
            connections.push(connected.map_err(|error| self.unreachable(index, &error))?);
        }
        Ok(connections)
    }

    pub fn unreachable(&self, server_index: usize, error: &McpError) -> Failure {
        let file = &self.context.pool.server_entries[server_index].file;
        let mut failure = Failure::error(format!("cannot connect to {}: {error}{}", file.name, error.advice()));
        // A server that somebody else runs may still be starting.
        let may_come_up = match error {
            McpError::Unreachable(_) => file.server.launch.is_none(),
            _ => Outage::of(error).is_some(),
        };
        if may_come_up {
            failure.outage = Some(Outage::NotRun);
        }
        failure
    }

    /// Fails if a server has died, even though nothing was waiting for it.
    pub async fn check_alive(&self) -> Result<(), Failure> {
        let used = self.used.borrow().clone();
        for connection in used {
            if let Some(death) = connection.death().await {
                return Err(death.into());
            }
        }
        Ok(())
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        self.used
            .borrow()
            .iter()
            .flat_map(|connection| connection.client.warnings())
            .collect()
    }
}
