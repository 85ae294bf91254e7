//! A likely figure, and where it comes from.

use std::iter::Sum;

use serde::{Serialize, Serializer};

use crate::llm::Price;
use crate::record::Usage;

/// From the surest to the least sure.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    EarlierRuns,
    /// Earlier runs in which another model played some role.
    OtherModel,
    Shape,
}

/// Means, so they are rounded only where they are shown. `None` is unknown.
#[derive(Clone, Copy, Serialize)]
pub struct Likely {
    #[serde(serialize_with = "rounded")]
    pub model_calls: f64,
    #[serde(serialize_with = "rounded_if_known")]
    pub tokens: Option<f64>,
    pub cost_usd: Option<f64>,
}

impl Likely {
    pub const NOTHING: Self = Self {
        model_calls: 0.0,
        tokens: Some(0.0),
        cost_usd: Some(0.0),
    };

    /// That usage, so many times over.
    pub(super) fn of(usage: &Usage, times: f64, price: Option<Price>) -> Self {
        if usage.requests == 0 {
            return Self::NOTHING;
        }
        Self {
            model_calls: usage.requests as f64 * times,
            tokens: usage.tokens().map(|tokens| tokens as f64 * times),
            cost_usd: price.and_then(|price| price.cost_of(usage)).map(|cost| cost * times),
        }
    }
}

impl Sum for Likely {
    /// A sum with an unknown part is unknown.
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let add = |a: Option<f64>, b: Option<f64>| Some(a? + b?);
        parts.fold(Self::NOTHING, |sum, part| Self {
            model_calls: sum.model_calls + part.model_calls,
            tokens: add(sum.tokens, part.tokens),
            cost_usd: add(sum.cost_usd, part.cost_usd),
        })
    }
}

fn rounded<S: Serializer>(count: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(count.round() as u64)
}

fn rounded_if_known<S: Serializer>(count: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    count.map(|count| count.round() as u64).serialize(serializer)
}
