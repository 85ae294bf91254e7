//! JSON-RPC over any transport: requests with time limits, and answers to the server's own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::http::HttpLink;
use super::inbox::{Inbox, Incoming, Notice, Queued, Tap, reply_frame};
use super::sse::SseLink;
use super::stdio::StdioLink;
use super::{Endpoint, Limits, McpError, RpcError, Target};
use crate::record::Revision;
use crate::util::text;

/// A server that answers this fast is polled for, since waking from sleep would add a large part of that again.
/// A slower one has better use for the core: Node compiles and collects garbage on it.
const QUICK: Duration = Duration::from_micros(40);
static HAS_SPARE_CORE: std::sync::LazyLock<bool> =
    std::sync::LazyLock::new(|| std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1));

/// Whoever made a call: hears what the server reports meanwhile, and answers what it asks.
pub trait ServerRequestHandler {
    /// Whether messages that name no request should come here.
    const LISTENS: bool = true;

    fn notice(&mut self, notice: Notice);

    fn answer(&mut self, method: &str, params: Value) -> impl Future<Output = Result<Value, RpcError>>;
}

pub struct NoRequestHandler;

impl ServerRequestHandler for NoRequestHandler {
    const LISTENS: bool = false;

    fn notice(&mut self, _: Notice) {}

    async fn answer(&mut self, method: &str, _: Value) -> Result<Value, RpcError> {
        Err(RpcError::not_served(method))
    }
}

pub struct Request<'a> {
    pub method: &'a str,
    pub params: Value,
    pub headers: HeaderMap,
    /// `None` where the caller keeps the time.
    pub limits: Option<Limits>,
}

impl<'a> Request<'a> {
    pub fn untimed(method: &'a str, params: Value) -> Self {
        Self { method, params, headers: HeaderMap::new(), limits: None }
    }
}

enum Link {
    Stdio(StdioLink),
    Http(HttpLink),
    Sse(Box<SseLink>),
}

impl Link {
    async fn send(&self, inbox: &Inbox, frame: &Value, id: Option<u64>, headers: HeaderMap) -> Result<(), McpError> {
        let frame = serde_json::to_string(frame).unwrap_or_default();
        inbox.observe(true, &frame);
        match self {
            Self::Stdio(link) => {
                link.send(frame).await;
                Ok(())
            }
            Self::Http(link) => Box::pin(link.send(frame, id, headers)).await,
            Self::Sse(link) => Box::pin(link.send(frame)).await,
        }
    }
}

pub struct Wire {
    link: Arc<Link>,
    pub inbox: Arc<Inbox>,
    next_id: AtomicU64,
    /// On modern HTTP, closing a request's stream is what cancels it.
    cancels_by_closing: AtomicBool,
    /// Whether the last reply came within `QUICK`.
    is_quick: AtomicBool,
    _courier: AbortOnDropHandle<()>,
}

impl Wire {
    pub async fn open(target: &Target, legacy_sse: bool, tap: Option<Tap>) -> Result<Self, McpError> {
        let (inbox, mut queued) = Inbox::new(target.roots.clone(), tap);
        let link = Arc::new(match &target.endpoint {
            Endpoint::Stdio(launch) => Link::Stdio(StdioLink::open(launch, &inbox)?),
            Endpoint::Http(remote) if legacy_sse => Link::Sse(Box::new(SseLink::open(remote, &inbox).await?)),
            Endpoint::Http(remote) => Link::Http(HttpLink::open(remote, &inbox)?),
        });
        let courier = tokio::spawn({
            let (link, inbox) = (link.clone(), inbox.clone());
            async move {
                while let Some(queued) = queued.recv().await {
                    let Queued::Frame(frame, headers) = queued else { continue };
                    if let Err(error) = link.send(&inbox, &frame, None, headers).await {
                        tracing::debug!(%error, "a message to the server was not delivered");
                    }
                }
            }
        });
        let _courier = AbortOnDropHandle::new(courier);
        Ok(Self {
            link,
            inbox,
            next_id: AtomicU64::new(1),
            cancels_by_closing: AtomicBool::new(false),
            is_quick: AtomicBool::new(false),
            _courier,
        })
    }

    pub fn transport(&self) -> &'static str {
        match *self.link {
            Link::Stdio(_) => "stdio",
            Link::Http(_) => "http",
            Link::Sse(_) => "sse",
        }
    }

    pub fn is_streamable_http(&self) -> bool {
        matches!(*self.link, Link::Http(_))
    }

    pub fn speak(&self, revision: Option<Revision>) {
        if let Link::Http(link) = &*self.link {
            link.speak(revision);
            self.cancels_by_closing.store(revision.is_some_and(Revision::is_modern), Ordering::Relaxed);
        }
    }

    pub async fn listen(&self) {
        if let Link::Http(link) = &*self.link {
            link.listen().await;
        }
    }

    /// What a stdio server last wrote to stderr, ready to append to a message.
    pub fn stderr_tail(&self) -> String {
        self.watcher().map(crate::process::Watcher::stderr_tail).unwrap_or_default()
    }

    pub fn watcher(&self) -> Option<&crate::process::Watcher> {
        if let Link::Stdio(link) = &*self.link { Some(link.watcher()) } else { None }
    }

    pub async fn notify(&self, method: &str, params: Option<Value>) -> Result<(), McpError> {
        let mut frame = json!({"jsonrpc": "2.0", "method": method});
        if let Some(params) = params {
            frame["params"] = params;
        }
        self.link.send(&self.inbox, &frame, None, HeaderMap::new()).await
    }

    pub async fn request<H: ServerRequestHandler>(
        &self,
        request: Request<'_>,
        host: &mut H,
    ) -> Result<Value, McpError> {
        let Request { method, mut params, headers, limits } = request;
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        if H::LISTENS && params.get("_meta").is_none_or(Value::is_object) {
            params["_meta"]["progressToken"] = id.into();
        }
        let mut incoming = self.inbox.expect(id, H::LISTENS)?;
        // The opening requests are untimed, and the protocol forbids cancelling them.
        let _pending = Pending { wire: self, id, cancellable: limits.is_some() };
        let mut frame = json!({"jsonrpc": "2.0", "id": id, "method": method});
        frame["params"] = params;
        let mut sending = std::pin::pin!(self.link.send(&self.inbox, &frame, Some(id), headers));
        let mut sent = false;
        let clock = &self.inbox.clock;
        let mut timer = limits.map(|limits| Timer::start(limits, clock.now()));
        let started = Instant::now();
        let mut stays_awake = self.is_quick.load(Ordering::Relaxed) && *HAS_SPARE_CORE;
        let mut vigil = std::pin::pin!(async {
            while started.elapsed() < QUICK {
                tokio::task::yield_now().await;
            }
        });
        loop {
            tokio::select! {
                biased;
                message = incoming.recv() => match message {
                    Some(Incoming::Reply(reply)) => {
                        self.is_quick.store(started.elapsed() < QUICK, Ordering::Relaxed);
                        return reply;
                    }
                    Some(Incoming::Notice(notice)) => host.notice(notice),
                    Some(Incoming::Ask { id, method, params }) => {
                        self.answer(host, &id, &method, params).await;
                        if let Some(timer) = &mut timer {
                            timer.last_sign = clock.now();
                        }
                    }
                    None => return Err(McpError::Lost("the connection was closed".to_owned())),
                },
                outcome = &mut sending, if !sent => {
                    sent = true;
                    if let Err(error) = outcome && self.inbox.forget(id) {
                        return Err(error);
                    }
                }
                () = &mut vigil, if stays_awake => stays_awake = false,
                () = clock.sleep_until(timer.as_ref().map_or(Duration::MAX, Timer::deadline)), if timer.is_some() && !stays_awake => {
                    if let Some(timer) = &mut timer
                        && let Some(limit) = timer.limit_hit(clock.now(), self.inbox.last_progress(id))
                    {
                        return Err(McpError::Timeout(limit + &self.stderr_tail()));
                    }
                }
            }
        }
    }

    /// The time that we take is not held against the server, in this request or any other.
    async fn answer(&self, host: &mut impl ServerRequestHandler, id: &Value, method: &str, params: Value) {
        let _pause = self.inbox.clock.pause();
        self.inbox.queue(reply_frame(id, host.answer(method, params).await));
    }

    /// Sends a request whose reply does not matter.
    pub fn request_unawaited(&self, method: &str, params: Value, headers: HeaderMap) {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        self.inbox.queue_with(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}), headers);
    }

    pub fn listener(&self) -> Result<Listener<'_>, McpError> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let incoming = self.inbox.expect(id, true)?;
        Ok(Listener { incoming, pending: Pending { wire: self, id, cancellable: false } })
    }

    pub async fn close(&self) {
        // A cancellation that was just queued should go out first.
        let _ = tokio::time::timeout(Duration::from_millis(200), self.inbox.flushed()).await;
        match &*self.link {
            Link::Stdio(link) => link.close().await,
            Link::Http(link) => link.close().await,
            Link::Sse(link) => link.close(),
        }
    }
}

/// Takes the server's notices and questions during work that spans several requests.
pub struct Listener<'a> {
    incoming: UnboundedReceiver<Incoming>,
    pending: Pending<'a>,
}

impl Listener<'_> {
    pub fn progress_token(&self) -> u64 {
        self.pending.id
    }

    pub async fn serve_during<T>(mut self, host: &mut impl ServerRequestHandler, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                Some(message) = self.incoming.recv() => match message {
                    Incoming::Notice(notice) => host.notice(notice),
                    Incoming::Ask { id, method, params } => self.pending.wire.answer(host, &id, &method, params).await,
                    // The connection is gone, which the work's own request hears too.
                    Incoming::Reply(_) => {}
                },
                done = &mut work => {
                    // Over HTTP it is the work that reads the stream, so notices may have come with its reply.
                    while let Ok(Incoming::Notice(notice)) = self.incoming.try_recv() {
                        host.notice(notice);
                    }
                    return done;
                }
            }
        }
    }
}

/// Cancels a request that is given up before its reply came, however that happens.
struct Pending<'a> {
    wire: &'a Wire,
    id: u64,
    cancellable: bool,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        let Self { wire, id, cancellable } = *self;
        if wire.inbox.forget(id) && cancellable && !wire.cancels_by_closing.load(Ordering::Relaxed) {
            let params = json!({"requestId": id, "reason": "the client stopped waiting"});
            wire.inbox.queue(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}));
        }
    }
}

/// The limits of one request. All times are readings of the server's clock.
struct Timer {
    limits: Limits,
    started: Duration,
    last_sign: Duration,
}

impl Timer {
    fn start(limits: Limits, now: Duration) -> Self {
        Self { limits, started: now, last_sign: now }
    }

    fn deadline(&self) -> Duration {
        self.last_sign.saturating_add(self.limits.idle).min(self.started.saturating_add(self.limits.total))
    }

    fn limit_hit(&mut self, now: Duration, last_progress: Option<Duration>) -> Option<String> {
        self.last_sign = self.last_sign.max(last_progress.unwrap_or_default());
        if now.saturating_sub(self.last_sign) >= self.limits.idle {
            let limit = text::duration(self.limits.idle);
            Some(format!("it timed out with no reply or progress for {limit} (`tool_timeout`)"))
        } else if now.saturating_sub(self.started) >= self.limits.total {
            Some(timed_out_in_total(self.limits.total))
        } else {
            None
        }
    }
}

pub fn timed_out_in_total(limit: Duration) -> String {
    format!("it timed out, still unfinished after {} (`tool_max_timeout`)", text::duration(limit))
}
