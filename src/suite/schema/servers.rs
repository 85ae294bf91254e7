//! Servers and services.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::Value;

use crate::suite::schema::*;

#[derive(JsonSchema)]
pub struct Process {
    args: List<Scalar>,
    env: Texts,
    cwd: Text,
}

#[derive(JsonSchema)]
pub struct Service {
    command: Either<Vec<Scalar>, String>,
    /// It is ready once this address takes connections.
    url: Text,
    connection_timeout: Time,
    #[schemars(flatten)]
    process: Process,
}

/// An MCP server for mcp-t.
#[derive(JsonSchema)]
pub struct Server {
    #[schemars(rename = "$schema")]
    schema: Text,
    format_version: Var<u32>,
    name: Text,
    description: Text,
    /// A line, or a list of words. There is no shell.
    command: List<Scalar>,
    /// With a command too, mcp-t starts the server and waits for this address.
    url: Text,
    transport: Var<Transport>,
    r#type: Var<Transport>,
    /// The command gets the whole environment, except the models' keys.
    inherit_env: Var<bool>,
    identities: Option<BTreeMap<String, Identity>>,
    /// Speak this revision and no other.
    protocol_version: Var<Revision>,
    connection_timeout: Time,
    /// Time without a reply or progress.
    tool_timeout: Time,
    tool_max_timeout: Time,
    /// Folders for a server that asks.
    roots: List<Either<String, Root>>,
    tools: Option<Tools>,
    security: Option<Claims>,
    redact: List<String>,
    /// Ignored; older files have it.
    tool_configuration: Option<Value>,
    #[schemars(flatten)]
    process: Process,
    #[schemars(flatten)]
    credentials: Credentials,
}

#[derive(JsonSchema)]
struct Credentials {
    authorization_token: Text,
    headers: Texts,
    oauth: Var<Either<bool, OAuth>>,
    /// A command that prints a token.
    token_command: List<Scalar>,
}

#[derive(JsonSchema)]
struct Identity {
    /// What the server knows of this user; cases can select the identity by it.
    user_context: Object,
    env: Texts,
    #[schemars(flatten)]
    credentials: Credentials,
}

#[derive(JsonSchema)]
struct OAuth {
    client_id: Text,
    client_secret: Text,
    scopes: List<String>,
    token_url: Text,
    client_metadata_url: Text,
    redirect_port: Var<u16>,
}

#[derive(JsonSchema)]
struct Root {
    uri: String,
    name: Text,
}

/// Names or globs.
#[derive(JsonSchema)]
struct Tools {
    /// Tools that may be called although they write or destroy.
    allow: List<String>,
    deny: List<String>,
    /// Tools that only read, but do not say so.
    read_only: List<String>,
    /// Tools that change data but destroy none, whatever their hints and names suggest.
    writes: List<String>,
    /// Tools that destroy data, whatever their hints and names suggest.
    destructive: List<String>,
    /// The only tools that the agent is shown.
    include: List<String>,
    exclude: List<String>,
}

/// What the security checks need to know.
#[derive(JsonSchema)]
struct Claims {
    /// The folder that the server is confined to. Checks plant files in and beside it.
    root: Text,
    /// For each tool, arguments with which it succeeds.
    arguments: Option<BTreeMap<String, Object>>,
    disabled_tools: List<String>,
    url_headers: List<String>,
    /// For each identity, a text that only it may see.
    private: Texts,
    expired_token: Text,
    wrong_audience_token: Text,
    issuer: Text,
    /// The file of approved definitions.
    fingerprint: Text,
}
