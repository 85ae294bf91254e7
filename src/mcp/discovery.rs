//! Reading what a server answers to `server/discover` and `initialize`.

use std::time::Duration;

use serde_json::Value;

use super::error::RpcError;
use super::session::{self, META};
use crate::record::Revision;

/// How long a stdio server may stay silent on `server/discover` before it is also sent `initialize`.
pub const DISCOVERY_SILENCE: Duration = Duration::from_secs(2);
pub const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CLIENT_CAPABILITY: i64 = -32021;
pub const UNSUPPORTED_VERSION: i64 = -32022;

/// What the reply to `server/discover` says of the server's era.
#[derive(Debug, PartialEq)]
pub enum Discovery {
    Modern,
    /// It refused the modern revision and yet lists it, which asks for another try.
    TryAgain {
        offered: Value,
    },
    /// The newest revision that we have in common is a legacy one.
    Legacy {
        offered: Value,
    },
    NothingInCommon {
        offered: Value,
    },
    /// The result lists no versions, so it comes from a legacy server that answers any method.
    NoVersions,
}

impl Discovery {
    pub fn of_result(result: &Value) -> Self {
        let offered = &result["supportedVersions"];
        if offered.is_array() {
            Self::of_versions(offered)
        } else {
            Self::NoVersions
        }
    }

    /// `None` for an error that is not about versions.
    pub fn of_error(error: &RpcError) -> Option<Self> {
        if error.code != UNSUPPORTED_VERSION {
            return None;
        }
        let offered = &error.data.as_ref()?["supported"];
        Some(match Self::of_versions(offered) {
            Self::Modern => Self::TryAgain {
                offered: offered.clone(),
            },
            other => other,
        })
    }

    fn of_versions(offered: &Value) -> Self {
        let versions = offered.as_array().into_iter().flatten();
        let newest = versions
            .filter_map(|version| version.as_str()?.parse::<Revision>().ok())
            .max();
        match newest {
            Some(revision) if revision.is_modern() => Self::Modern,
            Some(_) => Self::Legacy {
                offered: offered.clone(),
            },
            None => Self::NothingInCommon {
                offered: offered.clone(),
            },
        }
    }
}

/// The revision that a version string stands for, if `initialize` can agree on it.
pub fn legacy_revision(version: &str) -> Option<Revision> {
    version.parse().ok().filter(|revision: &Revision| !revision.is_modern())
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
    /// Reads the result of `initialize` or of `server/discover`.
    pub fn read(revision: Revision, result: &Value) -> Self {
        let info = result
            .get("serverInfo")
            .unwrap_or(&result["_meta"][format!("{META}serverInfo")]);
        let text = |value: &Value| value.as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned);
        Self {
            revision,
            name: text(&info["name"]),
            version: text(&info["version"]),
            instructions: text(&result["instructions"]),
            capabilities: result["capabilities"].clone(),
        }
    }

    /// `capability` may have parts, as `resources.subscribe` does.
    pub fn declares(&self, capability: &str) -> bool {
        session::declares(&self.capabilities, capability)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_server_is_modern_only_if_its_result_lists_the_modern_revision() {
        let of = |versions: &Value| Discovery::of_result(&json!({"supportedVersions": versions}));
        assert_eq!(
            of(&json!(["2025-11-25", "2026-07-28", "2099-01-01"])),
            Discovery::Modern
        );
        assert!(matches!(of(&json!(["2025-11-25"])), Discovery::Legacy { .. }));
        assert!(matches!(of(&json!(["2099-01-01"])), Discovery::NothingInCommon { .. }));
        assert_eq!(Discovery::of_result(&json!({})), Discovery::NoVersions);
        assert_eq!(
            Discovery::of_result(&json!({"resultType": "complete"})),
            Discovery::NoVersions
        );
    }

    #[test]
    fn only_the_version_error_tells_of_versions() {
        let of = |code: i64, version: &str| {
            Discovery::of_error(&RpcError::read(
                &json!({"code": code, "data": {"supported": [version]}}),
            ))
        };
        assert!(matches!(
            of(UNSUPPORTED_VERSION, "2026-07-28"),
            Some(Discovery::TryAgain { .. })
        ));
        assert!(matches!(
            of(UNSUPPORTED_VERSION, "2025-06-18"),
            Some(Discovery::Legacy { .. })
        ));
        assert_eq!(of(-32601, "2026-07-28"), None);
    }
}
