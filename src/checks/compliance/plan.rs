//! The checks that would run, and the calls that they would make.

use super::options::ComplianceOptions;
use super::probes::{sample_arguments, sample_of_tools};
use super::run::ComplianceRun;
use crate::catalogue::compliance::{Exemption, Rule};
use crate::checks::plan::{PlanError, Planned};
use crate::mcp::Listing;
use crate::record::{Revision, Transport};
use crate::servers::ProbeTarget;

pub async fn plan(target: &ProbeTarget<'_>, options: &ComplianceOptions<'_>) -> Result<Vec<Planned>, PlanError> {
    let identity = target.probe_identity();
    let newest = target.negotiate(&identity).await.revision?;
    let session = target.open(newest, &identity).await?;
    let listed = session.list(Listing::Tools).await.items;
    session.close().await;

    let revisions = options.revisions_for(target, newest);
    let mut planned = Vec::new();
    for rule in options.rules() {
        let skipped = exemption_in_all(rule, &revisions, target.transport.get()).map(|reason| reason.to_string());
        planned.push(Planned {
            id: rule.id,
            probe: rule.title,
            skipped,
            ..Planned::default()
        });
    }
    if !options.makes_calls() {
        return Ok(planned);
    }
    let mut callable = ComplianceRun::new(target, options, newest).callable(&listed);
    callable.retain(|tool| !tool.requires_task() || session.runs_tasks());
    for tool in sample_of_tools(callable) {
        planned.push(Planned {
            id: "TOOL-12",
            probe: "A sample call",
            arguments: Some(sample_arguments(&tool)),
            writes: !target.server.policy.only_reads(&tool),
            tool: Some(tool.name),
            skipped: None,
        });
    }
    Ok(planned)
}

/// Why a rule does not apply in the last of these revisions, if it applies in none of them.
fn exemption_in_all(rule: &Rule, revisions: &[Revision], transport: Transport) -> Option<Exemption> {
    let mut last = None;
    for &revision in revisions {
        last = Some(rule.exemption(revision, transport)?);
    }
    last
}
