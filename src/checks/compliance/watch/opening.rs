//! What can be judged of the attempts to open a first session.

use crate::checks::compliance::outcome::Outcome;
use crate::checks::compliance::run::ComplianceRun;
use crate::mcp::verbatim::{HttpExchange, OpenFailure};
use crate::record::Transport;
use crate::servers::{Negotiation, ProbeTarget};
use crate::util::text;

pub fn survives_discovery(target: &ProbeTarget, negotiation: &Negotiation) -> Outcome {
    Outcome::each(&negotiation.discovery, "first request", |answer| {
        let died = target.dies_of_discovery.get();
        died.then(|| {
            format!(
                "the server had to be started anew after `server/discover`, which got {}",
                answer.outcome()
            )
        })
    })
}

/// Notes the rule that a failed opening breaks, if the server is there at all.
pub fn failed_opening(run: &ComplianceRun, failure: &OpenFailure) {
    let OpenFailure::Answered(answer) = failure else { return };
    let is_stream = answer.http.as_ref().is_some_and(HttpExchange::is_stream);
    let was_free_to_choose = run.target.server.revision.is_none();
    if is_stream && run.transport() == Transport::Sse {
        run.note("SSE-1", Outcome::broken(failure, answer));
    } else if failure.reply().is_some() && answer.method() == "initialize" && was_free_to_choose {
        run.note(
            "LIFE-1",
            Outcome::broken(format!("no revision can be agreed: {failure}"), answer),
        );
    }
}

/// What a server that never answered wrote to stdout, ready to append to a message.
pub fn stray_output(negotiation: &Negotiation) -> String {
    let Some(record) = negotiation.records.last() else {
        return String::new();
    };
    let frames = record.traffic.received_since(0);
    let mut lines = frames.iter().filter_map(|frame| frame.text.as_ref());
    match lines.find(|line| !line.trim().is_empty()) {
        Some(line) => format!(
            "\nit sent something that is no MCP message: `{}`",
            text::excerpt(line, 200)
        ),
        None => String::new(),
    }
}
