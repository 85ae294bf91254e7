//! What a model costs.

use crate::record::Usage;
use crate::util::UserError;

/// What OpenAI and Anthropic charge for input that goes into their cache.
const CACHE_WRITE_FACTOR: f64 = 1.25;

/// List prices of December 2026 at the vendors' own addresses: input, output and cached input.
const PRICES: [(&str, f64, f64, f64); 10] = [
    ("gpt-6.1-terra", 1.0, 5.0, 0.05),
    ("gpt-6.2-sol", 2.0, 10.0, 0.1),
    ("gpt-6-luna", 0.1, 0.5, 0.01),
    ("gpt-6.2-astra", 8.0, 40.0, 0.4),
    ("claude-sonnet-5-6", 2.0, 10.0, 0.1),
    ("claude-haiku-5-5", 0.1, 0.5, 0.01),
    ("claude-opus-5-6", 4.0, 20.0, 0.2),
    ("gemini-3.8-flash", 0.75, 3.75, 0.075),
    ("gemini-3.5-flash-lite", 0.3, 2.5, 0.03),
    ("gemini-3.1-pro-preview", 2.0, 12.0, 0.2),
];

/// US dollars for a million tokens.
#[derive(Clone, Copy)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// Without it, cached tokens count at the input price.
    pub cached_input: Option<f64>,
}

#[derive(Debug, thiserror::Error)]
#[error("write US dollars per million tokens as INPUT/OUTPUT or INPUT/OUTPUT/CACHED, such as 2/10")]
pub struct PriceError;

impl UserError for PriceError {}

impl Price {
    /// Parses `INPUT/OUTPUT` or `INPUT/OUTPUT/CACHED`.
    pub fn parse(written: &str) -> Result<Self, PriceError> {
        let amounts: Vec<f64> = written.split('/').map(parse_dollars).collect::<Result<_, _>>()?;
        match amounts[..] {
            [input, output] => Ok(Self {
                input,
                output,
                cached_input: None,
            }),
            [input, output, cached] => Ok(Self {
                input,
                output,
                cached_input: Some(cached),
            }),
            _ => Err(PriceError),
        }
    }

    /// What the model costs at its vendor, also where a gateway names it `VENDOR/NAME`.
    pub(super) fn listed(model: &str) -> Option<Self> {
        // OpenRouter writes Claude's versions with a dot.
        let plain = |name: &str| name.replace('.', "-");
        let name = plain(model.rsplit('/').next()?);
        let &(_, input, output, cached) = PRICES.iter().find(|(listed, ..)| plain(listed) == name)?;
        Some(Self {
            input,
            output,
            cached_input: Some(cached),
        })
    }

    /// Fills in a missing price of cached tokens, with the discount that the model has on its vendor's list.
    pub(super) fn with_discount_of(self, listed: Option<Self>) -> Self {
        let discounted = listed.and_then(|listed| Some(self.input * listed.cached_input? / listed.input));
        Self {
            cached_input: self.cached_input.or(discounted),
            ..self
        }
    }

    /// In US dollars.
    pub fn cost_of(&self, usage: &Usage) -> Option<f64> {
        let input = usage.input_tokens?;
        let read = usage.cached_tokens.unwrap_or(0).min(input);
        let written = usage.cache_write_tokens.unwrap_or(0).min(input - read);
        let fresh = input - read - written;
        let microdollars = fresh as f64 * self.input
            + read as f64 * self.cached_input.unwrap_or(self.input)
            + written as f64 * self.input * CACHE_WRITE_FACTOR
            + usage.output_tokens? as f64 * self.output;
        Some(microdollars / 1e6)
    }
}

fn parse_dollars(written: &str) -> Result<f64, PriceError> {
    match written.trim().parse() {
        Ok(dollars) if (0.0..1e6).contains(&dollars) => Ok(dollars),
        _ => Err(PriceError),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_price_has_two_or_three_amounts_that_are_not_negative() {
        assert_eq!(Price::parse("2 / 10").unwrap().cached_input, None);
        assert_eq!(Price::parse("2/10/0.5").unwrap().cached_input, Some(0.5));
        for written in ["2", "2/10/1/1", "-1/2", "NaN/1", "$2/10"] {
            assert!(Price::parse(written).is_err(), "{written}");
        }
    }

    #[test]
    fn fresh_cached_and_newly_cached_input_each_have_their_price() {
        let usage = Usage {
            input_tokens: Some(3_000_000),
            cached_tokens: Some(1_000_000),
            cache_write_tokens: Some(1_000_000),
            output_tokens: Some(1_000_000),
            ..Usage::default()
        };
        let cost = Price::parse("2/10/0.25").unwrap().cost_of(&usage);
        assert_eq!(cost, Some(2.0 + 0.25 + 2.5 + 10.0));
    }
}
