//! Event streams, and the HTTP+SSE transport of 2024-11-05 that is built on one.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{Stream, StreamExt};
use reqwest::header::HeaderMap;
use reqwest::{Method, Response};
use sse_stream::{Sse, SseByteStream};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::http::{Caller, Refusal, lost};
use super::inbox::Inbox;
use super::{MAX_FRAME_BYTES, McpError, Remote};
use crate::util::{net, text};

pub const NOT_UTF8: &str = "the server sent an event that is not UTF-8";

pub fn is_event_stream(response: &Response) -> bool {
    net::header(response, "content-type").is_some_and(|kind| kind.to_lowercase().starts_with("text/event-stream"))
}

/// The MCP message in an event, if it holds one.
pub fn message(event: &Sse) -> Option<&str> {
    let data = event.data.as_deref()?.trim();
    (!data.is_empty() && matches!(event.event.as_deref(), None | Some("" | "message"))).then_some(data)
}

pub struct Events {
    stream: Pin<Box<dyn Stream<Item = Result<Sse, sse_stream::Error>> + Send>>,
    /// Bytes read since the last whole event. The parser itself has no limit.
    unfinished: Arc<AtomicUsize>,
}

impl Events {
    pub fn new(response: Response) -> Self {
        let unfinished = Arc::new(AtomicUsize::new(0));
        let counter = unfinished.clone();
        let chunks = response.bytes_stream().map(move |chunk| match chunk {
            Ok(chunk) if counter.fetch_add(chunk.len(), Ordering::Relaxed) <= MAX_FRAME_BYTES => Ok(chunk),
            Ok(_) => Err(std::io::Error::other("too large")),
            Err(error) => Err(std::io::Error::other(error.without_url())),
        });
        Self { stream: Box::pin(SseByteStream::new(chunks)), unfinished }
    }

    pub async fn next(&mut self) -> Result<Option<Sse>, McpError> {
        let event = self.stream.next().await.transpose();
        let too_large = self.unfinished.swap(0, Ordering::Relaxed) > MAX_FRAME_BYTES;
        event.map_err(|error| match too_large {
            true => {
                McpError::Protocol(format!("the server sent an event over the limit of {} MiB", MAX_FRAME_BYTES >> 20))
            }
            false if matches!(error, sse_stream::Error::Utf8Parse(_)) => McpError::Protocol(NOT_UTF8.to_owned()),
            false => lost(&text::causes(&error)),
        })
    }
}

pub struct SseLink {
    caller: Caller,
    post_to: Url,
    reader: AbortOnDropHandle<()>,
}

impl SseLink {
    pub async fn open(remote: &Remote, inbox: &Arc<Inbox>) -> Result<Self, McpError> {
        let caller = Caller::new(remote)?;
        let response = caller.call(Method::GET, &remote.url, HeaderMap::new(), None).await?;
        if !response.status().is_success() || !is_event_stream(&response) {
            return Err(Refusal::read(response).await.into_error());
        }
        let mut events = Events::new(response);
        let named = loop {
            match events.next().await? {
                Some(event) if event.event.as_deref() == Some("endpoint") => break event.data.unwrap_or_default(),
                Some(_) => {}
                None => return Err(McpError::Protocol("the event stream ended without naming an endpoint".to_owned())),
            }
        };
        let post_to =
            remote.url.join(named.trim()).ok().filter(|url| url.origin() == remote.url.origin()).ok_or_else(|| {
                McpError::Unreachable(format!(
                    "the server's endpoint `{}` is on another origin, where credentials are not sent",
                    text::excerpt(&named, 200)
                ))
            })?;
        let inbox = inbox.clone();
        let reader = tokio::spawn(async move {
            loop {
                match events.next().await {
                    Ok(Some(event)) => message(&event).into_iter().for_each(|data| inbox.deliver(data, None)),
                    Ok(None) => return inbox.close(lost("its event stream ended")),
                    Err(error) => return inbox.close(error),
                }
            }
        });
        Ok(Self { caller, post_to, reader: AbortOnDropHandle::new(reader) })
    }

    pub async fn send(&self, frame: String) -> Result<(), McpError> {
        let response = self.caller.call(Method::POST, &self.post_to, HeaderMap::new(), Some(frame)).await?;
        if !response.status().is_success() {
            return Err(Refusal::read(response).await.into_error());
        }
        let _ = net::read_body(response, 1 << 20).await;
        Ok(())
    }

    pub fn close(&self) {
        self.reader.abort();
    }
}
