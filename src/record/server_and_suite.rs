//! What a run stores about its suites and its servers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The `test_suite` of a run.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum RunSuites {
    /// `suite_id` and `name` are both what the user asked for, such as a folder.
    Several {
        suite_id: String,
        name: String,
        suites: Vec<SuiteDescription>,
    },
    One(SuiteDescription),
}

impl RunSuites {
    /// `asked` is how the user named the suites.
    pub fn new(asked: &str, mut suites: Vec<SuiteDescription>) -> Self {
        if suites.len() == 1 {
            return Self::One(suites.remove(0));
        }
        Self::Several {
            suite_id: asked.to_owned(),
            name: asked.to_owned(),
            suites,
        }
    }

    pub fn id(&self) -> &str {
        match self {
            Self::Several { suite_id, .. } => suite_id,
            Self::One(suite) => &suite.suite_id,
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Several { name, .. } => name,
            Self::One(suite) => &suite.name,
        }
    }

    pub fn all(&self) -> &[SuiteDescription] {
        match self {
            Self::Several { suites, .. } => suites,
            Self::One(suite) => std::slice::from_ref(suite),
        }
    }
}

impl Default for RunSuites {
    fn default() -> Self {
        Self::One(SuiteDescription::default())
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SuiteDescription {
    pub suite_id: String,
    pub name: String,
    pub description: Option<String>,
    pub suite_type: String,
    pub path: String,
    pub created_at: Option<String>,
    /// The user's own data.
    pub metadata: Option<Value>,
    pub parallelism: usize,
    pub isolation: String,
    pub auth_required: bool,
}

/// A server's settings, without their secrets. What is not set is not stored.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerDescription {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub transport: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// Every value is the mark of a redacted secret.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Every value is the mark of a redacted secret.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub oauth: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub identities: Vec<String>,
    /// The revision that the user pinned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol_version: Option<String>,
    /// In seconds, as are the other timeouts.
    pub connection_timeout: f64,
    pub tool_timeout: f64,
    pub tool_max_timeout: f64,
    /// As MCP's `roots/list` gives them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub roots: Vec<Value>,
    #[serde(skip_serializing_if = "ToolPolicyDescription::is_empty")]
    pub tools: ToolPolicyDescription,
    /// `None` if the run never connected to the server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_info: Option<ConnectedServer>,
}

impl ServerDescription {
    /// The name that the server gave itself.
    pub fn own_name(&self) -> Option<&str> {
        self.server_info.as_ref()?.server_name.as_deref()
    }
}

/// The names and globs under a server's `tools`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolPolicyDescription {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deny: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read_only: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub destructive: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
}

impl ToolPolicyDescription {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// What a server said of itself, and how it was spoken to.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConnectedServer {
    pub server_name: Option<String>,
    pub server_version: Option<String>,
    pub protocol_version: String,
    pub transport: String,
}

/// The tools that a server first listed to one identity.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolList {
    pub server_name: String,
    pub identity: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    pub tools: Vec<Value>,
}

impl ToolList {
    pub fn is_of(&self, server_name: &str, identity: Option<&str>) -> bool {
        self.server_name == server_name && self.identity.as_deref() == identity
    }
}
