//! What breaking the tools has shown, and the verdict on it.

use serde::{Serialize, Serializer};

use crate::gateway::Mutant;
use crate::record::Status;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MutantStatus {
    Killed,
    Survived,
    /// A case ended in an error, and none failed.
    Unclear,
}

#[derive(Serialize)]
pub struct MutantResult {
    pub suite_id: String,
    #[serde(flatten)]
    pub mutant: Mutant,
    pub status: MutantStatus,
    /// The case that noticed, or else all that met the fault.
    pub cases: Vec<String>,
    pub message: String,
}

/// A cleanup that failed, and may have left data on the server.
#[derive(Serialize)]
pub struct FailedTeardown {
    /// Absent for a suite's own teardown.
    pub test_id: Option<String>,
    /// The fault that was planted at the time.
    pub mutant: Option<Mutant>,
    pub message: String,
}

/// A case that cannot notice a fault.
#[derive(Serialize)]
pub struct LeftOut {
    pub test_id: String,
    pub reason: LeftOutReason,
}

#[derive(Debug, thiserror::Error)]
pub enum LeftOutReason {
    #[error("a replayed model cannot react to a fault")]
    Replayed,
    #[error("{status} with no fault: {message}")]
    DoesNotPass { status: &'static str, message: String },
}

impl Serialize for LeftOutReason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Default, Serialize)]
pub struct Findings {
    pub summary: MutationSummary,
    pub mutants: Vec<MutantResult>,
    pub left_out: Vec<LeftOut>,
    /// No passing case calls them.
    pub untested_tools: Vec<String>,
    pub failed_teardowns: Vec<FailedTeardown>,
    /// Why no model could be asked any more.
    pub stopped_because: Option<String>,
}

#[derive(Default, Serialize)]
pub struct MutationSummary {
    pub killed: usize,
    pub survived: usize,
    pub unclear: usize,
    pub total: usize,
    /// The percentage of the faults that were noticed.
    pub score: f64,
    pub min_score: Option<f64>,
}

impl MutationSummary {
    pub(super) fn of(statuses: &[MutantStatus], min_score: Option<f64>) -> Self {
        let count = |wanted: MutantStatus| statuses.iter().filter(|status| **status == wanted).count();
        let killed = count(MutantStatus::Killed);
        Self {
            killed,
            survived: count(MutantStatus::Survived),
            unclear: count(MutantStatus::Unclear),
            total: statuses.len(),
            score: percent(killed, statuses.len()),
            min_score,
        }
    }

    /// Unclear faults make an error, unless the minimum is met or missed whatever they are.
    fn status(&self) -> Status {
        let best_possible = percent(self.killed + self.unclear, self.total);
        match self.min_score {
            Some(minimum) if best_possible < minimum => Status::Failed,
            Some(minimum) if self.score >= minimum => Status::Passed,
            _ if self.unclear > 0 => Status::Error,
            _ => Status::Passed,
        }
    }
}

fn percent(part: usize, total: usize) -> f64 {
    100.0 * part as f64 / total as f64
}

impl Findings {
    pub fn status(&self) -> Status {
        // What it leaves behind can kill or hide the faults of later runs.
        let has_broken_teardown = self.failed_teardowns.iter().any(|teardown| teardown.mutant.is_none());
        if self.stopped_because.is_some() || has_broken_teardown {
            Status::Error
        } else {
            self.summary.status()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::MutantStatus::{Killed, Survived, Unclear};
    use super::*;

    #[test]
    fn unclear_faults_are_an_error_only_where_they_could_decide() {
        let status = |minimum| MutationSummary::of(&[Killed, Killed, Unclear, Survived], minimum).status();
        assert!(status(Some(50.0)) == Status::Passed);
        assert!(status(Some(75.0)) == Status::Error);
        assert!(status(Some(76.0)) == Status::Failed);
        assert!(status(None) == Status::Error);
    }

    #[test]
    fn survivors_fail_nothing_without_a_minimum() {
        assert!(MutationSummary::of(&[Survived], None).status() == Status::Passed);
    }
}
