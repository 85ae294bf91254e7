//! Splits the trials of a run among machines.

use super::config::ShardChoice;
use super::trial_spec::{TrialSpec, by_suite};
use crate::record::{Role, Shard};
use crate::util::text;

/// Keeps the shard's own trials. They are dealt out in turn, but a suite whose cases export values stays together.
pub(super) fn deal(trial_specs: &mut Vec<TrialSpec>, choice: ShardChoice, setting: &str) -> Shard {
    let shard = Shard {
        index: choice.index,
        count: choice.count,
        plan: fingerprint(trial_specs, setting),
    };
    let mut groups = Vec::new();
    for of_suite in by_suite(trial_specs) {
        if of_suite.iter().any(|spec| !spec.case.exports.is_empty()) {
            groups.push(of_suite);
        } else {
            groups.extend(of_suite.chunks(1));
        }
    }
    let own_groups = groups.into_iter().skip(choice.index - 1).step_by(choice.count);
    *trial_specs = own_groups.flatten().copied().collect();
    shard
}

/// The same in all shards of one run. It is stored, so what goes into it must not change.
fn fingerprint(trial_specs: &[TrialSpec], setting: &str) -> String {
    let mut written = String::new();
    for spec in trial_specs {
        let case = spec.case;
        let mut models = spec.lineup.models.names();
        models.extend(spec.lineup.name().map(|name| (Role::Agent, name)));
        let facts = (
            &spec.plan.suite.id,
            &case.id,
            &case.definition,
            models,
            spec.of,
            case.common.min_pass_rate,
        );
        written += &format!("{facts:?}");
    }
    text::short_hash(&(written + setting))
}
