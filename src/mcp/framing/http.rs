//! HTTP requests to one server, with its credentials.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use serde_json::Value;
use tokio::time::timeout;
use url::Url;

use crate::mcp::auth::{Auth, TokenOrigin};
use crate::mcp::error::{self, HttpDetail, McpError, Unreachable};
use crate::mcp::limits::MAX_FRAME_BYTES;
use crate::mcp::session::SessionState;
use crate::mcp::target::Remote;
use crate::util::{net, text};

/// How often one request is sent again with a token that another job or process got.
const MAX_SHARED_TOKENS: usize = 3;
/// How long a courtesy may take: ending a session, or letting a finished stream close.
pub const BRIEFLY: Duration = Duration::from_secs(1);
/// The most that is read of a body that holds no result.
pub const MAX_OTHER_BODY_BYTES: usize = 1 << 20;
const MAX_QUOTED_CHARS: usize = 300;

pub struct HttpCaller {
    client: reqwest::Client,
    pub remote: Remote,
}

#[derive(Clone)]
struct Outgoing<'a> {
    method: Method,
    url: &'a Url,
    headers: HeaderMap,
    body: Option<Bytes>,
}

impl HttpCaller {
    pub fn new(remote: &Remote) -> Result<Self, McpError> {
        let client = net::client_for(&remote.url).map_err(McpError::setup)?;
        Ok(Self {
            client,
            remote: remote.clone(),
        })
    }

    /// The headers of the server's file are laid over `headers`.
    pub async fn call(
        &self,
        method: Method,
        url: &Url,
        mut headers: HeaderMap,
        body: Option<String>,
    ) -> Result<Response, McpError> {
        if body.is_some() {
            headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        } else {
            headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        }
        headers.extend(self.remote.headers.clone());
        let request = Outgoing {
            method,
            url,
            headers,
            body: body.map(Bytes::from),
        };
        match &self.remote.auth {
            Some(auth) => self.send_with_token(request, auth).await,
            None => self.send(request).await,
        }
    }

    pub async fn post(&self, headers: HeaderMap, frame: String) -> Result<Response, McpError> {
        self.call(Method::POST, &self.remote.url, headers, Some(frame)).await
    }

    /// Asks for an event stream of the session.
    pub async fn get(&self, session: &SessionState, mut headers: HeaderMap) -> Result<Response, McpError> {
        headers.extend(session.session_headers());
        self.call(Method::GET, &self.remote.url, headers, None).await
    }

    /// Tells the server that the session is over, if it has an id.
    pub async fn end_session(&self, session: &SessionState) {
        if session.id().is_some() {
            let _ = timeout(
                BRIEFLY,
                self.call(Method::DELETE, &self.remote.url, session.session_headers(), None),
            )
            .await;
        }
    }

    /// A request that was refused for its token never ran, so it may go again: once for each kind of refusal.
    async fn send_with_token(&self, mut request: Outgoing<'_>, auth: &Auth) -> Result<Response, McpError> {
        let mut token = auth.token(&self.remote.url).await?;
        let mut curable = match request.method {
            Method::DELETE => Vec::new(),
            _ => vec![StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN],
        };
        let mut shared_tokens = 0;
        loop {
            if let Some(token) = &token
                && let Ok(mut bearer) = HeaderValue::from_str(&format!("Bearer {token}"))
            {
                bearer.set_sensitive(true);
                request.headers.insert(AUTHORIZATION, bearer);
            }
            let response = self.send(request.clone()).await?;
            let status = response.status();
            if !curable.contains(&status) {
                return Ok(response);
            }
            let challenge = net::header(&response, "www-authenticate");
            let is_forbidden = status == StatusCode::FORBIDDEN;
            let Some(renewed) = auth
                .renew(&self.remote.url, token.as_deref(), challenge, is_forbidden)
                .await?
            else {
                return Ok(response);
            };
            // Someone else's token may itself be out of date by now, so it does not use up our one renewal.
            if renewed.origin == TokenOrigin::Shared && shared_tokens < MAX_SHARED_TOKENS {
                shared_tokens += 1;
            } else {
                curable.retain(|other| *other != status);
            }
            token = Some(renewed.value);
        }
    }

    async fn send(&self, request: Outgoing<'_>) -> Result<Response, McpError> {
        let mut builder = self
            .client
            .request(request.method, request.url.clone())
            .headers(request.headers);
        if let Some(body) = request.body {
            builder = builder.body(body);
        }
        match builder.send().await {
            Ok(response) => Ok(response),
            Err(error) if error.is_connect() => Err(connect_failure(request.url, &error).await.into()),
            Err(error) => Err(McpError::broken(error.without_url())),
        }
    }
}

async fn connect_failure(url: &Url, error: &reqwest::Error) -> Unreachable {
    Unreachable::Connect {
        cause: error::cause(net::describe_connect_failure(url, error).await),
        // reqwest does not expose the error of rustls, only its words.
        is_bad_certificate: text::causes(error).contains("invalid peer certificate"),
    }
}

/// Reads a body that should hold a message.
pub async fn read_message(response: Response) -> Result<String, McpError> {
    let body = net::read_body(response, MAX_FRAME_BYTES)
        .await
        .map_err(McpError::broken)?;
    Ok(text::from_bytes(body))
}

/// A response that does not grant what was asked.
pub struct HttpRefusal {
    status: StatusCode,
    detail: HttpDetail,
    pub body: String,
}

impl HttpRefusal {
    pub async fn read(response: Response) -> Self {
        let status = response.status();
        let mut detail = HttpDetail::default();
        if let Some(challenge) = net::header(&response, "www-authenticate") {
            detail.challenge = Some(text::excerpt(challenge, MAX_QUOTED_CHARS));
            detail.lacks_scope = challenge.contains("insufficient_scope");
        }
        if status.is_redirection() {
            detail.redirect = net::header(&response, "location").map(|target| text::excerpt(target, MAX_QUOTED_CHARS));
        }
        let body = match timeout(BRIEFLY, net::read_body(response, MAX_OTHER_BODY_BYTES)).await {
            Ok(Ok(body)) => String::from_utf8_lossy(&body).into_owned(),
            _ => String::new(),
        };
        detail.body = text::excerpt(&body, MAX_QUOTED_CHARS);
        Self { status, detail, body }
    }

    /// Modern servers send ordinary JSON-RPC errors with a 4xx status.
    pub fn is_rpc_error(&self) -> bool {
        if !matches!(self.status, StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND) {
            return false;
        }
        let body: Value = serde_json::from_str(&self.body).unwrap_or_default();
        body["error"]["code"].is_i64() && body["jsonrpc"] == "2.0"
    }

    pub fn into_error(self) -> McpError {
        McpError::Http {
            status: self.status.as_u16(),
            detail: self.detail,
        }
    }
}
