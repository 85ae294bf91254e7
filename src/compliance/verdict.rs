//! Turns what was seen into results, by the case's strictness and waivers.

use super::Brief;
use super::catalogue::{self, Rule};
use super::exam::Exam;
use super::ledger::{Kind, Outcome};
use crate::suite::FailLevel;
use crate::transcript::{CheckResult, CheckStatus, Fault, Probed, RevisionResult, Status, Trial, tally};

pub struct Sheet<'a> {
    brief: &'a Brief<'a>,
    probed: Probed,
    /// What kept a revision from being examined, where that decides the case.
    faults: Vec<Fault>,
}

impl<'a> Sheet<'a> {
    pub fn new(brief: &'a Brief<'a>) -> Self {
        Self { brief, probed: Probed::default(), faults: Vec::new() }
    }

    pub fn add(&mut self, exam: &Exam) {
        let first = self.probed.checks.len();
        self.add_checks(exam, &Outcome::unknown("what it depends on did not run"));
        let checks = &self.probed.checks[first..];
        let (protocol_version, status, message) = (exam.revision.to_string(), status_of(checks), tally(checks));
        self.probed.revisions.push(RevisionResult { protocol_version, status, message });
    }

    pub fn add_unexamined(&mut self, exam: &Exam, status: Status, message: String) {
        let reason = message.lines().next().unwrap_or_default();
        self.add_checks(
            exam,
            &if status == Status::Error { Outcome::unknown(reason) } else { Outcome::skipped(reason) },
        );
        self.faults.extend((status != Status::Skipped).then(|| Fault::new(status, &message)));
        self.probed.revisions.push(RevisionResult { protocol_version: exam.revision.to_string(), status, message });
    }

    fn add_checks(&mut self, exam: &Exam, unnoted: &Outcome) {
        for rule in catalogue::rules() {
            let noted = exam.ledger.get(rule.id);
            // A crash is reported whichever categories were asked for.
            let is_fatal = noted.as_ref().is_some_and(|outcome| outcome.kind == Kind::Fatal);
            if !(self.brief.selects(rule) || is_fatal) {
                continue;
            }
            let exemption = rule.exemption(exam.revision, exam.transport()).filter(|_| !is_fatal).map(Outcome::skipped);
            let result = self.result(rule, exam, exemption.or(noted).unwrap_or_else(|| unnoted.clone()));
            match rule.is_portability() {
                true => self.probed.portability.extend(result.status.is_breach().then_some(result)),
                false => self.probed.checks.push(result),
            }
        }
    }

    fn result(&self, rule: &Rule, exam: &Exam, outcome: Outcome) -> CheckResult {
        let Brief { case, flags, .. } = self.brief;
        let is_must = rule.is_must(exam.revision) && outcome.kind != Kind::Mild;
        let fails = match flags.fail_level() {
            _ if rule.is_portability() => false,
            _ if outcome.kind == Kind::Fatal || outcome.kind == Kind::Broken && rule.blocks(exam.transport()) => true,
            Some(FailLevel::Should) => true,
            Some(FailLevel::Must) => is_must,
            None => is_must && case.strict,
        };
        let waiver = flags.waiver(&case.waivers, rule.id, None).filter(|_| outcome.kind >= Kind::Mild);
        CheckResult {
            id: rule.id.to_owned(),
            level: rule.level(exam.revision).to_owned(),
            status: match outcome.kind {
                Kind::Vacant | Kind::Skipped => CheckStatus::Skipped,
                Kind::Held => CheckStatus::Passed,
                Kind::Unknown => CheckStatus::Error,
                _ if waiver.is_some() => CheckStatus::Waived,
                _ if fails => CheckStatus::Failed,
                _ => CheckStatus::Warning,
            },
            category: rule.category().word().to_owned(),
            protocol_version: Some(exam.revision.to_string()),
            title: rule.title.to_owned(),
            message: outcome.message(),
            spec: rule.spec(exam.revision),
            fix: rule.fix.to_owned(),
            waiver: waiver.map(|waiver| waiver.reason.clone()),
            frames: outcome.frames,
        }
    }

    pub fn conclude(self, trial: &mut Trial) -> Result<(), Fault> {
        let Self { brief, probed, faults } = self;
        let is_examined = |revision: &&RevisionResult| revision.status != Status::Skipped;
        for waiver in brief.flags.waivers.iter().chain(&brief.case.waivers) {
            let of_rule = || probed.checks.iter().chain(&probed.portability).filter(|check| check.id == waiver.id);
            let has_passed = of_rule().any(|check| check.status == CheckStatus::Passed)
                || brief.rules().any(|rule| rule.is_portability() && rule.id == waiver.id) && faults.is_empty();
            if has_passed && of_rule().all(|check| matches!(check.status, CheckStatus::Passed | CheckStatus::Skipped)) {
                trial.warn(waiver.needless());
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
                Fault::all(std::iter::once(Fault::failed(message)).chain(faults))
            }
            _ if !faults.is_empty() => Fault::all(faults),
            Status::Error => Err(Fault::error([vec![summary], lines(CheckStatus::Error)].concat().join("\n"))),
            Status::Skipped => Err(Fault::skipped(probed.why_nothing_ran())),
            Status::Passed => {
                trial.message = summary;
                Ok(())
            }
        };
        trial.probed = Some(probed);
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
