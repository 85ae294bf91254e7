//! Guesses what one trial uses, from what its case asks for and from the size of the server's tool list.

use serde_json::json;

use super::sample::Sample;
use crate::expect::ToolExpectations;
use crate::llm::prompts::Prompt;
use crate::mcp::Tool;
use crate::record::{Role, Usage, estimated_tokens};
use crate::run::trial_spec::TrialSpec;
use crate::suite::{Action, Body, Conversational, ReferenceMove};

// Round guesses, in tokens, at what only a run can show.
const MESSAGE: usize = 30;
const ANSWER: usize = 80;
const CALL: usize = 50;
const RESULT: usize = 250;
/// The judge gets the definition of each tool that was called.
const DEFINITION: usize = 100;
const VERDICT: usize = 120;
/// What a provider adds to a prompt to explain tool calls.
const TOOL_PREAMBLE: usize = 200;
/// Providers cache no shorter prompt.
const SHORTEST_CACHED: usize = 1024;

/// What stands before the first message in each request of the agent.
#[derive(Clone, Copy)]
pub struct Opening {
    /// Of the servers' instructions and tools.
    pub tokens: usize,
    /// An earlier case will have sent it.
    pub was_sent: bool,
}

pub fn tokens_of_tool(tool: &Tool) -> usize {
    let offered = json!({"name": tool.name, "description": tool.description(), "parameters": tool.input_schema()});
    estimated_tokens(&offered.to_string())
}

/// One trial in which all goes as the case expects. Without an `opening` the agent's tokens are unknown.
pub fn sample(spec: &TrialSpec, opening: Option<Opening>) -> Sample {
    let mut sample = Sample {
        trials: 1,
        judgings: 1,
        ..Sample::default()
    };
    let Body::Conversational(body) = &spec.case.body else {
        // The security suite's check has the agent make one call, and answer.
        sample.usage[Role::Agent] = uncounted(2);
        return sample;
    };
    let shape = Shape::of(body);
    let tokens_of = |role, prompt| {
        let of_suite = spec.lineup.models.settings(role).system_prompt.as_deref();
        estimated_tokens(of_suite.unwrap_or(spec.plan.models.prompts.template(prompt)))
    };
    sample.usage[Role::Agent] = match opening {
        // A program counts once for each turn, and has prompts of its own.
        _ if !spec.agent_choice().is_built_in() => uncounted(shape.turns),
        Some(opening) => shape.of_agent(opening, tokens_of(Role::Agent, Prompt::Agent)),
        None => uncounted(shape.agent_requests),
    };
    sample.usage[Role::User] = shape.of_user(tokens_of(Role::User, Prompt::User));
    sample.usage[Role::Judge] = shape.of_judge(tokens_of(Role::Judge, Prompt::Judge));
    sample
}

struct Shape {
    turns: usize,
    calls: usize,
    agent_requests: usize,
    user_requests: usize,
    criteria: usize,
    /// The tokens of all that the user says.
    said: usize,
}

impl Shape {
    fn of(body: &Conversational) -> Self {
        let mut messages: Vec<&str> = body.user_message.iter().map(|message| message.as_str()).collect();
        messages.extend(body.follow_ups.iter().map(String::as_str));
        for step in &body.steps {
            if let Action::Say(message) = &step.action {
                messages.push(message);
            }
        }
        let has_user = body.user_message.is_some() && body.first_call.is_none();
        let max_turns = body.dialogue.max_turns;
        // What the user holds back, the agent has to ask for.
        let has_question = has_user && (body.user_goal.is_some() || body.user_facts.is_some());
        let questions = usize::from(has_question && messages.len() < max_turns);
        let turns = messages.len() + questions;
        let calls = if body.first_call.is_some() {
            0
        } else {
            expected_calls(body).max(messages.len())
        };
        Self {
            turns,
            calls,
            agent_requests: turns + calls,
            // The user is not asked after the last turn that it may take.
            user_requests: if has_user {
                turns.min(max_turns.saturating_sub(1))
            } else {
                0
            },
            criteria: body.expectations.as_ref().map_or(0, |expected| expected.criteria.len()),
            said: messages.into_iter().map(estimated_tokens).sum::<usize>() + questions * MESSAGE,
        }
    }

    /// Each request repeats the one before it, which the provider then has in its cache.
    fn of_agent(&self, opening: Opening, prompt: usize) -> Usage {
        let start = TOOL_PREAMBLE + prompt + opening.tokens;
        let growth = self.calls * (CALL + RESULT) + self.turns.saturating_sub(1) * ANSWER;
        let output = (self.calls * CALL + self.turns * ANSWER) / self.agent_requests.max(1);
        let if_cached = |tokens: usize| if tokens >= SHORTEST_CACHED { tokens } else { 0 };
        let mut cached = if opening.was_sent { if_cached(start) } else { 0 };
        let mut usage = Usage::default();
        for index in 0..self.agent_requests {
            let input = start + self.said + growth * index / (self.agent_requests - 1).max(1);
            usage += Usage {
                cached_tokens: Some(cached as u64),
                cache_write_tokens: Some((if_cached(input) - cached) as u64),
                ..request(input, output)
            };
            cached = if_cached(input);
        }
        usage
    }

    fn of_user(&self, prompt: usize) -> Usage {
        let mut usage = Usage::default();
        for answers in 1..=self.user_requests {
            usage += request(prompt + self.said + answers * ANSWER, MESSAGE);
        }
        usage
    }

    fn of_judge(&self, prompt: usize) -> Usage {
        if self.criteria == 0 {
            return Usage::default();
        }
        let transcript = self.said + self.turns * ANSWER + self.calls * (DEFINITION + CALL + RESULT);
        request(prompt + transcript + self.criteria * MESSAGE, self.criteria * VERDICT)
    }
}

/// The calls of the case's `reference`, or those that it or its steps require if they are more.
fn expected_calls(body: &Conversational) -> usize {
    let required = |expected: &ToolExpectations| {
        let called: usize = expected.called.iter().map(|call| call.times.unwrap_or(1)).sum();
        called.max(expected.in_order.len())
    };
    let of_case = body
        .expectations
        .as_ref()
        .map_or(0, |expected| required(&expected.tools));
    let of_steps = body.steps.iter().filter_map(|step| step.expect_tools.as_deref());
    let of_steps: usize = of_steps.map(required).sum();
    let moves = body.reference.iter();
    let of_reference = moves.filter(|entry| matches!(***entry, ReferenceMove::Call(_))).count();
    of_case.max(of_steps).max(of_reference)
}

fn request(input: usize, output: usize) -> Usage {
    Usage {
        input_tokens: Some(input as u64),
        output_tokens: Some(output as u64),
        ..uncounted(1)
    }
}

fn uncounted(requests: usize) -> Usage {
    Usage {
        requests: requests as u64,
        ..Usage::default()
    }
}
