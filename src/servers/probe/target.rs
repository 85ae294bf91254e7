//! The server of one case, and the connections that are opened to it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::identity::ProbeIdentity;
use crate::mcp::verbatim::{Answer, ConnectionRecord, OpenFailure, ProbeSession, ProbeSetup, Script, ServerQuirks};
use crate::mcp::{Discovery, McpError, Remote, ServerInfo};
use crate::process::Watcher;
use crate::record::{Revision, Transport};
use crate::servers::pool::ServerPool;
use crate::suite::file::Variables;
use crate::suite::{Caller, Server};
use crate::util::net;

/// A suite that is probed has one server.
const SERVER_INDEX: usize = 0;

/// Why an opening request got no answer of any kind.
#[derive(Clone, Debug, thiserror::Error)]
pub enum KnockError {
    #[error(transparent)]
    Down(McpError),
    #[error("the opening request got {}", .0.outcome())]
    Unanswered(Rc<Answer>),
}

pub struct ProbeTarget<'a> {
    pool: &'a ServerPool<'a>,
    pub variables: Variables,
    caller: Caller,
    pub server: Arc<Server>,
    /// As last connected to. A restart may move it to another port.
    current_server: RefCell<Arc<Server>>,
    pub transport: Cell<Transport>,
    /// Of every connection so far.
    pub records: RefCell<Vec<Rc<ConnectionRecord>>>,
    /// The server speaks the modern revision, although its `server/discover` does not say so.
    pub(super) is_modern_anyway: Cell<bool>,
    /// It had to be started anew after `server/discover`.
    pub dies_of_discovery: Cell<bool>,
    pub quirks: Rc<ServerQuirks>,
}

/// Whether the modern revision can be checked after this answer to `server/discover`. A result in the modern form that
/// lists no versions makes no server modern, but whoever asks for that revision wants to hear of the mistake.
pub(super) fn admits_modern_checks(answer: &Answer) -> bool {
    let Some(result) = answer.result() else { return false };
    match Discovery::of_result(result) {
        Discovery::Modern => true,
        Discovery::NoVersions => result.get("resultType").is_some(),
        _ => false,
    }
}

impl<'a> ProbeTarget<'a> {
    pub async fn new(pool: &'a ServerPool<'a>, caller: Caller, variables: Variables) -> Result<Self, McpError> {
        let reached = pool.reach(SERVER_INDEX, &caller, &variables).await?;
        Ok(Self {
            pool,
            variables,
            caller,
            current_server: RefCell::new(reached.server.clone()),
            server: reached.server,
            transport: Cell::new(reached.target.endpoint.transport()),
            records: RefCell::default(),
            is_modern_anyway: Cell::new(false),
            dies_of_discovery: Cell::new(false),
            quirks: Rc::default(),
        })
    }

    pub fn name(&self) -> &str {
        &self.pool.server_entries[SERVER_INDEX].file.name
    }

    /// The file's name, or the address or command.
    pub fn id(&self) -> &str {
        &self.pool.server_entries[SERVER_INDEX].file.id
    }

    /// The case's own caller, who declares nothing.
    pub fn probe_identity(&self) -> ProbeIdentity {
        ProbeIdentity {
            caller: self.caller.clone(),
            ..ProbeIdentity::default()
        }
    }

    /// The address and credentials of an identity, for `Question::by`. `None` on stdio, or for an unknown identity.
    pub fn remote_for(&self, identity: &ProbeIdentity) -> Option<Remote> {
        let target = self.current_server.borrow().target(&identity.caller).ok()?;
        identity.applied_to(target).endpoint.remote().cloned()
    }

    pub fn is_on_this_host(&self) -> bool {
        self.server.url.as_ref().is_none_or(net::is_loopback)
    }

    /// Ends a process that we started behind an address. The next connection starts another.
    pub async fn restart(&self) {
        self.pool.stop_server(SERVER_INDEX).await;
    }

    /// Restarts it, unless other cases share it.
    pub async fn refresh(&self) {
        if self.pool.is_own(SERVER_INDEX) {
            self.restart().await;
        }
    }

    /// A connection on which nothing has been said yet.
    pub async fn connect(&self, identity: &ProbeIdentity) -> Result<ProbeSession, OpenFailure> {
        Box::pin(self.try_connect(identity)).await.map_err(OpenFailure::Down)
    }

    async fn try_connect(&self, identity: &ProbeIdentity) -> Result<ProbeSession, McpError> {
        let reach = || self.pool.reach(SERVER_INDEX, &identity.caller, &self.variables);
        let mut reached = reach().await?;
        if reached.process.as_ref().is_some_and(Watcher::has_exited) {
            self.restart().await;
            reached = reach().await?;
        }
        self.current_server.replace(reached.server);
        let setup = ProbeSetup {
            target: identity.applied_to(reached.target),
            transport: self.transport.get(),
            capabilities: identity.capabilities.clone().into(),
            listener: reached.process,
            tap: reached.tap,
            quirks: self.quirks.clone(),
        };
        let session = ProbeSession::connect(setup).await?;
        self.records.borrow_mut().push(session.record.clone());
        Ok(session)
    }

    /// A connection for a suite's own frames.
    pub async fn script(&self) -> Result<Script, OpenFailure> {
        Ok(Script::new(self.connect(&self.probe_identity()).await?))
    }

    /// A session in exactly this revision.
    pub async fn open(&self, revision: Revision, identity: &ProbeIdentity) -> Result<ProbeSession, OpenFailure> {
        let session = self.connect(identity).await?;
        self.open_on(session, revision).await
    }

    /// Makes the session in which `revision` was negotiated one that is judged, in place of a new one.
    pub async fn go_on_with(&self, session: ProbeSession, revision: Revision) -> Result<ProbeSession, OpenFailure> {
        session.withdraw_discovery();
        self.records.borrow_mut().push(session.record.clone());
        if revision.is_modern() {
            return self.open_on(session, revision).await;
        }
        self.note_server(&session, revision);
        Ok(session)
    }

    async fn open_on(&self, session: ProbeSession, revision: Revision) -> Result<ProbeSession, OpenFailure> {
        let answer = send_opening(&session, revision).await;
        let is_open = if revision.is_modern() {
            admits_modern_checks(&answer) || (self.is_modern_anyway.get() && answer.is_servers_word())
        } else {
            session.revision() == Some(revision)
        };
        if !is_open {
            abandon(&session).await;
            return Err(OpenFailure::Answered(answer));
        }
        if revision.is_modern() {
            let _ = session.server_info.set(answer);
        } else {
            session.confirm().await;
        }
        self.note_server(&session, revision);
        Ok(session)
    }

    fn note_server(&self, session: &ProbeSession, revision: Revision) {
        let info = ServerInfo::read(revision, session.server_info());
        self.pool
            .observations(SERVER_INDEX)
            .note_server(&info, session.transport);
    }

    /// What the opening request gets when `identity` sends it.
    pub async fn knock(&self, revision: Revision, identity: &ProbeIdentity) -> Result<Rc<Answer>, KnockError> {
        let session = Box::pin(self.try_connect(identity)).await.map_err(KnockError::Down)?;
        let answer = send_opening(&session, revision).await;
        abandon(&session).await;
        if answer.no_reply.is_some() {
            Err(KnockError::Unanswered(answer))
        } else {
            Ok(answer)
        }
    }
}

async fn send_opening(session: &ProbeSession, revision: Revision) -> Rc<Answer> {
    if revision.is_modern() {
        session.discovery().send().await
    } else {
        session.initialize(revision.as_str()).await
    }
}

/// Closes a connection that no rule should be held to. The checks judge only those that have their revision.
async fn abandon(session: &ProbeSession) {
    session.set_revision(None);
    session.close().await;
}
