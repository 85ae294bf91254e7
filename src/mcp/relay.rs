//! Passes a client's frames to a server and the server's back, changing none.

use std::cell::RefCell;
use std::collections::HashMap;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Method, Response};
use rmcp::model::ErrorCode;
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc::Receiver;

use super::http::{Caller, SESSION_HEADER, VERSION_HEADER, lost};
use super::resume::Position;
use super::{Endpoint, Events, MAX_FRAME_BYTES, McpError, Mirrored, Remote, RpcError, headers, inbox, resume, sse};
use crate::process::{Launch, Process};
use crate::util::net;

/// `None` at the end of the input.
pub async fn read_frame(from: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<String>, McpError> {
    let mut line = Vec::new();
    match from.take(MAX_FRAME_BYTES as u64 + 1).read_until(b'\n', &mut line).await {
        Ok(1..=MAX_FRAME_BYTES) => Ok(Some(String::from_utf8_lossy(&line).trim_end().to_owned())),
        Ok(0) | Err(_) => Ok(None),
        Ok(_) => Err(McpError::Protocol(format!("a line is over the limit of {} MiB", MAX_FRAME_BYTES >> 20))),
    }
}

/// Ends once the client has no more to say and has been answered, or the server is gone.
pub async fn relay(
    endpoint: &Endpoint,
    from_client: Receiver<String>,
    to_client: &dyn Fn(&str),
) -> Result<(), McpError> {
    match endpoint {
        Endpoint::Stdio(launch) => to_process(launch, from_client, to_client).await,
        Endpoint::Http(remote) if remote.legacy_sse => {
            Err(McpError::Unreachable("the proxy speaks stdio and Streamable HTTP, but not HTTP+SSE".to_owned()))
        }
        Endpoint::Http(remote) => {
            Bridge {
                caller: Caller::new(remote)?,
                remote,
                session: RefCell::default(),
                mirrored: RefCell::default(),
                to_client,
            }
            .run(from_client)
            .await
        }
    }
}

async fn to_process(
    launch: &Launch,
    mut from_client: Receiver<String>,
    to_client: &dyn Fn(&str),
) -> Result<(), McpError> {
    let (process, mut stdin, stdout) = Process::spawn(launch)?;
    let mut up = std::pin::pin!(async move {
        while let Some(frame) = from_client.recv().await {
            let _ = stdin.write_all((frame + "\n").as_bytes()).await;
        }
    });
    let mut down = std::pin::pin!(async {
        let mut stdout = BufReader::new(stdout);
        while let Some(frame) = read_frame(&mut stdout).await? {
            to_client(&frame);
        }
        Ok(())
    });
    tokio::select! {
        biased;
        () = &mut up => {
            // The server may still owe replies.
            let ended = tokio::time::timeout(std::time::Duration::from_secs(10), down).await;
            process.stop().await;
            ended.unwrap_or(Ok(()))
        }
        ended = &mut down => ended.and(Err(McpError::Lost(format!("the server {}", process.watcher().exit_report().await)))),
    }
}

/// Adds what HTTP needs around the frames of a client that speaks stdio.
struct Bridge<'a> {
    caller: Caller,
    remote: &'a Remote,
    session: RefCell<HeaderMap>,
    mirrored: RefCell<HashMap<String, Vec<Mirrored>>>,
    to_client: &'a dyn Fn(&str),
}

impl Bridge<'_> {
    async fn run(&self, mut from_client: Receiver<String>) -> Result<(), McpError> {
        let (mut posts, mut listening) = (FuturesUnordered::new(), FuturesUnordered::new());
        loop {
            let frame = tokio::select! {
                Some(()) = posts.next() => continue,
                Some(()) = listening.next() => continue,
                frame = from_client.recv() => frame,
            };
            let Some(frame) = frame else { break };
            let message: Value = serde_json::from_str(&frame).unwrap_or_default();
            let method = message["method"].as_str().unwrap_or_default().to_owned();
            // What follows the opening depends on it.
            match (self.post(frame, message), method.as_str()) {
                (post, "initialize" | "notifications/initialized") => post.await,
                (post, _) => posts.push(post),
            }
            if method == "notifications/initialized" {
                let get = |headers| self.call(Method::GET, headers, None);
                listening.push(resume::listen(get, |message| _ = self.deliver(message)));
            }
        }
        while posts.next().await.is_some() {}
        if self.session.borrow().contains_key(SESSION_HEADER) {
            let _ = tokio::time::timeout(
                std::time::Duration::from_secs(1),
                self.call(Method::DELETE, HeaderMap::new(), None),
            )
            .await;
        }
        Ok(())
    }

    async fn call(&self, method: Method, mut own: HeaderMap, body: Option<String>) -> Result<Response, McpError> {
        own.extend(self.session.borrow().clone());
        self.caller.call(method, &self.remote.url, own, body).await
    }

    async fn post(&self, frame: String, message: Value) {
        let (params, mut own) = (&message["params"], HeaderMap::new());
        if let Some(revision) = params["_meta"]["io.modelcontextprotocol/protocolVersion"]
            .as_str()
            .and_then(|text| HeaderValue::from_str(text).ok())
        {
            let mirrored = params["name"].as_str().and_then(|tool| self.mirrored.borrow().get(tool).cloned());
            own = headers::for_request(
                message["method"].as_str().unwrap_or_default(),
                params,
                &mirrored.unwrap_or_default(),
            );
            own.insert(VERSION_HEADER, revision);
        }
        let why = async {
            let response = self.call(Method::POST, own, Some(frame)).await?;
            if let Some(id) = response.headers().get(SESSION_HEADER) {
                self.session.borrow_mut().insert(SESSION_HEADER, id.clone());
            }
            let status = response.status();
            if self.pass_on(response).await? { Ok(()) } else { Err(lost(&format!("HTTP {status} brought no reply"))) }
        };
        // A client would wait for ever on a request that got no reply.
        if let (Err(why), Some(id), true) = (why.await, message.get("id"), message["method"].is_string()) {
            (self.to_client)(
                &inbox::reply_frame(
                    id,
                    Err(RpcError::new(ErrorCode::INTERNAL_ERROR, crate::util::secrets::redact(&why.to_string()))),
                )
                .to_string(),
            );
        }
    }

    /// Whether a reply was among what came.
    async fn pass_on(&self, response: Response) -> Result<bool, McpError> {
        if !sse::is_event_stream(&response) {
            return Ok(self.deliver(&String::from_utf8_lossy(
                &net::read_body(response, MAX_FRAME_BYTES).await.map_err(|cause| lost(&cause))?,
            )));
        }
        let mut events = Events::new(response);
        let mut position = Position::default();
        loop {
            let next = events.next().await;
            if let Ok(Some(event)) = &next {
                position.advance(event);
                if sse::message(event).is_some_and(|frame| self.deliver(frame)) {
                    return Ok(true);
                }
                continue;
            }
            // The client speaks stdio, so it cannot resume the stream itself.
            if !position.can_resume() || matches!(next, Err(McpError::Protocol(_))) {
                return next.map(|_| false);
            }
            tokio::time::sleep(position.delay()).await;
            let resumed = self.call(Method::GET, position.headers(), None).await?;
            if !resumed.status().is_success() || !sse::is_event_stream(&resumed) {
                return Ok(false);
            }
            events = Events::new(resumed);
        }
    }

    fn deliver(&self, frame: &str) -> bool {
        let Some(message) = serde_json::from_str::<Value>(frame)
            .ok()
            .filter(|message| message["method"].is_string() || !message["id"].is_null())
        else {
            return false;
        };
        if let Some(revision) =
            message["result"]["protocolVersion"].as_str().and_then(|text| HeaderValue::from_str(text).ok())
        {
            self.session.borrow_mut().insert(VERSION_HEADER, revision);
        }
        let tools = message["result"]["tools"].as_array().into_iter().flatten();
        self.mirrored.borrow_mut().extend(tools.filter_map(|tool| {
            Some((tool["name"].as_str()?.to_owned(), headers::mirrored_in(&tool["inputSchema"]).ok()?))
        }));
        (self.to_client)(&frame.replace(['\n', '\r'], " "));
        message["method"].is_null()
    }
}
