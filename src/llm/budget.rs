//! What models use and cost, and the limits on both.

use std::cell::RefCell;

use super::ModelError;
use crate::record::Usage;

/// What OpenAI and Anthropic charge for input that goes into their cache.
const CACHE_WRITE_FACTOR: f64 = 1.25;

/// US dollars for a million tokens.
#[derive(Clone, Copy)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// Without it, cached tokens count at the input price.
    pub cached_input: Option<f64>,
}

impl Price {
    /// Parses `INPUT/OUTPUT` or `INPUT/OUTPUT/CACHED`.
    pub fn parse(written: &str) -> Result<Self, String> {
        let dollars = |part: &str| part.trim().parse().ok().filter(|price| (0.0..1e6).contains(price));
        match written.split('/').map(dollars).collect::<Option<Vec<f64>>>().as_deref() {
            Some(&[input, output]) => Ok(Self { input, output, cached_input: None }),
            Some(&[input, output, cached]) => Ok(Self { input, output, cached_input: Some(cached) }),
            _ => {
                Err("write US dollars per million tokens as INPUT/OUTPUT or INPUT/OUTPUT/CACHED, such as 2/10"
                    .to_owned())
            }
        }
    }

    /// Fills in a missing price of cached tokens, with the discount that the model has on its vendor's list.
    pub(super) fn with_discount_of(self, listed: Option<Self>) -> Self {
        let discounted = listed.and_then(|listed| Some(self.input * listed.cached_input? / listed.input));
        Self { cached_input: self.cached_input.or(discounted), ..self }
    }

    /// `cache_writes` are among the input tokens.
    pub(super) fn of(&self, usage: &Usage, cache_writes: u64) -> Option<f64> {
        let input = usage.input_tokens?;
        let read = usage.cached_tokens.unwrap_or(0).min(input);
        let written = cache_writes.min(input - read);
        let fresh = input - read - written;
        let microdollars = fresh as f64 * self.input
            + read as f64 * self.cached_input.unwrap_or(self.input)
            + written as f64 * self.input * CACHE_WRITE_FACTOR
            + usage.output_tokens? as f64 * self.output;
        Some(microdollars / 1e6)
    }
}

/// The limits of a whole run. Requests in flight when one is reached still finish.
#[derive(Default)]
pub struct Budget {
    pub max_tokens: Option<u64>,
    pub max_cost: Option<f64>,
    spent: RefCell<Usage>,
}

impl Budget {
    pub fn new(max_tokens: Option<u64>, max_cost: Option<f64>) -> Self {
        Self { max_tokens, max_cost, spent: RefCell::default() }
    }

    pub(super) fn spend(&self, usage: Usage) {
        *self.spent.borrow_mut() += usage;
    }

    pub(super) fn allows_more(&self) -> Result<(), ModelError> {
        let spent = self.spent.borrow();
        if spent.requests == 0 || (self.max_tokens.is_none() && self.max_cost.is_none()) {
            return Ok(());
        }
        let stop = |why: String| Err(ModelError::Fatal(why));
        let Some(tokens) = spent.tokens() else {
            return stop(
                "the provider reports no token counts, so --max-tokens and --max-cost cannot be kept".to_owned(),
            );
        };
        match (self.max_tokens, self.max_cost.zip(spent.cost_usd)) {
            (Some(max), _) if tokens >= max => {
                stop(format!("the budget is spent: {tokens} tokens used, and --max-tokens is {max}"))
            }
            (_, Some((max, cost))) if cost >= max => {
                stop(format!("the budget is spent: ${cost:.4} used, and --max-cost is {max}"))
            }
            _ => Ok(()),
        }
    }
}
