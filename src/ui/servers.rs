//! The page's connections to the project's servers.
//!
//! Each stays open, so that one call sees what another did, but only while the server's file stays the same.

use std::cell::RefCell;
use std::collections::HashMap;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::Value;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::error::ApiError;
use super::{project, tools};
use crate::servers::{ServerAccess, ServerPool};
use crate::suite::file::Variables;
use crate::suite::{self, SearchPath};
use crate::util::secrets;

type Answer = Result<Value, ApiError>;

struct UiRequest {
    body: Value,
    reply: oneshot::Sender<Answer>,
}

#[derive(PartialEq, Eq, Hash)]
struct ConnectionKey {
    server: String,
    identity: Option<String>,
}

/// A task owns the connection, and takes its requests from a queue.
struct Session {
    /// The server's file as it was when the session began. A built-in server has none.
    file_content: Option<Vec<u8>>,
    queue: UnboundedSender<UiRequest>,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

pub struct Connections {
    variables: Variables,
    interrupt: CancellationToken,
    sessions: RefCell<HashMap<ConnectionKey, Session>>,
}

impl Connections {
    pub fn new(variables: Variables, interrupt: CancellationToken) -> Self {
        Self {
            variables,
            interrupt,
            sessions: RefCell::default(),
        }
    }

    /// Lists a server's tools, or calls the one that `body` names. Dropping the future cancels the call.
    pub async fn ask(&self, body: &Value) -> Answer {
        let queue = self.queue_for(ConnectionKey {
            server: project::argument_for(SearchPath::Servers, &body["server"])?,
            identity: body["identity"].as_str().map(str::to_owned),
        })?;
        let (reply, answer) = oneshot::channel();
        queue
            .send(UiRequest {
                body: body.clone(),
                reply,
            })
            .map_err(|_| ApiError::ConnectionEnded)?;
        let answer = answer.await.map_err(|_| ApiError::ConnectionEnded)??;
        Ok(secrets::redacted_json(answer))
    }

    fn queue_for(&self, key: ConnectionKey) -> Result<UnboundedSender<UiRequest>, ApiError> {
        let file_content = std::fs::read(&key.server).ok();
        let mut sessions = self.sessions.borrow_mut();
        if let Some(session) = sessions.get(&key)
            && session.file_content == file_content
            && !session.queue.is_closed()
        {
            return Ok(session.queue.clone());
        }
        let file = suite::find_server(&key.server, None, &self.variables, &[])?;
        let access = ServerAccess::new(file, key.identity.as_deref(), &self.variables)?;
        let (queue, requests) = mpsc::unbounded_channel();
        let stop = self.interrupt.child_token();
        let task = tokio::task::spawn_local(hold(access, requests, stop.clone(), sessions.remove(&key)));
        sessions.insert(
            key,
            Session {
                file_content,
                queue: queue.clone(),
                stop,
                task,
            },
        );
        Ok(queue)
    }
}

/// Ends the earlier session first, whose server may hold a port or a lock that the new one needs.
async fn hold(
    access: ServerAccess,
    requests: UnboundedReceiver<UiRequest>,
    stop: CancellationToken,
    earlier: Option<Session>,
) {
    if let Some(earlier) = earlier {
        earlier.stop.cancel();
        // However it has ended, its server is gone.
        let _ = earlier.task.await;
    }
    access
        .with_pool(async |pool| stop.run_until_cancelled(serve(&access, pool, requests)).await)
        .await;
}

/// Answers requests side by side, so that a slow call holds up no other.
async fn serve(access: &ServerAccess, pool: &ServerPool<'_>, mut requests: UnboundedReceiver<UiRequest>) {
    let mut under_way = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(request) = requests.recv() => under_way.push(answer(access, pool, request)),
            Some(server) = under_way.next() => {
                // Once the queue is closed, the next request starts the server anew.
                if server == ServerState::Gone {
                    requests.close();
                }
            }
            else => break,
        }
    }
}

#[derive(PartialEq)]
enum ServerState {
    Usable,
    Gone,
}

async fn answer(access: &ServerAccess, pool: &ServerPool<'_>, mut request: UiRequest) -> ServerState {
    let (answer, state) = match access.connection(pool).await {
        Ok(connection) => {
            let answer = tokio::select! {
                biased;
                () = request.reply.closed() => return ServerState::Usable,
                answer = tools::list_or_call(&connection, &request.body) => answer,
            };
            match connection.death().await {
                Some(_) => (answer, ServerState::Gone),
                None => (answer, ServerState::Usable),
            }
        }
        Err(error) => (Err(error.into()), ServerState::Gone),
    };
    // The page may have been closed.
    let _ = request.reply.send(answer);
    state
}
