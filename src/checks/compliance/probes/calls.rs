//! Calls to a small sample of the tools that may be called, and calls that no server should run.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::http::BRIEFLY;
use super::samples::{MAX_TOOLS, sample_arguments, sample_of_tools};
use crate::checks::compliance::outcome::Outcome;
use crate::checks::compliance::run::ComplianceRun;
use crate::checks::compliance::sequence::ProbeSequence;
use crate::checks::words::quoted;
use crate::mcp::verbatim::{Answer, Frame, MADE_UP, META, ProbeSession, TrafficLog};
use crate::mcp::{Listing, Tool};
use crate::record::{Revision, Transport};
use crate::util::json::sample;

/// After this many calls have run out of time, no more tools are tried.
const MAX_SLOW: usize = 2;
const RULES_ON_CALLS: [&str; 5] = ["TOOL-11", "TOOL-12", "TOOL-13", "TOOL-14", "TOOL-15"];
/// The rules that a server can break only with a client that takes forms, logs or change notifications.
const RULES_FOR_CAPABLE_CLIENTS: [&str; 6] = ["ASK-3", "ASK-4", "LOG-4", "SUB-1", "SUB-2", "SUB-3"];
const NO_SUBSCRIPTION: &str = "no subscription was acknowledged";

pub async fn refusals(sequence: &mut ProbeSequence<'_>) {
    if !sequence.run.require_capability("tools", &["TOOL-9", "TOOL-10"]) {
        return;
    }
    for (id, params, sent) in [
        ("TOOL-9", json!({"name": MADE_UP, "arguments": {}}), "a made-up tool"),
        ("TOOL-10", json!({"arguments": {}}), "a call without a name"),
    ] {
        let probe = async |session: &ProbeSession| {
            let answer = session.question("tools/call", params).send().await;
            Outcome::expect(&answer, answer.error().is_some(), sent, "a JSON-RPC error")
        };
        sequence.probe(id, probe).await;
    }
}

/// Tells `answered` which tools have answered in time, once its connection is closed.
pub async fn run(mut sequence: ProbeSequence<'_>, answered: oneshot::Sender<Vec<Tool>>) {
    let run = sequence.run;
    if !run.options.makes_calls() {
        return sequence.close().await;
    }
    let mut callable = run.callable_tools();
    let requiring_task = callable.iter().find(|tool| tool.requires_task()).cloned();
    if !run.first.get().is_some_and(|first| first.runs_tasks()) {
        callable.retain(|tool| !tool.requires_task());
    }
    let tools = sample_of_tools(callable);
    if tools.is_empty() {
        run.note_all(
            &RULES_ON_CALLS,
            &Outcome::skipped(why_no_tool(run, requiring_task.is_some())),
        );
    } else if run.transport() == Transport::Http && !run.revision.is_modern() {
        sequence.probe_always("HTTP-7", open_two_streams).await;
    }

    let answering = call_each(&mut sequence, &tools, None).await;
    run.note(
        "TOOL-11",
        Outcome::nothing_seen("no tool that answered has a required argument"),
    );
    for tool in &answering {
        let schema = tool.input_schema();
        if let Some(name) = sample::required(schema).find(|name| schema["properties"][name].get("default").is_none()) {
            sequence
                .probe("TOOL-11", async |session| call_without(session, tool, name).await)
                .await;
        }
    }
    if run.require_capability("tasks.requests.tools.call", &["TASK-2"]) {
        sequence
            .probe("TASK-2", async |session| {
                call_without_task(session, requiring_task.as_ref()).await
            })
            .await;
    }
    // A server may lock its data at the first call, so this process has to be gone before another calls.
    sequence.drain().await;
    // Nobody listens where no rule needs a capable client.
    let _ = answered.send(answering);
}

fn why_no_tool(run: &ComplianceRun, some_require_tasks: bool) -> &'static str {
    if run.items(Listing::Tools).is_empty() {
        "the server lists no tools"
    } else if some_require_tasks {
        "the tools that may be called require tasks, which the server does not offer here"
    } else {
        "no tool is marked read-only; name some under `tools.read_only` or `tools.allow`, or pass --allow-tool"
    }
}

/// What a call sets off may be sent on either of these streams, or wrongly on both.
async fn open_two_streams(session: &ProbeSession) -> Outcome {
    let open = || session.http(Method::GET).within(BRIEFLY / 4).send();
    futures_util::future::join(open(), open()).await;
    Outcome::skipped("there was no stream to look at")
}

/// Calls each tool once, and returns those that answered in time.
async fn call_each(sequence: &mut ProbeSequence<'_>, tools: &[Tool], log_level: Option<&str>) -> Vec<Tool> {
    let mut answering = Vec::new();
    let mut slow = 0;
    for tool in tools {
        if slow == MAX_SLOW {
            break;
        }
        let probe = async |session: &ProbeSession| {
            let mut call = session.call(&tool.name, sample_arguments(tool)).with_progress();
            if let Some(level) = log_level {
                call = call.edited(|frame| frame["params"]["_meta"][format!("{META}logLevel")] = level.into());
            }
            let answer = call.send().await;
            if answer.is_silence() {
                slow += 1;
            }
            if answer.reply.is_some() {
                answering.push(tool.clone());
            }
            judge_sample_call(tool, &answer)
        };
        sequence.probe_always("TOOL-12", probe).await;
    }
    answering
}

/// The result itself is judged with all other frames.
fn judge_sample_call(tool: &Tool, answer: &Answer) -> Outcome {
    let sent = format!("a call to {}", quoted(&tool.name));
    if answer.reply.is_some() || answer.is_silence() || answer.status() == Some(403) {
        return Outcome::skipped(format!("{sent} got {}", answer.outcome()));
    }
    Outcome::unexpected(answer, &sent, "a reply")
}

async fn call_without(session: &ProbeSession, tool: &Tool, omitted: &str) -> Outcome {
    let mut arguments = sample_arguments(tool);
    if let Some(fields) = arguments.as_object_mut() {
        fields.remove(omitted);
    }
    // The tool has just answered quickly, so silence is no longer a matter of slow work.
    let answer = session
        .call(&tool.name, arguments)
        .within(session.patience())
        .send()
        .await;
    let sent = format!("{} without {}", quoted(&tool.name), quoted(omitted));
    if answer
        .result()
        .is_some_and(|result| result["resultType"] == "input_required")
    {
        return Outcome::skipped(format!("{sent} got no final answer"));
    }
    Outcome::expect(
        &answer,
        answer.is_refused() && answer.obstacle().is_none(),
        &sent,
        "an error",
    )
}

async fn call_without_task(session: &ProbeSession, requiring_task: Option<&Tool>) -> Outcome {
    let Some(tool) = requiring_task else {
        return Outcome::skipped("no tool that may be called requires a task");
    };
    let mut call = session.call(&tool.name, sample_arguments(tool));
    if let Some(params) = call.frame["params"].as_object_mut() {
        params.shift_remove("task");
    }
    let answer = call.send().await;
    let sent = format!("a plain call to {}", quoted(&tool.name));
    Outcome::expect(
        &answer,
        matches!(answer.code(), Some(-32601 | -32600)),
        &sent,
        "error -32601",
    )
}

/// Calls again as a client that takes forms, logs and change notifications. It connects while the first calls go on.
pub async fn as_capable_client(run: &ComplianceRun<'_>, answered: oneshot::Receiver<Vec<Tool>>) {
    if !run.options.makes_calls() || run.revision < Revision::Nov2025 || !run.wants_any(&RULES_FOR_CAPABLE_CLIENTS) {
        return;
    }
    let identity = run
        .target
        .probe_identity()
        .offering(json!({"elicitation": {"form": {}}}));
    let mut sequence = ProbeSequence::as_identity(run, identity);
    let mut tools = Vec::new();
    if run.revision.is_modern() {
        run.note("SUB-2", Outcome::skipped(NO_SUBSCRIPTION));
        sequence.probe_always("SUB-1", subscribe).await;
    } else if run.declares("tools") {
        let probe = async |session: &ProbeSession| {
            tools = newly_listed(run, session).await;
            Outcome::skipped("there was no elicitation to look at")
        };
        sequence.probe_always("ASK-4", probe).await;
    }
    tools.extend(answered.await.unwrap_or_default());
    tools.truncate(MAX_TOOLS);
    let log_level = run.revision.is_modern().then_some("debug");
    call_each(&mut sequence, &tools, log_level).await;
    sequence.close().await;
}

/// Some servers list a tool that asks only to a client that can answer.
async fn newly_listed(run: &ComplianceRun<'_>, session: &ProbeSession) -> Vec<Tool> {
    let was_listed = |tool: &Tool| {
        run.items(Listing::Tools)
            .iter()
            .any(|known| known["name"] == tool.name.as_str())
    };
    let mut tools = run.callable(&session.list(Listing::Tools).await.items);
    tools.retain(|tool| !tool.requires_task() && !was_listed(tool));
    tools
}

/// Leaves a subscription open. What comes on it is judged with all other frames.
async fn subscribe(session: &ProbeSession) -> Outcome {
    let params = json!({"notifications": {"toolsListChanged": true}});
    let question = session.question("subscriptions/listen", params).rough();
    let Some(request) = question.post() else {
        return Outcome::unknown("the request could not be sent");
    };
    let deadline = Instant::now() + session.patience();
    if session
        .traffic
        .wait(deadline, |log| is_notified_first(log, &request))
        .await
        == Some(true)
    {
        return Outcome::skipped(NO_SUBSCRIPTION);
    }
    let answer = question.within(Duration::from_millis(100)).await_answer(request).await;
    if answer.is_refused() {
        return Outcome::skipped(format!("`subscriptions/listen` got {}", answer.outcome()));
    }
    Outcome::broken("`subscriptions/listen` was not acknowledged", answer)
}

/// Whether the first message after `request`, logs aside, is a notification. None while one may still come.
fn is_notified_first(log: &TrafficLog, request: &Frame) -> Option<bool> {
    let mut received = log.frames[request.place..]
        .iter()
        .filter(|frame| !frame.sent && frame.is_message());
    if let Some(first) = received.find(|frame| frame.method() != Some("notifications/message")) {
        return Some(first.is_notification());
    }
    let is_over = log.ended.is_some() || request.exchange.is_some_and(|index| log.exchanges[index].is_over);
    is_over.then_some(false)
}
