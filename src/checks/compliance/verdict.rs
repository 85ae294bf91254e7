//! Turns what was seen into results, by the case's strictness and waivers.

use super::options::ComplianceOptions;
use super::outcome::{Outcome, OutcomeKind};
use super::run::ComplianceRun;
use crate::catalogue::compliance::{self, Rule};
use crate::record::{CheckResult, CheckStatus, Failure, ProbeReport, Probed, RevisionResult, Status, tally};
use crate::suite::{FailLevel, Waiver};

/// The results of one case, over all its revisions.
pub struct Scorecard<'a> {
    options: &'a ComplianceOptions<'a>,
    probed: Probed,
    /// What kept a revision from being examined, where that decides the case.
    failures: Vec<Failure>,
}

impl<'a> Scorecard<'a> {
    pub fn new(options: &'a ComplianceOptions<'a>) -> Self {
        Self {
            options,
            probed: Probed::default(),
            failures: Vec::new(),
        }
    }

    pub fn add(&mut self, run: &ComplianceRun) {
        let first = self.probed.checks.len();
        self.add_checks(run, &Outcome::unknown("what it depends on did not run"));
        let checks = &self.probed.checks[first..];
        self.probed.revisions.push(RevisionResult {
            protocol_version: run.revision.to_string(),
            status: status_of(checks),
            message: tally(checks),
        });
    }

    pub fn add_unexamined(&mut self, run: &ComplianceRun, status: Status, message: String) {
        let reason = message.lines().next().unwrap_or_default();
        let unnoted = if status == Status::Error {
            Outcome::unknown(reason)
        } else {
            Outcome::skipped(reason)
        };
        self.add_checks(run, &unnoted);
        if status != Status::Skipped {
            self.failures.push(Failure::new(status, &message));
        }
        self.probed.revisions.push(RevisionResult {
            protocol_version: run.revision.to_string(),
            status,
            message,
        });
    }

    /// `unnoted` stands for each rule of which nothing was seen.
    fn add_checks(&mut self, run: &ComplianceRun, unnoted: &Outcome) {
        for rule in compliance::rules() {
            let outcome = match run.outcome(rule.id) {
                // A crash is reported whichever rules were asked for.
                Some(outcome) if outcome.kind == OutcomeKind::Fatal => outcome,
                _ if !self.options.selects(rule) => continue,
                noted => match rule.exemption(run.revision, run.transport()) {
                    Some(exemption) => Outcome::skipped(exemption),
                    None => noted.unwrap_or_else(|| unnoted.clone()),
                },
            };
            let result = self.result(rule, run, outcome);
            if !rule.is_portability() {
                self.probed.checks.push(result);
            } else if result.status.is_breach() {
                self.probed.portability.push(result);
            }
        }
    }

    fn breach_fails_case(&self, rule: &Rule, run: &ComplianceRun, breach: OutcomeKind) -> bool {
        if rule.is_portability() {
            return false;
        }
        if breach == OutcomeKind::Fatal || (breach == OutcomeKind::Broken && rule.blocks(run.transport())) {
            return true;
        }
        let is_must = rule.is_must(run.revision) && breach != OutcomeKind::Excused;
        match self.options.flags.fail_level() {
            Some(FailLevel::Should) => true,
            Some(FailLevel::Must) => is_must,
            None => is_must && self.options.case.strict,
        }
    }

    fn result(&self, rule: &Rule, run: &ComplianceRun, outcome: Outcome) -> CheckResult {
        let ComplianceOptions { case, flags, .. } = self.options;
        let waiver = if outcome.kind.is_breach() {
            flags.waiver(&case.waivers, rule.id, None)
        } else {
            None
        };
        let status = match outcome.kind {
            OutcomeKind::NothingSeen | OutcomeKind::Skipped => CheckStatus::Skipped,
            OutcomeKind::Held => CheckStatus::Passed,
            OutcomeKind::Unknown => CheckStatus::Error,
            _ if waiver.is_some() => CheckStatus::Waived,
            breach if self.breach_fails_case(rule, run, breach) => CheckStatus::Failed,
            _ => CheckStatus::Warning,
        };
        CheckResult {
            id: rule.id.to_owned(),
            level: rule.level(run.revision).to_owned(),
            status,
            category: rule.category.word().to_owned(),
            protocol_version: Some(run.revision.to_string()),
            title: rule.title.to_owned(),
            message: outcome.message(),
            spec: rule.spec(run.revision),
            fix: rule.fix.to_owned(),
            waiver: waiver.map(|waiver| waiver.reason.clone()),
            frames: outcome.frames,
        }
    }

    fn is_needless(&self, waiver: &Waiver) -> bool {
        let all = self.probed.checks.iter().chain(&self.probed.portability);
        let statuses: Vec<CheckStatus> = all
            .filter(|check| check.id == waiver.id)
            .map(|check| check.status)
            .collect();
        // A portability rule has a result only if it is broken.
        let is_of_portability = self
            .options
            .rules()
            .any(|rule| rule.is_portability() && rule.id == waiver.id);
        let has_passed = statuses.contains(&CheckStatus::Passed) || (is_of_portability && self.failures.is_empty());
        has_passed
            && statuses
                .iter()
                .all(|status| matches!(status, CheckStatus::Passed | CheckStatus::Skipped))
    }

    fn summary(&self) -> String {
        let counts = tally(&self.probed.checks);
        let examined: Vec<&RevisionResult> = self
            .probed
            .revisions
            .iter()
            .filter(|revision| revision.status != Status::Skipped)
            .collect();
        match examined[..] {
            [only] => format!("{counts} in {}", only.protocol_version),
            _ => format!("{counts} in {} revisions", examined.len()),
        }
    }

    pub fn conclude(self, report: &mut ProbeReport) -> Result<(), Failure> {
        for waiver in self.options.flags.waivers.iter().chain(&self.options.case.waivers) {
            if self.is_needless(waiver) {
                report.warn(waiver.needless());
            }
        }
        let summary = self.summary();
        let Self {
            probed, mut failures, ..
        } = self;
        let with_causes = |status| format!("{summary}\n{}", probed.causes(status).join("\n"));
        let verdict = match status_of(&probed.checks) {
            Status::Failed => {
                failures.insert(0, Failure::failed(with_causes(CheckStatus::Failed)));
                Failure::all(failures)
            }
            _ if !failures.is_empty() => Failure::all(failures),
            Status::Error => Err(Failure::error(with_causes(CheckStatus::Error))),
            Status::Skipped => Err(Failure::skipped(probed.why_nothing_ran())),
            Status::Passed => {
                report.message = summary;
                Ok(())
            }
        };
        report.probed = Some(probed);
        verdict
    }
}

fn status_of(checks: &[CheckResult]) -> Status {
    let has = |status| checks.iter().any(|check| check.status == status);
    if has(CheckStatus::Failed) {
        Status::Failed
    } else if has(CheckStatus::Error) {
        Status::Error
    } else if checks.iter().all(|check| check.status == CheckStatus::Skipped) {
        Status::Skipped
    } else {
        Status::Passed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revision_passes_only_if_some_check_ran_and_none_is_in_doubt() {
        use CheckStatus::{Error, Failed, Passed, Skipped, Warning};
        let of = |statuses: &[CheckStatus]| {
            let checks: Vec<_> = statuses
                .iter()
                .map(|&status| CheckResult {
                    status,
                    ..Default::default()
                })
                .collect();
            status_of(&checks)
        };
        assert_eq!(of(&[Skipped]), Status::Skipped);
        assert_eq!(of(&[Skipped, Warning]), Status::Passed);
        assert_eq!(of(&[Passed, Error]), Status::Error);
        assert_eq!(of(&[Error, Failed]), Status::Failed);
    }
}
