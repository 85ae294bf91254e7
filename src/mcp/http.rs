//! The Streamable HTTP transport.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::auth::Origin;
use super::inbox::Inbox;
use super::resume::Position;
use super::sse::Events;
use super::{MAX_FRAME_BYTES, McpError, Remote, resume, sse};
use crate::record::Revision;
use crate::util::{net, secrets, text};

pub const SESSION_HEADER: &str = "mcp-session-id";
pub const VERSION_HEADER: &str = "mcp-protocol-version";
/// How often one request is sent again with a token that another job or process got.
const MAX_SHARED_TOKENS: usize = 3;
/// How long a courtesy may take: ending a session, or letting a finished stream close.
const BRIEFLY: Duration = Duration::from_secs(1);

/// Makes HTTP requests to one server with its credentials.
pub struct Caller {
    client: reqwest::Client,
    pub remote: Remote,
}

impl Caller {
    pub fn new(remote: &Remote) -> Result<Self, McpError> {
        Ok(Self { client: net::client_for(&remote.url).map_err(McpError::Unreachable)?, remote: remote.clone() })
    }

    pub async fn call(
        &self,
        method: Method,
        url: &Url,
        mut headers: HeaderMap,
        body: Option<String>,
    ) -> Result<Response, McpError> {
        let accept = if body.is_some() { "application/json, text/event-stream" } else { "text/event-stream" };
        headers.insert(ACCEPT, HeaderValue::from_static(accept));
        if body.is_some() {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        headers.extend(self.remote.headers.clone());
        let body = body.map(bytes::Bytes::from);
        let Some(auth) = &self.remote.auth else {
            return self.send(method, url, headers, body).await;
        };
        let mut token = auth.token(&self.remote.url).await?;
        // A request that was refused for its token never ran, so it may go again: once for each kind of refusal.
        let mut cures =
            if method == Method::DELETE { Vec::new() } else { vec![StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN] };
        let mut shared_tokens = 0;
        loop {
            if let Some(token) = &token
                && let Ok(mut bearer) = HeaderValue::from_str(&format!("Bearer {token}"))
            {
                bearer.set_sensitive(true);
                headers.insert(AUTHORIZATION, bearer);
            }
            let response = self.send(method.clone(), url, headers.clone(), body.clone()).await?;
            let status = response.status();
            if !cures.contains(&status) {
                return Ok(response);
            }
            let challenge = net::header(&response, "www-authenticate");
            let is_forbidden = status == StatusCode::FORBIDDEN;
            let Some(renewed) = auth.renew(&self.remote.url, token.as_deref(), challenge, is_forbidden).await? else {
                return Ok(response);
            };
            // Someone else's token may itself be out of date by now, so it does not use up our one renewal.
            if renewed.origin == Origin::Shared && shared_tokens < MAX_SHARED_TOKENS {
                shared_tokens += 1;
            } else {
                cures.retain(|cured| *cured != status);
            }
            token = Some(renewed.value);
        }
    }

    async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Option<bytes::Bytes>,
    ) -> Result<Response, McpError> {
        let mut request = self.client.request(method, url.clone()).headers(headers);
        if let Some(body) = body {
            request = request.body(body);
        }
        match request.send().await {
            Ok(response) => Ok(response),
            Err(error) if error.is_connect() => {
                Err(McpError::Unreachable(net::describe_connect_failure(url, &error).await))
            }
            Err(error) => Err(lost(&text::causes(&error.without_url()))),
        }
    }
}

pub fn lost(cause: &str) -> McpError {
    McpError::Lost(format!("the connection to the server broke: {cause}"))
}

/// A response whose status is not a success.
pub struct Refusal {
    status: StatusCode,
    advice: String,
    body: String,
}

impl Refusal {
    pub async fn read(response: Response) -> Self {
        let status = response.status();
        let mut advice = String::new();
        if let Some(challenge) = net::header(&response, "www-authenticate") {
            advice += &format!(" (WWW-Authenticate: {})", text::excerpt(challenge, 300));
            if challenge.contains("insufficient_scope") {
                advice += "; `mcp-t login SERVER --scope SCOPE` asks for more";
            }
        }
        if let Some(target) = net::header(&response, "location").filter(|_| status.is_redirection()) {
            let target = text::excerpt(target, 300);
            advice += &format!(
                ", a redirect to {target}; only 307 and 308 within one origin are followed, so use that address as `url` if you trust it"
            );
        }
        let body =
            timeout(BRIEFLY, net::read_body(response, 1 << 20)).await.ok().and_then(Result::ok).unwrap_or_default();
        Self { status, advice, body: String::from_utf8_lossy(&body).into_owned() }
    }

    /// Modern servers send ordinary JSON-RPC errors with a 4xx status.
    fn is_rpc_error(&self) -> bool {
        let error = || {
            serde_json::from_str::<Value>(&self.body)
                .is_ok_and(|body| body["error"]["code"].is_i64() && body["jsonrpc"] == "2.0")
        };
        matches!(self.status.as_u16(), 400 | 404) && error()
    }

    pub fn into_error(self) -> McpError {
        let reason = self.status.canonical_reason().unwrap_or_default();
        let body = text::excerpt(&self.body, 300);
        let detail = format!(" {reason}{}{}{body}", self.advice, if body.is_empty() { "" } else { ": " });
        McpError::Http { status: self.status.as_u16(), detail }
    }
}

pub struct HttpLink {
    shared: Arc<Shared>,
    listener: Mutex<Option<AbortOnDropHandle<()>>>,
}

struct Shared {
    caller: Caller,
    inbox: Arc<Inbox>,
    session: Mutex<HttpSession>,
}

#[derive(Clone, Default)]
struct HttpSession {
    id: Option<HeaderValue>,
    revision: Option<Revision>,
}

impl HttpLink {
    pub fn open(remote: &Remote, inbox: &Arc<Inbox>) -> Result<Self, McpError> {
        let shared = Shared { caller: Caller::new(remote)?, inbox: inbox.clone(), session: Mutex::default() };
        Ok(Self { shared: Arc::new(shared), listener: Mutex::default() })
    }

    /// Names the revision in every later request. `None` starts afresh, with no session.
    pub fn speak(&self, revision: Option<Revision>) {
        let mut session = self.shared.session();
        *session = HttpSession { id: revision.and(session.id.take()), revision };
    }

    /// Posts a frame. For a request (`id`), also reads the response until the reply is in the inbox.
    pub async fn send(&self, frame: String, id: Option<u64>, headers: HeaderMap) -> Result<(), McpError> {
        let Shared { inbox, .. } = &*self.shared;
        let session = self.shared.session().clone();
        let response = self.shared.call(Method::POST, headers, Some(frame)).await?;
        if response.status() == StatusCode::NOT_FOUND && session.id.is_some() {
            return Err(McpError::SessionExpired);
        }
        if !response.status().is_success() {
            let refusal = Refusal::read(response).await;
            // In a legacy session such an error is about the session, not about the request.
            if refusal.is_rpc_error() && id.is_some() && session.revision.is_none_or(Revision::is_modern) {
                inbox.deliver(&refusal.body, id);
            }
            return if id.is_some_and(|id| !inbox.is_waiting(id)) { Ok(()) } else { Err(refusal.into_error()) };
        }
        if let (None, Some(id)) = (session.revision, response.headers().get(SESSION_HEADER)) {
            self.shared.session().id = Some(id.clone());
        }
        let Some(id) = id.filter(|_| response.status() != StatusCode::ACCEPTED) else {
            return Ok(());
        };
        if sse::is_event_stream(&response) {
            return self.shared.read_until_reply(response, id).await;
        }
        let body = net::read_body(response, MAX_FRAME_BYTES).await.map_err(|cause| lost(&cause))?;
        let body = String::from_utf8_lossy(&body);
        inbox.deliver(body.trim(), Some(id));
        if inbox.is_waiting(id) {
            let url = secrets::redact(self.shared.caller.remote.url.as_str());
            return Err(McpError::Protocol(format!(
                "{url} answered with something that is not the request's reply: `{}`",
                text::excerpt(&body, 200)
            )));
        }
        Ok(())
    }

    /// Opens the stream on which a legacy server sends what belongs to no request.
    pub async fn listen(&self) {
        let (opened, is_open) = oneshot::channel();
        let task = AbortOnDropHandle::new(tokio::spawn(self.shared.clone().listen(opened)));
        *self.listener.lock().unwrap_or_else(PoisonError::into_inner) = Some(task);
        // Some servers hold back the headers until they have an event.
        let _ = timeout(BRIEFLY / 4, is_open).await;
    }

    pub async fn close(&self) {
        self.listener.lock().unwrap_or_else(PoisonError::into_inner).take();
        if self.shared.session().id.is_some() {
            let _ = timeout(BRIEFLY, self.shared.call(Method::DELETE, HeaderMap::new(), None)).await;
        }
    }
}

impl Shared {
    fn session(&self) -> MutexGuard<'_, HttpSession> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn call(&self, method: Method, mut headers: HeaderMap, body: Option<String>) -> Result<Response, McpError> {
        let HttpSession { id, revision } = self.session().clone();
        if let Some(id) = id {
            headers.insert(SESSION_HEADER, id);
        }
        if let Some(revision) = revision {
            headers.insert(VERSION_HEADER, HeaderValue::from_static(revision.as_str()));
        }
        self.caller.call(method, &self.caller.remote.url, headers, body).await
    }

    /// Delivers the next event; `false` once the stream has ended.
    async fn deliver_next(&self, events: &mut Events, position: &mut Position, request: u64) -> Result<bool, McpError> {
        let Some(event) = events.next().await? else {
            return Ok(false);
        };
        position.advance(&event);
        if let Some(data) = sse::message(&event) {
            self.inbox.deliver(data, Some(request));
        }
        Ok(true)
    }

    async fn reopen(&self, position: &Position) -> Result<Events, McpError> {
        let response = self.call(Method::GET, position.headers(), None).await?;
        if !response.status().is_success() || !sse::is_event_stream(&response) {
            return Err(Refusal::read(response).await.into_error());
        }
        Ok(Events::new(response))
    }

    /// A stream that ends early is resumed where the server allows, until the request times out. The request is never sent again.
    async fn read_until_reply(&self, response: Response, id: u64) -> Result<(), McpError> {
        let (mut events, mut position) = (Events::new(response), Position::default());
        while self.inbox.is_waiting(id) {
            let cause = match self.deliver_next(&mut events, &mut position, id).await {
                Ok(true) => continue,
                Ok(false) => "the server ended its stream without a reply".to_owned(),
                Err(McpError::Lost(cause)) => cause,
                Err(other) => return Err(other),
            };
            let is_modern = self.session().revision.is_some_and(Revision::is_modern);
            if !position.can_resume() || is_modern {
                return Err(McpError::Lost(cause));
            }
            sleep(position.delay()).await;
            events = self
                .reopen(&position)
                .await
                .map_err(|error| McpError::Lost(format!("{cause}, and it could not be resumed: {error}")))?;
        }
        // Reading to the end lets the next request reuse the connection.
        tokio::spawn(timeout(BRIEFLY, async move { while let Ok(Some(_)) = events.next().await {} }));
        Ok(())
    }

    /// Drops `opened` once the first GET has been answered.
    async fn listen(self: Arc<Self>, opened: oneshot::Sender<()>) {
        let shared = &*self;
        let mut opened = Some(opened);
        let get = |headers| {
            let opened = opened.take();
            async move {
                let response = shared.call(Method::GET, headers, None).await;
                drop(opened);
                response
            }
        };
        resume::listen(get, |message| shared.inbox.deliver(message, None)).await;
    }
}
