//! Compares two runs as wholes: their cases, their tools and their manifests.

use super::baseline::Baseline;
use super::outcome::CaseOutcome;
use super::texts::WordedLists;
use super::tools;
use crate::record::{Comparison, ManifestItem, Role, Run, RunState, SetupChange, TextChange, Wording};
use crate::util::text;

impl Comparison {
    /// `outcomes` are those of `run`, the later one.
    pub fn of(baseline: &Baseline, run: &Run, outcomes: &[CaseOutcome]) -> Self {
        let earlier = &baseline.run;
        let mut comparison = Self {
            baseline: baseline.name.clone(),
            before_run_id: earlier.run_id.clone(),
            after_run_id: run.run_id.clone(),
            replayed: earlier.replayed || run.replayed,
            cut_off: outcomes.iter().filter(|case| case.was_cut_off).count(),
            setup_changes: setup_changes(earlier, run),
            text_changes: text_changes(earlier, run),
            warnings: warnings(earlier, run),
            ..Self::default()
        };
        match tools::changes(&earlier.tool_lists, &run.tool_lists) {
            Some(changes) => comparison.tool_changes = changes,
            None => comparison.warnings.push(
                "tool definitions were not compared: one of the runs has none, since no step or agent listed them"
                    .to_owned(),
            ),
        }
        if comparison.cut_off > 0 {
            let cases = text::count(comparison.cut_off, "case");
            comparison
                .warnings
                .push(format!("the run stopped before {cases}, which could hide a regression"));
        }
        comparison.add_cases(&baseline.outcomes, outcomes, is_matrix(earlier, run));
        comparison
    }

    /// For `compare`. With no regression, it is 2 where one could be hidden.
    pub fn exit_code(&self, after: &Run) -> u8 {
        if !self.regressions.is_empty() {
            1
        } else if self.compared > 0 && self.cut_off == 0 && after.is_whole() {
            0
        } else {
            2
        }
    }
}

pub(super) fn is_matrix(before: &Run, after: &Run) -> bool {
    !before.agents.is_empty() || !after.agents.is_empty()
}

fn text_changes(before: &Run, after: &Run) -> Vec<TextChange> {
    let own_wording = Wording::default();
    let [before, after] = [before, after].map(|run| WordedLists {
        lists: &run.tool_lists,
        wording: run.overrides().map_or(&own_wording, |named| &named.wording),
    });
    before.changes_to(after)
}

fn setup_changes(before: &Run, after: &Run) -> Vec<SetupChange> {
    let mut changes = Vec::new();
    for difference in before.differences(after).0 {
        let has_own_list = matches!(
            difference.item,
            ManifestItem::Suite { .. } | ManifestItem::Case { .. } | ManifestItem::Tool { .. }
        );
        if !has_own_list {
            changes.push(SetupChange {
                message: difference.to_string(),
                difference,
            });
        }
    }
    changes
}

fn warnings(before: &Run, after: &Run) -> Vec<String> {
    let mut warnings = Vec::new();
    for role in Role::ALL {
        if let (Some(then), Some(now)) = (models_of(before, role), models_of(after, role))
            && then != now
        {
            warnings.push(format!(
                "the {role} was {then} and is {now}, so a change need not be the server's"
            ));
        }
    }
    for run in [before, after] {
        if run.state != RunState::Finished {
            warnings.push(format!("the run {} did not finish", run.short_id()));
        }
    }
    warnings
}

/// `None` for the agents of a matrix, each of which is compared with itself.
fn models_of(run: &Run, role: Role) -> Option<String> {
    match role {
        Role::Agent if !run.agents.is_empty() => None,
        Role::Judge if !run.judges.is_empty() => Some(run.judges.join(", ")),
        _ => run.models.get(&role).cloned(),
    }
}
