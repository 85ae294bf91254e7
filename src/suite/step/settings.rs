//! A step's action with the keys that go with it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::action::{ACTION_KEYS, Action};
use super::log::LogExpectation;
use super::saved::Saved;
use crate::expect::{Assertion, ExpectedError, Reading, Shape, Test, ToolExpectations};
use crate::record::{ActionKind, Phase};
use crate::suite::assertions::{read_assertions, read_expected_error};
use crate::suite::file::{Field, Fields, Late, Problem};
use crate::suite::server::Caller;
use crate::suite::tool_expectations::read_tool_expectations;
use crate::util::json::Path;
use crate::util::text;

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

/// Repeats a step until it passes.
#[derive(Clone, Copy)]
pub struct Eventually {
    pub within: Duration,
    pub every: Duration,
}

impl Step {
    /// The steps under `key`. What one saves is a variable for all that is read after it.
    pub(in crate::suite) fn read_all(fields: &mut Fields, key: &'static str, phase: Phase) -> Vec<Late<Self>> {
        fields.list(key, |field| {
            let step = field.late(move |field| field.object("a step", |fields| Self::read(field, fields, phase)));
            for (name, _) in &step.save {
                field.declare(name);
            }
            Some(step)
        })
    }

    /// Reads only the keys that the kind of action takes, so that any other is reported as unknown.
    fn read(field: Field, fields: &mut Fields, phase: Phase) -> Self {
        use ActionKind::{Call, Exchange, List, Prompt, Read, Run, Say, Send, Wait};

        let (key, kind) = find_action_key(fields, phase);
        // After a mistake nothing runs, so any action can stand in.
        let action = Action::read(key, kind, fields).unwrap_or(Action::Wait(Duration::ZERO));
        let mut step = Self::new(action, field.place());
        step.name = fields.read("name", Field::word);
        let is_request = matches!(kind, Call | List | Read | Prompt | Send);
        if is_request || kind == Exchange {
            step.caller = Caller::read(fields).map(Box::new);
        }
        if is_request || kind == Say {
            step.answer = fields.read("answer", read_answer).map(Box::new);
        }
        if kind == Say {
            step.expect_tools = fields.get("expect_tools").map(read_tool_expectations).map(Arc::new);
        }
        if is_request || kind == Run {
            step.eventually = fields.read("eventually", read_eventually);
            step.expect_error = fields.read("expect_error", read_expected_error).map(Box::new);
        }
        if matches!(kind, Call | Read | Prompt) {
            step.read_reply_handling(field, fields);
        }
        if kind != Wait {
            step.timeout = fields.read("timeout", Field::duration);
            step.expect = read_assertions(fields, "expect");
            step.save = Saved::read_all(fields);
        }
        if kind == List {
            step.compare_whole_names();
        }
        if matches!(kind, Call | Read) && fields.flag("loose") {
            step.loosen();
        }
        if kind == Exchange {
            step.expect.splice(..0, read_shapes(field));
        } else {
            step.server = fields.read("server", Field::word);
            step.expect_log = fields.list("expect_log", LogExpectation::read);
        }
        step
    }

    fn new(action: Action, at: String) -> Self {
        Self {
            action,
            at,
            name: None,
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
        }
    }

    fn read_reply_handling(&mut self, field: Field, fields: &mut Fields) {
        self.reading = fields.read("data_as", |field| field.choice(&Reading::ALL));
        self.retries = fields.read("retries", |field| field.integer(0..=10)).unwrap_or(0) as u8;
        self.allows_error = fields.flag("allow_error");
        if self.allows_error && (self.expect_error.is_some() || field.has("save")) {
            fields.complain(Problem::new(
                "`allow_error` leaves open how the step ends, so it goes with neither `expect_error` nor `save`",
            ));
        }
    }

    /// On the joined names of a listing, `contains: get` would hold for a tool called `get_order`.
    fn compare_whole_names(&mut self) {
        for assertion in &mut self.expect {
            let is_membership = matches!(
                assertion.test,
                Test::Contains(_) | Test::ContainsAll(_) | Test::NotContains(_)
            );
            if assertion.path.is_none() && is_membership && assertion.test.is_about_text() {
                assertion.path = Path::parse("$.data[*].name").ok();
            }
        }
    }

    /// Lets numbers and booleans also stand for their text.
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
        self.allows_error
            || self
                .expect_error
                .as_ref()
                .is_some_and(|expected| expected.is_about_input)
    }

    /// Whether it needs nothing of a result but what that says.
    pub fn reads_only_text(&self) -> bool {
        self.save.is_empty() && self.reading.is_none() && self.expect.iter().all(Assertion::reads_only_text)
    }

    pub fn describe(&self) -> String {
        text::excerpt(&self.name.clone().unwrap_or_else(|| self.action()), 100)
    }

    /// What it does, whatever it is called.
    pub fn action(&self) -> String {
        self.action.describe()
    }

    /// A request or a command can fail by itself; a pause or a message only by what is expected of it.
    pub(in crate::suite) fn can_fail(&self) -> bool {
        let expects = !self.expect.is_empty() || !self.expect_log.is_empty() || self.expect_tools.is_some();
        expects || !matches!(self.action, Action::Wait(_) | Action::Say(_))
    }
}

/// The one key that says what the step does. A step without any is read on as a call.
fn find_action_key(fields: &mut Fields, phase: Phase) -> (&'static str, ActionKind) {
    let present: Vec<_> = ACTION_KEYS
        .into_iter()
        .filter(|(key, _)| fields.get(key).is_some())
        .collect();
    match present[..] {
        [] => {
            let keys = ACTION_KEYS.map(|(key, _)| key).join(", ");
            fields.complain_if_sound(Problem::new("this step does nothing").help(format!("give it one of {keys}")));
        }
        [(_, ActionKind::Say)] if phase != Phase::Steps => fields.complain(Problem::new("`say` belongs under `steps`")),
        [_] => {}
        [(first, _), (second, _), ..] => fields.complain(
            Problem::new(format!("this step has both `{first}` and `{second}`"))
                .help("start each step with its own `-`"),
        ),
    }
    present.first().copied().unwrap_or(("call", ActionKind::Call))
}

/// An assertion for each message under `receive`.
fn read_shapes(step: Field) -> Vec<Assertion> {
    let messages = step.peek("receive").map(Field::items).unwrap_or_default();
    let mut assertions = Vec::new();
    for (index, message) in messages.into_iter().enumerate() {
        match Shape::parse(&message.json()) {
            Ok(shape) => assertions.push(Assertion {
                path: Path::parse(&format!("$.data[{index}]")).ok(),
                test: Test::Shape(shape.into()),
                at: message.place(),
            }),
            Err(error) => message.complain(Problem::new(error.to_string())),
        }
    }
    assertions
}

/// The result of an elicitation. A map accepts the form with these values.
pub(in crate::suite) fn read_answer(field: Field) -> Option<Value> {
    if field.is_map() {
        return Some(json!({"action": "accept", "content": field.json()}));
    }
    Some(json!({"action": field.one_of(["accept", "decline", "cancel"])?}))
}

fn read_eventually(field: Field) -> Option<Eventually> {
    let default_interval = |within: Duration| (within / 10).min(Duration::from_millis(250));
    if !field.is_map() {
        return field.duration().map(|within| Eventually {
            within,
            every: default_interval(within),
        });
    }
    field.object("`eventually`", |fields| {
        let every = fields.read("interval", Field::duration);
        let within = fields.require("timeout")?.duration()?;
        Some(Eventually {
            within,
            every: every.unwrap_or(default_interval(within)),
        })
    })
}
