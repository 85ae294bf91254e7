//! A profile: how to start one agent, and how to read what it says.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use serde_json_path::JsonPath;
use url::Url;

use super::template;
use crate::suite::file::{self, Field, Fields, Problem, Problems, Source, Variables, is_name};
use crate::util::{net, secrets};

const START_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Profile {
    pub kind: AgentKind,
    /// Stands in the manifest in place of what the program says of itself.
    pub version: Option<String>,
}

pub enum AgentKind {
    Acp(Command, Arc<AcpSettings>),
    /// Reads a turn from each line, and writes an answer to each.
    Lines(Command),
    Http(Arc<Endpoint>),
}

#[derive(Default)]
pub struct Command {
    pub words: Vec<String>,
    /// The line that installs it.
    pub install: Option<String>,
    /// Variables that hold a model's key, of which it needs one.
    pub keys: Vec<String>,
    /// A value that is no text is written as JSON, here and in `files`.
    pub env: Vec<(String, Value)>,
    /// By their paths in its home folder.
    pub files: Vec<(PathBuf, Value)>,
    pub cwd: Option<PathBuf>,
}

pub struct Endpoint {
    pub url: Url,
    pub headers: HeaderMap,
}

pub struct AcpSettings {
    /// The profile takes away the program's shell, file and web tools.
    pub own_tools_off: bool,
    /// It gets the relay's address, and not a process to start.
    pub relays_over_http: bool,
    pub session_meta: Option<Value>,
    pub mode: Option<String>,
    /// Finds something in a request for permission if that is about a server's tool.
    pub server_tool_mark: Option<JsonPath>,
    pub tokens: TokenPaths,
    pub start_timeout: Duration,
}

/// Where the messages of a turn hold counts of tokens. All that a list finds is added up.
#[derive(Default)]
pub struct TokenPaths {
    pub input: Vec<JsonPath>,
    pub cached: Vec<JsonPath>,
    pub output: Vec<JsonPath>,
}

impl Default for AcpSettings {
    fn default() -> Self {
        Self {
            own_tools_off: false,
            relays_over_http: false,
            session_meta: None,
            mode: None,
            server_tool_mark: None,
            tokens: TokenPaths::default(),
            start_timeout: START_TIMEOUT,
        }
    }
}

impl Profile {
    pub fn read(source: &Arc<Source>, variables: &Variables) -> Result<Self, Problems> {
        let variables = variables.with_values(template::kept_for_trial());
        let profile = file::read(source, &variables, |root| root.object("an agent", Self::read_keys))?;
        profile.ok_or_else(|| Problem::new(format!("{} describes no agent", source.path.display())).into())
    }

    fn read_keys(fields: &mut Fields) -> Option<Self> {
        fields.file_header();
        let version = fields.read("version", Field::word);
        let kind = match (fields.get("acp"), fields.get("command"), fields.get("url")) {
            (Some(line), None, None) => {
                AgentKind::Acp(Command::read(line, fields), Arc::new(AcpSettings::read(fields)))
            }
            (None, Some(line), None) => AgentKind::Lines(Command::read(line, fields)),
            (None, None, Some(url)) => AgentKind::Http(Arc::new(Endpoint::read(url, fields)?)),
            _ => {
                fields.ignore_the_rest();
                fields.complain(Problem::new("an agent needs exactly one of `acp`, `command` and `url`"));
                return None;
            }
        };
        Some(Self { kind, version })
    }

    pub fn command(&self) -> Option<&Command> {
        match &self.kind {
            AgentKind::Acp(command, _) | AgentKind::Lines(command) => Some(command),
            AgentKind::Http(_) => None,
        }
    }
}

impl Command {
    fn read(line: Field, fields: &mut Fields) -> Self {
        let words = line.words();
        if words
            .as_ref()
            .is_some_and(|words| words.first().is_none_or(String::is_empty))
        {
            line.complain(Problem::new("the command is empty"));
        }
        let words = words.unwrap_or_default();
        secrets::add_from_arguments(&words);
        let mut env = Vec::new();
        for (name, field) in fields.entries("env") {
            let value = text_or_json(field);
            secrets::add_named(&name, value.as_str().unwrap_or_default());
            env.push((name, value));
        }
        Self {
            words,
            install: fields.read("install", Field::word),
            keys: fields.list("api_key_name", read_variable_name),
            env,
            files: fields.entries("files").into_iter().map(read_file).collect(),
            cwd: fields.read("cwd", Field::word).map(PathBuf::from),
        }
    }
}

fn read_variable_name(field: Field) -> Option<String> {
    field.parsed_or("write the variable's name, not its value", |name| {
        is_name(name).then(|| name.to_owned())
    })
}

fn read_file((name, field): (String, Field)) -> (PathBuf, Value) {
    let path = Path::new(&name);
    let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
    if name.is_empty() || !stays_inside {
        let problem = Problem::new(format!("`{name}` is not a file in the agent's home folder"));
        field.complain(problem.help("write a relative path without `..`"));
    }
    (path.to_owned(), text_or_json(field))
}

fn text_or_json(field: Field) -> Value {
    if field.is_map() || field.is_list() {
        field.json()
    } else {
        field.text().unwrap_or_default().into()
    }
}

impl Endpoint {
    fn read(url: Field, fields: &mut Fields) -> Option<Self> {
        let mut headers = HeaderMap::new();
        for (name, field) in fields.entries("headers") {
            let value = field.word().unwrap_or_default();
            secrets::add_named(&name, &value);
            match (HeaderName::try_from(&name), HeaderValue::try_from(value)) {
                (Ok(name), Ok(value)) => drop(headers.insert(name, value)),
                _ => field.complain(Problem::new(format!("`{name}` cannot be sent as a header"))),
            }
        }
        let url = url.parsed(net::parse_url)?;
        Some(Self { url, headers })
    }
}

impl AcpSettings {
    fn read(fields: &mut Fields) -> Self {
        let tokens = fields.get("tokens");
        Self {
            own_tools_off: fields.flag("own_tools_off"),
            relays_over_http: fields.read("relay", |field| field.one_of(["stdio", "http"])) == Some("http"),
            session_meta: fields.read("session_meta", Field::json_object).map(Value::Object),
            mode: fields.read("mode", Field::word),
            server_tool_mark: fields.read("server_tool_mark", read_path),
            tokens: tokens
                .map(|field| field.object("`tokens`", TokenPaths::read))
                .unwrap_or_default(),
            start_timeout: fields.read("start_timeout", Field::duration).unwrap_or(START_TIMEOUT),
        }
    }
}

impl TokenPaths {
    fn read(fields: &mut Fields) -> Self {
        Self {
            input: fields.list("input", read_path),
            cached: fields.list("cached", read_path),
            output: fields.list("output", read_path),
        }
    }
}

fn read_path(field: Field) -> Option<JsonPath> {
    field.parsed(|text| JsonPath::parse(text).map_err(|error| format!("write a JSONPath, such as $.a.b ({error})")))
}
