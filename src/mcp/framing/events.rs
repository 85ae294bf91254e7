//! Event streams.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{Stream, StreamExt};
use reqwest::Response;
use sse_stream::{Sse, SseByteStream};
use url::Url;

use crate::mcp::error::{McpError, ProtocolError};
use crate::mcp::limits::MAX_FRAME_BYTES;
use crate::util::net;

pub fn is_event_stream(response: &Response) -> bool {
    let media_type = net::header(response, "content-type").unwrap_or_default();
    media_type.to_lowercase().starts_with("text/event-stream")
}

/// Whether the server granted a request for a stream.
pub fn is_open_stream(response: &Response) -> bool {
    response.status().is_success() && is_event_stream(response)
}

/// The MCP message in an event, if it holds one.
pub fn message(event: &Sse) -> Option<&str> {
    let data = event.data.as_deref()?.trim();
    (!data.is_empty() && is_named_message(event)).then_some(data)
}

/// An event without a name counts as named `message`.
pub fn is_named_message(event: &Sse) -> bool {
    matches!(event.event.as_deref(), None | Some("" | "message"))
}

/// What an `endpoint` event of HTTP+SSE names.
pub fn endpoint(event: &Sse) -> Option<&str> {
    (event.event.as_deref() == Some("endpoint")).then(|| event.data.as_deref().unwrap_or_default().trim())
}

/// Where to post messages, unless that is on another origin, where credentials must not go.
pub fn endpoint_url(stream_url: &Url, named: &str) -> Option<Url> {
    stream_url
        .join(named)
        .ok()
        .filter(|url| url.origin() == stream_url.origin())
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
        Self {
            stream: Box::pin(SseByteStream::new(chunks)),
            unfinished,
        }
    }

    pub async fn next(&mut self) -> Result<Option<Sse>, McpError> {
        let event = self.stream.next().await.transpose();
        let is_too_long = self.unfinished.swap(0, Ordering::Relaxed) > MAX_FRAME_BYTES;
        match event {
            Ok(event) => Ok(event),
            Err(_) if is_too_long => Err(ProtocolError::EventTooLong.into()),
            Err(sse_stream::Error::Utf8Parse(_)) => Err(ProtocolError::EventNotUtf8.into()),
            Err(error) => Err(McpError::broken(error)),
        }
    }
}
