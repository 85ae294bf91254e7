//! The page's connections to the project's servers. Each stays open, so that one call sees what another did.

use std::cell::RefCell;
use std::collections::HashMap;

use serde_json::{Value, json};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::error::ApiError;
use super::project;
use crate::servers::{Connection, ServerAccess, ServerPool};
use crate::suite::file::Variables;
use crate::suite::{self, SearchPath};
use crate::util::secrets;

struct UiRequest {
    body: Value,
    reply: oneshot::Sender<Result<Value, ApiError>>,
}

#[derive(PartialEq, Eq, Hash)]
struct ConnectionKey {
    server: String,
    identity: Option<String>,
}

/// A task owns each connection, and takes its requests from a queue.
pub struct Connections {
    variables: Variables,
    interrupt: CancellationToken,
    queues: RefCell<HashMap<ConnectionKey, UnboundedSender<UiRequest>>>,
}

impl Connections {
    pub fn new(variables: Variables, interrupt: CancellationToken) -> Self {
        Self {
            variables,
            interrupt,
            queues: RefCell::default(),
        }
    }

    /// Lists a server's tools, or calls the one that `body` names.
    pub async fn ask(&self, body: &Value) -> Result<Value, ApiError> {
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
        if let Some(queue) = self.queues.borrow().get(&key)
            && !queue.is_closed()
        {
            return Ok(queue.clone());
        }
        let file = suite::find_server(&key.server, None, &self.variables, &[])?;
        let access = ServerAccess::new(file, key.identity.as_deref(), &self.variables)?;
        let interrupt = self.interrupt.clone();
        let (queue, requests) = mpsc::unbounded_channel();
        self.queues.borrow_mut().insert(key, queue.clone());
        tokio::task::spawn_local(async move {
            access
                .with_pool(async |pool| interrupt.run_until_cancelled(serve(&access, pool, requests)).await)
                .await;
        });
        Ok(queue)
    }
}

async fn serve(access: &ServerAccess, pool: &ServerPool<'_>, mut requests: UnboundedReceiver<UiRequest>) {
    while let Some(request) = requests.recv().await {
        // Once the queue is closed, the next request starts the server anew.
        let answer = match access.connection(pool).await {
            Ok(connection) => {
                let answer = list_or_call(&connection, &request.body).await;
                if connection.death().await.is_some() {
                    requests.close();
                }
                answer
            }
            Err(error) => {
                requests.close();
                Err(error.into())
            }
        };
        let _ = request.reply.send(answer);
    }
}

async fn list_or_call(connection: &Connection, body: &Value) -> Result<Value, ApiError> {
    let Some(tool) = body["tool"].as_str() else {
        return list(connection).await;
    };
    // They come as text, so that a number keeps all of its digits on the way.
    let arguments = body["arguments"].as_str().unwrap_or("{}");
    let arguments = serde_json::from_str(arguments).map_err(ApiError::BadArguments)?;
    let call = connection.call(tool, arguments).await?;
    Ok(json!(call.as_call()))
}

async fn list(connection: &Connection) -> Result<Value, ApiError> {
    let tools = connection.tools_after_call().await?;
    let definitions: Vec<&Value> = tools.iter().map(|tool| &tool.definition).collect();
    let identities: Vec<&str> = connection.server.identities().collect();
    Ok(json!({
        "info": connection.describe(),
        "instructions": connection.client.server_info.instructions,
        "tools": definitions,
        "identities": identities,
    }))
}
