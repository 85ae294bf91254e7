//! How the flags for compliance and security checks bear on the suites of a run.

use crate::catalogue;
use crate::catalogue::CheckKind;
use crate::checks::{compliance, security};
use crate::gateway::Guard;
use crate::suite::file::{Problem, Problems};
use crate::suite::{Body, Case, FailOn, ProbeFlags, ScanMode, Suite, SuiteType};

/// The type of suite that has the check with this id.
pub(super) fn suite_type_of_check(id: &str) -> SuiteType {
    match catalogue::find(id).map(|check| check.suite_type) {
        Ok(CheckKind::Security) => SuiteType::Security,
        _ => SuiteType::Compliance,
    }
}

pub(super) fn suite_type_of_threshold(threshold: &FailOn) -> SuiteType {
    if matches!(threshold, FailOn::Level(_)) {
        SuiteType::Compliance
    } else {
        SuiteType::Security
    }
}

/// Whether the case has any of the checks that the flags select.
pub(super) fn has_selected_checks(case: &Case, flags: &ProbeFlags) -> bool {
    let selects_all = flags.checks.is_empty();
    match &case.body {
        Body::Security(_) if selects_all && flags.mode.is_none() => true,
        Body::Security(case) => security::checks(case, flags).next().is_some(),
        Body::Compliance(case) => {
            let options = compliance::ComplianceOptions {
                case,
                flags,
                guard: &Guard::default(),
                auth_required: false,
            };
            selects_all || options.rules().next().is_some()
        }
        Body::Conversational(_) => selects_all,
    }
}

/// Refuses flags that would have no effect on these suites.
pub(super) fn refuse_idle_flags(flags: &ProbeFlags, suites: &[&Suite], problems: &mut Problems) {
    if flags.mode == Some(ScanMode::Aggressive) && !flags.acknowledges_risk {
        let problem = Problem::new("--mode aggressive can crash the server or change its data");
        problems.push(problem.help("use a disposable instance, and pass --acknowledge-risk"));
    }
    for (flag, kind) in flags_for_one_type(flags) {
        if suites.iter().all(|suite| suite.kind != kind) {
            problems.push(Problem::new(format!(
                "{flag} is for {} suites, and this run has none",
                kind.word()
            )));
        }
    }
    if !flags.excluded_tools.is_empty() && suites.iter().all(|suite| suite.kind == SuiteType::Conversational) {
        problems.push(Problem::new(
            "--exclude-tools is for compliance and security suites, and this run has none",
        ));
    }
    for id in &flags.checks {
        let only_this_check = ProbeFlags {
            checks: vec![id],
            ..ProbeFlags::default()
        };
        let mut cases = suites.iter().flat_map(|suite| &suite.cases);
        if !cases.any(|case| has_selected_checks(case, &only_this_check)) {
            let category = catalogue::find(id).map(|check| check.category).unwrap_or_default();
            let help = format!(
                "it is in the category `{category}` of {} suites",
                suite_type_of_check(id).word()
            );
            problems.push(Problem::new(format!("no case has the check {id}")).help(help));
        }
    }
}

/// Each given flag that only one type of suite heeds, with that type.
fn flags_for_one_type(flags: &ProbeFlags) -> Vec<(String, SuiteType)> {
    let mut given = Vec::new();
    for threshold in &flags.fail_on {
        given.push((
            format!("--fail-on {}", threshold.word()),
            suite_type_of_threshold(threshold),
        ));
    }
    for waiver in &flags.waivers {
        given.push((format!("--waive {}", waiver.id), suite_type_of_check(waiver.id)));
    }
    if flags.protocol_version.is_some() {
        given.push(("--protocol-version".to_owned(), SuiteType::Compliance));
    }
    if flags.acknowledges_risk {
        given.push(("--acknowledge-risk".to_owned(), SuiteType::Security));
    }
    if !flags.tools.is_empty() {
        given.push(("--tool".to_owned(), SuiteType::Security));
    }
    if flags.mode.is_some() {
        given.push(("--mode".to_owned(), SuiteType::Security));
    }
    given
}
