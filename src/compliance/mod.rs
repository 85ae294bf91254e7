//! Checks a server against the protocol, with no model.
//!
//! `probes` send things and judge what comes of them; `watch` then judges every frame that was seen.

pub mod catalogue;
mod exam;
mod ledger;
mod probes;
mod schema;
mod verdict;
mod watch;

use catalogue::Rule;
use exam::Exam;
use ledger::Outcome;
pub use schema::check_content;
use verdict::Sheet;

use crate::conversation::Guard;
use crate::mcp::{Listing, Revision};
use crate::probe::{Negotiation, Planned, Refusal, Site};
use crate::suite::{Category, Compliance, ProbeFlags, Revisions};
use crate::transcript::{Fault, Status, Trial};

/// What the Python tool's suites mean when they name no revision.
const DEFAULT_REVISION: Revision = Revision::Jun2025;

/// What a case and the command line ask for.
pub struct Brief<'a> {
    pub case: &'a Compliance,
    pub flags: &'a ProbeFlags,
    pub guard: &'a Guard,
    pub auth_required: bool,
}

impl Brief<'_> {
    fn selects(&self, rule: &Rule) -> bool {
        let is_in_case = match rule.id {
            "REQ-1" => !self.case.required_capabilities.is_empty(),
            _ => self.case.categories.contains(&rule.category()),
        };
        is_in_case && self.flags.selects(rule.id)
    }

    pub fn rules(&self) -> impl Iterator<Item = &'static Rule> {
        catalogue::rules().filter(|rule| self.selects(rule))
    }

    fn makes_calls(&self) -> bool {
        self.rules().any(|rule| !matches!(rule.category(), Category::Resources | Category::Auth))
    }

    fn revisions_for(&self, site: &Site, newest: Revision) -> Vec<Revision> {
        match self.revisions() {
            Revisions::All => Revision::ALL.to_vec(),
            Revisions::Named(revision) => vec![revision],
            Revisions::Negotiated => vec![newest],
            Revisions::Unnamed => vec![site.server.revision.unwrap_or(DEFAULT_REVISION)],
        }
    }

    fn revisions(&self) -> Revisions {
        self.flags.protocol_version.unwrap_or(self.case.revisions)
    }
}

/// Runs the case's checks, and puts their results in `trial`.
pub async fn check(site: &Site<'_>, brief: &Brief<'_>, trial: &mut Trial) -> Result<(), Fault> {
    let negotiation = site.negotiate(&site.visitor()).await;
    let mut sheet = Sheet::new(brief);
    let newest = match &negotiation.revision {
        Ok(newest) => *newest,
        Err(refusal) => {
            Box::pin(without_session(site, brief, refusal, &negotiation, &mut sheet)).await;
            return sheet.conclude(trial);
        }
    };
    for revision in brief.revisions_for(site, newest) {
        let Err(refusal) = Box::pin(examine(site, brief, revision, &negotiation, &mut sheet)).await else { continue };
        let (exam, why) = (Exam::new(site, brief, revision), format!("the server declines {revision}: {refusal}"));
        // Silence or an exit is how some older servers meet the newer opening.
        let is_declined =
            revision != newest && (refusal.reply().is_some() || revision.is_modern() || is_http_refusal(&refusal));
        match brief.revisions() {
            _ if !is_declined => {
                sheet.add_unexamined(&exam, Status::Error, format!("no session in {revision}: {refusal}"))
            }
            Revisions::All => sheet.add_unexamined(&exam, Status::Skipped, why),
            Revisions::Unnamed => {
                trial.warn(format!("{why}; {newest} was checked, since the case names no `protocol_version`"));
                if let Err(refusal) = Box::pin(examine(site, brief, newest, &negotiation, &mut sheet)).await {
                    sheet.add_unexamined(&exam, Status::Error, format!("no session in {newest}: {refusal}"));
                }
            }
            _ => sheet.add_unexamined(&exam, Status::Failed, format!("{why}; it speaks {newest}")),
        }
    }
    sheet.conclude(trial)
}

fn is_http_refusal(refusal: &Refusal) -> bool {
    matches!(refusal, Refusal::Answered(answer) if matches!(answer.status(), Some(400..500)) && answer.obstacle().is_none())
}

async fn examine(
    site: &Site<'_>,
    brief: &Brief<'_>,
    revision: Revision,
    negotiation: &Negotiation,
    sheet: &mut Sheet<'_>,
) -> Result<(), Refusal> {
    let is_legacy = negotiation.revision.as_ref().is_ok_and(|newest| !newest.is_modern());
    if let Some(declined) = negotiation.discovery.as_ref().filter(|_| is_legacy && revision.is_modern()) {
        return Err(Refusal::Answered(declined.clone()));
    }
    if brief.revisions() == Revisions::All {
        site.refresh().await;
    }
    site.records.take();
    let (exam, first) = (Exam::new(site, brief, revision), site.open(revision, &site.visitor()).await?);
    exam.ledger.note("PORT-10", watch::survives_discovery(site, negotiation));
    if brief.rules().any(|rule| rule.category() != Category::Auth) {
        exam.run(first, &negotiation.records).await;
    } else {
        first.close().await;
    }
    probes::oauth::run(&exam).await;
    sheet.add(&exam);
    Ok(())
}

/// No session came about. The opening itself may be at fault, and OAuth can be checked from outside.
async fn without_session(
    site: &Site<'_>,
    brief: &Brief<'_>,
    refusal: &Refusal,
    negotiation: &Negotiation,
    sheet: &mut Sheet<'_>,
) {
    let named = if let Revisions::Named(revision) = brief.revisions() { Some(revision) } else { site.server.revision };
    let exam = Exam::new(site, brief, named.unwrap_or(Revision::NEWEST_LEGACY));
    let why = format!("cannot connect to {}: {refusal}{}", site.name(), watch::stray_output(negotiation));
    watch::failed_opening(&exam, refusal);
    if matches!(refusal, Refusal::Answered(answer) if matches!(answer.status(), Some(401 | 403))) {
        probes::oauth::run(&exam).await;
        if brief.rules().all(|rule| rule.category() == Category::Auth) {
            return sheet.add(&exam);
        }
    }
    for rule in brief.rules().filter(|rule| exam.ledger.get(rule.id).is_none()) {
        exam.ledger.note(rule.id, Outcome::unknown("no session could be opened"));
    }
    sheet.add_unexamined(&exam, Status::Error, why);
}

/// The checks that would run, and the calls that they would make.
pub async fn plan(site: &Site<'_>, brief: &Brief<'_>) -> Result<Vec<Planned>, Refusal> {
    let newest = site.negotiate(&site.visitor()).await.revision?;
    let session = site.open(newest, &site.visitor()).await?;
    let listed = session.list(Listing::Tools).await.items;
    session.close().await;
    let revisions = brief.revisions_for(site, newest);
    let of_rule = |rule: &'static Rule| {
        let exemptions: Option<Vec<String>> =
            revisions.iter().map(|revision| rule.exemption(*revision, site.transport.get())).collect();
        Planned {
            id: rule.id,
            probe: rule.title,
            skipped: exemptions.and_then(|mut reasons| reasons.pop()),
            ..Planned::default()
        }
    };
    let mut callable = if brief.makes_calls() { Exam::new(site, brief, newest).callable(&listed) } else { Vec::new() };
    callable.retain(|tool| !tool.requires_task() || session.runs_tasks());
    let calls = probes::calls::sample(callable).into_iter().map(|tool| Planned {
        id: "TOOL-12",
        probe: "A sample call",
        arguments: Some(probes::calls::arguments(&tool)),
        writes: !site.server.policy.only_reads(&tool),
        tool: Some(tool.name),
        skipped: None,
    });
    Ok(brief.rules().map(of_rule).chain(calls).collect())
}
