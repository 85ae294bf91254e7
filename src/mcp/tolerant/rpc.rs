//! JSON-RPC over any transport: requests with time limits, and answers to the server's own.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc::{Receiver, UnboundedReceiver};
use tokio_util::task::AbortOnDropHandle;

use super::handler::ServerRequestHandler;
use super::http::HttpLink;
use super::inbox::{Inbox, Incoming, Queued};
use super::sse::SseLink;
use super::stdio;
use crate::mcp::error::{Lost, McpError, Timeout};
use crate::mcp::framing::jsonrpc::{self, Tap};
use crate::mcp::framing::stdio::Pipes;
use crate::mcp::limits::Limits;
use crate::mcp::session::SessionState;
use crate::mcp::target::Endpoint;
use crate::process::Watcher;
use crate::record::Transport;

/// How long closing waits for frames that are still queued.
const LONGEST_FLUSH: Duration = Duration::from_secs(2);

enum Link {
    Stdio(Pipes),
    Http(HttpLink),
    Sse(Box<SseLink>),
}

impl Link {
    async fn send_request(&self, inbox: &Inbox, id: u64, method: &str, params: Value) -> Result<(), McpError> {
        let Self::Stdio(pipes) = self else {
            return self.send(inbox, &jsonrpc::request(id, method, params), Some(id)).await;
        };
        let text = jsonrpc::request_text(id, method, &params);
        inbox.observe(true, &text);
        pipes.write(text + "\n").await;
        Ok(())
    }

    /// `awaited` is the id of a request whose reply someone waits for.
    async fn send(&self, inbox: &Inbox, frame: &Value, awaited: Option<u64>) -> Result<(), McpError> {
        let text = serde_json::to_string(frame).unwrap_or_default();
        inbox.observe(true, &text);
        match self {
            Self::Stdio(pipes) => {
                pipes.write(text + "\n").await;
                Ok(())
            }
            Self::Http(link) => Box::pin(link.send(frame, text, awaited)).await,
            Self::Sse(link) => Box::pin(link.send(text)).await,
        }
    }
}

/// Sends the frames that nobody waits for.
async fn send_queued(link: Arc<Link>, inbox: Arc<Inbox>, mut queue: Receiver<Queued>) {
    while let Some(queued) = queue.recv().await {
        let Queued::Frame(frame) = queued else { continue };
        if let Err(error) = link.send(&inbox, &frame, None).await {
            tracing::debug!(%error, "a message to the server was not delivered");
        }
    }
}

pub struct RpcChannel {
    link: Arc<Link>,
    pub inbox: Arc<Inbox>,
    next_id: AtomicU64,
    _sender: AbortOnDropHandle<()>,
}

impl RpcChannel {
    pub async fn open(
        endpoint: &Endpoint,
        legacy_sse: bool,
        session: SessionState,
        tap: Option<Tap>,
    ) -> Result<Self, McpError> {
        let (inbox, queue) = Inbox::new(session, tap);
        let link = Arc::new(match endpoint {
            Endpoint::Stdio(launch) => Link::Stdio(stdio::open(launch, &inbox)?),
            Endpoint::Http(remote) if legacy_sse => Link::Sse(Box::new(SseLink::open(remote, &inbox).await?)),
            Endpoint::Http(remote) => Link::Http(HttpLink::open(remote, &inbox)?),
        });
        let sender = tokio::spawn(send_queued(link.clone(), inbox.clone(), queue));
        Ok(Self {
            link,
            inbox,
            next_id: AtomicU64::new(1),
            _sender: AbortOnDropHandle::new(sender),
        })
    }

    pub fn session(&self) -> &SessionState {
        &self.inbox.session
    }

    pub fn transport(&self) -> Transport {
        match *self.link {
            Link::Stdio(_) => Transport::Stdio,
            Link::Http(_) => Transport::Http,
            Link::Sse(_) => Transport::Sse,
        }
    }

    pub fn is_modern_http(&self) -> bool {
        self.transport() == Transport::Http && self.session().is_modern()
    }

    /// Starts to take the messages that belong to no request, where those need a stream of their own.
    pub async fn listen(&self) {
        if let Link::Http(link) = &*self.link {
            link.listen().await;
        }
    }

    /// What a stdio server last wrote to stderr, ready to append to a message.
    pub fn stderr_tail(&self) -> String {
        self.watcher().map(Watcher::stderr_tail).unwrap_or_default()
    }

    pub fn watcher(&self) -> Option<&Watcher> {
        match &*self.link {
            Link::Stdio(pipes) => Some(pipes.process.watcher()),
            Link::Http(_) | Link::Sse(_) => None,
        }
    }

    fn next_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    pub async fn notify(&self, method: &str, params: Option<Value>) -> Result<(), McpError> {
        self.link
            .send(&self.inbox, &jsonrpc::notification(method, params), None)
            .await
    }

    /// `limits` is `None` for the opening requests, where the caller keeps the time.
    pub async fn request<H: ServerRequestHandler>(
        &self,
        method: &str,
        mut params: Value,
        limits: Option<Limits>,
        handler: &mut H,
    ) -> Result<Value, McpError> {
        let id = self.next_id();
        if H::LISTENS {
            ask_for_progress(&mut params, id);
        }
        let mut incoming = self.inbox.expect(id, H::LISTENS)?;
        // The protocol forbids cancelling the opening requests.
        let _pending = Pending {
            channel: self,
            id,
            is_cancellable: limits.is_some(),
        };
        let mut sending = pin!(self.link.send_request(&self.inbox, id, method, params));
        let mut is_sent = false;
        let clock = &self.inbox.clock;
        let mut timer = Timer::start(limits, clock.now());
        loop {
            tokio::select! {
                biased;
                message = incoming.recv() => match message {
                    Some(Incoming::Reply(reply, frame)) => {
                        handler.replied(frame);
                        return reply;
                    }
                    Some(Incoming::Notice(notice)) => handler.notice(notice),
                    Some(Incoming::Request { id, method, params }) => {
                        self.answer(handler, &id, &method, params).await;
                        timer.note_activity(clock.now());
                    }
                    None => return Err(Lost::Closed.into()),
                },
                outcome = &mut sending, if !is_sent => {
                    is_sent = true;
                    // A reply that came before the failure still counts.
                    if let Err(error) = outcome && self.inbox.forget(id) {
                        return Err(error);
                    }
                }
                () = clock.sleep_until(timer.deadline()), if limits.is_some() => {
                    timer.note_activity(self.inbox.last_progress(id).unwrap_or_default());
                    timer.check(clock.now(), || self.stderr_tail())?;
                }
            }
        }
    }

    /// The time that we take is not held against the server, in this request or any other.
    async fn answer(&self, handler: &mut impl ServerRequestHandler, id: &Value, method: &str, params: Value) {
        let _pause = self.inbox.clock.pause();
        self.inbox
            .queue(jsonrpc::reply(id, handler.answer(method, params).await));
    }

    /// Sends a request whose reply does not matter.
    pub fn request_unawaited(&self, method: &str, params: Value) {
        self.inbox.queue(jsonrpc::request(self.next_id(), method, params));
    }

    pub fn subscribe(&self) -> Result<Subscription<'_>, McpError> {
        let id = self.next_id();
        let incoming = self.inbox.expect(id, true)?;
        Ok(Subscription {
            incoming,
            pending: Pending {
                channel: self,
                id,
                is_cancellable: false,
            },
        })
    }

    pub async fn close(&self) {
        // A cancellation that was just queued should go out first.
        let _ = tokio::time::timeout(LONGEST_FLUSH, self.inbox.flushed()).await;
        match &*self.link {
            Link::Stdio(pipes) => {
                pipes.close_input();
                pipes.process.stop().await;
            }
            Link::Http(link) => link.close().await,
            Link::Sse(link) => link.close(),
        }
    }
}

/// A `_meta` that is malformed on purpose is left as it is.
fn ask_for_progress(params: &mut Value, token: u64) {
    if params.get("_meta").is_none_or(Value::is_object) {
        params["_meta"]["progressToken"] = token.into();
    }
}

/// Takes the server's notices and questions during work that spans several requests.
pub struct Subscription<'a> {
    incoming: UnboundedReceiver<Incoming>,
    pending: Pending<'a>,
}

impl Subscription<'_> {
    /// Has the progress of the request with these `params` reported here.
    pub fn ask_for_progress(&self, params: &mut Value) {
        ask_for_progress(params, self.pending.id);
    }

    pub async fn serve_during<T>(
        mut self,
        handler: &mut impl ServerRequestHandler,
        work: impl Future<Output = T>,
    ) -> T {
        let channel = self.pending.channel;
        let mut work = pin!(work);
        loop {
            tokio::select! {
                biased;
                Some(message) = self.incoming.recv() => match message {
                    Incoming::Notice(notice) => handler.notice(notice),
                    Incoming::Request { id, method, params } => channel.answer(handler, &id, &method, params).await,
                    // The connection is gone, which the work's own request hears too.
                    Incoming::Reply(..) => {}
                },
                done = &mut work => {
                    // Over HTTP it is the work that reads the stream, so notices may have come with its reply.
                    while let Ok(Incoming::Notice(notice)) = self.incoming.try_recv() {
                        handler.notice(notice);
                    }
                    return done;
                }
            }
        }
    }
}

/// Cancels a request that is given up before its reply came, however that happens.
struct Pending<'a> {
    channel: &'a RpcChannel,
    id: u64,
    is_cancellable: bool,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        let was_due = self.channel.inbox.forget(self.id);
        // On modern HTTP, closing a request's stream is what cancels it.
        if was_due && self.is_cancellable && !self.channel.is_modern_http() {
            let params = json!({"requestId": self.id, "reason": "the client stopped waiting"});
            self.channel
                .inbox
                .queue(jsonrpc::notification("notifications/cancelled", Some(params)));
        }
    }
}

/// The limits of one request. All times are readings of the server's clock.
struct Timer {
    idle_limit: Duration,
    total_limit: Duration,
    started: Duration,
    last_activity: Duration,
}

impl Timer {
    fn start(limits: Option<Limits>, now: Duration) -> Self {
        Self {
            idle_limit: limits.map_or(Duration::MAX, |limits| limits.idle),
            total_limit: limits.map_or(Duration::MAX, |limits| limits.total),
            started: now,
            last_activity: now,
        }
    }

    fn note_activity(&mut self, at: Duration) {
        self.last_activity = self.last_activity.max(at);
    }

    fn deadline(&self) -> Duration {
        let idle_deadline = self.last_activity.saturating_add(self.idle_limit);
        idle_deadline.min(self.started.saturating_add(self.total_limit))
    }

    fn check(&self, now: Duration, stderr_tail: impl FnOnce() -> String) -> Result<(), Timeout> {
        if now.saturating_sub(self.last_activity) >= self.idle_limit {
            Err(Timeout::Idle {
                limit: self.idle_limit,
                stderr_tail: stderr_tail(),
            })
        } else if now.saturating_sub(self.started) >= self.total_limit {
            Err(Timeout::Total {
                limit: self.total_limit,
                stderr_tail: stderr_tail(),
            })
        } else {
            Ok(())
        }
    }
}
