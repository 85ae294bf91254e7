//! Finding the era and transport that a server speaks, and opening a session in it.

use std::pin::pin;
use std::sync::OnceLock;

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::handler::{ClientCapabilities, NoRequestHandler};
use super::oddity::Oddity;
use super::rpc::RpcChannel;
use crate::mcp::discovery::{
    self, DISCOVERY_SILENCE, Discovery, HEADER_MISMATCH, MISSING_CLIENT_CAPABILITY, ServerInfo, UNSUPPORTED_VERSION,
};
use crate::mcp::error::{Lost, McpError, ProtocolError, RpcError, Timeout};
use crate::mcp::framing::Tap;
use crate::mcp::session::{META, SessionState};
use crate::mcp::target::Target;
use crate::record::{Revision, Transport};

/// What one connection found out about a server, which spares the next ones the search.
#[derive(Default)]
pub struct Memory {
    dialect: OnceLock<Dialect>,
}

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Modern,
    Legacy,
    LegacySse,
}

pub struct Handshake {
    pub target: Target,
    pub capabilities: ClientCapabilities,
    pub tap: Option<Tap>,
}

enum Era {
    Modern(ServerInfo),
    /// The server seems to be a legacy one, for this reason.
    Legacy(McpError),
}

type Opened = Result<(RpcChannel, ServerInfo), McpError>;

/// The `_meta` of our modern requests. A modern server sends no log unless it is asked here.
pub fn modern_meta(session: &SessionState) -> Value {
    let mut meta = session.modern_meta();
    meta.insert(format!("{META}logLevel"), "debug".into());
    meta.into()
}

impl Handshake {
    pub async fn open(&self, memory: &Memory) -> Opened {
        let (channel, server_info) = match self.known_dialect(memory) {
            Some(dialect) => self.open_as(dialect).await?,
            None => self.detect().await?,
        };
        let dialect = match channel.transport() {
            _ if server_info.revision.is_modern() => Dialect::Modern,
            Transport::Sse => Dialect::LegacySse,
            Transport::Stdio | Transport::Http => Dialect::Legacy,
        };
        let _ = memory.dialect.set(dialect);
        tracing::debug!(revision = %server_info.revision, transport = channel.transport().word(), "connected");
        Ok((channel, server_info))
    }

    fn known_dialect(&self, memory: &Memory) -> Option<Dialect> {
        if self.target.endpoint.transport() == Transport::Sse {
            return Some(Dialect::LegacySse);
        }
        let remembered = memory.dialect.get().copied();
        match self.target.revision {
            Some(pinned) if pinned.is_modern() => Some(Dialect::Modern),
            Some(_) => remembered.or(Some(Dialect::Legacy)),
            None => remembered,
        }
    }

    async fn connect(&self, legacy_sse: bool) -> Result<RpcChannel, McpError> {
        let session = SessionState::new(self.capabilities.to_json(), self.target.roots.clone());
        RpcChannel::open(&self.target.endpoint, legacy_sse, session, self.tap.clone()).await
    }

    async fn open_as(&self, dialect: Dialect) -> Opened {
        let channel = self.in_time(None, self.connect(dialect == Dialect::LegacySse)).await?;
        let opening = async {
            if dialect != Dialect::Modern {
                return self.initialize(&channel).await;
            }
            match discover(&channel).await? {
                Era::Modern(server_info) => Ok(server_info),
                Era::Legacy(reason) => Err(ProtocolError::NotModern(Box::new(reason)).into()),
            }
        };
        let outcome = self.in_time(Some(&channel), opening).await;
        self.or_legacy_sse(channel, outcome).await
    }

    async fn detect(&self) -> Opened {
        let channel = self.connect(false).await?;
        match self.in_time(Some(&channel), self.try_both_eras(&channel)).await {
            // Some older servers exit or hang on a first request that is not `initialize`.
            Err(first @ (McpError::Lost(_) | McpError::Timeout(_))) if channel.transport() == Transport::Stdio => {
                drop(channel);
                self.open_as(Dialect::Legacy)
                    .await
                    .map_err(|second| failure_of_both(first, second))
            }
            outcome => self.or_legacy_sse(channel, outcome).await,
        }
    }

    async fn try_both_eras(&self, channel: &RpcChannel) -> Result<ServerInfo, McpError> {
        let mut discovering = pin!(discover(channel));
        let mut initializing = pin!(self.initialize(channel));
        let silence = sleep(DISCOVERY_SILENCE.min(self.target.limits.connect / 2));
        let prompt_answer = tokio::select! {
            era = &mut discovering => Some(era?),
            () = silence, if channel.transport() == Transport::Stdio => None,
        };
        let era = match prompt_answer {
            Some(era) => era,
            // The server may only be slow to start, so whichever request succeeds decides.
            None => tokio::select! {
                biased;
                era = &mut discovering => era?,
                initialized = &mut initializing => {
                    if initialized.is_ok() {
                        return initialized;
                    }
                    match timeout(DISCOVERY_SILENCE, discovering).await {
                        Ok(Ok(modern @ Era::Modern(_))) => modern,
                        _ => return initialized,
                    }
                }
            },
        };
        match era {
            Era::Modern(server_info) => {
                // An `initialize` that was sent meanwhile has reset it.
                channel.session().set_revision(Some(server_info.revision));
                Ok(server_info)
            }
            Era::Legacy(_) => initializing.await,
        }
    }

    /// An address that refuses a POST may be the event stream of the oldest HTTP transport.
    async fn or_legacy_sse(&self, channel: RpcChannel, outcome: Result<ServerInfo, McpError>) -> Opened {
        match outcome {
            Ok(server_info) => Ok((channel, server_info)),
            Err(
                refused @ McpError::Http {
                    status: 400 | 404 | 405,
                    ..
                },
            ) if channel.transport() == Transport::Http => match Box::pin(self.open_as(Dialect::LegacySse)).await {
                Err(McpError::Http { .. } | McpError::Timeout(_)) => Err(refused),
                opened => opened,
            },
            Err(error) => Err(error),
        }
    }

    /// Holds a step of the opening to `connection_timeout`.
    pub async fn in_time<T>(
        &self,
        channel: Option<&RpcChannel>,
        opening: impl Future<Output = Result<T, McpError>>,
    ) -> Result<T, McpError> {
        let limit = self.target.limits.connect;
        let opening = Box::pin(opening);
        let outcome = match channel {
            Some(channel) => channel.inbox.clock.timeout(limit, opening).await,
            None => timeout(limit, opening).await.ok(),
        };
        outcome.unwrap_or_else(|| {
            let stderr_tail = channel.map(RpcChannel::stderr_tail).unwrap_or_default();
            Err(Timeout::Opening { limit, stderr_tail }.into())
        })
    }

    /// Opens a legacy session, also after the last one expired.
    pub async fn initialize(&self, channel: &RpcChannel) -> Result<ServerInfo, McpError> {
        let pinned = self.target.revision.filter(|revision| !revision.is_modern());
        let result = request_initialize(channel, pinned).await?;
        let offered = &result["protocolVersion"];
        let Some(revision) = offered.as_str().and_then(discovery::legacy_revision) else {
            return Err(no_common_revision(offered));
        };
        if let Some(pinned) = pinned
            && pinned != revision
        {
            return Err(ProtocolError::OtherRevision {
                pinned,
                offered: revision,
            }
            .into());
        }
        channel.session().set_revision(Some(revision));
        match channel.notify("notifications/initialized", None).await {
            Err(error @ McpError::Http { .. }) => channel.inbox.warn(Oddity::InitializedRefused(error)),
            other => other?,
        }
        channel.listen().await;
        Ok(ServerInfo::read(revision, &result))
    }
}

async fn discover(channel: &RpcChannel) -> Result<Era, McpError> {
    channel.session().set_revision(Some(Revision::MODERN));
    let mut may_repeat = true;
    loop {
        let params = json!({"_meta": modern_meta(channel.session())});
        let reply = channel
            .request("server/discover", params, None, &mut NoRequestHandler)
            .await;
        let discovery = match &reply {
            Ok(result) => Some(Discovery::of_result(result)),
            Err(McpError::Rpc(error)) => Discovery::of_error(error),
            Err(_) => None,
        };
        let reason = match discovery {
            Some(Discovery::Modern) => return Ok(Era::Modern(ServerInfo::read(Revision::MODERN, &reply?))),
            Some(Discovery::TryAgain { .. }) if may_repeat => {
                may_repeat = false;
                continue;
            }
            Some(Discovery::TryAgain { offered } | Discovery::Legacy { offered }) => ProtocolError::OtherVersions {
                offered: offered.to_string(),
            }
            .into(),
            Some(Discovery::NothingInCommon { offered }) => return Err(no_common_revision(&offered)),
            Some(Discovery::NoVersions) | None => match reply {
                Ok(_) => ProtocolError::NoVersions.into(),
                Err(error) if suggests_legacy(&error, channel.transport()) => error,
                Err(error) => return Err(error),
            },
        };
        return Ok(Era::Legacy(reason));
    }
}

/// Whether `initialize` is worth a try on the same connection, after `server/discover` got this error.
fn suggests_legacy(error: &McpError, transport: Transport) -> bool {
    match error {
        // Only a modern server has these codes.
        McpError::Rpc(RpcError {
            code: HEADER_MISMATCH | MISSING_CLIENT_CAPABILITY,
            ..
        }) => false,
        // These say nothing about the era.
        McpError::Unreachable(_)
        | McpError::Http {
            status: 300..=399 | 401 | 403 | 407 | 429,
            ..
        } => false,
        McpError::Lost(_) => transport != Transport::Stdio,
        _ => true,
    }
}

/// The result of `initialize`. Unless a revision is pinned, older ones are tried where the server refuses ours.
async fn request_initialize(channel: &RpcChannel, pinned: Option<Revision>) -> Result<Value, McpError> {
    let mut asked = pinned.unwrap_or(Revision::NEWEST_LEGACY);
    loop {
        channel.session().reset();
        let params = channel.session().initialize_params(asked.as_str());
        let error = match channel.request("initialize", params, None, &mut NoRequestHandler).await {
            Err(McpError::Rpc(error)) => error,
            outcome => return outcome,
        };
        if pinned.is_none() {
            if let Some(older) = older_offer(&error, asked) {
                asked = older;
                continue;
            }
            if error.code == UNSUPPORTED_VERSION {
                return Err(no_common_revision(&error.data.unwrap_or_default()["supported"]));
            }
        }
        return Err(ProtocolError::InitializeRefused { asked, error }.into());
    }
}

/// The revision to ask for next, where a server refuses ours instead of offering another.
fn older_offer(error: &RpcError, asked: Revision) -> Option<Revision> {
    let said = error.to_json().to_string();
    let mut older = Revision::ALL.into_iter().rev().filter(|revision| *revision < asked);
    if let Some(named) = older.clone().find(|revision| said.contains(revision.as_str())) {
        return Some(named);
    }
    let is_about_versions = error.code != UNSUPPORTED_VERSION && said.to_lowercase().contains("version");
    if is_about_versions { older.next() } else { None }
}

/// One error for a process that failed on `server/discover`, and for its successor that failed on `initialize`.
fn failure_of_both(on_discover: McpError, on_initialize: McpError) -> McpError {
    let is_same = match (&on_discover, &on_initialize) {
        (McpError::Timeout(_), McpError::Timeout(_)) => true,
        // The lines after the first are the process's own output, which may hold times or process ids.
        (McpError::Lost(Lost::Exited { report: first }), McpError::Lost(Lost::Exited { report: second })) => {
            first.lines().next() == second.lines().next()
        }
        _ => false,
    };
    if is_same {
        return on_initialize;
    }
    Lost::InBothEras {
        on_discover: Box::new(on_discover),
        on_initialize: Box::new(on_initialize),
    }
    .into()
}

fn no_common_revision(offered: &Value) -> McpError {
    ProtocolError::NoCommonRevision {
        offered: offered.to_string(),
    }
    .into()
}
