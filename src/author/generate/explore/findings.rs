//! What looking at a server has shown. None of it holds a known secret.

use std::collections::BTreeMap;

use serde_json::Value;

use super::operation::Subject;
use super::reply::{Refusal, Reply};

#[derive(Default)]
pub struct Findings {
    /// The reads that succeeded, in the order in which they were made.
    pub observations: Vec<Observation>,
    pub values: Vec<Found>,
    /// Why no read succeeded, by the position of the operation.
    pub obstacles: BTreeMap<usize, Obstacle>,
}

pub struct Observation {
    /// Its position among the server's operations.
    pub operation: usize,
    pub subject: Subject,
    pub arguments: Value,
    pub reply: Reply,
}

/// A value that the server knows, with the words that it stood under.
#[derive(Clone)]
pub struct Found {
    pub value: Value,
    /// The words of its key, such as `id`.
    pub key: Vec<String>,
    /// The words for what it belongs to, such as `ticket`.
    pub owner: Vec<String>,
    pub origin: Origin,
}

#[derive(Clone, PartialEq)]
pub enum Origin {
    /// The server's command line, environment, roots, instructions or list of resources.
    Setting,
    /// It was an argument of a call that succeeded.
    Accepted,
    /// `save` is how a step picks it from the reply of that observation, if a step can.
    Reply { observation: usize, save: Option<Value> },
}

#[derive(Clone)]
pub enum Obstacle {
    /// Nothing that was seen fits this parameter.
    NoValue { parameter: String },
    /// `parameters` are those whose values were guesses.
    Refused {
        parameters: Vec<String>,
        arguments: Value,
        refusal: Refusal,
    },
}

impl Findings {
    /// The first observation of an operation that showed something, or else its first.
    pub fn of(&self, operation: usize) -> Option<&Observation> {
        let of_operation = self.observations.iter().filter(|seen| seen.operation == operation);
        of_operation.min_by_key(|seen| seen.reply.is_empty())
    }
}
