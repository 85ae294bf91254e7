//! What was asked of models, and what it cost.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize, Serializer};

use super::Role;

/// `None` means that the provider did not say, or that the price is not known.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub requests: u64,
    /// Those that were read from the provider's cache or written to it are among these.
    pub input_tokens: Option<u64>,
    pub cached_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub seconds: f64,
    pub cost_usd: Option<f64>,
}

impl Usage {
    pub fn tokens(&self) -> Option<u64> {
        Some(self.input_tokens?.saturating_add(self.output_tokens?))
    }

    /// The share of the input that was read from the provider's cache.
    pub fn cached_share(&self) -> Option<f64> {
        let input = self.input_tokens.filter(|tokens| *tokens > 0)?;
        Some(self.cached_tokens?.min(input) as f64 / input as f64)
    }
}

impl Serialize for Usage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct WithShare {
            requests: u64,
            input_tokens: Option<u64>,
            cached_tokens: Option<u64>,
            cached_share: Option<f64>,
            cache_write_tokens: Option<u64>,
            output_tokens: Option<u64>,
            seconds: f64,
            cost_usd: Option<f64>,
        }
        let with_share = WithShare {
            requests: self.requests,
            input_tokens: self.input_tokens,
            cached_tokens: self.cached_tokens,
            cached_share: self.cached_share(),
            cache_write_tokens: self.cache_write_tokens,
            output_tokens: self.output_tokens,
            seconds: self.seconds,
            cost_usd: self.cost_usd,
        };
        with_share.serialize(serializer)
    }
}

impl AddAssign for Usage {
    /// A sum with an unknown part is unknown.
    fn add_assign(&mut self, other: Self) {
        let seconds = self.seconds + other.seconds;
        let sum = |a: Option<u64>, b: Option<u64>| Some(a?.saturating_add(b?));
        // Some providers leave the cache out of a reply that did not use it.
        let sum_of_cache = |a: Option<u64>, b: Option<u64>| sum(a, b).or(a).or(b);
        *self = match (self.requests, other.requests) {
            (0, _) => Self { seconds, ..other },
            (_, 0) => Self { seconds, ..*self },
            _ => Self {
                requests: self.requests + other.requests,
                input_tokens: sum(self.input_tokens, other.input_tokens),
                cached_tokens: sum_of_cache(self.cached_tokens, other.cached_tokens),
                cache_write_tokens: sum_of_cache(self.cache_write_tokens, other.cache_write_tokens),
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
