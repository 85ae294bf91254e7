//! Finding the era and transport that a server speaks, and opening a session in it.

use std::sync::OnceLock;
use std::time::Duration;

use rmcp::model::Implementation;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::inbox::Tap;
use super::wire::{NoRequestHandler, Request, Wire};
use super::{Endpoint, McpError, RpcError, Target, headers};
use crate::record::Revision;
use crate::util::text;

/// How long a stdio server may stay silent on `server/discover` before it is also sent `initialize`.
const SILENCE: Duration = Duration::from_secs(2);
const UNSUPPORTED_VERSION: i64 = -32022;
const META: &str = "io.modelcontextprotocol/";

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

/// Which of a server's questions someone will be there to answer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClientCapabilities {
    Nothing,
    Forms,
    FormsAndSampling,
}

/// What the server says of itself.
pub struct ServerInfo {
    pub revision: Revision,
    pub name: Option<String>,
    pub version: Option<String>,
    pub instructions: Option<String>,
    pub capabilities: Value,
}

impl ServerInfo {
    fn read(revision: Revision, result: &Value, info: &Value) -> Self {
        let text = |value: &Value| value.as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned);
        Self {
            revision,
            name: text(&info["name"]),
            version: text(&info["version"]),
            instructions: text(&result["instructions"]),
            capabilities: result["capabilities"].clone(),
        }
    }
}

pub struct Handshake {
    pub target: Target,
    /// What we serve: only that is advertised.
    capabilities: Value,
    tap: Option<Tap>,
}

enum Discovery {
    Modern(ServerInfo),
    /// The server seems to be a legacy one, for this reason.
    Declined(McpError),
}

impl Handshake {
    pub fn new(target: Target, client_capabilities: ClientCapabilities, tap: Option<Tap>) -> Self {
        let mut capabilities = match client_capabilities {
            ClientCapabilities::Nothing => json!({}),
            ClientCapabilities::Forms => json!({"elicitation": {}}),
            ClientCapabilities::FormsAndSampling => json!({"sampling": {}, "elicitation": {}}),
        };
        if !target.roots.is_empty() {
            capabilities["roots"] = json!({});
        }
        Self { target, capabilities, tap }
    }

    /// The `_meta` that a modern request carries in place of a handshake.
    pub fn modern_meta(&self) -> Value {
        json!({
            format!("{META}protocolVersion"): Revision::MODERN.as_str(),
            format!("{META}clientInfo"): client_info(),
            format!("{META}clientCapabilities"): self.capabilities,
            format!("{META}logLevel"): "debug",
        })
    }

    pub async fn open(&self, memory: &Memory) -> Result<(Wire, ServerInfo), McpError> {
        let known = match (&self.target.endpoint, self.target.revision) {
            (Endpoint::Http(remote), _) if remote.legacy_sse => Some(Dialect::LegacySse),
            (_, Some(revision)) if revision.is_modern() => Some(Dialect::Modern),
            (_, pinned) => memory.dialect.get().copied().or(pinned.map(|_| Dialect::Legacy)),
        };
        let (wire, server_info) = match known {
            Some(dialect) => self.open_as(dialect).await?,
            None => self.detect().await?,
        };
        let legacy = if wire.transport() == "sse" { Dialect::LegacySse } else { Dialect::Legacy };
        let _ = memory.dialect.set(if server_info.revision.is_modern() { Dialect::Modern } else { legacy });
        tracing::debug!(revision = %server_info.revision, transport = wire.transport(), "connected");
        Ok((wire, server_info))
    }

    async fn open_as(&self, dialect: Dialect) -> Result<(Wire, ServerInfo), McpError> {
        let wire =
            self.in_time(None, Wire::open(&self.target, dialect == Dialect::LegacySse, self.tap.clone())).await?;
        let server_info = async {
            if dialect != Dialect::Modern {
                return self.initialize(&wire).await;
            }
            match self.discover(&wire).await? {
                Discovery::Modern(server_info) => Ok(server_info),
                Discovery::Declined(why) => {
                    Err(McpError::Protocol(format!("the server does not speak {}: {why}", Revision::MODERN)))
                }
            }
        };
        let server_info = self.in_time(Some(&wire), server_info).await;
        self.or_legacy_sse(wire, server_info).await
    }

    async fn detect(&self) -> Result<(Wire, ServerInfo), McpError> {
        let wire = Wire::open(&self.target, false, self.tap.clone()).await?;
        match self.in_time(Some(&wire), self.try_both_eras(&wire)).await {
            // Some older servers exit or hang on a first request that is not `initialize`.
            Err(first @ (McpError::Lost(_) | McpError::Timeout(_))) if wire.transport() == "stdio" => {
                drop(wire);
                self.open_as(Dialect::Legacy).await.map_err(|second| match (first, second) {
                    (McpError::Lost(first), McpError::Lost(second))
                        if first.lines().next() == second.lines().next() =>
                    {
                        McpError::Lost(second)
                    }
                    (McpError::Timeout(_), second @ McpError::Timeout(_)) => second,
                    (first, second) => McpError::Lost(format!(
                        "on server/discover {first}\nand after a restart, on initialize {second}"
                    )),
                })
            }
            server_info => self.or_legacy_sse(wire, server_info).await,
        }
    }

    async fn try_both_eras(&self, wire: &Wire) -> Result<ServerInfo, McpError> {
        let mut discovery = std::pin::pin!(self.discover(wire));
        let silence = sleep(SILENCE.min(self.target.limits.connect / 2));
        let early = tokio::select! {
            discovered = &mut discovery => Some(discovered?),
            () = silence, if wire.transport() == "stdio" => None,
        };
        let mut initializing = std::pin::pin!(self.initialize(wire));
        // The server may only be slow to start, so whichever request succeeds decides.
        let discovered = match early {
            Some(discovered) => discovered,
            None => tokio::select! {
                biased;
                discovered = &mut discovery => discovered?,
                initialized = &mut initializing => return match (initialized, discovery) {
                    (Err(error), discovery) => match timeout(SILENCE, discovery).await {
                        Ok(Ok(Discovery::Modern(server_info))) => Ok(server_info),
                        _ => Err(error),
                    },
                    (initialized, _) => initialized,
                },
            },
        };
        match discovered {
            Discovery::Modern(server_info) => Ok(server_info),
            Discovery::Declined(_) => initializing.await,
        }
    }

    /// An address that refuses a POST may be the event stream of the oldest HTTP transport.
    async fn or_legacy_sse(
        &self,
        wire: Wire,
        server_info: Result<ServerInfo, McpError>,
    ) -> Result<(Wire, ServerInfo), McpError> {
        match server_info {
            Err(refused @ McpError::Http { status: 400 | 404 | 405, .. }) if wire.is_streamable_http() => {
                match Box::pin(self.open_as(Dialect::LegacySse)).await {
                    Err(McpError::Http { .. } | McpError::Timeout(_)) => Err(refused),
                    opened => opened,
                }
            }
            server_info => Ok((wire, server_info?)),
        }
    }

    pub async fn in_time<T>(
        &self,
        wire: Option<&Wire>,
        opening: impl Future<Output = Result<T, McpError>>,
    ) -> Result<T, McpError> {
        let limit = self.target.limits.connect;
        let opening = Box::pin(opening);
        let outcome = match wire {
            Some(wire) => wire.inbox.clock.timeout(limit, opening).await,
            None => timeout(limit, opening).await.ok(),
        };
        outcome.unwrap_or_else(|| {
            let stderr_tail = wire.map(Wire::stderr_tail).unwrap_or_default();
            Err(McpError::Timeout(format!(
                "the server did not answer within {} (`connection_timeout`){stderr_tail}",
                text::duration(limit)
            )))
        })
    }

    async fn discover(&self, wire: &Wire) -> Result<Discovery, McpError> {
        wire.speak(Some(Revision::MODERN));
        let mut may_repeat = true;
        loop {
            let mut request = Request::untimed("server/discover", json!({"_meta": self.modern_meta()}));
            request.headers = headers::for_request(request.method, &request.params, &[]);
            let (offered, result) = match wire.request(request, &mut NoRequestHandler).await {
                Ok(result) if result["supportedVersions"].is_array() => {
                    (result["supportedVersions"].clone(), Some(result))
                }
                Ok(_) => {
                    return Ok(Discovery::Declined(McpError::Protocol(
                        "its answer to server/discover names no versions".to_owned(),
                    )));
                }
                Err(McpError::Rpc(RpcError { code: UNSUPPORTED_VERSION, data: Some(data), .. })) => {
                    (data["supported"].clone(), None)
                }
                Err(error @ McpError::Rpc(RpcError { code: -32021 | -32020, .. })) => return Err(error),
                // These say nothing about the era.
                Err(
                    error @ (McpError::Unreachable(_)
                    | McpError::Http { status: 300..=399 | 401 | 403 | 407 | 429, .. }),
                ) => return Err(error),
                Err(error @ McpError::Lost(_)) if wire.transport() == "stdio" => return Err(error),
                Err(error) => return Ok(Discovery::Declined(error)),
            };
            let versions = offered.as_array().into_iter().flatten();
            let newest: Option<Revision> = versions.filter_map(|version| version.as_str()?.parse().ok()).max();
            match (newest, result) {
                (Some(Revision::MODERN), Some(result)) => {
                    return Ok(Discovery::Modern(ServerInfo::read(
                        Revision::MODERN,
                        &result,
                        &result["_meta"][format!("{META}serverInfo")],
                    )));
                }
                // A refusal that lists the very version refused asks for another try with it.
                (Some(Revision::MODERN), None) if std::mem::take(&mut may_repeat) => {}
                (Some(_), _) => return Ok(Discovery::Declined(McpError::Protocol(format!("it offers {offered}")))),
                (None, _) => return Err(no_common_revision(&offered)),
            }
        }
    }

    /// Opens a legacy session, also after the last one expired.
    pub async fn initialize(&self, wire: &Wire) -> Result<ServerInfo, McpError> {
        let pinned = self.target.revision.filter(|revision| !revision.is_modern());
        let mut asked = pinned.unwrap_or(Revision::NEWEST_LEGACY);
        let result = loop {
            wire.speak(None);
            let params = json!({"protocolVersion": asked.as_str(), "capabilities": self.capabilities, "clientInfo": client_info()});
            match wire.request(Request::untimed("initialize", params), &mut NoRequestHandler).await {
                Err(McpError::Rpc(error)) => match (pinned, older_offer(&error, asked)) {
                    (None, Some(older)) => asked = older,
                    _ if error.code == UNSUPPORTED_VERSION && pinned.is_none() => {
                        return Err(no_common_revision(&error.data.unwrap_or_default()["supported"]));
                    }
                    _ => {
                        return Err(McpError::Protocol(format!(
                            "the server refused to initialize with {asked}: {error}"
                        )));
                    }
                },
                other => break other?,
            }
        };
        let offered = &result["protocolVersion"];
        let revision = offered
            .as_str()
            .and_then(|version| version.parse().ok())
            .filter(|revision: &Revision| !revision.is_modern());
        let revision = revision.ok_or_else(|| no_common_revision(offered))?;
        if pinned.is_some_and(|pinned| pinned != revision) {
            return Err(McpError::Protocol(format!(
                "`protocol_version` is {asked}, but the server offers {revision} instead"
            )));
        }
        wire.speak(Some(revision));
        match wire.notify("notifications/initialized", None).await {
            Err(error @ McpError::Http { .. }) => {
                wire.inbox.warn("initialized", || format!("on notifications/initialized {error}"))
            }
            other => other?,
        }
        wire.listen().await;
        Ok(ServerInfo::read(revision, &result, &result["serverInfo"]))
    }
}

/// The revision to ask for next, where a server refuses ours instead of offering another.
fn older_offer(error: &RpcError, asked: Revision) -> Option<Revision> {
    let said = error.to_json().to_string();
    let mut older = Revision::ALL.into_iter().rev().filter(|revision| *revision < asked);
    let is_about_versions = error.code != UNSUPPORTED_VERSION && said.to_lowercase().contains("version");
    older
        .clone()
        .find(|revision| said.contains(revision.as_str()))
        .or_else(|| older.next().filter(|_| is_about_versions))
}

fn no_common_revision(offered: &Value) -> McpError {
    let (theirs, ours) = (text::excerpt(&offered.to_string(), 200), Revision::ALL.map(Revision::as_str).join(", "));
    McpError::Protocol(format!("no protocol revision in common: the server offers {theirs}, and mcp-t speaks {ours}"))
}

fn client_info() -> Implementation {
    Implementation::new("mcp-t", env!("CARGO_PKG_VERSION"))
}
