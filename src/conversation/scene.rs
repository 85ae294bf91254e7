//! One trial's place, variables and record, as its steps and turns share them.

use std::rc::Rc;
use std::sync::Arc;

use super::Guard;
use crate::events::Emit;
use crate::expect::Snapshots;
use crate::json::Mask;
use crate::llm::Session;
use crate::mcp::{McpError, Serves};
use crate::prompts::Prompts;
use crate::stage::{Link, Saboteur, Stage};
use crate::suite::Caller;
use crate::suite::file::{Late, Variables};
use crate::transcript::{Fault, Outage, Trial};

/// What stays the same throughout a trial.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub stage: &'a Stage<'a>,
    pub session: &'a Session<'a>,
    pub prompts: &'a Prompts,
    pub guard: &'a Guard,
    pub snapshots: &'a Snapshots,
    pub masks: &'a [Mask],
    pub serves: Serves,
    pub auth_required: bool,
    pub saboteur: Option<&'a Saboteur<'a>>,
    pub emit: Emit<'a>,
}

pub struct Scene<'a> {
    pub setting: Setting<'a>,
    pub variables: Variables,
    pub trial: Trial,
    /// As whom the case runs. Read when first needed, since its headers may use what setup saves.
    pub(super) caller: Option<Late<Caller>>,
    links: Vec<Rc<Link>>,
    /// What is under way, for the message of a time-out.
    pub doing: String,
    /// A call in `never`. It fails the case even if the conversation then ends in an error.
    pub breach: Option<Fault>,
}

impl<'a> Scene<'a> {
    pub fn new(setting: Setting<'a>, variables: Variables, caller: Option<Late<Caller>>) -> Self {
        Self {
            setting,
            variables,
            trial: Trial::default(),
            caller,
            links: Vec::new(),
            doing: String::new(),
            breach: None,
        }
    }

    pub(super) fn bind<T>(&self, late: &Late<T>) -> Result<Arc<T>, Fault> {
        late.bind(&self.variables).map_err(|problems| Fault::error(problems.to_string()))
    }

    pub fn caller(&self, of_step: Option<&Caller>) -> Result<Caller, Fault> {
        let of_step = self.identified(of_step.cloned().unwrap_or_default())?;
        let of_case = match &self.caller {
            Some(late) if of_step.identity.is_none() => self.identified((*self.bind(late)?).clone())?,
            _ => Caller::default(),
        };
        Ok(of_step.within(&of_case))
    }

    /// A user context has no form on the wire, so it stands for the identity that declares it.
    fn identified(&self, mut caller: Caller) -> Result<Caller, Fault> {
        let Some(context) = caller.context.take() else { return Ok(caller) };
        let found = self.setting.stage.venues.iter().find_map(|venue| venue.file.server.identity_with(&context));
        let advice = format!("identities: {{NAME: {{authorization_token: \"${{TOKEN}}\", user_context: {context}}}}}");
        let unknown = || {
            Fault::error(format!(
                "no identity of the server has this `user_context`; run it on a server whose file has\n{advice}"
            ))
        };
        Ok(Caller { identity: Some(found.ok_or_else(unknown)?.to_owned()), ..caller })
    }

    /// Refuses to go on without the credentials that the suite says are needed.
    pub fn admits(&self, index: usize, caller: &Caller) -> Result<(), McpError> {
        let server = &self.setting.stage.venues[index].file.server;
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
    pub(super) async fn link(&mut self, index: usize, caller: &Caller) -> Result<Rc<Link>, McpError> {
        let Setting { stage, serves, .. } = self.setting;
        self.admits(index, caller)?;
        let link = stage.link(index, caller, serves, &self.variables).await?;
        if !self.links.iter().any(|known| Rc::ptr_eq(known, &link)) {
            if let Some(death) = link.death().await {
                return Err(McpError::Unreachable(format!("it was gone before this case could use it: {death}")));
            }
            self.links.push(link.clone());
        }
        Ok(link)
    }

    /// Connects to each server as the case's caller.
    pub(super) async fn connect_to_all(&mut self) -> Result<Vec<Rc<Link>>, Fault> {
        "connecting to the server".clone_into(&mut self.doing);
        let venues = self.setting.stage.venues;
        let of_case = self.caller(None)?;
        let mut links = Vec::new();
        for (index, venue) in venues.iter().enumerate() {
            // Of several servers, only some may know the case's identity.
            let knows = |name: &str| venue.file.server.identities().any(|known| known == name);
            let is_known = of_case.identity.as_deref().is_none_or(knows) || venues.len() == 1;
            let caller = if is_known { of_case.clone() } else { Caller::default() };
            links.push(self.link(index, &caller).await.map_err(|error| self.unreachable(index, &error))?);
        }
        Ok(links)
    }

    pub fn unreachable(&self, index: usize, error: &McpError) -> Fault {
        let file = &self.setting.stage.venues[index].file;
        let fault = Fault::error(format!("cannot connect to {}: {error}{}", file.name, error.advice()));
        // A server that somebody else runs may still be starting.
        let may_come_up = match error {
            McpError::Unreachable(_) => file.server.launch.is_none(),
            _ => Outage::of(error).is_some(),
        };
        Fault { outage: may_come_up.then_some(Outage::NotRun), ..fault }
    }

    /// Fails if a server has died, even though nothing was waiting for it.
    pub async fn check_servers(&self) -> Result<(), Fault> {
        for link in &self.links {
            if let Some(death) = link.death().await {
                return Err(death.into());
            }
        }
        Ok(())
    }

    /// The trial, with the warnings of its connections.
    pub fn into_trial(mut self) -> Trial {
        self.links.iter().flat_map(|link| link.client.warnings()).for_each(|warning| self.trial.warn(warning));
        for path in self.setting.snapshots.written.take() {
            self.trial.warn(format!("wrote the snapshot {}; review it", path.display()));
        }
        self.trial
    }
}
