//! What a pool's connections have learned of a server, for the run to store.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::shared_tools::SharedTools;
use crate::mcp::{ServerInfo, Tool};
use crate::record::{ConnectedServer, Transport};
use crate::suite::Caller;

#[derive(Clone)]
pub struct ObservedServer {
    /// The name in the server's file.
    pub name: String,
    /// From the first connection. `None` if there was none.
    pub summary: Option<ConnectedServer>,
    pub tool_lists: Vec<ObservedTools>,
}

/// The tools that a server first listed to one identity.
#[derive(Clone)]
pub struct ObservedTools {
    pub identity: Option<String>,
    pub instructions: Option<String>,
    pub tools: Rc<[Tool]>,
}

/// Keeps the first of all that the connections to one server report.
#[derive(Default)]
pub(super) struct Observations {
    summary: OnceCell<ConnectedServer>,
    tool_lists: RefCell<BTreeMap<Option<String>, ObservedTools>>,
    pub tools: SharedTools,
}

impl Observations {
    pub fn note_server(&self, info: &ServerInfo, transport: Transport) {
        self.summary.get_or_init(|| summarize(info, transport));
    }

    pub fn note_tools(&self, caller: &Caller, info: &ServerInfo, tools: &Rc<[Tool]>) {
        // With headers of its own, a caller may be anybody.
        if !caller.headers.is_empty() {
            return;
        }
        self.tool_lists
            .borrow_mut()
            .entry(caller.identity.clone())
            .or_insert_with(|| ObservedTools {
                identity: caller.identity.clone(),
                instructions: info.instructions.clone(),
                tools: tools.clone(),
            });
    }

    pub fn so_far(&self, name: &str) -> ObservedServer {
        ObservedServer {
            name: name.to_owned(),
            summary: self.summary.get().cloned(),
            tool_lists: self.tool_lists.borrow().values().cloned().collect(),
        }
    }
}

pub(super) fn summarize(info: &ServerInfo, transport: Transport) -> ConnectedServer {
    ConnectedServer {
        server_name: info.name.clone(),
        server_version: info.version.clone(),
        protocol_version: info.revision.to_string(),
        transport: transport.to_string(),
    }
}
