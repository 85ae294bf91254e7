//! JSON-RPC over any transport: requests with time limits, and answers to the server's own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::http::HttpLink;
use super::inbox::{Inbox, Incoming, Notice, Queued, Tap, reply_frame};
use super::sse::SseLink;
use super::stdio::StdioLink;
use super::{Endpoint, Limits, McpError, Revision, RpcError, Target};
use crate::text;

/// A server that answers this fast is polled for, since waking from sleep would add a large part of that again.
/// A slower one has better use for the core: Node compiles and collects garbage on it.
const QUICK: Duration = Duration::from_micros(40);
static HAS_SPARE_CORE: std::sync::LazyLock<bool> =
    std::sync::LazyLock::new(|| std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1));

/// Whoever made a call: hears what the server reports meanwhile, and answers what it asks.
pub trait Host {
    /// Whether messages that name no request should come here.
    const LISTENS: bool = true;

    fn notice(&mut self, notice: Notice);

    fn answer(&mut self, method: &str, params: Value) -> impl Future<Output = Result<Value, RpcError>>;
}

pub struct NoHost;

impl Host for NoHost {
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
                    let Queued::Frame(frame) = queued else { continue };
                    if let Err(error) = link.send(&inbox, &frame, None, HeaderMap::new()).await {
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
    pub fn last_words(&self) -> String {
        self.watcher().map(super::Watcher::last_words).unwrap_or_default()
    }

    pub fn watcher(&self) -> Option<&super::Watcher> {
        if let Link::Stdio(link) = &*self.link { Some(link.watcher()) } else { None }
    }

    pub async fn notify(&self, method: &str, params: Option<Value>) -> Result<(), McpError> {
        let mut frame = json!({"jsonrpc": "2.0", "method": method});
        if let Some(params) = params {
            frame["params"] = params;
        }
        self.link.send(&self.inbox, &frame, None, HeaderMap::new()).await
    }

    pub async fn request<H: Host>(&self, request: Request<'_>, host: &mut H) -> Result<Value, McpError> {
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
        let (mut clock, started) = (limits.map(Clock::start), Instant::now());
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
                        let asked = Instant::now();
                        self.inbox.queue(reply_frame(&id, host.answer(&method, params).await));
                        clock.iter_mut().for_each(|clock| clock.excuse(asked.elapsed()));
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
                () = sleep_until(clock.as_ref().map_or_else(Instant::now, Clock::deadline)), if clock.is_some() && !stays_awake => {
                    if let Some(limit) = clock.as_mut().and_then(|clock| clock.limit_hit(self.inbox.last_progress(id))) {
                        return Err(McpError::Timeout(limit + &self.last_words()));
                    }
                }
            }
        }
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

struct Clock {
    limits: Limits,
    started: Instant,
    last_sign: Instant,
}

impl Clock {
    fn start(limits: Limits) -> Self {
        let now = Instant::now();
        Self { limits, started: now, last_sign: now }
    }

    fn deadline(&self) -> Instant {
        (self.last_sign + self.limits.idle).min(self.started + self.limits.total)
    }

    /// The time that we took to answer the server is not held against it.
    fn excuse(&mut self, time: Duration) {
        self.started += time;
        self.last_sign = Instant::now();
    }

    fn limit_hit(&mut self, last_progress: Option<Instant>) -> Option<String> {
        self.last_sign = self.last_sign.max(last_progress.unwrap_or(self.last_sign));
        if self.last_sign.elapsed() >= self.limits.idle {
            Some(format!(
                "it timed out with no reply or progress for {} (`tool_timeout`)",
                text::duration(self.limits.idle)
            ))
        } else if self.started.elapsed() >= self.limits.total {
            Some(format!(
                "it timed out, still unfinished after {} (`tool_max_timeout`)",
                text::duration(self.limits.total)
            ))
        } else {
            None
        }
    }
}
