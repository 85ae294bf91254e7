//! What some trials of one case used.

use crate::record::{Role, Roles, Trial, Usage};

#[derive(Clone, Default)]
pub struct Sample {
    pub usage: Roles<Usage>,
    pub trials: usize,
    /// Each trial counts once for each judge of its run.
    pub judgings: usize,
}

impl Sample {
    /// Its requests include those of attempts that were made again, and leave out the opinions of `--explain`.
    pub fn add(&mut self, trial: &Trial, judges: usize) {
        for request in &trial.model_requests {
            self.usage[request.role] += request.usage;
        }
        self.trials += 1;
        self.judgings += judges;
    }

    /// How often one model played the role for all of its usage.
    pub fn plays_of(&self, role: Role) -> usize {
        if role == Role::Judge {
            self.judgings
        } else {
            self.trials
        }
    }

    pub fn has_token_counts(&self) -> bool {
        let is_counted = |usage: &Usage| usage.requests == 0 || usage.tokens().is_some();
        self.usage.0.iter().all(is_counted)
    }

    /// What one provider cached says nothing of another.
    pub fn uncached(&self) -> Self {
        let mut sample = self.clone();
        for usage in &mut sample.usage.0 {
            usage.cached_tokens = None;
            usage.cache_write_tokens = None;
        }
        sample
    }
}
