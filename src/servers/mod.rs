//! The running servers, services and connections of one case or one suite.

mod connection;
mod inventory;
mod listener;
pub mod probe;
mod trace;
mod visit;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

pub use connection::Connection;
use connection::FirstTools;
use futures_util::future::join_all;
pub use inventory::ServerInventory;
use listener::Listener;
use probe::Script;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use tokio::sync::OnceCell;
pub use trace::Trace;
pub use visit::ServerAccess;

use crate::mcp::{Client, ClientCapabilities, Endpoint, Login, McpError, Memory, Tap, Target};
use crate::process::{Launch, Log, Watcher};
use crate::suite::file::{Late, Variables};
use crate::suite::{Caller, PORT, Server, ServerFile, Service};

/// After this many time-outs and no success, further cases do not wait again.
const HOPELESS_AFTER: usize = 3;

/// A server of a run, with what its connections have found out.
pub struct ServerEntry {
    pub file: ServerFile,
    /// Added to the environment of each process that we start for it.
    pub env: Vec<(String, String)>,
    /// Laid over the headers of each request.
    pub headers: HeaderMap,
    memory: Memory,
    /// Counts attempts to connect that timed out, until one succeeds.
    time_outs: Cell<Option<usize>>,
    /// What the server said of itself.
    pub seen: std::cell::OnceCell<serde_json::Value>,
    /// The tools that it first listed, by identity.
    pub tools: RefCell<BTreeMap<Option<String>, FirstTools>>,
}

impl ServerEntry {
    pub fn new(file: ServerFile) -> Self {
        Self {
            file,
            env: Vec::new(),
            headers: HeaderMap::new(),
            memory: Memory::default(),
            time_outs: Cell::new(Some(0)),
            seen: Default::default(),
            tools: RefCell::default(),
        }
    }
}

/// How connections are made.
#[derive(Clone, Default)]
pub struct ConnectOptions {
    pub login: Login,
    pub trace: Option<Rc<Trace>>,
}

/// A server with its variables filled in, and its process if it listens on a port.
struct Started {
    server: Arc<Server>,
    listener: Option<Listener>,
}

/// All that it takes to connect to a running server as one caller.
pub struct ConnectTarget {
    pub target: Target,
    pub server: Arc<Server>,
    /// The process behind an address, if we started it.
    pub process: Option<Watcher>,
    pub tap: Option<Tap>,
}

type Slot<T> = OnceCell<Result<Rc<T>, McpError>>;
/// A server's index, a caller, and what the client offers.
type LinkKey = (usize, Caller, ClientCapabilities);

pub struct ServerPool<'a> {
    pub server_entries: &'a [ServerEntry],
    manner: &'a ConnectOptions,
    /// Names the frames of this stage in a trace.
    label: &'a str,
    /// The suite's stage, which runs the servers that all cases have to share.
    outer: Option<&'a ServerPool<'a>>,
    /// The variables for a server that a case starts on behalf of all.
    pub shared_variables: RefCell<Option<Variables>>,
    started: Vec<RefCell<Rc<Slot<Started>>>>,
    connections: RefCell<Vec<(LinkKey, Rc<Slot<Connection>>)>>,
    /// The connections of `exchange` steps, which take turns.
    pub scripts: tokio::sync::Mutex<Vec<(Caller, Rc<Script>)>>,
    services: RefCell<Vec<Listener>>,
}

impl<'a> ServerPool<'a> {
    pub fn new(server_entries: &'a [ServerEntry], manner: &'a ConnectOptions, label: &'a str) -> Self {
        let started = server_entries.iter().map(|_| RefCell::default()).collect();
        Self {
            server_entries,
            manner,
            label,
            outer: None,
            shared_variables: RefCell::default(),
            started,
            connections: RefCell::default(),
            scripts: Default::default(),
            services: RefCell::default(),
        }
    }

    pub fn inner(&'a self, label: &'a str) -> Self {
        Self { outer: Some(self), ..Self::new(self.server_entries, self.manner, label) }
    }

    /// Starts helper services in order, and gives their addresses to `variables`.
    pub async fn start_services(
        &self,
        services: &[(String, Late<Service>)],
        variables: &mut Variables,
    ) -> Result<(), String> {
        for (name, service) in services {
            let service = service.bind(&with_free_port(variables)?).map_err(|problems| problems.to_string())?;
            let what = format!("the service `{name}`");
            let listener = Listener::start(&what, &service.launch, service.url.as_ref(), service.timeout)
                .await
                .map_err(|error| error.to_string())?;
            self.services.borrow_mut().push(listener);
            service
                .address
                .iter()
                .for_each(|address| variables.save(&Service::url_variable(name), address.as_str().into()));
        }
        Ok(())
    }

    fn host_of(&self, index: usize) -> &ServerPool<'a> {
        self.outer.filter(|_| self.server_entries[index].file.server.has_fixed_port()).unwrap_or(self)
    }

    async fn start(&self, index: usize, variables: &Variables) -> Result<Rc<Started>, McpError> {
        let start = async || {
            let late = &self.server_entries[index].file.server;
            let variables = self.shared_variables.borrow().clone().unwrap_or_else(|| variables.clone());
            let variables = if late.is_http() && late.launch.is_some() {
                with_free_port(&variables).map_err(McpError::Unreachable)?
            } else {
                variables
            };
            let server = late.bind(&variables).map_err(|problems| McpError::Unreachable(problems.to_string()))?;
            let listener = match (&server.launch, &server.url) {
                (Some(launch), Some(url)) => {
                    let launch =
                        Launch { env: [&launch.env[..], &self.server_entries[index].env].concat(), ..launch.clone() };
                    Some(Listener::start("the server", &launch, Some(url), server.limits.connect).await?)
                }
                _ => None,
            };
            Ok(Rc::new(Started { server, listener }))
        };
        let slot = self.started[index].borrow().clone();
        slot.get_or_init(start).await.clone()
    }

    fn running(&self, index: usize) -> Option<Rc<Started>> {
        self.started[index].borrow().get()?.clone().ok()
    }

    /// Whether no other case uses the process that this stage has behind a server's address.
    pub fn is_own(&self, index: usize) -> bool {
        self.outer.is_some() && std::ptr::eq(self.host_of(index), self)
    }

    /// Ends the process behind a server's address, so that its next use starts another.
    pub async fn stop_server(&self, index: usize) {
        let host = self.host_of(index);
        let Some(started) = host.running(index) else { return };
        if let Some(listener) = &started.listener {
            listener.stop().await;
        }
        if host.running(index).is_some_and(|still| Rc::ptr_eq(&still, &started)) {
            host.started[index].take();
        }
    }

    /// Starts the server if it is ours to start.
    pub async fn reach(&self, index: usize, caller: &Caller, variables: &Variables) -> Result<ConnectTarget, McpError> {
        let started = self.host_of(index).start(index, variables).await?;
        let mut target = started.server.target(caller).map_err(McpError::Unreachable)?;
        match &mut target.endpoint {
            Endpoint::Http(remote) => {
                remote.headers.extend(self.server_entries[index].headers.clone());
                remote.auth.take_if(|_| self.server_entries[index].headers.contains_key(AUTHORIZATION));
                remote.auth.iter_mut().for_each(|auth| auth.login = self.manner.login.clone());
            }
            Endpoint::Stdio(launch) => launch.env.extend_from_slice(&self.server_entries[index].env),
        }
        let name = &self.server_entries[index].file.name;
        Ok(ConnectTarget {
            target,
            server: started.server.clone(),
            process: started.listener.as_ref().map(|listener| listener.watcher().clone()),
            tap: self.manner.trace.as_ref().map(|trace| trace.tap(self.label, name, caller.label())),
        })
    }

    /// The connection to a server as `caller`, which is made on first use.
    pub async fn connection(
        &self,
        index: usize,
        caller: &Caller,
        client_capabilities: ClientCapabilities,
        variables: &Variables,
    ) -> Result<Rc<Connection>, McpError> {
        let key = (index, caller.clone(), client_capabilities);
        let known = self.connections.borrow().iter().find(|(known, _)| *known == key).map(|(_, slot)| slot.clone());
        let slot = known.unwrap_or_else(|| {
            let slot = Rc::<Slot<Connection>>::default();
            self.connections.borrow_mut().push((key, slot.clone()));
            slot
        });
        let connection =
            slot.get_or_init(|| Box::pin(self.connect(index, caller, client_capabilities, variables))).await.clone();
        if connection.is_err() {
            // The next attempt is a real one: a step may be waiting for the server to let it in.
            self.connections.borrow_mut().retain(|(_, other)| !Rc::ptr_eq(other, &slot));
        }
        connection
    }

    async fn connect(
        &self,
        index: usize,
        caller: &Caller,
        client_capabilities: ClientCapabilities,
        variables: &Variables,
    ) -> Result<Rc<Connection>, McpError> {
        let server_entry = &self.server_entries[index];
        if server_entry.time_outs.get() >= Some(HOPELESS_AFTER) {
            return Err(McpError::Unreachable(format!(
                "{HOPELESS_AFTER} attempts to connect timed out and none succeeded, so no more are made"
            )));
        }
        let ConnectTarget { target, server, process, tap } = self.reach(index, caller, variables).await?;
        let client =
            Client::connect(target, &server_entry.memory, client_capabilities, tap).await.inspect_err(|error| {
                server_entry.time_outs.set(
                    server_entry
                        .time_outs
                        .get()
                        .map(|count| count + usize::from(matches!(error, McpError::Timeout(_)))),
                );
            })?;
        server_entry.time_outs.set(None);
        // With headers of its own, a caller may be anybody.
        let first_tools = if caller.headers.is_empty() {
            server_entry.tools.borrow_mut().entry(caller.identity.clone()).or_default().clone()
        } else {
            Rc::default()
        };
        let connection = Connection::new(client, server_entry.file.name.clone(), server, process, first_tools);
        server_entry.seen.get_or_init(|| connection.describe());
        Ok(Rc::new(connection))
    }

    fn open_links(&self) -> Vec<(usize, Rc<Connection>)> {
        self.connections
            .borrow()
            .iter()
            .filter_map(|((index, ..), slot)| Some((*index, slot.get()?.clone().ok()?)))
            .collect()
    }

    /// The output of each process of a server.
    pub fn process_logs(&self, index: usize) -> Vec<Log> {
        let started = self.host_of(index).running(index);
        let listener = started.as_ref().and_then(|started| started.listener.as_ref());
        let over_stdio = self
            .open_links()
            .into_iter()
            .filter(|(of, _)| *of == index)
            .filter_map(|(_, connection)| connection.client.watcher().cloned());
        listener
            .map(|listener| listener.watcher().clone())
            .into_iter()
            .chain(over_stdio)
            .map(|watcher| watcher.log)
            .collect()
    }

    pub async fn close(&self) {
        join_all(self.open_links().iter().map(|(_, connection)| connection.client.close())).await;
        join_all(self.scripts.lock().await.iter().map(|(_, script)| script.close())).await;
        let servers: Vec<_> = (0..self.started.len()).filter_map(|index| self.running(index)).collect();
        join_all(servers.iter().filter_map(|started| started.listener.as_ref()).map(Listener::stop)).await;
        join_all(self.services.take().iter().map(Listener::stop)).await;
    }
}

fn with_free_port(variables: &Variables) -> Result<Variables, String> {
    Ok(variables.with_values([(PORT.to_owned(), listener::free_port()?.into())]))
}
