//! What looking at a server has shown. None of it holds a known secret.

use std::collections::BTreeMap;

use serde_json::Value;

use super::operation::Subject;
use super::reply::{Refusal, Reply};
use super::values::Values;

#[derive(Default)]
pub struct Findings {
    /// The reads that succeeded, in the order in which they were made.
    pub observations: Vec<Observation>,
    pub values: Values,
    /// Why no read succeeded, by the position of the operation.
    pub obstacles: BTreeMap<usize, Obstacle>,
    /// The position of an observation, by that of its operation.
    most_telling: BTreeMap<usize, usize>,
}

pub struct Observation {
    /// Its position among the server's operations.
    pub operation: usize,
    pub subject: Subject,
    pub arguments: Value,
    pub reply: Reply,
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
    pub(super) fn observe(&mut self, observation: Observation) {
        let is_more_telling = |known: &Observation| known.reply.is_empty() && !observation.reply.is_empty();
        if self.of(observation.operation).is_none_or(is_more_telling) {
            self.most_telling.insert(observation.operation, self.observations.len());
        }
        self.obstacles.remove(&observation.operation);
        self.observations.push(observation);
    }

    /// The first observation of an operation that showed something, or else its first.
    pub fn of(&self, operation: usize) -> Option<&Observation> {
        Some(&self.observations[*self.most_telling.get(&operation)?])
    }
}
