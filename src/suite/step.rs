//! One step of a case: an action, what is expected of it, and what is saved.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use regex::Regex;
use serde_json::{Map, Value};

use super::Caller;
use super::assertions::{read_assertions, read_expected_error, read_path, read_text_tests, read_tool_expectations};
use super::file::{Field, Fields, Late, Problem, UNIQUE, is_name};
use crate::expect::{Assertion, ExpectedError, Reading, Shape, Test, ToolExpectations};
use crate::llm;
use crate::mcp::{Listing, UriTemplate};
use crate::process::{Inherit, Launch};
use crate::record::{ActionKind, Phase, View};
use crate::util::json::{Loose, Path};
use crate::util::text;

const ACTIONS: [&str; 9] = ["call", "list", "read", "prompt", "send", "exchange", "say", "run", "wait"];
const LISTINGS: [(&str, Listing); 4] = [
    ("tools", Listing::Tools),
    ("resources", Listing::Resources),
    ("resource_templates", Listing::ResourceTemplates),
    ("prompts", Listing::Prompts),
];

pub enum Action {
    Call { tool: String, arguments: Loose },
    List(Listing),
    Read(String),
    Prompt { name: String, arguments: Vec<(String, String)> },
    Send { method: String, params: Map<String, Value> },
    Exchange(Box<Exchange>),
    Say(String),
    Run(Box<Launch>),
    Wait(Duration),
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
}

/// Frames that are sent as written.
pub struct Exchange {
    pub frames: Vec<Value>,
    /// The shapes of the messages that must come back.
    pub wanted: Vec<Value>,
    pub wants_handshake: bool,
}

pub struct Step {
    pub action: Action,
    name: Option<String>,
    pub at: String,
    pub caller: Option<Box<Caller>>,
    pub server: Option<String>,
    pub timeout: Option<Duration>,
    pub eventually: Option<Eventually>,
    /// What to answer if the server asks the user something.
    pub answer: Option<Box<Value>>,
    pub expect: Vec<Assertion>,
    pub expect_error: Option<Box<ExpectedError>>,
    /// A refusal passes, and so does a result of the right shape.
    pub allows_error: bool,
    pub reading: Option<Reading>,
    /// Further attempts if no reply comes.
    pub retries: u8,
    pub expect_log: Vec<LogExpectation>,
    pub expect_tools: Option<Arc<ToolExpectations>>,
    pub save: Vec<(String, Saved)>,
}

/// Where in a reply a saved value is.
pub struct Saved {
    pub path: Path,
    /// Picks its first group, or else all that it matches, out of the text at the path.
    pub pattern: Option<Regex>,
}

impl Saved {
    pub fn pick(&self, view: &View) -> Option<Value> {
        let value = self.path.select(&view.0)?;
        let Some(pattern) = &self.pattern else { return Some(value) };
        let text = crate::util::json::as_text(&value);
        let groups = pattern.captures(&text)?;
        Some(groups.get(1).unwrap_or(groups.get_match()).as_str().into())
    }
}

#[derive(Clone, Copy)]
pub struct Eventually {
    pub within: Duration,
    pub every: Duration,
}

pub struct LogExpectation {
    pub source: LogSource,
    pub tests: Vec<Test>,
    pub at: String,
}

#[derive(Clone, PartialEq)]
pub enum LogSource {
    /// Both stderr and notifications.
    Any,
    Stderr,
    Notifications,
    File(PathBuf),
}

impl Step {
    /// The steps under `key`. What one saves is a variable for all that is read after it.
    pub(super) fn read_all(fields: &mut Fields, key: &'static str, phase: Phase) -> Vec<Late<Self>> {
        fields.list(key, |field| {
            let step = field.late(move |field| field.object("a step", |fields| Self::read(field, fields, phase)));
            step.save.iter().for_each(|(name, _)| field.declare(name));
            Some(step)
        })
    }

    fn read(field: Field, fields: &mut Fields, phase: Phase) -> Self {
        let kinds: Vec<&str> = ACTIONS.into_iter().filter(|key| fields.get(key).is_some()).collect();
        match kinds[..] {
            [] => fields.complain_if_sound(
                Problem::new("this step does nothing").help(format!("give it one of {}", ACTIONS.join(", "))),
            ),
            ["say"] if phase != Phase::Steps => fields.complain(Problem::new("`say` belongs under `steps`")),
            [_] => {}
            _ => fields.complain(
                Problem::new(format!("this step has both `{}` and `{}`", kinds[0], kinds[1]))
                    .help("start each step with its own `-`"),
            ),
        }
        let kind = kinds.first().copied().unwrap_or("call");
        let mut step = Self {
            action: read_action(kind, fields).unwrap_or(Action::Wait(Duration::ZERO)),
            name: fields.read("name", Field::word),
            at: field.place(),
            caller: None,
            server: None,
            timeout: None,
            eventually: None,
            answer: None,
            expect: Vec::new(),
            expect_error: None,
            allows_error: false,
            reading: None,
            retries: 0,
            expect_log: Vec::new(),
            expect_tools: None,
            save: Vec::new(),
        };
        if kind == "exchange" {
            step.caller = Caller::read(fields).map(Box::new);
        } else if kind != "say" && kind != "run" && kind != "wait" {
            step.caller = Caller::read(fields).map(Box::new);
            step.answer = fields.read("answer", read_answer).map(Box::new);
        }
        if kind == "say" {
            step.expect_tools = fields.get("expect_tools").map(read_tool_expectations).map(Arc::new);
        } else if kind != "wait" && kind != "exchange" {
            step.eventually = fields.read("eventually", read_eventually);
            step.expect_error = fields.read("expect_error", read_expected_error).map(Box::new);
        }
        if matches!(kind, "call" | "read" | "prompt") {
            step.reading = fields.read("data_as", |field| field.choice(&Reading::ALL));
            step.retries = fields.read("retries", |field| field.integer(0..=10)).unwrap_or(0) as u8;
            step.allows_error = fields.read("allow_error", Field::boolean).unwrap_or(false);
            if step.allows_error && (step.expect_error.is_some() || field.has("save")) {
                fields.complain(Problem::new(
                    "`allow_error` leaves open how the step ends, so it goes with neither `expect_error` nor `save`",
                ));
            }
        }
        if kind != "wait" {
            step.timeout = fields.read("timeout", Field::duration);
            step.expect = read_assertions(fields, "expect");
            // On the joined names, `contains: get` would hold for a tool called `get_order`.
            let is_on_names = |assertion: &&mut Assertion| {
                let is_membership =
                    matches!(assertion.test, Test::Contains(_) | Test::ContainsAll(_) | Test::NotContains(_));
                kind == "list" && assertion.path.is_none() && is_membership && assertion.test.is_about_text()
            };
            step.expect
                .iter_mut()
                .filter(is_on_names)
                .for_each(|assertion| assertion.path = Path::parse("$.data[*].name").ok());
            step.save =
                fields.get("save").map(Field::entries).unwrap_or_default().into_iter().filter_map(read_save).collect();
        }
        if kind == "exchange" {
            step.expect.splice(..0, read_shapes(field));
            return step;
        }
        if matches!(kind, "call" | "read") && fields.read("loose", Field::boolean) == Some(true) {
            step.loosen();
        }
        step.server = fields.read("server", Field::word);
        step.expect_log = fields.list("expect_log", read_log_expectation);
        step
    }

    fn loosen(&mut self) {
        if let Action::Call { arguments, .. } = &mut self.action {
            arguments.may_be_text = true;
        }
        for assertion in &mut self.expect {
            if let Test::Equals(wanted) | Test::Contains(wanted) = &mut assertion.test {
                wanted.may_be_text = true;
            }
        }
    }

    /// Whether it takes any refusal, and so has to make sure that a real tool refused in good form.
    pub fn checks_form(&self) -> bool {
        self.allows_error || self.expect_error.as_ref().is_some_and(|expected| expected.is_about_input)
    }

    pub fn describe(&self) -> String {
        text::excerpt(&self.name.clone().unwrap_or_else(|| self.action()), 100)
    }

    /// What it does, whatever it is called.
    pub fn action(&self) -> String {
        match &self.action {
            Action::Call { tool, .. } => format!("call {tool}"),
            Action::List(listing) => {
                format!("list {}", LISTINGS.iter().find(|(_, known)| known == listing).map_or("", |(name, _)| name))
            }
            Action::Read(uri) => format!("read {uri}"),
            Action::Prompt { name, .. } => format!("prompt {name}"),
            Action::Send { method, .. } => format!("send {method}"),
            Action::Exchange(exchange) => {
                let methods = exchange.frames.iter().map(|frame| {
                    frame["method"].as_str().unwrap_or(if frame.is_array() { "a batch" } else { "a frame" })
                });
                format!("exchange {}", methods.collect::<Vec<_>>().join(", "))
            }
            Action::Say(message) => format!("say {message}"),
            Action::Run(launch) => format!("run {}", launch.command_line()),
            Action::Wait(pause) => format!("wait {}", text::duration(*pause)),
        }
    }
}

fn read_action(kind: &'static str, fields: &mut Fields) -> Option<Action> {
    let with = matches!(kind, "call" | "prompt" | "read").then(|| fields.get("with")).flatten();
    let field = fields.get(kind)?;
    Some(match kind {
        "call" => {
            let arguments = with.filter(|with| with.is_map() || with.json_object().is_some()).map(Field::loose_json);
            Action::Call {
                tool: field.word()?,
                arguments: arguments.unwrap_or(Loose { value: Map::new().into(), ..Loose::default() }),
            }
        }
        "list" => Action::List(field.choice(&LISTINGS)?),
        "read" => Action::Read(read_uri(field, with)?),
        "prompt" => Action::Prompt { name: field.word()?, arguments: with.map(Field::text_map).unwrap_or_default() },
        "send" if field.is_map() => field.object("`send`", |fields| {
            // A whole pasted frame works; the connection has to choose the id itself.
            fields.ignore(&["jsonrpc", "id"]);
            let params = fields.read("params", Field::json_object).unwrap_or_default();
            Some(Action::Send { method: fields.require("method")?.word()?, params })
        })?,
        "send" => Action::Send { method: field.word()?, params: Map::new() },
        "exchange" => Action::Exchange(Box::new(Exchange {
            frames: field
                .each(|frame| if frame.is_list() { Some(frame.json()) } else { frame.json_object().map(Value::from) }),
            wanted: fields.list("receive", |shape| shape.json_object().map(Value::from)),
            wants_handshake: fields.read("handshake", Field::boolean).unwrap_or(true),
        })),
        "say" => Action::Say(field.prose()?),
        "run" => {
            let launch = super::service::read_launch(fields, "run")?;
            if let Some(operator) = launch
                .arguments
                .iter()
                .find(|word| !field.is_list() && ["|", "||", "&&", ">", ">>", "<"].contains(&word.as_str()))
            {
                field.complain(
                    Problem::new(format!("`run` has no shell, so `{operator}` would be a plain argument"))
                        .help("write [sh, -c, \"…\"]"),
                );
            }
            Action::Run(Box::new(Launch { inherit: Inherit::AllExcept(llm::is_model_key), ..launch }))
        }
        _ => Action::Wait(field.duration()?),
    })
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

/// An assertion for each message under `receive`.
fn read_shapes(step: Field) -> Vec<Assertion> {
    let read = |(index, field): (usize, Field)| {
        let shape = Shape::parse(&field.json()).map_err(|why| field.complain(Problem::new(why))).ok()?;
        Some(Assertion {
            path: Path::parse(&format!("$.data[{index}]")).ok(),
            test: Test::Shape(shape.into()),
            at: field.place(),
        })
    };
    step.peek("receive").map(Field::items).unwrap_or_default().into_iter().enumerate().filter_map(read).collect()
}

fn read_answer(field: Field) -> Option<Value> {
    if field.is_map() {
        return Some(serde_json::json!({"action": "accept", "content": field.json()}));
    }
    Some(serde_json::json!({"action": field.choice(&["accept", "decline", "cancel"].map(|action| (action, action)))?}))
}

fn read_eventually(field: Field) -> Option<Eventually> {
    let usual = |within: Duration| (within / 10).min(Duration::from_millis(250));
    if !field.is_map() {
        return field.duration().map(|within| Eventually { within, every: usual(within) });
    }
    field.object("`eventually`", |fields| {
        let every = fields.read("interval", Field::duration);
        let within = fields.require("timeout")?.duration()?;
        Some(Eventually { within, every: every.unwrap_or(usual(within)) })
    })
}

fn read_save((name, field): (String, Field)) -> Option<(String, Saved)> {
    if !is_name(&name) || name == UNIQUE {
        field.complain(Problem::new(format!("`{name}` cannot name a saved value")).help("use letters, digits and `_`"));
    }
    let (path, pattern) = match field.is_map() {
        true => field.object("a saved value", |fields| {
            (fields.require("path").and_then(read_path), fields.read("matches", Field::regex))
        }),
        false => (read_path(field), None),
    };
    // A name whose path is wrong is still declared, so that its uses are not reported too.
    Some((name, Saved { path: path.or_else(|| Path::parse("$").ok())?, pattern }))
}

fn read_log_expectation(field: Field) -> Option<LogExpectation> {
    let at = field.place();
    if !field.is_map() {
        let wanted = Loose { value: field.prose()?.into(), ..Loose::default() };
        return Some(LogExpectation { source: LogSource::Any, tests: vec![Test::Contains(wanted)], at });
    }
    field.object("`expect_log`", |fields| {
        let stream = fields.read("from", |from| from.choice(&[("stderr", true), ("notifications", false)]));
        let source = match (fields.read("file", Field::word), stream) {
            (Some(_), Some(_)) => {
                fields.complain(Problem::new("`file` and `from` name two logs").help("keep one of them"));
                LogSource::Any
            }
            (Some(file), None) => LogSource::File(file.into()),
            (None, Some(true)) => LogSource::Stderr,
            (None, Some(false)) => LogSource::Notifications,
            (None, None) => LogSource::Any,
        };
        let tests = read_text_tests(fields);
        if tests.is_empty() {
            fields.complain_if_sound(
                Problem::new("this checks nothing").help("add `contains`, `not_contains` or `matches`"),
            );
        }
        Some(LogExpectation { source, tests, at })
    })
}
