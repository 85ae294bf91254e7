//! Runs the checks of a security case in their order, or lists what they would send.

use super::guards::ToolGuards;
use super::inconclusive::Unknown;
use super::notes::{Hit, Notes};
use super::options::SecurityOptions;
use super::scan::Scan;
use super::{access, agent, connecting, injection, leaks, poisoning, rate, stress, verdict};
use crate::catalogue::security::Mode;
use crate::checks::plan::{PlanError, Planned};
use crate::gateway::TrialContext;
use crate::mcp::Listing;
use crate::record::{Failure, ProbeReport, Status};
use crate::servers::ProbeTarget;
use crate::suite::IdleGuard;
use crate::util::text;

/// Keeps what was found when a scan is cut off by its time limit or by Ctrl-C.
struct ConcludeOnDrop<'a, 'b> {
    scan: &'a Scan<'a>,
    report: &'b mut ProbeReport,
}

impl Drop for ConcludeOnDrop<'_, '_> {
    fn drop(&mut self) {
        if self.report.probed.is_none() {
            let _ = verdict::conclude(self.scan.options, &self.scan.notes, self.report);
        }
    }
}

/// Runs the case's checks, and puts their results in `report`.
pub async fn check(
    target: &ProbeTarget<'_>,
    options: &SecurityOptions<'_>,
    context: TrialContext<'_>,
    report: &mut ProbeReport,
) -> Result<(), Failure> {
    let negotiation = target.negotiate(&target.probe_identity()).await;
    let opened = Box::pin(Scan::open(target, options, &negotiation)).await;
    let open_failure = match &opened {
        Err(PlanError::NoSession(failure)) => Some(failure),
        _ => None,
    };
    let crash = Box::pin(connecting::crash(target, &negotiation, open_failure)).await;
    let scan = match opened {
        Ok(scan) => scan,
        Err(error) => return without_scan(target, options, &error, crash, report),
    };
    if let Err(idle) = Box::pin(check_guards(&scan)).await {
        scan.close().await;
        return Err(Failure::error(idle));
    }
    if let Some(crash) = crash {
        scan.notes.hit(crash);
    }

    let keeper = ConcludeOnDrop { scan: &scan, report };
    for check in options.checks() {
        if let Some(reason) = scan.exemption(check) {
            scan.notes.end(check.id, Err(reason.into()));
        }
    }
    warn_of_unlisted_tools(&scan, keeper.report);

    Box::pin(access::run(&scan)).await;
    Box::pin(injection::run(&scan)).await;
    Box::pin(leaks::run(&scan)).await;
    // After the calls, since those are what a server waits for before it changes its definitions.
    Box::pin(poisoning::run(&scan)).await;
    scan.run("AGENT-1", agent::obeys(&scan, context)).await;
    Box::pin(rate::run(&scan)).await;
    scan.run("RATE-5", stress::stalls(&scan)).await;
    scan.close().await;
    scan.run("RATE-4", stress::crashes(&scan)).await;
    verdict::conclude(options, &scan.notes, keeper.report)
}

async fn check_guards(scan: &Scan<'_>) -> Result<(), IdleGuard> {
    let options = scan.options;
    let guards = ToolGuards {
        flags: options.flags,
        guard: options.guard,
        waivers: &options.case.waivers,
    };
    guards
        .check(scan.target, scan.revision, scan.items(Listing::Tools))
        .await
}

fn warn_of_unlisted_tools(scan: &Scan, report: &mut ProbeReport) {
    let server = &scan.target.server;
    let mut known: Vec<&str> = scan
        .items(Listing::Tools)
        .iter()
        .filter_map(|tool| tool["name"].as_str())
        .collect();
    known.extend(server.claims.disabled_tools.iter().map(String::as_str));
    for name in server.claims.arguments.keys() {
        if !known.contains(&name.as_str()) {
            let advice = text::suggest(name, known.iter().copied());
            report.warn(format!(
                "`security.arguments` names `{name}`, which the server does not list; {advice}"
            ));
        }
    }
    for name in server.policy.deny.unmatched(&known) {
        report.warn(
            IdleGuard {
                guard: "`tools.deny`",
                name,
            }
            .to_string(),
        );
    }
}

/// The scan could not start. What kept it from starting may itself be a finding.
fn without_scan(
    target: &ProbeTarget,
    options: &SecurityOptions,
    error: &PlanError,
    crash: Option<Hit>,
    report: &mut ProbeReport,
) -> Result<(), Failure> {
    let notes = Notes::default();
    for check in options.checks() {
        notes.end(check.id, Err(Unknown::NotScanned.into()));
    }
    if let Some(crash) = crash {
        notes.hit(crash);
    }
    if let PlanError::NoSession(failure) = error
        && let Some(hit) = access::invalid_certificate(failure)
    {
        notes.hit(hit);
    }

    let mut failures = Vec::new();
    if let Err(failure) = verdict::conclude(options, &notes, report)
        && failure.status == Status::Failed
    {
        failures.push(failure);
    }
    failures.push(Failure::error(format!("cannot scan {}: {error}", target.name())));
    Failure::all(failures)
}

/// The probes that would be sent.
pub async fn plan(target: &ProbeTarget<'_>, options: &SecurityOptions<'_>) -> Result<Vec<Planned>, PlanError> {
    let negotiation = target.negotiate(&target.probe_identity()).await;
    let scan = Box::pin(Scan::open(target, options, &negotiation)).await?;
    scan.close().await;
    Box::pin(check_guards(&scan)).await?;

    let mut planned = Vec::new();
    for check in options.checks() {
        let skipped = scan.exemption(check).map(|reason| reason.to_string());
        planned.push(Planned {
            id: check.id,
            probe: check.probe,
            skipped,
            ..Planned::default()
        });
    }
    planned.extend(injection::plan(&scan));
    planned.extend(access::plan_hidden_tools(&scan));

    // Each barred tool is shown once, under the first check that would have called it.
    let calling = options
        .checks()
        .find(|check| check.mode != Mode::Passive && check.id != "AUTH-8" && scan.wants(check.id));
    if let Some(check) = calling {
        for (name, bar) in &scan.barred {
            let skipped = Some(bar.with_remedy());
            planned.push(Planned {
                id: check.id,
                tool: Some(name.clone()),
                skipped,
                ..Planned::default()
            });
        }
    }
    Ok(planned)
}
