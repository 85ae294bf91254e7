//! The Streamable HTTP transport.

use std::sync::{Arc, Mutex, PoisonError};

use reqwest::header::HeaderMap;
use reqwest::{Response, StatusCode};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::inbox::{Inbox, trimmed};
use crate::mcp::error::{Lost, McpError, ProtocolError};
use crate::mcp::framing::events::{self, Events};
use crate::mcp::framing::http::{self, BRIEFLY, HttpCaller, HttpRefusal};
use crate::mcp::framing::resume::{self, Position};
use crate::mcp::session::{SESSION_HEADER, SessionState};
use crate::mcp::target::Remote;
use crate::record::Revision;
use crate::util::{secrets, text};

pub struct HttpLink {
    caller: Arc<HttpCaller>,
    inbox: Arc<Inbox>,
    listener: Mutex<Option<AbortOnDropHandle<()>>>,
}

impl HttpLink {
    pub fn open(remote: &Remote, inbox: &Arc<Inbox>) -> Result<Self, McpError> {
        Ok(Self {
            caller: Arc::new(HttpCaller::new(remote)?),
            inbox: inbox.clone(),
            listener: Mutex::default(),
        })
    }

    fn session(&self) -> &SessionState {
        &self.inbox.session
    }

    /// Posts a frame as `text`. For an `awaited` request, also reads the response until the reply is in the inbox.
    pub async fn send(&self, frame: &Value, text: String, awaited: Option<u64>) -> Result<(), McpError> {
        let revision = self.session().revision();
        let headers = self.headers_for(frame, awaited);
        let names_session = headers.contains_key(SESSION_HEADER);
        let response = self.caller.post(headers, text).await?;
        if response.status() == StatusCode::NOT_FOUND && names_session {
            return Err(McpError::SessionExpired);
        }
        if !response.status().is_success() {
            return self.take_refusal(HttpRefusal::read(response).await, awaited, revision);
        }
        // Only the response to `initialize` gives a session its id.
        if revision.is_none()
            && let Some(id) = response.headers().get(SESSION_HEADER)
        {
            self.session().set_id(Some(id.clone()));
        }
        match awaited {
            None => Ok(()),
            Some(_) if response.status() == StatusCode::ACCEPTED => Ok(()),
            Some(id) if events::is_event_stream(&response) => self.read_stream(response, id).await,
            Some(id) => self.read_body(response, id).await,
        }
    }

    fn headers_for(&self, frame: &Value, awaited: Option<u64>) -> HeaderMap {
        let mut headers = self.session().headers_for(frame);
        if awaited.is_some()
            && let Some(context) = frame["params"]["_meta"]["traceparent"].as_str()
            && let Ok(context) = context.parse()
        {
            headers.insert("traceparent", context);
        }
        headers
    }

    fn take_refusal(
        &self,
        refusal: HttpRefusal,
        awaited: Option<u64>,
        revision: Option<Revision>,
    ) -> Result<(), McpError> {
        let Some(id) = awaited else {
            return Err(refusal.into_error());
        };
        // In a legacy session such an error is about the session, not about the request.
        if refusal.is_rpc_error() && revision.is_none_or(Revision::is_modern) {
            self.inbox.deliver(&refusal.body, awaited);
        }
        if self.inbox.is_waiting(id) {
            Err(refusal.into_error())
        } else {
            Ok(())
        }
    }

    async fn read_body(&self, response: Response, id: u64) -> Result<(), McpError> {
        let body = trimmed(http::read_message(response).await?);
        self.inbox.deliver_shared(&body, Some(id));
        if self.inbox.is_waiting(id) {
            let url = secrets::redact(self.caller.remote.url.as_str()).to_string();
            return Err(ProtocolError::NotTheReply {
                url,
                excerpt: text::excerpt(&body, 200),
            }
            .into());
        }
        Ok(())
    }

    /// A stream that ends early is resumed where the server allows, until the request times out.
    /// The request is never sent again.
    async fn read_stream(&self, response: Response, id: u64) -> Result<(), McpError> {
        let mut stream = Events::new(response);
        let mut position = Position::default();
        while self.inbox.is_waiting(id) {
            match stream.next().await {
                Ok(Some(event)) => {
                    position.advance(&event);
                    if events::message(&event).is_some() {
                        self.inbox
                            .deliver_shared(&trimmed(event.data.unwrap_or_default()), Some(id));
                    }
                }
                Ok(None) => stream = self.resume(&position, Lost::StreamWithoutReply).await?,
                Err(McpError::Lost(loss)) => stream = self.resume(&position, loss).await?,
                Err(other) => return Err(other),
            }
        }
        // Reading to the end lets the next request reuse the connection.
        tokio::spawn(timeout(BRIEFLY, async move {
            while let Ok(Some(_)) = stream.next().await {}
        }));
        Ok(())
    }

    async fn resume(&self, position: &Position, loss: Lost) -> Result<Events, Lost> {
        if !position.can_resume() || self.session().is_modern() {
            return Err(loss);
        }
        sleep(position.delay()).await;
        let error = match self.caller.get(self.session(), position.headers()).await {
            Ok(response) if events::is_open_stream(&response) => return Ok(Events::new(response)),
            Ok(response) => HttpRefusal::read(response).await.into_error(),
            Err(error) => error,
        };
        Err(Lost::NotResumed {
            loss: Box::new(loss),
            resumption: Box::new(error),
        })
    }

    /// Opens the stream on which a legacy server sends what belongs to no request.
    pub async fn listen(&self) {
        let (opened, is_open) = oneshot::channel();
        let task = tokio::spawn(listen(self.caller.clone(), self.inbox.clone(), opened));
        self.set_listener(Some(AbortOnDropHandle::new(task)));
        // Some servers hold back the headers until they have an event.
        let _ = timeout(BRIEFLY / 4, is_open).await;
    }

    fn set_listener(&self, task: Option<AbortOnDropHandle<()>>) {
        *self.listener.lock().unwrap_or_else(PoisonError::into_inner) = task;
    }

    pub async fn close(&self) {
        self.set_listener(None);
        self.caller.end_session(self.session()).await;
    }
}

/// Drops `opened` once the first GET has been answered.
async fn listen(caller: Arc<HttpCaller>, inbox: Arc<Inbox>, opened: oneshot::Sender<()>) {
    let mut opened = Some(opened);
    let get = |headers| {
        let opened = opened.take();
        let request = caller.get(&inbox.session, headers);
        async move {
            let response = request.await;
            drop(opened);
            response
        }
    };
    resume::listen(get, |message| inbox.deliver(message, None)).await;
}
