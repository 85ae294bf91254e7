//! What becomes of an attempt whose simulated user erred.

use crate::record::{Discarded, Status, Trial};
use crate::suite::{Case, MAX_USER_RESTARTS};

/// Whether the trial is started again. After a failed teardown, it would start from unknown data.
pub(super) fn is_due(trial: &Trial) -> bool {
    trial.user_fault.is_some() && trial.discarded.len() < MAX_USER_RESTARTS && trial.failed_teardown().is_none()
}

/// Leaves the user's fault only on an attempt without a verdict. A crash or a forbidden call stands whatever it said.
pub(super) fn settle_user_fault(trial: &mut Trial) {
    if trial.status != Status::Error {
        trial.user_fault = None;
    }
    if trial.user_fault.is_some() {
        trial.confusions.clear();
    }
}

/// Keeps with `trial` what went wrong in the attempt before it, and what that cost.
pub(super) fn carry_over(earlier: Trial, trial: &mut Trial, case: &Case) {
    let has_written = earlier.calls().any(|call| !call.only_reads && call.error.is_none());
    if earlier.user_fault.is_some() && has_written && case.setup.is_empty() && case.teardown.is_empty() {
        let warning = "a discarded attempt made a write, and the case has no `setup` or `teardown`; \
            if the server keeps its data, the next attempt started from that";
        trial.warn(warning.to_owned());
    }
    trial.discarded = earlier.discarded;
    trial.earlier_errors = earlier.earlier_errors;
    match earlier.user_fault {
        Some(fault) => trial.discarded.push(Discarded {
            fault,
            turns: earlier.turns,
        }),
        None => trial.earlier_errors.push(earlier.message),
    }
    for (role, usage) in earlier.usage {
        *trial.usage.entry(role).or_default() += usage;
    }
    trial.model_requests.splice(..0, earlier.model_requests);
}
