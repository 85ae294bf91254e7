//! The HTTP+SSE transport of 2024-11-05: one event stream for all that comes, and a POST for each message that goes.

use std::sync::Arc;

use reqwest::Method;
use reqwest::header::HeaderMap;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::inbox::Inbox;
use crate::mcp::error::{Lost, McpError, ProtocolError, Unreachable};
use crate::mcp::framing::events::{self, Events};
use crate::mcp::framing::http::{HttpCaller, HttpRefusal, MAX_OTHER_BODY_BYTES};
use crate::mcp::target::Remote;
use crate::util::net;

pub struct SseLink {
    caller: HttpCaller,
    post_to: Url,
    reader: AbortOnDropHandle<()>,
}

impl SseLink {
    pub async fn open(remote: &Remote, inbox: &Arc<Inbox>) -> Result<Self, McpError> {
        let caller = HttpCaller::new(remote)?;
        let response = caller.call(Method::GET, &remote.url, HeaderMap::new(), None).await?;
        if !events::is_open_stream(&response) {
            return Err(HttpRefusal::read(response).await.into_error());
        }
        let mut stream = Events::new(response);
        let named = read_endpoint(&mut stream).await?;
        let post_to = events::endpoint_url(&remote.url, &named).ok_or(Unreachable::ForeignEndpoint(named))?;
        let reader = tokio::spawn(deliver_all(stream, inbox.clone()));
        Ok(Self {
            caller,
            post_to,
            reader: AbortOnDropHandle::new(reader),
        })
    }

    pub async fn send(&self, frame: String) -> Result<(), McpError> {
        let response = self
            .caller
            .call(Method::POST, &self.post_to, HeaderMap::new(), Some(frame))
            .await?;
        if !response.status().is_success() {
            return Err(HttpRefusal::read(response).await.into_error());
        }
        // Reading to the end lets the next request reuse the connection.
        let _ = net::read_body(response, MAX_OTHER_BODY_BYTES).await;
        Ok(())
    }

    pub fn close(&self) {
        self.reader.abort();
    }
}

async fn read_endpoint(stream: &mut Events) -> Result<String, McpError> {
    while let Some(event) = stream.next().await? {
        if let Some(named) = events::endpoint(&event) {
            return Ok(named.to_owned());
        }
    }
    Err(ProtocolError::NoEndpoint.into())
}

async fn deliver_all(mut stream: Events, inbox: Arc<Inbox>) {
    loop {
        let event = match stream.next().await {
            Ok(Some(event)) => event,
            Ok(None) => return inbox.close(Lost::SessionStreamBroke.into()),
            Err(error) => return inbox.close(error),
        };
        if let Some(message) = events::message(&event) {
            inbox.deliver(message, None);
        }
    }
}
