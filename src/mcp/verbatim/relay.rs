//! Passes a client's frames to a server and the server's back, changing none.

use std::cell::RefCell;
use std::collections::HashMap;
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::Response;
use reqwest::header::{HeaderMap, HeaderValue};
use rmcp::model::ErrorCode;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::sync::mpsc::Receiver;
use tokio::time::{sleep, timeout};

use crate::mcp::error::{Lost, McpError, RpcError, Unreachable};
use crate::mcp::framing::events::{self, Events};
use crate::mcp::framing::http::{self, HttpCaller};
use crate::mcp::framing::resume::{self, Position};
use crate::mcp::framing::{jsonrpc, read_frame};
use crate::mcp::session::{self, SESSION_HEADER, SessionState, VERSION_HEADER};
use crate::mcp::target::Endpoint;
use crate::process::{Launch, Process};
use crate::record::Revision;
use crate::util::secrets;

/// How long a server has for the replies that it still owes when the client has finished.
const LAST_REPLIES_WAIT: Duration = Duration::from_secs(10);

/// Ends once the client has no more to say and has been answered, or the server is gone.
pub async fn relay(
    endpoint: &Endpoint,
    from_client: Receiver<String>,
    to_client: &dyn Fn(&str),
) -> Result<(), McpError> {
    match endpoint {
        Endpoint::Stdio(launch) => to_process(launch, from_client, to_client).await,
        Endpoint::Http(remote) if remote.legacy_sse => Err(Unreachable::RelayOverSse.into()),
        Endpoint::Http(remote) => {
            let bridge = HttpBridge {
                caller: HttpCaller::new(remote)?,
                session: SessionState::default(),
                unknown_version: RefCell::default(),
                to_client,
            };
            bridge.run(from_client).await;
            Ok(())
        }
    }
}

async fn to_process(
    launch: &Launch,
    mut from_client: Receiver<String>,
    to_client: &dyn Fn(&str),
) -> Result<(), McpError> {
    let (process, mut stdin, stdout) = Process::spawn(launch)?;
    let mut forwarding = pin!(async move {
        while let Some(frame) = from_client.recv().await {
            let _ = stdin.write_all((frame + "\n").as_bytes()).await;
        }
    });
    let mut returning = pin!(async {
        let mut stdout = BufReader::new(stdout);
        while let Some(frame) = read_frame(&mut stdout).await? {
            to_client(&frame);
        }
        Ok(())
    });
    tokio::select! {
        biased;
        () = &mut forwarding => {
            let outcome = timeout(LAST_REPLIES_WAIT, returning).await;
            process.stop().await;
            outcome.unwrap_or(Ok(()))
        }
        outcome = &mut returning => {
            outcome?;
            Err(McpError::exit_of(process.watcher()).await)
        }
    }
}

/// A member that no `Value` can hold, such as one with the number 1e400, is null, and the others are still read.
fn readable_part(frame: &str) -> Value {
    serde_json::from_str(frame).unwrap_or_else(|_| {
        let members: HashMap<String, &RawValue> = serde_json::from_str(frame).unwrap_or_default();
        let read = |member: &RawValue| serde_json::from_str::<Value>(member.get()).unwrap_or_default();
        members.into_iter().map(|(key, member)| (key, read(member))).collect()
    })
}

/// Adds what HTTP needs around the frames of a client that speaks stdio.
struct HttpBridge<'a> {
    caller: HttpCaller,
    session: SessionState,
    /// The two sides may agree on a version that mcp-t does not know.
    unknown_version: RefCell<Option<HeaderValue>>,
    to_client: &'a dyn Fn(&str),
}

impl HttpBridge<'_> {
    async fn run(&self, mut from_client: Receiver<String>) {
        let mut posts = FuturesUnordered::new();
        let mut listening = FuturesUnordered::new();
        loop {
            let frame = tokio::select! {
                Some(()) = posts.next() => continue,
                Some(()) = listening.next() => continue,
                frame = from_client.recv() => frame,
            };
            let Some(frame) = frame else { break };
            let message = readable_part(&frame);
            // What follows the opening depends on it, so that is not sent alongside anything.
            match message["method"].as_str() {
                Some("initialize") => self.forward(frame, message).await,
                Some("notifications/initialized") => {
                    self.forward(frame, message).await;
                    listening.push(resume::listen(
                        |headers| self.get(headers),
                        |frame| _ = self.deliver(frame),
                    ));
                }
                _ => posts.push(self.forward(frame, message)),
            }
        }
        while posts.next().await.is_some() {}
        self.caller.end_session(&self.session).await;
    }

    async fn get(&self, mut headers: HeaderMap) -> Result<Response, McpError> {
        self.add_unknown_version(&mut headers);
        self.caller.get(&self.session, headers).await
    }

    fn add_unknown_version(&self, headers: &mut HeaderMap) {
        if let Some(version) = self.unknown_version.borrow().clone() {
            headers.insert(VERSION_HEADER, version);
        }
    }

    /// A modern client has no handshake to learn from, so each frame's own `_meta` names its version.
    fn headers_for(&self, message: &Value) -> HeaderMap {
        let mut headers = HeaderMap::new();
        if let Some(version) = session::version_in_meta(message).as_str()
            && let Ok(version) = HeaderValue::from_str(version)
        {
            headers = self.session.mirroring_headers(message);
            headers.insert(VERSION_HEADER, version);
        }
        self.add_unknown_version(&mut headers);
        headers.extend(self.session.session_headers());
        headers
    }

    async fn forward(&self, frame: String, message: Value) {
        let outcome = self.post(frame, &message).await;
        // A client would wait for ever on a request that got no reply.
        if let Err(error) = outcome
            && let Some(id) = message.get("id")
            && message["method"].is_string()
        {
            let refusal = RpcError::new(ErrorCode::INTERNAL_ERROR, secrets::redact(&error.to_string()));
            (self.to_client)(&jsonrpc::reply(id, Err(refusal)).to_string());
        }
    }

    /// An error unless a reply was passed on.
    async fn post(&self, frame: String, message: &Value) -> Result<(), McpError> {
        let response = self.caller.post(self.headers_for(message), frame).await?;
        if let Some(id) = response.headers().get(SESSION_HEADER) {
            self.session.set_id(Some(id.clone()));
        }
        let status = response.status();
        let has_reply = if events::is_event_stream(&response) {
            self.pass_on_stream(response).await?
        } else {
            self.deliver(&http::read_message(response).await?)
        };
        if has_reply {
            Ok(())
        } else {
            Err(Lost::ResponseWithoutReply(status).into())
        }
    }

    /// Whether a reply was among what came.
    async fn pass_on_stream(&self, response: Response) -> Result<bool, McpError> {
        let mut stream = Events::new(response);
        let mut position = Position::default();
        loop {
            match stream.next().await {
                Ok(Some(event)) => {
                    position.advance(&event);
                    if events::message(&event).is_some_and(|frame| self.deliver(frame)) {
                        return Ok(true);
                    }
                }
                // The client speaks stdio, so it cannot resume the stream itself.
                Ok(None) | Err(McpError::Lost(_)) if position.can_resume() => {
                    sleep(position.delay()).await;
                    let resumed = self.get(position.headers()).await?;
                    if !events::is_open_stream(&resumed) {
                        return Ok(false);
                    }
                    stream = Events::new(resumed);
                }
                Ok(None) => return Ok(false),
                Err(error) => return Err(error),
            }
        }
    }

    /// Passes a message on, and tells whether it was a reply.
    fn deliver(&self, frame: &str) -> bool {
        let message = readable_part(frame);
        if !message["method"].is_string() && message["id"].is_null() {
            return false;
        }
        self.learn_from(&message["result"]);
        (self.to_client)(&frame.replace(['\n', '\r'], " "));
        message["method"].is_null()
    }

    fn learn_from(&self, result: &Value) {
        if let Some(version) = result["protocolVersion"].as_str() {
            let revision = version.parse::<Revision>().ok();
            self.session.set_revision(revision);
            self.unknown_version.replace(if revision.is_none() {
                HeaderValue::from_str(version).ok()
            } else {
                None
            });
        }
        for tool in result["tools"].as_array().into_iter().flatten() {
            self.session.learn_tool(tool);
        }
    }
}
