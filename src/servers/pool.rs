//! Starts servers and services on first use, keeps the connections to them, and ends them all.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::join_all;
use reqwest::header::AUTHORIZATION;
use tokio::sync::OnceCell;

use super::connection::Connection;
use super::entry::ServerEntry;
use super::listener::{self, Listener, NoFreePort};
use super::observed::{Observations, ObservedServer};
use super::trace::Trace;
use crate::mcp::verbatim::Script;
use crate::mcp::{ClientCapabilities, Endpoint, Login, McpError, Tap, Target};
use crate::process::{Log, Watcher};
use crate::suite::file::{Late, Problems, Variables};
use crate::suite::{Caller, PORT, Server, Service};
use crate::util::UserError;

/// How connections are made.
#[derive(Clone, Default)]
pub struct ConnectOptions {
    pub login: Login,
    pub trace: Option<Rc<Trace>>,
}

/// All that it takes to connect to a running server as one caller.
pub struct ConnectTarget {
    pub target: Target,
    pub server: Arc<Server>,
    /// The process behind an address, if we started it.
    pub process: Option<Watcher>,
    pub tap: Option<Tap>,
}

#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    #[error(transparent)]
    Port(#[from] NoFreePort),
    #[error(transparent)]
    Settings(#[from] InvalidSettings),
    #[error(transparent)]
    Start(#[from] McpError),
}

impl UserError for ServiceError {}

/// The mistakes that showed in a server or a service once its variables were filled in.
#[derive(thiserror::Error)]
#[error("{0}")]
pub struct InvalidSettings(Problems);

impl fmt::Debug for InvalidSettings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A server with its variables filled in, and its process if it listens on a port.
struct Started {
    server: Arc<Server>,
    listener: Option<Listener>,
}

/// Filled by the first case that needs it, while the others wait.
type Shared<T> = Rc<OnceCell<Result<Rc<T>, McpError>>>;

#[derive(PartialEq)]
struct ConnectionKey {
    server_index: usize,
    caller: Caller,
    capabilities: ClientCapabilities,
}

/// Methods name a server by its index in `server_entries`.
pub struct ServerPool<'a> {
    pub server_entries: &'a [ServerEntry],
    options: &'a ConnectOptions,
    /// Names the frames of this pool in a trace.
    label: &'a str,
    /// The suite's pool, which runs the servers that all cases have to share.
    outer: Option<&'a ServerPool<'a>>,
    /// The variables for a server that a case starts on behalf of all.
    pub shared_variables: RefCell<Option<Variables>>,
    started: Vec<RefCell<Shared<Started>>>,
    /// One for each server, shared with the inner pools.
    observations: Vec<Rc<Observations>>,
    connections: RefCell<Vec<(ConnectionKey, Shared<Connection>)>>,
    /// The connections of `exchange` steps, which take turns.
    pub scripts: tokio::sync::Mutex<Vec<(Caller, Rc<Script>)>>,
    services: RefCell<Vec<Listener>>,
}

impl<'a> ServerPool<'a> {
    pub fn new(server_entries: &'a [ServerEntry], options: &'a ConnectOptions, label: &'a str) -> Self {
        Self {
            server_entries,
            options,
            label,
            outer: None,
            shared_variables: RefCell::default(),
            started: server_entries.iter().map(|_| RefCell::default()).collect(),
            observations: server_entries.iter().map(|_| Rc::default()).collect(),
            connections: RefCell::default(),
            scripts: Default::default(),
            services: RefCell::default(),
        }
    }

    /// A pool for one case, which starts its own servers where it can.
    pub fn inner(&'a self, label: &'a str) -> Self {
        Self {
            outer: Some(self),
            observations: self.observations.clone(),
            ..Self::new(self.server_entries, self.options, label)
        }
    }

    /// What this pool and its inner ones have seen of each server so far, in the order of `server_entries`.
    pub fn observed(&self) -> Vec<ObservedServer> {
        let servers = self.server_entries.iter().zip(&self.observations);
        servers
            .map(|(entry, observations)| observations.so_far(&entry.file.name))
            .collect()
    }

    pub(super) fn observations(&self, index: usize) -> &Observations {
        &self.observations[index]
    }

    /// Starts helper services in order, and gives their addresses to `variables`.
    pub async fn start_services(
        &self,
        services: &[(String, Late<Service>)],
        variables: &mut Variables,
    ) -> Result<(), ServiceError> {
        for (name, service) in services {
            let service = service.bind(&with_free_port(variables)?).map_err(InvalidSettings)?;
            let what = format!("the service `{name}`");
            let listener = Listener::start(&what, &service.launch, service.url.as_ref(), service.timeout).await?;
            self.services.borrow_mut().push(listener);
            if let Some(address) = &service.address {
                variables.save(&Service::url_variable(name), address.as_str().into());
            }
        }
        Ok(())
    }

    /// The pool that runs a server's process. There can be only one on a fixed port.
    fn owner_of(&self, index: usize) -> &ServerPool<'a> {
        match self.outer {
            Some(outer) if self.server_entries[index].file.server.has_fixed_port() => outer,
            _ => self,
        }
    }

    async fn start_once(&self, index: usize, variables: &Variables) -> Result<Rc<Started>, McpError> {
        let cell = self.started[index].borrow().clone();
        cell.get_or_init(|| self.start(index, variables)).await.clone()
    }

    async fn start(&self, index: usize, variables: &Variables) -> Result<Rc<Started>, McpError> {
        let entry = &self.server_entries[index];
        let unbound = &entry.file.server;
        let mut variables = self.shared_variables.borrow().as_ref().unwrap_or(variables).clone();
        if unbound.is_http() && unbound.launch.is_some() {
            variables = with_free_port(&variables).map_err(McpError::setup)?;
        }
        let server = unbound
            .bind(&variables)
            .map_err(|problems| McpError::setup(InvalidSettings(problems)))?;
        let mut listener = None;
        if let Some(launch) = &server.launch
            && let Some(url) = &server.url
        {
            let mut launch = launch.clone();
            launch.env.extend_from_slice(&entry.env);
            listener = Some(Listener::start("the server", &launch, Some(url), server.limits.connect).await?);
        }
        Ok(Rc::new(Started { server, listener }))
    }

    fn running(&self, index: usize) -> Option<Rc<Started>> {
        self.started[index].borrow().get()?.clone().ok()
    }

    /// Whether no other case uses the process that this pool has behind a server's address.
    pub fn is_own(&self, index: usize) -> bool {
        self.outer.is_some() && std::ptr::eq(self.owner_of(index), self)
    }

    /// Ends the process behind a server's address, so that its next use starts another.
    pub async fn stop_server(&self, index: usize) {
        let owner = self.owner_of(index);
        let Some(started) = owner.running(index) else { return };
        if let Some(listener) = &started.listener {
            listener.stop().await;
        }
        // Another case may have replaced it while we waited.
        if owner
            .running(index)
            .is_some_and(|current| Rc::ptr_eq(&current, &started))
        {
            owner.started[index].take();
        }
    }

    /// Starts the server if it is ours to start.
    pub async fn reach(&self, index: usize, caller: &Caller, variables: &Variables) -> Result<ConnectTarget, McpError> {
        let entry = &self.server_entries[index];
        let started = self.owner_of(index).start_once(index, variables).await?;
        let mut target = started.server.target(caller).map_err(McpError::setup)?;
        match &mut target.endpoint {
            Endpoint::Http(remote) => {
                remote.headers.extend(entry.headers.clone());
                if entry.headers.contains_key(AUTHORIZATION) {
                    remote.auth = None;
                }
                if let Some(auth) = &mut remote.auth {
                    auth.login = self.options.login.clone();
                }
            }
            Endpoint::Stdio(launch) => launch.env.extend_from_slice(&entry.env),
        }
        let suite_id = self.outer.unwrap_or(self).label;
        Ok(ConnectTarget {
            target,
            server: started.server.clone(),
            process: started.listener.as_ref().map(|listener| listener.watcher().clone()),
            tap: self
                .options
                .trace
                .as_ref()
                .map(|trace| trace.tap(suite_id, self.label, &entry.file.name, caller.label())),
        })
    }

    /// The connection to a server as `caller`, which is made on first use.
    pub async fn connection(
        &self,
        index: usize,
        caller: &Caller,
        capabilities: ClientCapabilities,
        variables: &Variables,
    ) -> Result<Rc<Connection>, McpError> {
        let cell = self.cell_for(ConnectionKey {
            server_index: index,
            caller: caller.clone(),
            capabilities,
        });
        let connect = || Box::pin(self.connect(index, caller, capabilities, variables));
        let connection = cell.get_or_init(connect).await.clone();
        if connection.is_err() {
            // The next attempt is a real one: a step may be waiting for the server to let it in.
            self.connections
                .borrow_mut()
                .retain(|(_, other)| !Rc::ptr_eq(other, &cell));
        }
        connection
    }

    fn cell_for(&self, key: ConnectionKey) -> Shared<Connection> {
        let mut connections = self.connections.borrow_mut();
        if let Some((_, cell)) = connections.iter().find(|(known, _)| *known == key) {
            return cell.clone();
        }
        let cell = Shared::default();
        connections.push((key, cell.clone()));
        cell
    }

    async fn connect(
        &self,
        index: usize,
        caller: &Caller,
        capabilities: ClientCapabilities,
        variables: &Variables,
    ) -> Result<Rc<Connection>, McpError> {
        let entry = &self.server_entries[index];
        entry.ensure_worth_trying()?;
        let ConnectTarget {
            target,
            server,
            process,
            tap,
        } = self.reach(index, caller, variables).await?;
        let client = entry.connect(target, capabilities, tap).await?;
        let observations = self.observations[index].clone();
        observations.note_server(&client.server_info, client.transport());
        Ok(Rc::new(Connection::new(
            client,
            entry.file.name.clone(),
            server,
            process,
            caller.clone(),
            observations,
        )))
    }

    /// Each with the index of its server.
    fn open_connections(&self) -> Vec<(usize, Rc<Connection>)> {
        let mut open = Vec::new();
        for (key, cell) in self.connections.borrow().iter() {
            if let Some(Ok(connection)) = cell.get() {
                open.push((key.server_index, connection.clone()));
            }
        }
        open
    }

    /// The output of each process of a server.
    pub fn process_logs(&self, index: usize) -> Vec<Log> {
        let mut logs = Vec::new();
        if let Some(started) = self.owner_of(index).running(index)
            && let Some(listener) = &started.listener
        {
            logs.push(listener.watcher().log.clone());
        }
        for (server_index, connection) in self.open_connections() {
            if server_index == index
                && let Some(process) = connection.client.watcher()
            {
                logs.push(process.log.clone());
            }
        }
        logs
    }

    /// Ends the connections, then the servers, and last the services that those may need.
    pub async fn close(&self) {
        join_all(
            self.open_connections()
                .iter()
                .map(|(_, connection)| connection.client.close()),
        )
        .await;
        join_all(self.scripts.lock().await.iter().map(|(_, script)| script.close())).await;
        let servers: Vec<_> = (0..self.started.len())
            .filter_map(|index| self.running(index))
            .collect();
        join_all(
            servers
                .iter()
                .filter_map(|started| started.listener.as_ref())
                .map(Listener::stop),
        )
        .await;
        join_all(self.services.take().iter().map(Listener::stop)).await;
    }
}

fn with_free_port(variables: &Variables) -> Result<Variables, NoFreePort> {
    Ok(variables.with_values([(PORT.to_owned(), listener::free_port()?.into())]))
}
