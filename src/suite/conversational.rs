//! What is particular to a conversational case.

use super::assertions::{read_assertions, read_tool_expectations};
use super::file::{Field, Fields, Late, Problem};
use super::{Action, Step};
use crate::expect::{Assertion, ToolExpectations};
use crate::record::{Phase, Role};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Patience {
    Low,
    #[default]
    Medium,
    High,
}

impl Patience {
    pub fn word(self) -> &'static str {
        ["low", "medium", "high"][self as usize]
    }

    /// How many turns in a row may bring no progress before the user leaves.
    pub fn stalled_turns(self) -> usize {
        [1, 3, 5][self as usize]
    }
}

/// Settings that a suite gives to all its cases, and that a case can change.
#[derive(Clone)]
pub struct Dialogue {
    pub patience: Patience,
    pub style: String,
    pub max_turns: usize,
    pub max_tool_calls: usize,
    pub context_persistence: bool,
}

impl Default for Dialogue {
    fn default() -> Self {
        Self {
            patience: Patience::default(),
            style: "natural".to_owned(),
            max_turns: 10,
            max_tool_calls: 25,
            context_persistence: true,
        }
    }
}

impl Dialogue {
    pub(super) fn read(&self, fields: &mut Fields) -> Self {
        let levels = [Patience::Low, Patience::Medium, Patience::High].map(|level| (level.word(), level));
        Self {
            patience: fields.read("user_patience_level", |field| field.choice(&levels)).unwrap_or(self.patience),
            style: fields.read("conversation_style", Field::word).unwrap_or_else(|| self.style.clone()),
            max_turns: fields.read("max_turns", |field| field.integer(1..=1000)).unwrap_or(self.max_turns),
            max_tool_calls: fields
                .read("max_tool_calls", |field| field.integer(1..=1000))
                .unwrap_or(self.max_tool_calls),
            context_persistence: fields.read("context_persistence", Field::boolean).unwrap_or(self.context_persistence),
        }
    }
}

pub struct Conversational {
    pub dialogue: Dialogue,
    /// Opens a conversation with the simulated user. A case has this or `steps`.
    pub user_message: Option<Late<String>>,
    pub user_facts: Option<Late<String>>,
    pub steps: Vec<Late<Step>>,
    pub expectations: Option<Box<Expectations>>,
    pub verify: Vec<Late<Step>>,
}

/// What is asked of a conversation with the agent.
pub struct Expectations {
    pub criteria: Late<Vec<String>>,
    pub tools: Late<ToolExpectations>,
    pub answer: Late<Vec<Assertion>>,
}

fn read_facts(field: Field) -> String {
    match field.is_map() {
        true => field
            .entries()
            .into_iter()
            .map(|(name, fact)| format!("{name}: {}", crate::util::json::as_text(&fact.json())))
            .collect::<Vec<_>>()
            .join("\n"),
        false => field.each(Field::text).join("\n"),
    }
}

impl Conversational {
    pub(super) fn read(case: Field, fields: &mut Fields, defaults: &Dialogue) -> Self {
        let user_message =
            fields.get("user_message").map(|field| field.late(|field| field.prose().unwrap_or_default()));
        let user_facts = fields.get("user_facts").map(|field| field.late(read_facts));
        // The tools are read before the steps, since they guard the calls made during them.
        let tools = fields.get("expect_tools").map(|field| field.late(read_tool_expectations));
        let steps = Step::read_all(fields, "steps", Phase::Steps);
        let criteria = fields.get("success_criteria").map(|field| field.late(|field| field.each(Field::prose)));
        let answer = fields.get("expect_answer").map(|_| {
            case.late(|case| {
                case.object("a case", |fields| {
                    fields.ignore_the_rest();
                    read_assertions(fields, "expect_answer")
                })
            })
        });
        let verify = Step::read_all(fields, "verify", Phase::Verify);
        let has_agent = user_message.is_some() || steps.iter().any(|step| matches!(step.action, Action::Say(_)));
        let expects = criteria.as_ref().is_some_and(|criteria| !criteria.is_empty())
            || tools.is_some()
            || answer.as_ref().is_some_and(|answer| !answer.is_empty());
        let checks = |step: &Late<Step>| {
            !step.expect_log.is_empty()
                || !step.expect.is_empty()
                || step.expect_tools.is_some()
                || !matches!(step.action, Action::Wait(_) | Action::Say(_))
        };
        match (&user_message, steps.is_empty()) {
            (Some(_), false) => fields.complain(Problem::new("a case has `user_message` or `steps`, not both").help(
                "use `setup` and `verify` for steps around a conversation, or `say` steps in place of `user_message`",
            )),
            (None, true) => fields.complain_if_sound(Problem::new("a case needs `user_message` or `steps`")),
            _ if !has_agent && expects => fields.complain(
                Problem::new("`success_criteria`, `expect_tools` and `expect_answer` need a conversation")
                    .help("add a `say` step, or assert with `expect` in a step"),
            ),
            (None, _) if user_facts.is_some() => {
                fields.complain(Problem::new("`user_facts` are for the simulated user, who needs `user_message`"))
            }
            _ if !expects && !steps.iter().chain(&verify).any(checks) => {
                fields.complain_if_sound(
                    Problem::new("this case checks nothing, so it could never fail")
                        .help("add `success_criteria`, `expect_tools`, `expect_answer` or `verify`"),
                );
            }
            _ => {}
        }
        let expectations = has_agent.then(|| {
            Box::new(Expectations {
                criteria: criteria.unwrap_or_default(),
                tools: tools.unwrap_or_default(),
                answer: answer.unwrap_or_default(),
            })
        });
        let dialogue = defaults.read(fields);
        if case.has("max_turns")
            && steps.iter().filter(|step| matches!(step.action, Action::Say(_))).count() > dialogue.max_turns
        {
            fields.complain(Problem::new("this case has more `say` steps than its `max_turns`"));
        }
        Self { dialogue, user_message, user_facts, steps, expectations, verify }
    }

    /// The roles without which the case cannot run.
    pub fn roles(&self) -> Vec<Role> {
        let Some(expectations) = &self.expectations else { return Vec::new() };
        let needed = [true, self.user_message.is_some(), !expectations.criteria.is_empty()];
        Role::ALL.into_iter().filter(|role| needed[*role as usize]).collect()
    }

    /// The most model requests that one attempt can make, apart from retries and what the server asks for.
    pub fn most_requests(&self) -> usize {
        let says = self.steps.iter().filter(|step| matches!(step.action, Action::Say(_))).count();
        let (turns, user) = if self.user_message.is_some() {
            (self.dialogue.max_turns, 2 * (self.dialogue.max_turns - 1))
        } else {
            (says, 0)
        };
        turns * (self.dialogue.max_tool_calls + 1) + user + if self.roles().contains(&Role::Judge) { 2 } else { 0 }
    }
}
