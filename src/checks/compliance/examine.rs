//! Examines a server in each revision that a case asks for.

use super::options::ComplianceOptions;
use super::outcome::Outcome;
use super::run::ComplianceRun;
use super::verdict::Scorecard;
use super::{probes, watch};
use crate::mcp::verbatim::{OpenFailure, ProbeSession};
use crate::record::{Failure, ProbeReport, Revision, Status};
use crate::servers::{Negotiation, ProbeTarget};
use crate::suite::Revisions;

struct Examiner<'a> {
    target: &'a ProbeTarget<'a>,
    options: &'a ComplianceOptions<'a>,
    negotiation: &'a Negotiation,
    /// The negotiation's own session, which saves the first revision a start of the server.
    spare: Option<ProbeSession>,
    scorecard: Scorecard<'a>,
}

/// Runs the case's checks, and puts their results in `report`.
pub async fn check(
    target: &ProbeTarget<'_>,
    options: &ComplianceOptions<'_>,
    report: &mut ProbeReport,
) -> Result<(), Failure> {
    let (negotiation, spare) = target.negotiate_and_stay(&target.probe_identity()).await;
    let mut examiner = Examiner {
        target,
        options,
        negotiation: &negotiation,
        spare,
        scorecard: Scorecard::new(options),
    };
    match &negotiation.revision {
        Ok(newest) => {
            for revision in options.revisions_for(target, *newest) {
                Box::pin(examiner.examine_or_explain(revision, *newest, report)).await;
            }
        }
        Err(failure) => Box::pin(examiner.without_session(failure)).await,
    }
    examiner.scorecard.conclude(report)
}

impl Examiner<'_> {
    /// Examines the server in `revision`, or notes why that cannot be done.
    async fn examine_or_explain(&mut self, revision: Revision, newest: Revision, report: &mut ProbeReport) {
        let Err(failure) = Box::pin(self.examine(revision)).await else {
            return;
        };
        let run = ComplianceRun::new(self.target, self.options, revision);
        if revision == newest || !is_declined(revision, &failure) {
            return self
                .scorecard
                .add_unexamined(&run, Status::Error, format!("no session in {revision}: {failure}"));
        }
        let declined = format!("the server declines {revision}: {failure}");
        match self.options.revisions() {
            Revisions::All => self.scorecard.add_unexamined(&run, Status::Skipped, declined),
            Revisions::Unnamed => {
                report.warn(format!(
                    "{declined}; {newest} was checked, since the case names no `protocol_version`"
                ));
                if let Err(failure) = Box::pin(self.examine(newest)).await {
                    self.scorecard
                        .add_unexamined(&run, Status::Error, format!("no session in {newest}: {failure}"));
                }
            }
            Revisions::Named(_) | Revisions::Negotiated => {
                self.scorecard
                    .add_unexamined(&run, Status::Failed, format!("{declined}; it speaks {newest}"));
            }
        }
    }

    async fn examine(&mut self, revision: Revision) -> Result<(), OpenFailure> {
        let Self {
            target,
            options,
            negotiation,
            ..
        } = *self;
        if let Some(unfit) = self.spare.take_if(|spare| spare.revision() != Some(revision)) {
            unfit.close().await;
        }
        if revision.is_modern()
            && let Some(declined) = negotiation.refusal_of_modern()
        {
            return Err(OpenFailure::Answered(declined.clone()));
        }
        if options.revisions() == Revisions::All {
            target.refresh().await;
        }
        // Earlier connections are not this revision's to judge.
        target.records.take();

        let run = ComplianceRun::new(target, options, revision);
        let first = match self.spare.take() {
            Some(spare) => target.go_on_with(spare, revision).await?,
            None => target.open(revision, &target.probe_identity()).await?,
        };
        run.note("PORT-10", watch::survives_discovery(target, negotiation));
        if !options.needs_session() {
            first.close().await;
        } else if probes::run_all(&run, first, negotiation.took).await.is_continue() {
            watch::all(&run, &negotiation.records);
        }
        probes::oauth(&run).await;
        self.scorecard.add(&run);
        Ok(())
    }

    /// No session came about. The opening itself may break a rule, and OAuth can be checked from outside.
    async fn without_session(&mut self, failure: &OpenFailure) {
        let Self {
            target,
            options,
            negotiation,
            ..
        } = *self;
        let revision = match options.revisions() {
            Revisions::Named(revision) => revision,
            _ => target.server.revision.unwrap_or(Revision::NEWEST_LEGACY),
        };
        let run = ComplianceRun::new(target, options, revision);
        let why = format!(
            "cannot connect to {}: {failure}{}",
            target.name(),
            watch::stray_output(negotiation)
        );
        watch::failed_opening(&run, failure);
        if matches!(failure, OpenFailure::Answered(answer) if matches!(answer.status(), Some(401 | 403))) {
            probes::oauth(&run).await;
            if !options.needs_session() {
                return self.scorecard.add(&run);
            }
        }
        for rule in options.rules() {
            if run.outcome(rule.id).is_none() {
                run.note(rule.id, Outcome::unknown("no session could be opened"));
            }
        }
        self.scorecard.add_unexamined(&run, Status::Error, why);
    }
}

/// Whether the server does not speak the revision, as opposed to being broken or out of reach.
fn is_declined(revision: Revision, failure: &OpenFailure) -> bool {
    let is_http_refusal = match failure {
        OpenFailure::Answered(answer) => matches!(answer.status(), Some(400..500)) && answer.obstacle().is_none(),
        OpenFailure::Down(_) => false,
    };
    // Silence or an exit is how some older servers meet the newer opening.
    failure.reply().is_some() || is_http_refusal || revision.is_modern()
}
