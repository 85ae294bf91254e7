//! What was asked of models, and what it cost.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::Role;

/// `None` means that the provider did not say, or that the price is not known.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub requests: u64,
    /// Cached tokens are among these.
    pub input_tokens: Option<u64>,
    pub cached_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub seconds: f64,
    pub cost_usd: Option<f64>,
}

impl Usage {
    pub fn tokens(&self) -> Option<u64> {
        Some(self.input_tokens?.saturating_add(self.output_tokens?))
    }
}

impl AddAssign for Usage {
    /// A sum with an unknown part is unknown.
    fn add_assign(&mut self, other: Self) {
        let seconds = self.seconds + other.seconds;
        let sum = |a: Option<u64>, b: Option<u64>| Some(a?.saturating_add(b?));
        *self = match (self.requests, other.requests) {
            (0, _) => Self { seconds, ..other },
            (_, 0) => Self { seconds, ..*self },
            _ => Self {
                requests: self.requests + other.requests,
                input_tokens: sum(self.input_tokens, other.input_tokens),
                cached_tokens: sum(self.cached_tokens, other.cached_tokens),
                output_tokens: sum(self.output_tokens, other.output_tokens),
                seconds,
                cost_usd: self.cost_usd.zip(other.cost_usd).map(|(a, b)| a + b),
            },
        };
    }
}

/// One request of a live model, with its retries.
#[derive(Clone, Serialize, Deserialize)]
pub struct ModelRequestRecord {
    pub role: Role,
    pub model: String,
    pub timestamp: jiff::Timestamp,
    pub usage: Usage,
}
