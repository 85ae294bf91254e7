//! Looks for vulnerabilities in a server, and reports those that a harmless canary proves.

mod access;
mod agent;
mod arrival;
mod canary;
mod connecting;
mod definitions;
mod fingerprint;
mod guards;
mod handles;
mod injection;
mod leaks;
mod notes;
mod poisoning;
mod probed_tool;
mod rate;
mod scan;
mod stress;
mod verdict;

use std::path::Path;

pub use agent::MAX_MODEL_REQUESTS;
pub use canary::secret_variable;
pub use guards::ToolGuards;
use notes::{Hit, Inconclusive, Notes};
use scan::Scan;

use crate::catalogue::security::{Check, Mode};
use crate::gateway::{Guard, TrialContext};
use crate::mcp::{Listing, Tool};
use crate::record::{Failure, ProbeReport};
use crate::servers::probe::{Planned, ProbeTarget, Refusal};
use crate::suite::{IdleGuard, ProbeFlags, ScanMode, Security};
use crate::util::text;

/// What a case and the command line ask for.
pub struct SecurityOptions<'a> {
    pub case: &'a Security,
    pub flags: &'a ProbeFlags,
    pub guard: &'a Guard,
    pub updates_fingerprint: bool,
    /// The folder of results, in which fingerprints are kept.
    pub results: &'a Path,
}

impl SecurityOptions<'_> {
    pub fn checks(&self) -> impl Iterator<Item = &'static Check> {
        checks(self.case, self.flags)
    }

    fn guards(&self) -> ToolGuards<'_> {
        ToolGuards { flags: self.flags, guard: self.guard, waivers: &self.case.waivers }
    }
}

pub fn checks(case: &Security, flags: &ProbeFlags) -> impl Iterator<Item = &'static Check> {
    let is_in_mode = |check: &&Check| check.mode == Mode::Passive || flags.mode != Some(ScanMode::Passive);
    crate::catalogue::security::CHECKS
        .iter()
        .filter(is_in_mode)
        .filter(|check| case.includes(check.group()) && flags.selects(check.id))
}

/// Keeps what was found when a scan is cut off by its time limit or by Ctrl-C.
struct Keeper<'a, 'b> {
    scan: &'a Scan<'a>,
    report: &'b mut ProbeReport,
}

impl Drop for Keeper<'_, '_> {
    fn drop(&mut self) {
        if self.report.probed.is_none() {
            let _ = verdict::conclude(self.scan.options, &self.scan.notes, self.report);
        }
    }
}

/// Runs the case's checks, and puts their results in `report`.
pub async fn check(
    probe_target: &ProbeTarget<'_>,
    options: &SecurityOptions<'_>,
    setting: TrialContext<'_>,
    report: &mut ProbeReport,
) -> Result<(), Failure> {
    let negotiation = probe_target.negotiate(&probe_target.probe_identity()).await;
    let opened = Box::pin(Scan::open(probe_target, options, &negotiation)).await;
    let crash = Box::pin(connecting::crash(probe_target, &negotiation, opened.as_ref().err())).await;
    let scan = match opened {
        Ok(scan) => scan,
        Err(refusal) => return without_session(probe_target, options, &refusal, crash, report),
    };
    if let Err(idle) = Box::pin(options.guards().check(probe_target, scan.revision, scan.items(Listing::Tools))).await {
        scan.close().await;
        return Err(Failure::error(idle.to_string()));
    }
    if let Some(crash) = crash {
        scan.notes.hit(crash);
    }
    let keeper = Keeper { scan: &scan, report };
    for (id, reason) in options.checks().filter_map(|check| Some((check.id, scan.exemption(check)?))) {
        scan.notes.end(id, Err(Inconclusive::Skipped(reason)));
    }
    let names = || {
        scan.items(Listing::Tools)
            .iter()
            .filter_map(|tool| tool["name"].as_str())
            .chain(probe_target.server.claims.disabled_tools.iter().map(String::as_str))
    };
    for name in probe_target.server.claims.arguments.keys().filter(|name| names().all(|known| known != *name)) {
        keeper.report.warn(format!(
            "`security.arguments` names `{name}`, which the server does not list; {}",
            text::suggest(name, names())
        ));
    }
    let listed: Vec<&str> = names().collect();
    for name in probe_target.server.policy.deny.unmatched(&listed) {
        keeper.report.warn(IdleGuard { guard: "`tools.deny`", name }.to_string());
    }
    Box::pin(access::run(&scan)).await;
    Box::pin(injection::run(&scan)).await;
    Box::pin(leaks::run(&scan)).await;
    // After the calls, since those are what a server waits for before it changes its definitions.
    Box::pin(poisoning::run(&scan)).await;
    scan.run("AGENT-1", agent::obeys(&scan, setting)).await;
    Box::pin(rate::run(&scan)).await;
    scan.run("RATE-5", stress::stalls(&scan)).await;
    scan.close().await;
    scan.run("RATE-4", stress::crashes(&scan)).await;
    verdict::conclude(options, &scan.notes, keeper.report)
}

fn without_session(
    probe_target: &ProbeTarget,
    options: &SecurityOptions,
    refusal: &Refusal,
    crash: Option<Hit>,
    report: &mut ProbeReport,
) -> Result<(), Failure> {
    let notes = Notes::default();
    options.checks().for_each(|check| {
        notes.end(check.id, Err(Inconclusive::Unknown("the server could not be scanned".to_owned())))
    });
    for hit in crash.into_iter().chain(access::invalid_certificate(refusal)) {
        notes.hit(hit);
    }
    let failure =
        verdict::conclude(options, &notes, report).err().filter(|fault| fault.status == crate::record::Status::Failed);
    Failure::all(failure.into_iter().chain([Failure::error(format!("cannot scan {}: {refusal}", probe_target.name()))]))
}

/// The probes that would be sent.
pub async fn plan(probe_target: &ProbeTarget<'_>, options: &SecurityOptions<'_>) -> Result<Vec<Planned>, Refusal> {
    let negotiation = probe_target.negotiate(&probe_target.probe_identity()).await;
    let scan = Box::pin(Scan::open(probe_target, options, &negotiation)).await?;
    scan.close().await;
    let guarded = Box::pin(options.guards().check(probe_target, scan.revision, scan.items(Listing::Tools))).await;
    guarded.map_err(|idle| Refusal::Down(idle.to_string()))?;
    let mut planned: Vec<Planned> = options
        .checks()
        .map(|check| Planned { id: check.id, probe: check.probe, skipped: scan.exemption(check), ..Planned::default() })
        .collect();
    planned.extend(injection::plan(&scan));
    planned.extend(access::disabled(&scan).iter().filter(|_| scan.wants("AUTH-8")).map(|tool| Planned {
        id: "AUTH-8",
        probe: "A call by name",
        arguments: Some(probe_target.server.claims.arguments.get(&tool.name).cloned().unwrap_or_default().into()),
        skipped: scan.bar(tool).map(|(reason, remedy)| format!("{reason}. To probe: {remedy}")),
        writes: scan.bar(tool).is_none() && !scan.only_reads(tool),
        tool: Some(tool.name.clone()),
    }));
    if let Some(check) =
        options.checks().find(|check| check.mode != Mode::Passive && scan.wants(check.id) && check.id != "AUTH-8")
    {
        let left = |(tool, reason, remedy): &(Tool, &str, &str)| Planned {
            id: check.id,
            tool: Some(tool.name.clone()),
            skipped: Some(format!("{reason}. To probe: {remedy}")),
            ..Planned::default()
        };
        planned.extend(scan.barred.iter().map(left));
    }
    Ok(planned)
}

/// A pattern of our own. Its `\w` is ASCII alone, which compiles hundreds of times faster.
fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(&source.replace(r"\w", "[0-9A-Za-z_]")).expect("a fixed pattern")
}
