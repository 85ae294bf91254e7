//! What is particular to a conversational case.

use super::assertions::read_assertions;
use super::criteria::read_criteria;
use super::dialogue::Dialogue;
use super::file::{Field, Fields, Late, Problem};
use super::first_call::read_first_call;
use super::reference::{ReferenceMove, read_reference};
use super::step::{Action, Step};
use super::tool_expectations::read_tool_expectations;
use crate::expect::{Assertion, FirstCall, ToolExpectations};
use crate::record::{Phase, Role, SuccessCriterion};
use crate::util::json;

/// How often a trial is started again, whatever `retries` says, because its simulated user erred.
pub const MAX_USER_RESTARTS: usize = 2;

pub struct Conversational {
    pub dialogue: Dialogue,
    /// Opens a conversation with the simulated user. A case has this or `steps`.
    pub user_message: Option<Late<String>>,
    /// What the user wants but does not say at first.
    pub user_goal: Option<Late<String>>,
    /// Further requests, each made once the one before is done.
    pub follow_ups: Late<Vec<String>>,
    pub user_facts: Option<Late<String>>,
    pub steps: Vec<Late<Step>>,
    /// The agent gets `user_message` alone, and is stopped at its first call.
    pub first_call: Option<Late<FirstCall>>,
    pub expectations: Option<Box<Expectations>>,
    pub verify: Vec<Late<Step>>,
    /// What `--agent reference` plays.
    pub reference: Vec<Late<ReferenceMove>>,
}

/// What is asked of a conversation with the agent.
pub struct Expectations {
    pub criteria: Late<Vec<SuccessCriterion>>,
    pub tools: Late<ToolExpectations>,
    pub answer: Late<Vec<Assertion>>,
}

impl Conversational {
    pub(super) fn read(case: Field, fields: &mut Fields, defaults: &Dialogue) -> Self {
        let user_message = fields
            .get("user_message")
            .map(|field| field.late(|field| field.prose().unwrap_or_default()));
        let user_goal = fields
            .get("user_goal")
            .map(|field| field.late(|field| field.prose().unwrap_or_default()));
        let follow_ups = fields
            .get("user_follow_up")
            .map(|field| field.late(|field| field.each(Field::prose)));
        let user_facts = fields.get("user_facts").map(|field| field.late(read_facts));
        // The tools are read before the steps, since they guard the calls made during them.
        let tools = fields
            .get("expect_tools")
            .map(|field| field.late(read_tool_expectations));
        let steps = Step::read_all(fields, "steps", Phase::Steps);
        let criteria = fields.get("success_criteria").map(|field| field.late(read_criteria));
        let criteria = criteria.unwrap_or_default();
        let answer = if fields.get("expect_answer").is_some() {
            case.late(read_answer)
        } else {
            Late::default()
        };
        let reference = read_reference(fields);
        let verify = Step::read_all(fields, "verify", Phase::Verify);
        let dialogue = defaults.read(fields);
        let first_call = read_first_call(case, fields);

        let expects_of_agent = !criteria.is_empty() || tools.is_some() || !answer.is_empty() || first_call.is_some();
        let mut body = Self {
            dialogue,
            user_message,
            user_goal,
            follow_ups: follow_ups.unwrap_or_default(),
            user_facts,
            steps,
            first_call,
            expectations: None,
            verify,
            reference,
        };
        if body.user_message.is_some() || body.say_steps() > 0 {
            body.expectations = Some(Box::new(Expectations {
                criteria,
                tools: tools.unwrap_or_default(),
                answer,
            }));
        }
        body.report_misfits(fields, expects_of_agent);
        if case.has("max_turns") && body.say_steps() > body.dialogue.max_turns {
            fields.complain(Problem::new("this case has more `say` steps than its `max_turns`"));
        }
        body.report_idle_keys(case, fields);
        body.report_forbidden_expectations(fields);
        body
    }

    /// Reports keys that do not go together, and a case that could never fail.
    fn report_misfits(&self, fields: &mut Fields, expects_of_agent: bool) {
        let has_user = self.user_message.is_some();
        let has_steps = !self.steps.is_empty();
        let has_agent = self.expectations.is_some();
        if has_user && has_steps {
            fields.complain(Problem::new("a case has `user_message` or `steps`, not both").help(
                "use `setup` and `verify` for steps around a conversation, or `say` steps in place of `user_message`",
            ));
        } else if !has_user && !has_steps {
            fields.complain_if_sound(Problem::new("a case needs `user_message` or `steps`"));
        } else if expects_of_agent && !has_agent {
            fields.complain(
                Problem::new("`success_criteria`, `expect_tools` and `expect_answer` need a conversation")
                    .help("add a `say` step, or assert with `expect` in a step"),
            );
        } else if !self.reference.is_empty() && !has_agent {
            fields
                .complain(Problem::new("`reference` needs a conversation").help("add `user_message`, or a `say` step"));
        } else if !expects_of_agent && !self.steps.iter().chain(&self.verify).any(|step| step.can_fail()) {
            fields.complain_if_sound(
                Problem::new("this case checks nothing, so it could never fail")
                    .help("add `success_criteria`, `expect_tools`, `expect_answer` or `verify`"),
            );
        }
    }

    /// Reports keys that could have no effect.
    fn report_idle_keys(&self, case: Field, fields: &mut Fields) {
        if self.user_message.is_none() && (self.user_goal.is_some() || !self.follow_ups.is_empty()) {
            fields.complain(Problem::new(
                "`user_goal` and `user_follow_up` are for the simulated user, who needs `user_message`",
            ));
        } else if self.follow_ups.len() >= self.dialogue.max_turns {
            fields.complain(Problem::new("this case has more requests than its `max_turns`"));
        }
        if self.expectations.is_some() {
            return;
        }
        if self.user_facts.is_some() {
            fields.complain(Problem::new(
                "`user_facts` are for the simulated user, who needs `user_message` or a `say` step",
            ));
        }
        if self.dialogue.token_budget.is_some() && case.has("token_budget") {
            fields.complain(Problem::new("`token_budget` needs a conversation").help("add a `say` step"));
        }
    }

    /// Reports a call that the case expects and its suite forbids.
    fn report_forbidden_expectations(&self, fields: &mut Fields) {
        let of_case = self.expectations.iter().map(|expectations| &*expectations.tools);
        let of_steps = self.steps.iter().filter_map(|step| step.expect_tools.as_deref());
        for expected in of_case.chain(of_steps) {
            if let Some((call, rule)) = expected.ruled_out_by(&self.dialogue.of_suite) {
                let problem = Problem::new(format!("this case expects {call}, which its suite forbids"));
                fields.complain(problem.help(format!(
                    "narrow the `never` at {} with `with`, or move it to the other cases",
                    rule.at
                )));
            }
        }
    }

    fn say_steps(&self) -> usize {
        self.steps
            .iter()
            .filter(|step| matches!(step.action, Action::Say(_)))
            .count()
    }

    /// The roles without which the case cannot run.
    pub fn roles(&self) -> Vec<Role> {
        let Some(expectations) = &self.expectations else {
            return Vec::new();
        };
        let mut roles = vec![Role::Agent];
        if self.user_message.is_some() && self.first_call.is_none() || self.user_facts.is_some() {
            roles.push(Role::User);
        }
        if !expectations.criteria.is_empty() {
            roles.push(Role::Judge);
        }
        roles
    }

    /// The most model requests of one attempt with its restarts, apart from retries and what the server asks for.
    pub fn most_requests(&self) -> usize {
        // The simulated user is asked a second time if its reply is unusable.
        const TRIES: usize = 2;
        if self.first_call.is_some() {
            return 1;
        }
        let has_user = self.user_message.is_some();
        let turns = if has_user {
            self.dialogue.max_turns
        } else {
            self.say_steps()
        };
        let of_agent = turns * (self.dialogue.max_tool_calls + 1);
        let of_judge = self.most_requests_of_a_judge();
        if !has_user || turns == 1 {
            return of_agent + of_judge;
        }
        // A user who would leave for lack of a fact is asked again, and after a failure its stop is reviewed.
        let of_user = 2 * TRIES * (turns - 1) + 1;
        (1 + MAX_USER_RESTARTS) * (of_agent + of_user + of_judge)
    }

    /// A judge has two tries, and after each it may have to sort a criterion without a kind.
    pub fn most_requests_of_a_judge(&self) -> usize {
        let criteria = self
            .expectations
            .as_ref()
            .map_or(&[][..], |expectations| &expectations.criteria);
        let without_kind = criteria.iter().filter(|criterion| criterion.kind.is_none()).count();
        if criteria.is_empty() {
            0
        } else {
            2 + without_kind.min(2)
        }
    }
}

/// One fact to a line.
fn read_facts(field: Field) -> String {
    let lines = if field.is_map() {
        field
            .entries()
            .into_iter()
            .map(|(name, fact)| format!("{name}: {}", json::as_text(&fact.json())))
            .collect()
    } else {
        field.each(Field::text)
    };
    lines.join("\n")
}

fn read_answer(case: Field) -> Vec<Assertion> {
    case.object("a case", |fields| {
        fields.ignore_the_rest();
        read_assertions(fields, "expect_answer")
    })
}
