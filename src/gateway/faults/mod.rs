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
        match self {
            Self::Error => "returns an error",
            Self::Empty => "returns an empty result",
            Self::Altered => "returns altered values",
            Self::NotCalled => "reports success without being called",
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::Error => "make a case depend on its success",
            Self::Empty => "assert on its result",
            Self::Altered => "assert on the values in its result, not only on their presence",
            Self::NotCalled => {
                "check the end state with a later step or `verify`; if it only reads, list it under `tools.read_only`"
            }
        }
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

/// Plants the faults of one trial.
pub struct FaultInjector<'a> {
    mutation: &'a MutationState,
    case: &'a str,
    calls: Cell<usize>,
    true_result: RefCell<Option<Value>>,
    true_values: RefCell<Vec<(String, Value)>>,
}

impl<'a> FaultInjector<'a> {
    pub fn new(mutation: &'a MutationState, case: &'a str) -> Self {
        Self {
            mutation,
            case,
            calls: Cell::new(0),
            true_result: RefCell::default(),
            true_values: RefCell::default(),
        }
    }

    pub async fn call(
        &self,
        connection: &Connection,
        tool: &Tool,
        params: Value,
        handler: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        self.true_result.take();
        let arguments = params["arguments"].clone();
        let mutant = self.mutation.mutant.borrow().clone();
        let Some(mutant) = mutant else {
            let outcome = connection.request("tools/call", params, handler).await;
            self.note_call(tool, arguments, &outcome);
            return outcome;
        };
        if mutant.tool != tool.name {
            return connection.request("tools/call", params, handler).await;
        }
        if let Some(stand_in) = self.in_place_of_call(mutant.damage, connection, tool, &arguments) {
            self.note_change();
            return Ok(stand_in);
        }
        let result = connection.request("tools/call", params, handler).await?;
        let fits = |result: &Value| fits_output_schema(connection, tool, result);
        let damaged = match mutant.damage {
            _ if result["isError"] == true => return Ok(result),
            MutationKind::Empty => damage::emptied(&result, Vec::new(), fits),
            MutationKind::Altered => damage::altered(&result, fits),
            MutationKind::Error | MutationKind::NotCalled => return Ok(result),
        };
        if damaged != result {
            self.note_change();
            self.true_result.replace(Some(result));
        }
        Ok(damaged)
    }

    fn note_call(&self, tool: &Tool, arguments: Value, outcome: &Result<Value, McpError>) {
        let result = outcome
            .as_ref()
            .ok()
            .filter(|result| result["isError"] != true)
            .cloned();
        let mut by_tool = self.mutation.seen.borrow_mut();
        let by_case = by_tool.entry(tool.name.clone()).or_default();
        by_case
            .entry(self.case.to_owned())
            .or_default()
            .push(Seen { arguments, result });
    }

    fn note_change(&self) {
        self.mutation.touched.borrow_mut().insert(self.case.to_owned());
    }

    /// The answer to a call that is not sent. A call that was refused before stays as it is, if the tool has others.
    fn in_place_of_call(
        &self,
        damage: MutationKind,
        connection: &Connection,
        tool: &Tool,
        arguments: &Value,
    ) -> Option<Value> {
        let index = self.calls.replace(self.calls.get() + 1);
        let by_tool = self.mutation.seen.borrow();
        let of_tool = by_tool.get(&tool.name)?;
        let seen = of_tool
            .get(self.case)
            .and_then(|calls| calls.get(index).or(calls.last()))?;
        let said = |text: &str| vec![json!({"type": "text", "text": text})];
        let fits = |result: &Value| fits_output_schema(connection, tool, result);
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
        damaged.map(|damaged| {
            if damaged == truth {
                damaged
            } else {
                damage::other_than(&truth)
            }
        })
    }

    /// What the teardown needs in order to clean up what was really made.
    pub fn true_values(&self) -> Vec<(String, Value)> {
        self.true_values.take()
    }
}

fn fits_output_schema(connection: &Connection, tool: &Tool, result: &Value) -> bool {
    connection
        .check_output(tool, result)
        .is_none_or(|outcome| outcome.is_ok())
}
