//! The server of one case: opens connections to it, and finds out what it speaks.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use serde_json::{Map, Value, json};

use super::session::ServerQuirks;
use super::{Answer, Cut, META, ProbeSession, Record};
use crate::mcp::{Endpoint, McpError, Target};
use crate::record::{Revision, Transport};
use crate::servers::ServerPool;
use crate::suite::file::Variables;
use crate::suite::{ANONYMOUS, Caller, Server};
use crate::util::{secrets, text};

/// How long a stdio server may stay silent on `server/discover` before it is also sent `initialize`.
const SILENCE: Duration = Duration::from_secs(2);
/// How long one case waits, in all, for rate limits to lift.
const THROTTLE_BUDGET: Duration = Duration::from_secs(150);

impl Transport {
    pub fn word(self) -> &'static str {
        ["stdio", "http", "sse"][self as usize]
    }
}

/// Who we claim to be on a connection.
#[derive(Clone, Default)]
pub struct ProbeIdentity {
    pub caller: Caller,
    pub capabilities: Map<String, Value>,
    pub headers: Vec<(HeaderName, HeaderValue)>,
    pub query: Vec<(String, String)>,
}

impl ProbeIdentity {
    pub fn named(identity: &str) -> Self {
        Self { caller: Caller::named(Some(identity.to_owned())), ..Self::default() }
    }

    pub fn anonymous() -> Self {
        Self::named(ANONYMOUS)
    }

    pub fn offering(mut self, capabilities: Value) -> Self {
        self.capabilities.extend(capabilities.as_object().cloned().unwrap_or_default());
        self
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.extend(HeaderName::try_from(name).ok().zip(HeaderValue::from_str(value).ok()));
        self
    }

    /// Whether evidence leaves a header's value out. Any that the user set may be secret; ours are the proof.
    pub(super) fn hides(name: &HeaderName, value: &HeaderValue) -> bool {
        name != "host"
            && !value
                .to_str()
                .is_ok_and(|value| value.contains("mcp-t") || value.trim() == "Bearer" || value.is_empty())
    }

    pub(super) fn applied_to(&self, mut target: Target) -> Target {
        match &mut target.endpoint {
            Endpoint::Stdio(_) => {}
            Endpoint::Http(remote) => {
                remote.headers.extend(self.headers.iter().cloned().collect::<reqwest::header::HeaderMap>());
                let own: Vec<_> = remote.url.query_pairs().into_owned().collect();
                let kept =
                    own.iter().filter(|(name, _)| !(self.caller.is_anonymous() && secrets::is_secret_name(name)));
                let pairs: Vec<_> = kept.chain(&self.query).cloned().collect();
                if pairs != own {
                    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
                    remote.url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
                }
            }
        }
        target
    }
}

/// Why no session came about.
#[derive(Clone)]
pub enum Refusal {
    /// Nothing could be started or reached.
    Down(String),
    /// What the opening request got.
    Answered(Rc<Answer>),
}

impl Refusal {
    /// The server's own word, as opposed to silence, a crash, a demand for credentials or a web page.
    pub fn reply(&self) -> Option<&Rc<Answer>> {
        let Self::Answered(answer) = self else { return None };
        Some(answer).filter(|answer| answer.reply.is_some() && answer.obstacle().is_none())
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let answer = match self {
            Self::Down(why) => return f.write_str(why),
            Self::Answered(answer) => answer,
        };
        match (answer.obstacle(), &answer.cut, answer.result().map(|result| &result["protocolVersion"])) {
            (Some(obstacle), ..) => f.write_str(&obstacle),
            (_, Some(Cut::Broken(why)), _) => f.write_str(why),
            (_, Some(_), _) => write!(f, "`{}` got {} (`connection_timeout`)", answer.method(), answer.outcome()),
            (.., Some(Value::String(offered))) => write!(f, "it offers {} instead", text::excerpt(offered, 40)),
            _ => {
                let advice = answer.status().map(|status| McpError::Http { status, detail: String::new() }.advice());
                let advice = advice.filter(|_| answer.reply.is_none()).unwrap_or_default();
                write!(f, "`{}` got {}{advice}", answer.method(), answer.outcome())
            }
        }
    }
}

pub struct Negotiation {
    /// The newest revision that both sides speak, or the one that the server's file names.
    pub revision: Result<Revision, Refusal>,
    /// What `server/discover` got, if it was sent.
    pub discovery: Option<Rc<Answer>>,
    /// These connections mix the eras on purpose, so they are kept apart.
    pub records: Vec<Rc<Record>>,
}

pub struct ProbeTarget<'a> {
    pool: &'a ServerPool<'a>,
    pub variables: Variables,
    caller: Caller,
    pub server: Arc<Server>,
    pub transport: Cell<Transport>,
    /// Of every connection so far.
    pub records: RefCell<Vec<Rc<Record>>>,
    /// The server speaks the modern revision, although its `server/discover` does not say so.
    is_modern_anyway: Cell<bool>,
    /// It had to be started anew after `server/discover`.
    pub dies_of_discovery: Cell<bool>,
    pub quirks: Rc<ServerQuirks>,
}

fn is_modern_greeting(answer: &Answer) -> bool {
    answer.result().is_some_and(|result| match result["supportedVersions"].as_array() {
        Some(versions) => versions.contains(&Revision::MODERN.as_str().into()),
        None => result.get("resultType").is_some(),
    })
}

impl<'a> ProbeTarget<'a> {
    pub async fn new(pool: &'a ServerPool<'a>, caller: Caller, variables: Variables) -> Result<Self, McpError> {
        let reach = pool.reach(0, &caller, &variables).await?;
        let transport = Cell::new(match &reach.target.endpoint {
            Endpoint::Stdio(_) => Transport::Stdio,
            Endpoint::Http(remote) if remote.legacy_sse => Transport::Sse,
            Endpoint::Http(_) => Transport::Http,
        });
        let (records, is_modern_anyway, dies_of_discovery) = Default::default();
        let quirks = Rc::new(ServerQuirks {
            throttle_budget: THROTTLE_BUDGET.into(),
            avoids_ping: false.into(),
            task_tools: RefCell::default(),
        });
        Ok(Self {
            pool,
            variables,
            caller,
            server: reach.server,
            transport,
            records,
            is_modern_anyway,
            dies_of_discovery,
            quirks,
        })
    }

    pub fn name(&self) -> &str {
        &self.pool.server_entries[0].file.name
    }

    /// The file's name, or the address or command.
    pub fn id(&self) -> &str {
        &self.pool.server_entries[0].file.id
    }

    /// The case's own caller, who declares nothing.
    pub fn probe_identity(&self) -> ProbeIdentity {
        ProbeIdentity { caller: self.caller.clone(), ..ProbeIdentity::default() }
    }

    pub fn is_on_this_host(&self) -> bool {
        self.server.url.as_ref().is_none_or(crate::util::net::is_loopback)
    }

    /// Ends a process that we started behind an address. The next connection starts another.
    pub async fn restart(&self) {
        self.pool.stop_server(0).await;
    }

    /// Restarts it, unless other cases share it.
    pub async fn refresh(&self) {
        if self.pool.is_own(0) {
            self.restart().await;
        }
    }

    /// A connection on which nothing has been said yet.
    pub async fn connect(&self, probe_identity: &ProbeIdentity) -> Result<ProbeSession, Refusal> {
        let connect = async {
            let mut reach = self.pool.reach(0, &probe_identity.caller, &self.variables).await?;
            if reach.process.as_ref().is_some_and(|process| process.has_exited()) {
                self.restart().await;
                reach = self.pool.reach(0, &probe_identity.caller, &self.variables).await?;
            }
            reach.target = probe_identity.applied_to(reach.target);
            ProbeSession::connect(reach, self.transport.get(), probe_identity, self.quirks.clone()).await
        };
        let session = Box::pin(connect).await.map_err(|error| Refusal::Down(error.to_string()))?;
        self.records.borrow_mut().push(session.record.clone());
        Ok(session)
    }

    /// A session in exactly this revision.
    pub async fn open(&self, revision: Revision, probe_identity: &ProbeIdentity) -> Result<ProbeSession, Refusal> {
        let session = self.connect(probe_identity).await?;
        let (answer, is_open) = if revision.is_modern() {
            let answer = session.discovery().send().await;
            let is_open = is_modern_greeting(&answer)
                || self.is_modern_anyway.get() && answer.reply.is_some() && answer.obstacle().is_none();
            (answer, is_open)
        } else {
            (session.initialize(revision.as_str()).await, session.revision.get() == Some(revision))
        };
        if !is_open {
            session.revision.set(None);
            session.close().await;
            return Err(Refusal::Answered(answer));
        }
        if revision.is_modern() {
            let _ = session.server_info.set(answer);
        } else {
            session.confirm().await;
        }
        let server_info = session.server_info();
        let info = server_info.get("serverInfo").unwrap_or(&server_info["_meta"][format!("{META}serverInfo")]);
        self.pool.server_entries[0].seen.get_or_init(|| {
            json!({"server_name": info["name"].as_str(), "server_version": info["version"].as_str(), "protocol_version": revision.as_str(), "transport": session.transport.word()})
        });
        Ok(session)
    }

    pub async fn negotiate(&self, probe_identity: &ProbeIdentity) -> Negotiation {
        let mut discovery = None;
        let revision = Box::pin(self.find_revision(probe_identity, &mut discovery)).await;
        Negotiation { revision, discovery, records: self.records.take() }
    }

    async fn find_revision(
        &self,
        probe_identity: &ProbeIdentity,
        discovery: &mut Option<Rc<Answer>>,
    ) -> Result<Revision, Refusal> {
        let pinned = self.server.revision;
        let mut session = self.connect(probe_identity).await?;
        let mut unanswered = None;
        if self.transport.get() != Transport::Sse && pinned.is_none_or(Revision::is_modern) {
            let mut question = session.discovery().rough();
            if self.transport.get() == Transport::Stdio && pinned.is_none() {
                question = question.within(SILENCE);
            }
            let answer = discovery.insert(question.send().await).clone();
            if is_modern_greeting(&answer) || pinned.is_some() || answer.obstacle().is_some() {
                session.close().await;
                return if is_modern_greeting(&answer) { Ok(Revision::MODERN) } else { Err(Refusal::Answered(answer)) };
            }
            match answer.cut {
                Some(Cut::Broken(_)) => {
                    self.dies_of_discovery.set(self.transport.get() == Transport::Stdio || session.has_exited());
                    session = self.connect(probe_identity).await?;
                }
                Some(_) => unanswered = Some(answer.request.clone()),
                None => {}
            }
        }
        let mut found = self.find_legacy(&session, pinned).await;
        if let Some(request) = unanswered {
            // The server may only have been slow to start.
            let wait = if found.is_ok() { Duration::from_millis(100) } else { SILENCE };
            let late = session.question("ping", json!({})).rough().within(wait).await_answer(request).await;
            if late.reply.is_some() && is_modern_greeting(discovery.insert(late)) {
                found = Ok(Revision::MODERN);
            }
        }
        session.close().await;
        let Err(Refusal::Answered(refused)) = &found else { return found };
        let is_stdio = self.transport.get() == Transport::Stdio;
        let is_same_process =
            discovery.as_ref().is_some_and(|first| !(is_stdio && matches!(first.cut, Some(Cut::Broken(_)))));
        // Some older servers hang or fail for good once a first request was not `initialize`.
        if is_same_process && (refused.cut.is_some() || refused.status() == Some(500)) {
            if self.server.launch.is_none() {
                let advice = "`server/discover` was sent first; if that broke the server, restart it and set `protocol_version` in its file";
                return Err(Refusal::Down(format!("{}\n{advice}", Refusal::Answered(refused.clone()))));
            }
            self.restart().await;
            let session = self.connect(probe_identity).await?;
            let found = self.find_legacy(&session, pinned).await;
            session.close().await;
            self.dies_of_discovery.set(found.is_ok());
            return found;
        }
        if refused.error().is_some() && pinned.is_none() && self.lists_without_greeting(probe_identity).await {
            self.is_modern_anyway.set(true);
            return Ok(Revision::MODERN);
        }
        if self.transport.get() == Transport::Http && matches!(refused.status(), Some(400 | 404 | 405)) {
            self.transport.set(Transport::Sse);
            let over_sse = Box::pin(self.find_revision(probe_identity, &mut None)).await;
            let opened_stream = self.records.borrow().last().is_some_and(|record| {
                record.tape.read(|log| log.exchanges.first().is_some_and(super::Exchange::is_stream))
            });
            if opened_stream {
                return over_sse;
            }
            self.transport.set(Transport::Http);
        }
        found
    }

    async fn find_legacy(&self, session: &ProbeSession, pinned: Option<Revision>) -> Result<Revision, Refusal> {
        let mut asked = pinned.unwrap_or(Revision::NEWEST_LEGACY);
        let first = session.initialize(asked.as_str()).await;
        let mut last = first.clone();
        // Some servers refuse a version where they should offer another.
        while let Some(older) = Revision::ALL.into_iter().rfind(|revision| *revision < asked)
            && last.error().is_some()
            && last.obstacle().is_none()
            && pinned.is_none()
        {
            (asked, last) = (older, session.initialize(older.as_str()).await);
        }
        if session.revision.get().is_some() {
            session.confirm().await;
        }
        session
            .revision
            .get()
            .filter(|agreed| pinned.is_none_or(|pinned| pinned == *agreed))
            .ok_or(Refusal::Answered(first))
    }

    async fn lists_without_greeting(&self, probe_identity: &ProbeIdentity) -> bool {
        let Ok(session) = self.connect(probe_identity).await else { return false };
        session.revision.set(Some(Revision::MODERN));
        let listed = session.question("tools/list", json!({})).rough().within(self.server.limits.connect).send().await;
        session.close().await;
        listed.result().is_some_and(|result| result.get("resultType").is_some())
    }
}
