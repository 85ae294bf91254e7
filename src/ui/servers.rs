//! The page's connections to the project's servers. Each stays open, so that one call sees what another did.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::{Ui, launch};
use crate::servers::{Connection, ServerAccess, ServerPool};
use crate::suite;
use crate::suite::SearchPath;
use crate::util::secrets;

type UiRequest = (Value, oneshot::Sender<Result<Value, String>>);

type ServerAndIdentity = (String, Option<String>);

#[derive(Default)]
pub struct Connections(RefCell<HashMap<ServerAndIdentity, mpsc::UnboundedSender<UiRequest>>>);

/// Lists the tools, or calls the one that `body` names.
async fn serve(connection: &Connection, body: &Value) -> Result<Value, String> {
    let Some(tool) = body["tool"].as_str() else {
        let tools: Value = connection
            .tools_after_call()
            .await
            .map_err(|error| error.to_string())?
            .iter()
            .map(|tool| tool.definition.clone())
            .collect();
        let identities: Vec<&str> = connection.server.identities().collect();
        return Ok(
            json!({"info": connection.describe(), "instructions": connection.client.server_info.instructions, "tools": tools, "identities": identities}),
        );
    };
    // As text, so that a number keeps all of its digits on the way.
    let arguments = serde_json::from_str(body["arguments"].as_str().unwrap_or("{}"))
        .map_err(|error| format!("the arguments are not JSON: {error}"))?;
    Ok(json!(connection.call(tool, arguments).await.map_err(|error| error.to_string())?.as_call()))
}

impl Ui {
    pub(super) async fn ask_server(self: &Rc<Self>, body: &Value) -> Result<Value, String> {
        let key = (launch::chosen(SearchPath::Servers, &body["server"])?, body["identity"].as_str().map(str::to_owned));
        let open = self.servers.0.borrow().get(&key).filter(|errands| !errands.is_closed()).cloned();
        let errands = open.map_or_else(|| self.connect(key), Ok)?;
        let (reply, answer) = oneshot::channel();
        let _ = errands.send((body.clone(), reply));
        answer.await.unwrap_or(Err("the connection has ended; try again".to_owned())).map(secrets::redacted_json)
    }

    fn connect(&self, key: (String, Option<String>)) -> Result<mpsc::UnboundedSender<UiRequest>, String> {
        let file =
            suite::find_server(&key.0, None, &self.setup.variables, &[]).map_err(|problems| problems.to_string())?;
        let (visit, interrupt) =
            (ServerAccess::new(file, key.1.as_deref(), &self.setup.variables)?, self.interrupt.clone());
        let (sender, errands) = mpsc::unbounded_channel::<UiRequest>();
        self.servers.0.borrow_mut().insert(key, sender.clone());
        tokio::task::spawn_local(async move {
            visit.with_pool(async |pool| interrupt.run_until_cancelled(run_errands(&visit, pool, errands)).await).await;
        });
        Ok(sender)
    }
}

async fn run_errands(visit: &ServerAccess, pool: &ServerPool<'_>, mut errands: mpsc::UnboundedReceiver<UiRequest>) {
    while let Some((body, reply)) = errands.recv().await {
        let (answer, is_gone) = match visit.connection(pool).await {
            Ok(connection) => (serve(&connection, &body).await, connection.death().await.is_some()),
            Err(why) => (Err(why), true),
        };
        // The next request then starts the server anew.
        if is_gone {
            errands.close();
        }
        let _ = reply.send(answer);
    }
}
