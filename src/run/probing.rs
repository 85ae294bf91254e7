//! Hands compliance and security cases to their catalogues.

use super::Runner;
use crate::catalogue;
use crate::checks::{compliance, security};
use crate::gateway::{Activity, Guard, ToolGateway};
use crate::record::{Failure, ProbeReport};
use crate::servers::probe::ProbeTarget;
use crate::suite::file::{Problem, Problems, Variables};
use crate::suite::{ANONYMOUS, Body, Caller, Case, FailOn, ProbeFlags, ScanMode, Server, Suite, SuiteType};

pub async fn run_checks(
    runner: &Runner<'_>,
    gateway: &ToolGateway<'_>,
    case: &Case,
    report: &mut ProbeReport,
) -> Result<(), Failure> {
    gateway.state.begin(Activity::RunningChecks);
    let target = reach(gateway, case).await?;
    let flags = &runner.probing;
    let guard = &runner.guard;
    match &case.body {
        Body::Compliance(case) => {
            let guards = security::ToolGuards { flags, guard, waivers: &[] };
            Box::pin(guards.connect_and_check(&target)).await.map_err(Failure::error)?;
            // Those connections are not the case's to judge.
            target.records.take();
            let auth_required = gateway.context.auth_required;
            let options = compliance::ComplianceOptions { case, flags, guard, auth_required };
            Box::pin(compliance::check(&target, &options, report)).await
        }
        Body::Security(case) => {
            let options = security::SecurityOptions {
                case,
                flags,
                guard,
                updates_fingerprint: runner.update_snapshots,
                results: &runner.results,
            };
            Box::pin(security::check(&target, &options, gateway.context, report)).await
        }
        Body::Conversational(_) => Err(Failure::error("a conversational case has no checks")),
    }
}

async fn reach<'a>(gateway: &ToolGateway<'a>, case: &Case) -> Result<ProbeTarget<'a>, Failure> {
    let connections = &gateway.connections;
    let pool = gateway.context.pool;
    let caller = caller_for(case, &pool.server_entries[0].file.server, connections.caller(None)?);
    connections.require_credentials(0, &caller).map_err(|error| connections.unreachable(0, &error))?;
    let variables = Variables::clone(&gateway.state.variables());
    ProbeTarget::new(pool, caller, variables).await.map_err(|error| connections.unreachable(0, &error))
}

/// A server whose file has only identities is scanned as the first of them.
pub fn caller_for(case: &Case, server: &Server, mut caller: Caller) -> Caller {
    if matches!(case.body, Body::Security(_))
        && server.is_http()
        && caller.identity.is_none()
        && !server.has_credentials(&caller)
    {
        caller.identity = server.identities().find(|name| *name != ANONYMOUS).map(str::to_owned);
    }
    caller
}

/// Whether the case has any of the checks that the flags select.
pub(super) fn has_selected_checks(case: &Case, flags: &ProbeFlags) -> bool {
    let guard = &Guard::default();
    match &case.body {
        Body::Security(case) if flags.mode.is_some() => security::checks(case, flags).next().is_some(),
        _ if flags.checks.is_empty() => true,
        Body::Compliance(case) => {
            compliance::ComplianceOptions { case, flags, guard, auth_required: false }.rules().next().is_some()
        }
        Body::Security(case) => security::checks(case, flags).next().is_some(),
        Body::Conversational(_) => false,
    }
}

/// Refuses flags that would have no effect on these suites.
pub(super) fn check_flags(flags: &ProbeFlags, suites: &[&Suite], problems: &mut Problems) {
    let kind_of = |id: &str| {
        if catalogue::find(id).is_ok_and(|check| check.suite_type == "security") {
            SuiteType::Security
        } else {
            SuiteType::Compliance
        }
    };
    let of_fail_on =
        |choice: &FailOn| if matches!(choice, FailOn::Level(_)) { SuiteType::Compliance } else { SuiteType::Security };
    let needs = (flags.fail_on.iter().map(|choice| (format!("--fail-on {}", choice.word()), of_fail_on(choice))))
        .chain(flags.waivers.iter().map(|waiver| (format!("--waive {}", waiver.id), kind_of(waiver.id))))
        .chain(flags.protocol_version.map(|_| ("--protocol-version".to_owned(), SuiteType::Compliance)))
        .chain(flags.acknowledges_risk.then(|| ("--acknowledge-risk".to_owned(), SuiteType::Security)))
        .chain((!flags.tools.is_empty()).then(|| ("--tool".to_owned(), SuiteType::Security)))
        .chain(flags.mode.map(|_| ("--mode".to_owned(), SuiteType::Security)));
    if flags.mode == Some(ScanMode::Aggressive) && !flags.acknowledges_risk {
        problems.push(
            Problem::new("--mode aggressive can crash the server or change its data")
                .help("use a disposable instance, and pass --acknowledge-risk"),
        );
    }
    for (flag, kind) in needs.filter(|(_, kind)| suites.iter().all(|suite| suite.kind != *kind)) {
        problems.push(Problem::new(format!("{flag} is for {} suites, and this run has none", kind.word())));
    }
    let has_probes = suites.iter().any(|suite| matches!(suite.kind, SuiteType::Compliance | SuiteType::Security));
    if !flags.excluded_tools.is_empty() && !has_probes {
        problems.push(Problem::new("--exclude-tools is for compliance and security suites, and this run has none"));
    }
    for id in &flags.checks {
        let alone = ProbeFlags { checks: vec![id], ..ProbeFlags::default() };
        if !suites.iter().flat_map(|suite| &suite.cases).any(|case| has_selected_checks(case, &alone)) {
            let category = catalogue::find(id).map(|check| check.category).unwrap_or_default();
            let help = format!("it is in the category `{category}` of {} suites", kind_of(id).word());
            problems.push(Problem::new(format!("no case has the check {id}")).help(help));
        }
    }
}
