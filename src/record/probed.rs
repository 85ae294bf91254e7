//! What the checks of a compliance or security case found. It is stored, so fields may be added but never renamed.

use serde::{Deserialize, Serialize};

use super::Status;
use crate::util::text;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Probed {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub revisions: Vec<RevisionResult>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckResult>,
    /// What is legal, but breaks a popular client or provider.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub portability: Vec<CheckResult>,
    /// Present for every security case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<Vec<Finding>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unprobed: Vec<Unprobed>,
}

#[derive(Serialize, Deserialize)]
pub struct RevisionResult {
    pub protocol_version: String,
    pub status: Status,
    pub message: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Passed,
    Failed,
    /// Broken, but not so that it fails the case.
    Warning,
    Waived,
    #[default]
    Error,
    Skipped,
}

impl CheckStatus {
    pub fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Warning => "warning",
            Self::Waived => "waived",
            Self::Error => "error",
            Self::Skipped => "skipped",
        }
    }

    /// Whether the server has the fault, whatever that means for the case.
    pub fn is_breach(self) -> bool {
        matches!(self, Self::Failed | Self::Warning | Self::Waived)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckResult {
    pub id: String,
    /// `MUST` or `SHOULD`, or a severity.
    pub level: String,
    pub status: CheckStatus,
    pub category: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol_version: Option<String>,
    pub title: String,
    /// What was seen, or why nothing was.
    pub message: String,
    pub spec: String,
    pub fix: String,
    /// The reason given for a waiver.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiver: Option<String>,
    pub frames: Vec<Shown>,
}

/// A frame as evidence: redacted and shortened, with its HTTP head if it has one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shown {
    pub direction: Direction,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Sent,
    Received,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Info,
    Low,
    #[default]
    Medium,
    High,
    Critical,
}

impl Severity {
    pub const ALL: [Self; 5] = [Self::Info, Self::Low, Self::Medium, Self::High, Self::Critical];

    pub fn word(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Critical => "critical",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    #[default]
    Proven,
    Suspected,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub id: String,
    pub severity: Severity,
    pub confidence: Confidence,
    /// `failed`, `warning` or `waived`.
    pub status: CheckStatus,
    pub title: String,
    pub cwe: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    pub message: String,
    pub proof: Proof,
    pub fix: String,
    /// The command that runs this check alone.
    pub reproduce: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiver: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    pub request: String,
    pub reply: String,
    /// What in the reply, or beside it, shows the fault.
    pub evidence: String,
}

/// A tool that probes left alone.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Unprobed {
    pub tool: String,
    pub reason: String,
    /// How to include it.
    pub remedy: String,
}

impl Proof {
    pub fn frames(&self) -> Vec<Shown> {
        let both = [(Direction::Sent, &self.request), (Direction::Received, &self.reply)];
        both.into_iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(direction, text)| Shown {
                direction,
                text: text.clone(),
            })
            .collect()
    }
}

/// The counts by status, the worst first.
pub fn tally(checks: &[CheckResult]) -> String {
    use CheckStatus::{Error, Failed, Passed, Skipped, Waived, Warning};
    let count = |status| match (checks.iter().filter(|check| check.status == status).count(), status) {
        (0, _) => None,
        (count, Error | Warning) => Some(text::count(count, status.word())),
        (count, _) => Some(format!("{count} {}", status.word())),
    };
    [Failed, Error, Passed, Warning, Waived, Skipped]
        .into_iter()
        .filter_map(count)
        .collect::<Vec<_>>()
        .join(", ")
}

/// Items by key, in the order in which the keys first appear.
fn grouped<K: PartialEq, T>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<(K, Vec<T>)> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for item in items {
        match groups.iter_mut().rfind(|(known, _)| *known == key(&item)) {
            Some((_, members)) => members.push(item),
            None => groups.push((key(&item), vec![item])),
        }
    }
    groups
}

impl Probed {
    /// The checks with this status, once for all revisions, each with words for the revisions where there are several.
    pub fn merged<'a>(&self, checks: &'a [CheckResult], status: CheckStatus) -> Vec<(&'a CheckResult, String)> {
        let merge = |(_, members): (_, Vec<&'a CheckResult>)| {
            let revisions: Vec<&str> = members
                .iter()
                .filter_map(|check| check.protocol_version.as_deref())
                .collect();
            (
                members[members.len() - 1],
                if self.revisions.len() > 1 {
                    format!(" (in {})", revisions.join(", "))
                } else {
                    String::new()
                },
            )
        };
        grouped(checks.iter().filter(|check| check.status == status), |check| &check.id)
            .into_iter()
            .map(merge)
            .collect()
    }

    /// A line for each cause among the checks with this status.
    pub fn causes(&self, status: CheckStatus) -> Vec<String> {
        let causes = grouped(self.merged(&self.checks, status), |(check, revisions)| {
            format!("{}{revisions}", text::excerpt(&check.message, 600))
        });
        let line = |(cause, members): (String, Vec<(&CheckResult, String)>)| {
            format!(
                "{}: {cause}",
                members
                    .iter()
                    .map(|(check, _)| check.id.as_str())
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        };
        causes.into_iter().map(line).collect()
    }

    pub fn why_nothing_ran(&self) -> String {
        let mut reasons = grouped(&self.checks, |check| &check.message);
        reasons.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
        let reasons: Vec<&str> = reasons.iter().take(3).map(|(reason, _)| reason.as_str()).collect();
        format!("no check could run: {}", reasons.join("; "))
    }

    /// For each check that ran in some revision, its status in each.
    pub fn by_revision(&self) -> Vec<(&str, Vec<CheckStatus>)> {
        let rows = grouped(&self.checks, |check| check.id.as_str()).into_iter();
        let status_in = |members: &[&CheckResult], revision: &RevisionResult| {
            let found = members
                .iter()
                .find(|check| check.protocol_version.as_ref() == Some(&revision.protocol_version));
            found.map_or(CheckStatus::Skipped, |check| check.status)
        };
        rows.filter(|(_, members)| members.iter().any(|check| check.status != CheckStatus::Skipped))
            .map(|(id, members)| {
                (
                    id,
                    self.revisions
                        .iter()
                        .map(|revision| status_in(&members, revision))
                        .collect(),
                )
            })
            .collect()
    }

    /// The tools, the reason and the remedy.
    pub fn unprobed_by_reason(&self) -> Vec<(Vec<&str>, &str, &str)> {
        let groups = grouped(&self.unprobed, |unprobed| {
            (unprobed.reason.as_str(), unprobed.remedy.as_str())
        })
        .into_iter();
        groups
            .map(|((reason, remedy), members)| {
                (
                    members.iter().map(|unprobed| unprobed.tool.as_str()).collect(),
                    reason,
                    remedy,
                )
            })
            .collect()
    }
}

/// What the checks of a case have found so far. It outlives them if the case runs out of time.
#[derive(Default)]
pub struct ProbeReport {
    pub probed: Option<Probed>,
    /// What a pass rests on.
    pub message: String,
    pub warnings: Vec<String>,
}

impl ProbeReport {
    pub fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }
}
