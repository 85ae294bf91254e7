//! Carries out HTTP requests, and adds all that comes back to the traffic.

use std::cell::RefCell;
use std::collections::HashMap;

use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::Value;
use sse_stream::Sse;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::traffic::{Flaw, Frame, HttpExchange, StreamEvent, Traffic};
use crate::mcp::error::{self, Lost, McpError, ProtocolError};
use crate::mcp::framing::events::{self, Events};
use crate::mcp::framing::http::HttpCaller;
use crate::mcp::limits::MAX_FRAME_BYTES;
use crate::mcp::session::SESSION_HEADER;
use crate::mcp::target::Remote;
use crate::util::{net, secrets};

const MAX_EVENTS_KEPT: usize = 10_000;

/// An HTTP request, with all its headers in `remote`.
pub struct HttpRequest {
    pub method: Method,
    pub url: Url,
    pub remote: Remote,
    pub body: Option<String>,
}

impl HttpRequest {
    /// The request line and the headers, as evidence shows them.
    fn head(&self) -> String {
        let query = self.url.query().map(|query| format!("?{query}")).unwrap_or_default();
        let mut head = format!("{} {}{query}", self.method, self.url.path());
        for (name, value) in &self.remote.headers {
            // A session id is as good as a token while the session lasts.
            let is_hidden = value.is_sensitive() || name == SESSION_HEADER;
            let value = if is_hidden {
                secrets::MARK.into()
            } else {
                String::from_utf8_lossy(value.as_bytes())
            };
            head += &format!("\n{name}: {value}");
        }
        if self.remote.auth.is_some() {
            head += &format!("\nauthorization: {}", secrets::MARK);
        }
        head
    }
}

/// The responses that are being read, by the index of their exchange. Dropping this closes them.
#[derive(Default)]
pub struct Responses(RefCell<HashMap<usize, AbortOnDropHandle<()>>>);

impl Responses {
    /// Starts a request, and returns the index of its exchange.
    pub fn start(&self, request: HttpRequest, traffic: &Traffic) -> usize {
        let index = traffic.begin(HttpExchange {
            method: request.method.clone(),
            head: request.head(),
            resumes: request.remote.headers.contains_key("last-event-id"),
            ..HttpExchange::default()
        });
        let reader = ResponseReader {
            traffic: traffic.clone(),
            index,
        };
        let task = tokio::spawn(reader.run(request));
        let mut open = self.0.borrow_mut();
        open.retain(|_, task| !task.is_finished());
        open.insert(index, AbortOnDropHandle::new(task));
        index
    }

    pub fn hang_up(&self, index: usize) {
        self.0.borrow_mut().remove(&index);
    }

    pub fn hang_up_all(&self) {
        self.0.borrow_mut().clear();
    }
}

/// Fills in one exchange.
struct ResponseReader {
    traffic: Traffic,
    index: usize,
}

impl ResponseReader {
    async fn run(self, request: HttpRequest) {
        let failure = self.carry_out(request).await.err();
        self.traffic.update(self.index, |exchange| {
            exchange.is_over = true;
            exchange.failure = failure;
        });
    }

    fn origin(&self) -> Frame {
        Frame {
            exchange: Some(self.index),
            ..Frame::default()
        }
    }

    async fn carry_out(&self, request: HttpRequest) -> Result<(), McpError> {
        let caller = HttpCaller::new(&request.remote)?;
        let response = caller
            .call(request.method, &request.url, HeaderMap::new(), request.body)
            .await?;
        self.traffic.update(self.index, |exchange| {
            exchange.status = Some(response.status().as_u16());
            exchange.headers = response.headers().clone();
        });
        let head = self.traffic.exchange(self.index);
        if head.is_stream() {
            return self.read_events(Events::new(response)).await;
        }
        let body = net::read_body(response, MAX_FRAME_BYTES).await;
        let body = body.map_err(|failure| Lost::UnreadableBody(error::cause(failure)))?;
        let text = String::from_utf8_lossy(&body);
        let is_message = if head.is_success() {
            text.contains("\"jsonrpc\"") || text.contains("\"id\"")
        } else {
            // An error page may quote our request, and is no message for all that.
            serde_json::from_str::<Value>(&text).is_ok_and(|json| json.get("jsonrpc").is_some())
        };
        if is_message {
            self.traffic.add_received(body.trim_ascii(), &self.origin());
        } else {
            self.traffic
                .update(self.index, |exchange| exchange.body = text.into_owned());
        }
        Ok(())
    }

    async fn read_events(&self, mut stream: Events) -> Result<(), McpError> {
        loop {
            match stream.next().await {
                Ok(Some(event)) => self.add_event(&event),
                Ok(None) => return Ok(()),
                Err(error @ McpError::Protocol(ProtocolError::EventNotUtf8)) => {
                    let origin = Frame {
                        flaw: Some(Flaw::NotUtf8),
                        ..self.origin()
                    };
                    self.traffic.add_received(b"(an event that cannot be decoded)", &origin);
                    return Err(error);
                }
                Err(error) => return Err(error),
            }
            // Buffered events need no I/O, so a flood would otherwise starve the timers.
            tokio::task::coop::consume_budget().await;
        }
    }

    fn add_event(&self, event: &Sse) {
        let data = event.data.as_deref().unwrap_or_default().trim();
        let kept = StreamEvent {
            id: event.id.clone(),
            retry: event.retry,
            is_empty: data.is_empty(),
            endpoint: events::endpoint(event).map(str::to_owned),
        };
        self.traffic.update(self.index, |exchange| {
            if exchange.events.len() < MAX_EVENTS_KEPT {
                exchange.events.push(kept);
            }
        });
        let flaw = if events::message(event).is_some() {
            None
        } else if data.contains("\"jsonrpc\"") {
            Some(Flaw::OtherEvent)
        } else {
            return;
        };
        self.traffic.add_received(
            data.as_bytes(),
            &Frame {
                flaw,
                event_id: event.id.clone(),
                ..self.origin()
            },
        );
    }
}
