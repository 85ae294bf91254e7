//! What a step does.

use std::time::Duration;

use serde_json::{Map, Value};

use crate::mcp::{Listing, UriTemplate};
use crate::process::Launch;
use crate::record::ActionKind;
use crate::suite::file::{Field, Fields, Problem};
use crate::suite::launch::{inheriting_environment, read_launch};
use crate::util::json::Loose;
use crate::util::text;

/// The key that gives a step each kind of action.
pub(super) const ACTION_KEYS: [(&str, ActionKind); 9] = [
    ("call", ActionKind::Call),
    ("list", ActionKind::List),
    ("read", ActionKind::Read),
    ("prompt", ActionKind::Prompt),
    ("send", ActionKind::Send),
    ("exchange", ActionKind::Exchange),
    ("say", ActionKind::Say),
    ("run", ActionKind::Run),
    ("wait", ActionKind::Wait),
];
const SHELL_OPERATORS: [&str; 6] = ["|", "||", "&&", ">", ">>", "<"];
const LISTINGS: [(&str, Listing); 4] = [
    ("tools", Listing::Tools),
    ("resources", Listing::Resources),
    ("resource_templates", Listing::ResourceTemplates),
    ("prompts", Listing::Prompts),
];

pub enum Action {
    Call {
        tool: String,
        arguments: Loose,
    },
    List(Listing),
    Read(String),
    Prompt {
        name: String,
        arguments: Vec<(String, String)>,
    },
    Send {
        method: String,
        params: Map<String, Value>,
    },
    Exchange(Box<Exchange>),
    Say(String),
    Run(Box<Launch>),
    Wait(Duration),
}

/// Frames that are sent as written.
pub struct Exchange {
    pub frames: Vec<Value>,
    /// The shapes of the messages that must come back.
    pub wanted: Vec<Value>,
    pub wants_handshake: bool,
}

impl Action {
    /// Its kind, and the tool, URI, prompt or method that a request names.
    pub fn kind_and_subject(&self) -> (ActionKind, &str) {
        match self {
            Self::Call { tool, .. } => (ActionKind::Call, tool),
            Self::Read(uri) => (ActionKind::Read, uri),
            Self::Prompt { name, .. } => (ActionKind::Prompt, name),
            Self::Send { method, .. } => (ActionKind::Send, method),
            Self::List(_) => (ActionKind::List, ""),
            Self::Exchange(_) => (ActionKind::Exchange, ""),
            Self::Say(_) => (ActionKind::Say, ""),
            Self::Run(_) => (ActionKind::Run, ""),
            Self::Wait(_) => (ActionKind::Wait, ""),
        }
    }

    pub(super) fn describe(&self) -> String {
        match self {
            Self::Call { tool, .. } => format!("call {tool}"),
            Self::List(listing) => {
                let name = LISTINGS
                    .iter()
                    .find(|(_, known)| known == listing)
                    .map_or("", |(name, _)| name);
                format!("list {name}")
            }
            Self::Read(uri) => format!("read {uri}"),
            Self::Prompt { name, .. } => format!("prompt {name}"),
            Self::Send { method, .. } => format!("send {method}"),
            Self::Exchange(exchange) => {
                let frames: Vec<&str> = exchange.frames.iter().map(describe_frame).collect();
                format!("exchange {}", frames.join(", "))
            }
            Self::Say(message) => format!("say {message}"),
            Self::Run(launch) => format!("run {}", launch.command_line()),
            Self::Wait(pause) => format!("wait {}", text::duration(*pause)),
        }
    }

    /// Reads the action under `key`, with the other keys that belong to it.
    pub(super) fn read(key: &'static str, kind: ActionKind, fields: &mut Fields) -> Option<Self> {
        let takes_arguments = matches!(kind, ActionKind::Call | ActionKind::Prompt | ActionKind::Read);
        let with = if takes_arguments { fields.get("with") } else { None };
        let field = fields.get(key)?;
        match kind {
            ActionKind::Call => read_call(field, with),
            ActionKind::List => field.choice(&LISTINGS).map(Self::List),
            ActionKind::Read => read_uri(field, with).map(Self::Read),
            ActionKind::Prompt => Some(Self::Prompt {
                name: field.word()?,
                arguments: with.map(Field::text_map).unwrap_or_default(),
            }),
            ActionKind::Send => read_send(field),
            ActionKind::Exchange => Some(Self::Exchange(Box::new(read_exchange(field, fields)))),
            ActionKind::Say => field.prose().map(Self::Say),
            ActionKind::Run => read_run(field, fields),
            ActionKind::Wait => field.duration().map(Self::Wait),
        }
    }
}

fn describe_frame(frame: &Value) -> &str {
    match frame["method"].as_str() {
        Some(method) => method,
        None if frame.is_array() => "a batch",
        None => "a frame",
    }
}

fn read_call(tool: Field, with: Option<Field>) -> Option<Action> {
    let arguments = match with {
        Some(with) if with.is_map() || with.json_object().is_some() => with.loose_json(),
        _ => Loose {
            value: Map::new().into(),
            ..Loose::default()
        },
    };
    Some(Action::Call {
        tool: tool.word()?,
        arguments,
    })
}

fn read_send(field: Field) -> Option<Action> {
    if !field.is_map() {
        return Some(Action::Send {
            method: field.word()?,
            params: Map::new(),
        });
    }
    field.object("`send`", |fields| {
        // A whole pasted frame works; the connection has to choose the id itself.
        fields.ignore(&["jsonrpc", "id"]);
        let params = fields.read("params", Field::json_object).unwrap_or_default();
        Some(Action::Send {
            method: fields.require("method")?.word()?,
            params,
        })
    })
}

fn read_exchange(frames: Field, fields: &mut Fields) -> Exchange {
    let read_message = |field: Field| field.json_object().map(Value::from);
    Exchange {
        frames: frames.each(|frame| {
            if frame.is_list() {
                Some(frame.json())
            } else {
                read_message(frame)
            }
        }),
        wanted: fields.list("receive", read_message),
        wants_handshake: fields.read("handshake", Field::boolean).unwrap_or(true),
    }
}

fn read_run(command: Field, fields: &mut Fields) -> Option<Action> {
    let launch = read_launch(fields, "run")?;
    if !command.is_list()
        && let Some(operator) = launch
            .arguments
            .iter()
            .find(|word| SHELL_OPERATORS.contains(&word.as_str()))
    {
        command.complain(
            Problem::new(format!("`run` has no shell, so `{operator}` would be a plain argument"))
                .help("write [sh, -c, \"…\"]"),
        );
    }
    Some(Action::Run(Box::new(inheriting_environment(launch))))
}

/// With values, the URI is a template.
fn read_uri(field: Field, with: Option<Field>) -> Option<String> {
    let written = field.word()?;
    let Some(with) = with else { return Some(written) };
    let mut values = Map::new();
    for (name, value) in with.entries() {
        // `1.10` goes into the URI as it is written.
        let read = match value.json() {
            Value::Number(_) => value.text()?.into(),
            other => other,
        };
        values.insert(name, read);
    }
    match UriTemplate::parse(&written).and_then(|template| template.expand(&values)) {
        Ok(uri) => Some(uri),
        Err(error) => {
            field.complain(Problem::new(error.to_string()).help("`with` gives each {name} in the URI its value"));
            Some(written)
        }
    }
}
