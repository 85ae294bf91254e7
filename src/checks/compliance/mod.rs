//! Checks a server against the protocol, with no model.
//!
//! `probes` send things and judge what comes of them; `watch` then judges every frame that was seen.

mod probes;
mod rule_results;
mod run;
mod verdict;
mod watch;

use rule_results::Outcome;
use run::ComplianceRun;
use verdict::Sheet;

use crate::catalogue::Category;
use crate::catalogue::compliance::Rule;
use crate::gateway::Guard;
use crate::mcp::Listing;
use crate::record::{Failure, ProbeReport, Revision, Status};
use crate::servers::probe::{Negotiation, Planned, ProbeTarget, Refusal};
use crate::suite::{Compliance, ProbeFlags, Revisions};

/// What the Python tool's suites mean when they name no revision.
const DEFAULT_REVISION: Revision = Revision::Jun2025;

/// What a case and the command line ask for.
pub struct ComplianceOptions<'a> {
    pub case: &'a Compliance,
    pub flags: &'a ProbeFlags,
    pub guard: &'a Guard,
    pub auth_required: bool,
}

impl ComplianceOptions<'_> {
    fn selects(&self, rule: &Rule) -> bool {
        let is_in_case = match rule.id {
            "REQ-1" => !self.case.required_capabilities.is_empty(),
            _ => self.case.categories.contains(&rule.category()),
        };
        is_in_case && self.flags.selects(rule.id)
    }

    pub fn rules(&self) -> impl Iterator<Item = &'static Rule> {
        crate::catalogue::compliance::rules().filter(|rule| self.selects(rule))
    }

    fn makes_calls(&self) -> bool {
        self.rules().any(|rule| !matches!(rule.category(), Category::Resources | Category::Auth))
    }

    fn revisions_for(&self, probe_target: &ProbeTarget, newest: Revision) -> Vec<Revision> {
        match self.revisions() {
            Revisions::All => Revision::ALL.to_vec(),
            Revisions::Named(revision) => vec![revision],
            Revisions::Negotiated => vec![newest],
            Revisions::Unnamed => vec![probe_target.server.revision.unwrap_or(DEFAULT_REVISION)],
        }
    }

    fn revisions(&self) -> Revisions {
        self.flags.protocol_version.unwrap_or(self.case.revisions)
    }
}

/// Runs the case's checks, and puts their results in `report`.
pub async fn check(
    probe_target: &ProbeTarget<'_>,
    options: &ComplianceOptions<'_>,
    report: &mut ProbeReport,
) -> Result<(), Failure> {
    let negotiation = probe_target.negotiate(&probe_target.probe_identity()).await;
    let mut sheet = Sheet::new(options);
    let newest = match &negotiation.revision {
        Ok(newest) => *newest,
        Err(refusal) => {
            Box::pin(without_session(probe_target, options, refusal, &negotiation, &mut sheet)).await;
            return sheet.conclude(report);
        }
    };
    for revision in options.revisions_for(probe_target, newest) {
        let Err(refusal) = Box::pin(examine(probe_target, options, revision, &negotiation, &mut sheet)).await else {
            continue;
        };
        let (run, why) =
            (ComplianceRun::new(probe_target, options, revision), format!("the server declines {revision}: {refusal}"));
        // Silence or an exit is how some older servers meet the newer opening.
        let is_declined =
            revision != newest && (refusal.reply().is_some() || revision.is_modern() || is_http_refusal(&refusal));
        match options.revisions() {
            _ if !is_declined => {
                sheet.add_unexamined(&run, Status::Error, format!("no session in {revision}: {refusal}"))
            }
            Revisions::All => sheet.add_unexamined(&run, Status::Skipped, why),
            Revisions::Unnamed => {
                report.warn(format!("{why}; {newest} was checked, since the case names no `protocol_version`"));
                if let Err(refusal) = Box::pin(examine(probe_target, options, newest, &negotiation, &mut sheet)).await {
                    sheet.add_unexamined(&run, Status::Error, format!("no session in {newest}: {refusal}"));
                }
            }
            _ => sheet.add_unexamined(&run, Status::Failed, format!("{why}; it speaks {newest}")),
        }
    }
    sheet.conclude(report)
}

fn is_http_refusal(refusal: &Refusal) -> bool {
    matches!(refusal, Refusal::Answered(answer) if matches!(answer.status(), Some(400..500)) && answer.obstacle().is_none())
}

async fn examine(
    probe_target: &ProbeTarget<'_>,
    options: &ComplianceOptions<'_>,
    revision: Revision,
    negotiation: &Negotiation,
    sheet: &mut Sheet<'_>,
) -> Result<(), Refusal> {
    let is_legacy = negotiation.revision.as_ref().is_ok_and(|newest| !newest.is_modern());
    if let Some(declined) = negotiation.discovery.as_ref().filter(|_| is_legacy && revision.is_modern()) {
        return Err(Refusal::Answered(declined.clone()));
    }
    if options.revisions() == Revisions::All {
        probe_target.refresh().await;
    }
    probe_target.records.take();
    let (run, first) = (
        ComplianceRun::new(probe_target, options, revision),
        probe_target.open(revision, &probe_target.probe_identity()).await?,
    );
    run.rule_results.note("PORT-10", watch::survives_discovery(probe_target, negotiation));
    if options.rules().any(|rule| rule.category() != Category::Auth) {
        run.run(first, &negotiation.records).await;
    } else {
        first.close().await;
    }
    probes::oauth::run(&run).await;
    sheet.add(&run);
    Ok(())
}

/// No session came about. The opening itself may be at fault, and OAuth can be checked from outside.
async fn without_session(
    probe_target: &ProbeTarget<'_>,
    options: &ComplianceOptions<'_>,
    refusal: &Refusal,
    negotiation: &Negotiation,
    sheet: &mut Sheet<'_>,
) {
    let named = if let Revisions::Named(revision) = options.revisions() {
        Some(revision)
    } else {
        probe_target.server.revision
    };
    let run = ComplianceRun::new(probe_target, options, named.unwrap_or(Revision::NEWEST_LEGACY));
    let why = format!("cannot connect to {}: {refusal}{}", probe_target.name(), watch::stray_output(negotiation));
    watch::failed_opening(&run, refusal);
    if matches!(refusal, Refusal::Answered(answer) if matches!(answer.status(), Some(401 | 403))) {
        probes::oauth::run(&run).await;
        if options.rules().all(|rule| rule.category() == Category::Auth) {
            return sheet.add(&run);
        }
    }
    for rule in options.rules().filter(|rule| run.rule_results.get(rule.id).is_none()) {
        run.rule_results.note(rule.id, Outcome::unknown("no session could be opened"));
    }
    sheet.add_unexamined(&run, Status::Error, why);
}

/// The checks that would run, and the calls that they would make.
pub async fn plan(probe_target: &ProbeTarget<'_>, options: &ComplianceOptions<'_>) -> Result<Vec<Planned>, Refusal> {
    let newest = probe_target.negotiate(&probe_target.probe_identity()).await.revision?;
    let session = probe_target.open(newest, &probe_target.probe_identity()).await?;
    let listed = session.list(Listing::Tools).await.items;
    session.close().await;
    let revisions = options.revisions_for(probe_target, newest);
    let of_rule = |rule: &'static Rule| {
        let exemptions: Option<Vec<String>> =
            revisions.iter().map(|revision| rule.exemption(*revision, probe_target.transport.get())).collect();
        Planned {
            id: rule.id,
            probe: rule.title,
            skipped: exemptions.and_then(|mut reasons| reasons.pop()),
            ..Planned::default()
        }
    };
    let mut callable = if options.makes_calls() {
        ComplianceRun::new(probe_target, options, newest).callable(&listed)
    } else {
        Vec::new()
    };
    callable.retain(|tool| !tool.requires_task() || session.runs_tasks());
    let calls = probes::calls::sample(callable).into_iter().map(|tool| Planned {
        id: "TOOL-12",
        probe: "A sample call",
        arguments: Some(probes::calls::arguments(&tool)),
        writes: !probe_target.server.policy.only_reads(&tool),
        tool: Some(tool.name),
        skipped: None,
    });
    Ok(options.rules().map(of_rule).chain(calls).collect())
}
