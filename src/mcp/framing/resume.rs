//! Picking up an event stream that the server has closed, which it may do at any time and as often as it likes.

use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Response, StatusCode};
use sse_stream::Sse;
use tokio::time::sleep;

use super::events::{self, Events};
use crate::mcp::error::McpError;

const DEFAULT_RETRY: Duration = Duration::from_millis(500);
/// `retry: 0` must not make us spin.
pub const SHORTEST_RETRY: Duration = Duration::from_millis(10);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

/// How far a stream has been read.
#[derive(Default)]
pub struct Position {
    last_id: Option<HeaderValue>,
    retry: Option<Duration>,
}

impl Position {
    pub fn advance(&mut self, event: &Sse) {
        if let Some(id) = &event.id {
            self.last_id = HeaderValue::try_from(id).ok();
        }
        if let Some(retry) = event.retry {
            self.retry = Some(Duration::from_millis(retry));
        }
    }

    /// A request's stream can be resumed only after an event with an id.
    pub fn can_resume(&self) -> bool {
        self.last_id.is_some()
    }

    /// The headers of the GET that goes on from here.
    pub fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        if let Some(id) = &self.last_id {
            headers.insert("last-event-id", id.clone());
        }
        headers
    }

    /// How long to wait before that GET.
    pub fn delay(&self) -> Duration {
        self.retry.unwrap_or(DEFAULT_RETRY).max(SHORTEST_RETRY)
    }
}

/// Delivers the messages that belong to no request, until the server says that it offers no such stream.
pub async fn listen<Opening>(mut get: impl FnMut(HeaderMap) -> Opening, deliver: impl Fn(&str))
where
    Opening: Future<Output = Result<Response, McpError>>,
{
    let mut position = Position::default();
    let mut backoff = Duration::ZERO;
    loop {
        match get(position.headers()).await {
            Ok(response) if events::is_open_stream(&response) => {
                backoff = Duration::ZERO;
                let mut events = Events::new(response);
                while let Ok(Some(event)) = events.next().await {
                    position.advance(&event);
                    if let Some(message) = events::message(&event) {
                        deliver(message);
                    }
                }
            }
            Ok(response) if !is_temporary(response.status()) => return,
            _ => backoff = (backoff * 2).max(position.delay()).min(LONGEST_BACKOFF),
        }
        sleep(position.delay().max(backoff)).await;
    }
}

/// A server answers 409 while it still takes the last stream for open.
fn is_temporary(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 409 | 429 | 502..=504)
}
