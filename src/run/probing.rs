//! Hands compliance and security cases to their catalogues.

use super::runner::Runner;
use crate::checks::{compliance, security};
use crate::gateway::{Activity, ToolGateway};
use crate::record::{Failure, ProbeReport};
use crate::servers::ProbeTarget;
use crate::suite::file::Variables;
use crate::suite::{ANONYMOUS, Body, Caller, Case, Server};

pub async fn run_checks(
    runner: &Runner<'_>,
    gateway: &ToolGateway<'_>,
    case: &Case,
    report: &mut ProbeReport,
) -> Result<(), Failure> {
    gateway.state.begin(Activity::RunningChecks);
    let target = probe_target(gateway, case).await?;
    let flags = &runner.config.probing;
    let guard = runner.guard;
    match &case.body {
        Body::Compliance(case) => {
            let guards = security::ToolGuards {
                flags,
                guard,
                waivers: &[],
            };
            Box::pin(guards.connect_and_check(&target))
                .await
                .map_err(Failure::error)?;
            // Those connections are not the case's to judge.
            target.records.take();
            let auth_required = gateway.context.auth_required;
            let options = compliance::ComplianceOptions {
                case,
                flags,
                guard,
                auth_required,
            };
            Box::pin(compliance::check(&target, &options, report)).await
        }
        Body::Security(case) => {
            let options = security::SecurityOptions {
                case,
                flags,
                guard,
                updates_fingerprint: runner.config.update_snapshots,
                results: &runner.results_folder,
            };
            Box::pin(security::check(&target, &options, gateway.context, report)).await
        }
        Body::Conversational(_) => Err(Failure::error("a conversational case has no checks")),
    }
}

async fn probe_target<'a>(gateway: &ToolGateway<'a>, case: &Case) -> Result<ProbeTarget<'a>, Failure> {
    let connections = &gateway.connections;
    let pool = gateway.context.pool;
    let caller = caller_for(case, &pool.server_entries[0].file.server, connections.caller(None)?);
    connections
        .require_credentials(0, &caller)
        .map_err(|error| connections.unreachable(0, &error))?;
    let variables = Variables::clone(&gateway.state.variables());
    ProbeTarget::new(pool, caller, variables)
        .await
        .map_err(|error| connections.unreachable(0, &error))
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
