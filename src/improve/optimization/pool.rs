//! The cases of a run that a wording can move.

use std::collections::HashSet;

use serde_json::Value;

use super::split::Sample;
use crate::run::PlannedRun;
use crate::suite::{Body, Case, Conversational};
use crate::util::text;

pub struct PooledCase {
    pub suite_id: String,
    pub test_id: String,
    pub trials: usize,
    /// The most model calls of one trial.
    pub most_requests: usize,
    /// `None` for a conversation.
    pub first_call: Option<ExpectedCall>,
    pub sample: Sample,
}

pub struct ExpectedCall {
    pub words: String,
    pub tools: Vec<String>,
    /// The suite's author says that the tools take these.
    pub arguments: Vec<Value>,
}

#[derive(Default)]
pub struct Pool {
    pub cases: Vec<PooledCase>,
    /// How many cases were left out because they repeat another's request, which would let a rewrite learn a
    /// held-out case, and count one piece of evidence twice.
    pub repeats: usize,
}

impl Pool {
    pub fn of(planned: &PlannedRun) -> Self {
        let mut pool = Self::default();
        let mut requests = HashSet::new();
        for spec in planned.trial_specs() {
            let Body::Conversational(body) = &spec.case.body else {
                continue;
            };
            if spec.number > 1 || spec.is_skipped() || !spec.has_agent() {
                continue;
            }
            if let Some(request) = request_of_first_call(body)
                && !requests.insert(request)
            {
                pool.repeats += 1;
                continue;
            }
            let suite_id = spec.plan.suite.id.clone();
            let first_call = expected_call(body);
            pool.cases.push(PooledCase {
                sample: sample(&suite_id, spec.case, first_call.as_ref()),
                suite_id,
                test_id: spec.case.id.clone(),
                trials: spec.of,
                most_requests: spec.most_requests(),
                first_call,
            });
        }
        pool
    }
}

fn request_of_first_call(body: &Conversational) -> Option<String> {
    body.first_call.as_ref()?;
    let request = body.user_message.as_ref()?.to_lowercase();
    Some(text::excerpt(&request, usize::MAX))
}

fn expected_call(body: &Conversational) -> Option<ExpectedCall> {
    let expected = &**body.first_call.as_ref()?;
    let patterns = expected.any_of.iter().filter_map(|pattern| pattern.with.as_ref());
    Some(ExpectedCall {
        words: expected.to_string(),
        tools: expected.tools().map(str::to_owned).collect(),
        arguments: patterns.map(|with| with.written.value.clone()).collect(),
    })
}

fn sample(suite_id: &str, case: &Case, first_call: Option<&ExpectedCall>) -> Sample {
    Sample {
        key: format!("{suite_id}/{}", case.id),
        group: match first_call {
            Some(expected) => format!("first call of {}", expected.tools.join(" ")),
            None => "conversation".to_owned(),
        },
        is_conversation: first_call.is_none(),
        must_be_held_out: !case.exports.is_empty(),
    }
}
