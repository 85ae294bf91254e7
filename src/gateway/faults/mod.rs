//! Breaks one tool between the client and the server, for `mutate`.

mod damage;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use serde_json::{Value, json};

use crate::mcp::{McpError, ServerRequestHandler, Tool};
use crate::record::Effect;
use crate::servers::Connection;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MutationKind {
    Error,
    Empty,
    Altered,
    NotCalled,
}

impl MutationKind {
    pub const ALL: [Self; 4] = [Self::Error, Self::Empty, Self::Altered, Self::NotCalled];

    pub fn words(self) -> &'static str {
        [
            "returns an error",
            "returns an empty result",
            "returns altered values",
            "reports success without being called",
        ][self as usize]
    }

    pub fn remedy(self) -> &'static str {
        [
            "make a case depend on its success",
            "assert on its result",
            "assert on the values in its result, not only on their presence",
            "check the end state with a later step or `verify`; if it only reads, list it under `tools.read_only`",
        ][self as usize]
    }
}

#[derive(Clone, Serialize)]
pub struct Mutant {
    pub tool: String,
    #[serde(rename = "fault")]
    pub damage: MutationKind,
}

/// A call of the undamaged run. A refusal has no result.
pub struct Seen {
    arguments: Value,
    result: Option<Value>,
}

#[derive(Default)]
pub struct MutationState {
    /// With none, calls are only noted.
    pub mutant: RefCell<Option<Mutant>>,
    /// By tool and case.
    pub seen: RefCell<BTreeMap<String, BTreeMap<String, Vec<Seen>>>>,
    /// The cases in which the mutant has changed something.
    pub touched: RefCell<HashSet<String>>,
}

/// The sabotage of one trial.
pub struct FaultInjector<'a> {
    mutation: &'a MutationState,
    case: &'a str,
    calls: Cell<usize>,
    true_result: RefCell<Option<Value>>,
    true_values: RefCell<Vec<(String, Value)>>,
}

impl<'a> FaultInjector<'a> {
    pub fn new(mutation: &'a MutationState, case: &'a str) -> Self {
        Self { mutation, case, calls: Cell::new(0), true_result: RefCell::default(), true_values: RefCell::default() }
    }

    pub async fn call(
        &self,
        connection: &Connection,
        tool: &Tool,
        params: Value,
        host: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        let (mutant, arguments) = (self.mutation.mutant.borrow().clone(), params["arguments"].clone());
        self.true_result.take();
        let damage = mutant.as_ref().filter(|mutant| mutant.tool == tool.name).map(|mutant| mutant.damage);
        if let Some(stand_in) = damage.and_then(|damage| self.in_place_of_call(damage, connection, tool, &arguments)) {
            self.mutation.touched.borrow_mut().insert(self.case.to_owned());
            return Ok(stand_in);
        }
        let outcome = connection.request("tools/call", params, host).await;
        let success = outcome.as_ref().ok().filter(|result| result["isError"] != true);
        let fits = |result: &Value| connection.check_output(tool, result).is_none_or(|outcome| outcome.is_ok());
        let damaged = match (damage, success) {
            (Some(MutationKind::Empty), Some(result)) => damage::emptied(result, Vec::new(), fits),
            (Some(MutationKind::Altered), Some(result)) => damage::altered(result, fits),
            _ if mutant.is_some() => return outcome,
            _ => {
                let (mut all, seen) = (self.mutation.seen.borrow_mut(), Seen { arguments, result: success.cloned() });
                all.entry(tool.name.clone()).or_default().entry(self.case.to_owned()).or_default().push(seen);
                return outcome;
            }
        };
        if success != Some(&damaged) {
            self.mutation.touched.borrow_mut().insert(self.case.to_owned());
            self.true_result.replace(outcome.ok());
        }
        Ok(damaged)
    }

    /// The answer to a call that is not sent. A call that was refused before stays as it is, if the tool has others.
    fn in_place_of_call(
        &self,
        damage: MutationKind,
        connection: &Connection,
        tool: &Tool,
        arguments: &Value,
    ) -> Option<Value> {
        let (all, index) = (self.mutation.seen.borrow(), self.calls.replace(self.calls.get() + 1));
        let of_tool = all.get(&tool.name)?;
        let seen = of_tool.get(self.case).and_then(|calls| calls.get(index).or(calls.last()))?;
        let said = |text: &str| vec![json!({"type": "text", "text": text})];
        let fits = |result: &Value| connection.check_output(tool, result).is_none_or(|outcome| outcome.is_ok());
        match (damage, &seen.result) {
            (MutationKind::Error, Some(_)) => Some(json!({"content": said("Internal error"), "isError": true})),
            // Only the end state can show this one. A tool that merely reads has none, so it gets a bare "OK".
            (MutationKind::NotCalled, Some(result))
                if connection.server.policy.classify_call(tool, arguments).effect != Effect::Reads =>
            {
                Some(damage::retold(result, &seen.arguments, arguments))
            }
            (MutationKind::NotCalled, Some(result)) => {
                self.true_result.replace(Some(result.clone()));
                Some(damage::emptied(result, said("OK"), fits))
            }
            (MutationKind::NotCalled, None) if of_tool.values().flatten().all(|seen| seen.result.is_none()) => {
                Some(json!({"content": said("OK")}))
            }
            _ => None,
        }
    }

    /// What the server really answered to the latest call, if that was damaged.
    pub fn take_true_result(&self) -> Option<Value> {
        self.true_result.take()
    }

    /// The value to save. An empty one in a later path or id could reach all of the user's data, so it is a wrong one.
    pub fn saving(&self, name: &str, damaged: Option<Value>, truth: Value) -> Option<Value> {
        self.true_values.borrow_mut().push((name.to_owned(), truth.clone()));
        damaged.map(|damaged| if damaged == truth { damaged } else { damage::other_than(&truth) })
    }

    /// What the teardown needs in order to clean up what was really made.
    pub fn true_values(&self) -> Vec<(String, Value)> {
        self.true_values.take()
    }
}
