//! Which probes run, in which order, and on which connection.

use std::ops::ControlFlow;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::{calls, completions, headers, http, lifecycle, lists, messages, metadata, prompts, resources, utilities};
use crate::checks::compliance::run::ComplianceRun;
use crate::checks::compliance::sequence::ProbeSequence;
use crate::mcp::verbatim::ProbeSession;
use crate::record::Transport;

/// Runs every probe that needs a session. Breaks off if the server does not outlive its opening.
pub async fn run_all(run: &ComplianceRun<'_>, first: ProbeSession, first_start: Duration) -> ControlFlow<()> {
    run.first.get_or_init(|| first.record.clone());
    let mut main = ProbeSequence::starting_on(run, first);
    if !Box::pin(lifecycle::outlives_opening(&mut main)).await {
        main.close().await;
        return ControlFlow::Break(());
    }
    Box::pin(lists::survey(&mut main)).await;
    if run.transport() == Transport::Stdio {
        Box::pin(in_several_processes(main, first_start)).await;
    } else {
        Box::pin(in_turns(main)).await;
    }
    ControlFlow::Continue(())
}

/// On HTTP one probe's crash would hit the others.
async fn in_turns(main: ProbeSequence<'_>) {
    let run = main.run;
    let (tell_answered, answered) = oneshot::channel();
    Box::pin(ordinary(main)).await;
    Box::pin(calls::run(ProbeSequence::new(run), tell_answered)).await;
    Box::pin(calls::as_capable_client(run, answered)).await;
    Box::pin(rough(run)).await;
    Box::pin(on_own_connections(run)).await;
}

/// A slow tool is the longest wait, so the calls get the process that is running. The others start meanwhile.
async fn in_several_processes(mut main: ProbeSequence<'_>, first_start: Duration) {
    let run = main.run;
    let running = main.session().await.ok();
    let run_of_second = run.for_another_process();
    let mut second = ProbeSequence::new(&run_of_second);
    let (tell_answered, answered) = oneshot::channel();
    let calls = Box::pin(calls::run(main, tell_answered)).shared();

    let trying_second = run.trying_second.lock().await;
    let others = async {
        let can_overlap = runs_beside(running.as_deref(), &mut second, first_start).await;
        drop(trying_second);
        let as_any_client = Box::pin(async {
            Box::pin(lists::read_again(&mut second, run.all_pages())).await;
            Box::pin(ordinary(second)).await;
            Box::pin(calls::as_capable_client(run, answered)).await;
        });
        let rough = Box::pin(rough(run));
        let on_own_connections = Box::pin(on_own_connections(run));
        if can_overlap {
            tokio::join!(as_any_client, rough, on_own_connections);
        } else {
            calls.clone().await;
            as_any_client.await;
            rough.await;
            on_own_connections.await;
        }
    };
    tokio::join!(calls.clone(), others);
}

/// Whether the server lets a second process run beside the first. If not, the second is gone again.
async fn runs_beside(first: Option<&ProbeSession>, second: &mut ProbeSequence<'_>, first_start: Duration) -> bool {
    let limit = (first_start * 4).max(Duration::from_secs(2));
    let has_opened = matches!(timeout(limit, second.session()).await, Ok(Ok(_)));
    let are_both_running = has_opened && first.is_some_and(|first| !first.has_exited());
    if !are_both_running {
        second.close().await;
    }
    are_both_running
}

/// Probes that any client might send.
async fn ordinary(mut sequence: ProbeSequence<'_>) {
    Box::pin(http::listen(&mut sequence)).await;
    Box::pin(messages::ordinary(&mut sequence)).await;
    Box::pin(lists::paging(&mut sequence)).await;
    Box::pin(calls::refusals(&mut sequence)).await;
    Box::pin(resources::run(&mut sequence)).await;
    Box::pin(completions::run(&mut sequence)).await;
    Box::pin(prompts::run(&mut sequence)).await;
    Box::pin(utilities::run(&mut sequence)).await;
    Box::pin(http::streams(&mut sequence)).await;
    sequence.close().await;
}

/// Probes that are wrong on purpose.
async fn rough(run: &ComplianceRun<'_>) {
    let mut sequence = Box::pin(lifecycle::opened_with_made_up_capability(run)).await;
    Box::pin(lists::second_connection(&mut sequence)).await;
    Box::pin(metadata::run(&mut sequence)).await;
    Box::pin(headers::run(&mut sequence)).await;
    Box::pin(messages::rough(&mut sequence)).await;
    sequence.close().await;
}

/// Probes that need a connection to themselves.
async fn on_own_connections(run: &ComplianceRun<'_>) {
    Box::pin(lifecycle::openings(run)).await;
    Box::pin(http::own_connections(run)).await;
}
