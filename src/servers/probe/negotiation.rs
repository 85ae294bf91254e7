//! Finds out which revision and transport a server speaks, and keeps what it said on the way.

use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::identity::ProbeIdentity;
use super::target::{ProbeTarget, admits_modern_checks};
use crate::mcp::verbatim::{Answer, ConnectionRecord, Frame, HttpExchange, NoReply, OpenFailure, ProbeSession};
use crate::mcp::{DISCOVERY_SILENCE, Discovery, McpError};
use crate::record::{Revision, Transport};

/// How long the answer to `server/discover` may trail a successful `initialize`.
const LATE_DISCOVERY_WAIT: Duration = Duration::from_millis(100);

type Found = Result<Revision, OpenFailure>;

pub struct Negotiation {
    /// The newest revision that both sides speak, or the one that the server's file names.
    pub revision: Result<Revision, OpenFailure>,
    /// What `server/discover` got, if it was sent.
    pub discovery: Option<Rc<Answer>>,
    /// How long it took, which on stdio includes a start of the server.
    pub took: Duration,
    /// These connections mix the eras on purpose, so they are kept apart.
    pub records: Vec<Rc<ConnectionRecord>>,
}

impl Negotiation {
    /// The answer with which a legacy server declined `server/discover`, so that there is no use in asking again.
    pub fn refusal_of_modern(&self) -> Option<&Rc<Answer>> {
        let is_legacy = self.revision.as_ref().is_ok_and(|newest| !newest.is_modern());
        self.discovery
            .as_ref()
            .filter(|answer| is_legacy && !admits_modern_checks(answer))
    }
}

/// Holds what `initialize` then got, as `OpenFailure` words it.
#[derive(Debug, thiserror::Error)]
#[error(
    "{0}\n`server/discover` was sent first; if that broke the server, restart it and set `protocol_version` in its file"
)]
struct BrokenByDiscovery(String);

impl ProbeTarget<'_> {
    pub async fn negotiate(&self, identity: &ProbeIdentity) -> Negotiation {
        let (negotiation, session) = self.negotiate_and_stay(identity).await;
        if let Some(session) = session {
            session.close().await;
        }
        negotiation
    }

    /// Leaves a stdio server running where its session is as good as a new one, for `go_on_with`.
    pub async fn negotiate_and_stay(&self, identity: &ProbeIdentity) -> (Negotiation, Option<ProbeSession>) {
        let mut search = Search::new(self, identity);
        let started = Instant::now();
        let revision = Box::pin(search.run()).await;
        let negotiation = Negotiation {
            revision,
            discovery: search.discovery,
            took: started.elapsed(),
            records: self.records.take(),
        };
        (negotiation, search.session)
    }
}

struct Search<'a> {
    target: &'a ProbeTarget<'a>,
    identity: &'a ProbeIdentity,
    pinned: Option<Revision>,
    discovery: Option<Rc<Answer>>,
    /// The one that found the revision, if it is still open.
    session: Option<ProbeSession>,
}

impl<'a> Search<'a> {
    fn new(target: &'a ProbeTarget<'a>, identity: &'a ProbeIdentity) -> Self {
        Self {
            target,
            identity,
            pinned: target.server.revision,
            discovery: None,
            session: None,
        }
    }

    fn transport(&self) -> Transport {
        self.target.transport.get()
    }

    async fn connect(&self) -> Result<ProbeSession, OpenFailure> {
        self.target.connect(self.identity).await
    }

    async fn run(&mut self) -> Found {
        let mut session = self.connect().await?;
        let mut unanswered = None;
        if self.transport() != Transport::Sse && self.pinned.is_none_or(Revision::is_modern) {
            let answer = self.discover(&session).await;
            if let Some(found) = self.settled_by(&answer) {
                self.keep_or_close(session, found.is_ok()).await;
                return found;
            }
            match answer.no_reply {
                Some(NoReply::Broken(_)) => {
                    self.target
                        .dies_of_discovery
                        .set(self.transport() == Transport::Stdio || session.has_exited());
                    session = self.connect().await?;
                }
                Some(_) => unanswered = Some(answer.request.clone()),
                None => {}
            }
        }
        let mut found = self.find_legacy(&session).await;
        if let Some(request) = unanswered {
            let wait = if found.is_ok() {
                LATE_DISCOVERY_WAIT
            } else {
                DISCOVERY_SILENCE
            };
            if self.is_modern_but_slow(&session, request, wait).await {
                found = Ok(Revision::MODERN);
            }
        }
        let is_fit = found.is_ok() && session.was_opened_plainly();
        self.keep_or_close(session, is_fit).await;
        match found {
            Err(OpenFailure::Answered(refused)) => self.try_other_ways(refused).await,
            found => found,
        }
    }

    /// Only on stdio does a new session cost a start.
    async fn keep_or_close(&mut self, session: ProbeSession, is_fit: bool) {
        if is_fit && self.transport() == Transport::Stdio {
            self.session = Some(session);
        } else {
            session.close().await;
        }
    }

    async fn discover(&mut self, session: &ProbeSession) -> Rc<Answer> {
        let mut question = session.discovery().rough();
        if self.transport() == Transport::Stdio && self.pinned.is_none() {
            question = question.within(DISCOVERY_SILENCE);
        }
        self.discovery.insert(question.send().await).clone()
    }

    /// `None` where `initialize` should be tried next.
    fn settled_by(&self, discovery: &Rc<Answer>) -> Option<Found> {
        if is_modern(discovery) || (self.pinned.is_some() && admits_modern_checks(discovery)) {
            return Some(Ok(Revision::MODERN));
        }
        let is_final = self.pinned.is_some() || discovery.obstacle().is_some();
        is_final.then(|| Err(OpenFailure::Answered(discovery.clone())))
    }

    /// Waits once more for the answer to `server/discover`, since the server may only have been slow to start.
    async fn is_modern_but_slow(&mut self, session: &ProbeSession, request: Arc<Frame>, wait: Duration) -> bool {
        // This question is never sent. It only sets the terms of the wait.
        let late = session
            .question("ping", json!({}))
            .rough()
            .within(wait)
            .await_answer(request)
            .await;
        if late.reply.is_none() {
            return false;
        }
        is_modern(self.discovery.insert(late))
    }

    async fn find_legacy(&self, session: &ProbeSession) -> Found {
        let first = session
            .initialize(self.pinned.unwrap_or(Revision::NEWEST_LEGACY).as_str())
            .await;
        if self.pinned.is_none() {
            // Some servers refuse a version where they should offer another.
            let mut last = first.clone();
            for older in Revision::ALL
                .into_iter()
                .rev()
                .filter(|revision| *revision < Revision::NEWEST_LEGACY)
            {
                if last.error().is_none() || last.obstacle().is_some() {
                    break;
                }
                last = session.initialize(older.as_str()).await;
            }
        }
        let Some(agreed) = session.revision() else {
            return Err(OpenFailure::Answered(first));
        };
        session.confirm().await;
        if self.pinned.is_none_or(|pinned| pinned == agreed) {
            Ok(agreed)
        } else {
            Err(OpenFailure::Answered(first))
        }
    }

    /// What is left once `initialize` was `refused`.
    async fn try_other_ways(&self, refused: Rc<Answer>) -> Found {
        // Some older servers hang or fail for good once a first request was not `initialize`.
        if self.process_saw_discovery() && (refused.no_reply.is_some() || refused.status() == Some(500)) {
            return self.find_legacy_after_restart(refused).await;
        }
        if refused.error().is_some() && self.pinned.is_none() && self.lists_without_opening().await {
            self.target.is_modern_anyway.set(true);
            return Ok(Revision::MODERN);
        }
        if self.transport() == Transport::Http
            && matches!(refused.status(), Some(400 | 404 | 405))
            && let Some(found) = self.find_over_sse().await
        {
            return found;
        }
        Err(OpenFailure::Answered(refused))
    }

    /// Whether the process that got `initialize` had been sent `server/discover` before.
    fn process_saw_discovery(&self) -> bool {
        let Some(discovery) = &self.discovery else { return false };
        let was_replaced =
            self.transport() == Transport::Stdio && matches!(discovery.no_reply, Some(NoReply::Broken(_)));
        !was_replaced
    }

    async fn find_legacy_after_restart(&self, refused: Rc<Answer>) -> Found {
        if self.target.server.launch.is_none() {
            let broken = BrokenByDiscovery(OpenFailure::Answered(refused).to_string());
            return Err(OpenFailure::Down(McpError::setup(broken)));
        }
        self.target.restart().await;
        let session = self.connect().await?;
        let found = self.find_legacy(&session).await;
        session.close().await;
        self.target.dies_of_discovery.set(found.is_ok());
        found
    }

    async fn lists_without_opening(&self) -> bool {
        let Ok(session) = self.connect().await else {
            return false;
        };
        session.set_revision(Some(Revision::MODERN));
        let limit = self.target.server.limits.connect;
        let listed = session
            .question("tools/list", json!({}))
            .rough()
            .within(limit)
            .send()
            .await;
        session.close().await;
        listed.result().is_some_and(|result| result.get("resultType").is_some())
    }

    /// `None` if the address opens no event stream.
    async fn find_over_sse(&self) -> Option<Found> {
        self.target.transport.set(Transport::Sse);
        let found = Box::pin(Search::new(self.target, self.identity).run()).await;
        let opened_stream = |record: &Rc<ConnectionRecord>| {
            record
                .traffic
                .read(|log| log.exchanges.first().is_some_and(HttpExchange::is_stream))
        };
        if self.target.records.borrow().last().is_some_and(opened_stream) {
            return Some(found);
        }
        self.target.transport.set(Transport::Http);
        None
    }
}

fn is_modern(discovery: &Answer) -> bool {
    discovery
        .result()
        .is_some_and(|result| Discovery::of_result(result) == Discovery::Modern)
}
