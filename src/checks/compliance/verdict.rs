//! Turns what was seen into results, by the case's strictness and waivers.

use super::ComplianceOptions;
use super::rule_results::{Outcome, OutcomeKind};
use super::run::ComplianceRun;
use crate::catalogue::compliance;
use crate::catalogue::compliance::Rule;
use crate::record::{CheckResult, CheckStatus, Failure, ProbeReport, Probed, RevisionResult, Status, tally};
use crate::suite::FailLevel;

pub struct Sheet<'a> {
    options: &'a ComplianceOptions<'a>,
    probed: Probed,
    /// What kept a revision from being examined, where that decides the case.
    faults: Vec<Failure>,
}

impl<'a> Sheet<'a> {
    pub fn new(options: &'a ComplianceOptions<'a>) -> Self {
        Self { options, probed: Probed::default(), faults: Vec::new() }
    }

    pub fn add(&mut self, run: &ComplianceRun) {
        let first = self.probed.checks.len();
        self.add_checks(run, &Outcome::unknown("what it depends on did not run"));
        let checks = &self.probed.checks[first..];
        let (protocol_version, status, message) = (run.revision.to_string(), status_of(checks), tally(checks));
        self.probed.revisions.push(RevisionResult { protocol_version, status, message });
    }

    pub fn add_unexamined(&mut self, run: &ComplianceRun, status: Status, message: String) {
        let reason = message.lines().next().unwrap_or_default();
        self.add_checks(
            run,
            &if status == Status::Error { Outcome::unknown(reason) } else { Outcome::skipped(reason) },
        );
        self.faults.extend((status != Status::Skipped).then(|| Failure::new(status, &message)));
        self.probed.revisions.push(RevisionResult { protocol_version: run.revision.to_string(), status, message });
    }

    fn add_checks(&mut self, run: &ComplianceRun, unnoted: &Outcome) {
        for rule in compliance::rules() {
            let noted = run.rule_results.get(rule.id);
            // A crash is reported whichever categories were asked for.
            let is_fatal = noted.as_ref().is_some_and(|outcome| outcome.kind == OutcomeKind::Fatal);
            if !(self.options.selects(rule) || is_fatal) {
                continue;
            }
            let exemption = rule.exemption(run.revision, run.transport()).filter(|_| !is_fatal).map(Outcome::skipped);
            let result = self.result(rule, run, exemption.or(noted).unwrap_or_else(|| unnoted.clone()));
            match rule.is_portability() {
                true => self.probed.portability.extend(result.status.is_breach().then_some(result)),
                false => self.probed.checks.push(result),
            }
        }
    }

    fn result(&self, rule: &Rule, run: &ComplianceRun, outcome: Outcome) -> CheckResult {
        let ComplianceOptions { case, flags, .. } = self.options;
        let is_must = rule.is_must(run.revision) && outcome.kind != OutcomeKind::Mild;
        let fails = match flags.fail_level() {
            _ if rule.is_portability() => false,
            _ if outcome.kind == OutcomeKind::Fatal
                || outcome.kind == OutcomeKind::Broken && rule.blocks(run.transport()) =>
            {
                true
            }
            Some(FailLevel::Should) => true,
            Some(FailLevel::Must) => is_must,
            None => is_must && case.strict,
        };
        let waiver = flags.waiver(&case.waivers, rule.id, None).filter(|_| outcome.kind >= OutcomeKind::Mild);
        CheckResult {
            id: rule.id.to_owned(),
            level: rule.level(run.revision).to_owned(),
            status: match outcome.kind {
                OutcomeKind::Vacant | OutcomeKind::Skipped => CheckStatus::Skipped,
                OutcomeKind::Held => CheckStatus::Passed,
                OutcomeKind::Unknown => CheckStatus::Error,
                _ if waiver.is_some() => CheckStatus::Waived,
                _ if fails => CheckStatus::Failed,
                _ => CheckStatus::Warning,
            },
            category: rule.category().word().to_owned(),
            protocol_version: Some(run.revision.to_string()),
            title: rule.title.to_owned(),
            message: outcome.message(),
            spec: rule.spec(run.revision),
            fix: rule.fix.to_owned(),
            waiver: waiver.map(|waiver| waiver.reason.clone()),
            frames: outcome.frames,
        }
    }

    pub fn conclude(self, report: &mut ProbeReport) -> Result<(), Failure> {
        let Self { options, probed, faults } = self;
        let is_examined = |revision: &&RevisionResult| revision.status != Status::Skipped;
        for waiver in options.flags.waivers.iter().chain(&options.case.waivers) {
            let of_rule = || probed.checks.iter().chain(&probed.portability).filter(|check| check.id == waiver.id);
            let has_passed = of_rule().any(|check| check.status == CheckStatus::Passed)
                || options.rules().any(|rule| rule.is_portability() && rule.id == waiver.id) && faults.is_empty();
            if has_passed && of_rule().all(|check| matches!(check.status, CheckStatus::Passed | CheckStatus::Skipped)) {
                report.warn(waiver.needless());
            }
        }
        let revisions: Vec<&str> =
            probed.revisions.iter().filter(is_examined).map(|revision| revision.protocol_version.as_str()).collect();
        let summary = match &revisions[..] {
            [only] => format!("{} in {only}", tally(&probed.checks)),
            several => format!("{} in {} revisions", tally(&probed.checks), several.len()),
        };
        let lines = |status| probed.causes(status);
        let outcome = match status_of(&probed.checks) {
            Status::Failed => {
                let message = [vec![summary], lines(CheckStatus::Failed)].concat().join("\n");
                Failure::all(std::iter::once(Failure::failed(message)).chain(faults))
            }
            _ if !faults.is_empty() => Failure::all(faults),
            Status::Error => Err(Failure::error([vec![summary], lines(CheckStatus::Error)].concat().join("\n"))),
            Status::Skipped => Err(Failure::skipped(probed.why_nothing_ran())),
            Status::Passed => {
                report.message = summary;
                Ok(())
            }
        };
        report.probed = Some(probed);
        outcome
    }
}

fn status_of(checks: &[CheckResult]) -> Status {
    let has = |status| checks.iter().any(|check| check.status == status);
    match () {
        () if has(CheckStatus::Failed) => Status::Failed,
        () if has(CheckStatus::Error) => Status::Error,
        () if checks.iter().all(|check| check.status == CheckStatus::Skipped) => Status::Skipped,
        () => Status::Passed,
    }
}
