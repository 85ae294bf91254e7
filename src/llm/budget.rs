//! The limits on what the models of a run may use and cost.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::error::Halt;
use crate::record::Usage;

/// What the models have used. Runs that are given clones of it share one budget.
#[derive(Clone, Default)]
pub struct Spent(Arc<Mutex<Usage>>);

impl Spent {
    pub fn usage(&self) -> Usage {
        *self.lock()
    }

    fn lock(&self) -> MutexGuard<'_, Usage> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The limits of a whole run. Requests in flight when one is reached still finish.
#[derive(Default)]
pub struct Budget {
    pub max_tokens: Option<u64>,
    pub max_cost: Option<f64>,
    spent: Spent,
}

impl Budget {
    pub fn new(max_tokens: Option<u64>, max_cost: Option<f64>, spent: Spent) -> Self {
        Self {
            max_tokens,
            max_cost,
            spent,
        }
    }

    pub(super) fn spend(&self, usage: Usage) {
        *self.spent.lock() += usage;
    }

    pub(super) fn allows_more(&self) -> Result<(), Halt> {
        let spent = self.spent.usage();
        let has_limit = self.max_tokens.is_some() || self.max_cost.is_some();
        if spent.requests == 0 || !has_limit {
            return Ok(());
        }
        let tokens = spent.tokens().ok_or(Halt::NoTokenCounts)?;
        if let Some(max) = self.max_tokens
            && tokens >= max
        {
            return Err(Halt::TokensSpent { used: tokens, max });
        }
        if let Some(max) = self.max_cost
            && let Some(cost) = spent.cost_usd
            && cost >= max
        {
            return Err(Halt::MoneySpent { used: cost, max });
        }
        Ok(())
    }
}
