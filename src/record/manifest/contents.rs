//! What a manifest holds. It leaves out secrets and whatever differs between machines.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use crate::record::Role;
use crate::record::server_and_suite::{ServerDescription, ToolList, ToolPolicyDescription};
use crate::record::wording::NamedWording;
use crate::util::{net, secrets, text};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunManifest {
    pub suites: Vec<SuiteManifest>,
    /// Those of `--var`, without the secret ones.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, String>,
    /// From `--env`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    /// From `--identity`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    pub read_only: bool,
    /// The values of the flags that allow tools, or that narrow or sharpen checks, by flag.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub flags: BTreeMap<String, String>,
    /// From `--overrides`. Two are compared.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<NamedWording>,
    /// Known only once a server has listed its tools.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_catalogues: Vec<ToolCatalogue>,
}

impl RunManifest {
    /// The name and a digest of each file, if any of them changes something.
    pub fn describe_overrides(&self) -> Option<String> {
        let describe = |named: &NamedWording| format!("{} ({})", named.name, Digest::of(&named.wording).as_str());
        let described: Vec<String> = self.overrides.iter().map(describe).collect();
        let has_effect = self.overrides.iter().any(|named| !named.wording.is_empty());
        has_effect.then(|| described.join(", "))
    }

    /// Its catalogue of the same server and identity as `other`.
    pub fn catalogue_like(&self, other: &ToolCatalogue) -> Option<&ToolCatalogue> {
        self.tool_catalogues
            .iter()
            .find(|own| own.server_name == other.server_name && own.identity == other.identity)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SuiteManifest {
    pub suite_id: String,
    /// The cases of the whole run, also in a shard.
    pub cases: Vec<CaseManifest>,
    /// Its setup, teardown and services.
    pub fixtures: Digest,
    /// Its other keys that cases inherit or use, such as `environments` and `timeout_seconds`.
    pub settings: Digest,
    pub servers: Vec<ServerManifest>,
    /// The kind of agent, if a case needs one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// What each external agent says of itself, by its name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub agent_programs: BTreeMap<String, AgentProgram>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub roles: BTreeMap<Role, RoleManifest>,
    /// The template of each prompt in use, by its name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub prompts: BTreeMap<String, Digest>,
    /// Whether the models' replies come from a recording.
    pub replayed: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentProgram {
    pub version: Option<String>,
    pub model: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CaseManifest {
    pub test_id: String,
    /// The hash that its results have too.
    pub definition: String,
    pub trials: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_pass_rate: Option<f64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RoleManifest {
    /// Several for a matrix of agents or a panel of judges.
    pub models: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_prompt: Option<Digest>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerManifest {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol_version: Option<String>,
    #[serde(skip_serializing_if = "ToolPolicyDescription::is_empty")]
    pub tools: ToolPolicyDescription,
    /// What the suite adds to the server's environment.
    pub env: Digest,
}

impl ServerManifest {
    /// Drops the project's folder from the command, and the port from a loopback URL.
    pub fn new(server: &ServerDescription, env: Digest) -> Self {
        let project = format!("{}/", std::env::current_dir().unwrap_or_default().display());
        Self {
            command: server.command.as_ref().map(|command| command.replace(&project, "")),
            url: server.url.as_deref().map(without_loopback_port),
            protocol_version: server.protocol_version.clone(),
            tools: server.tools.clone(),
            env,
        }
    }
}

fn without_loopback_port(written: &str) -> String {
    if let Ok(mut url) = Url::parse(written)
        && net::is_loopback(&url)
        && url.set_port(None).is_ok()
    {
        return url.into();
    }
    written.to_owned()
}

/// The tools that one server lists to one identity. The run's `tool_lists` hold the definitions.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCatalogue {
    pub server_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    pub tools: BTreeMap<String, Digest>,
}

impl ToolCatalogue {
    pub fn of(list: &ToolList) -> Self {
        let mut tools = BTreeMap::new();
        for tool in &list.tools {
            let name = tool["name"].as_str().unwrap_or_default();
            tools.insert(name.to_owned(), Digest::of(tool));
        }
        Self {
            server_name: list.server_name.clone(),
            identity: list.identity.clone(),
            tools,
        }
    }
}

/// A short hash of something that is too long to store, or is stored elsewhere.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Digest {
    digest: String,
}

impl Digest {
    /// Neither secrets nor the order of keys have a part in it.
    pub fn of(value: &impl Serialize) -> Self {
        let mut value: Value = secrets::redacted_json(json!(value));
        value.sort_all_objects();
        Self {
            digest: text::short_hash(&value.to_string()),
        }
    }

    /// The same for either kind of line ending, which depends on the checkout.
    pub fn of_text(text: &str) -> Self {
        Self::of(&text.replace("\r\n", "\n"))
    }

    pub fn as_str(&self) -> &str {
        &self.digest
    }
}
