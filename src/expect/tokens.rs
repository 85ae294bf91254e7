//! A case's limit on the agent's tokens.

use crate::record::{Cause, CauseKind, Check, Failure, Trial};
use crate::util::text;

#[derive(Clone)]
pub struct TokenBudget {
    pub limit: u64,
    pub at: String,
}

impl TokenBudget {
    /// `used` is `None` where nobody has counted them.
    pub fn check(&self, used: Option<u64>, trial: &mut Trial) -> Check {
        let limit = self.limit;
        let outcome = match used {
            None => Err(Failure::error(
                "`token_budget` cannot be checked: the agent, its provider or its recording gives no token counts",
            )),
            Some(used) if used > limit => {
                let largest = name_largest_result(trial);
                let misstep = Cause::new(CauseKind::TooManyTokens, "the whole conversation", &largest);
                trial.missteps.push(misstep);
                let message = format!("the agent used {used} tokens, and `token_budget` is {limit}");
                Err(Failure::failed(message))
            }
            Some(_) => Ok(()),
        };
        Check::new(format!("uses at most {limit} tokens"), &self.at, outcome)
    }
}

fn name_largest_result(trial: &Trial) -> String {
    let sizes = trial.calls().map(|call| (call.outcome().len(), &call.tool_name));
    match sizes.max() {
        Some((size, tool)) => format!(
            "the largest result is that of `{tool}`, with {}",
            text::count(size, "byte")
        ),
        None => String::new(),
    }
}
