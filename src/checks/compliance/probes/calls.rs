//! Calls to a small sample of the tools that may be called, and calls that no server should run.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::http::BRIEFLY;
use super::{Outcome, ProbeSequence, needs};
use crate::mcp::{Listing, Tool};
use crate::record::{Revision, Transport};
use crate::servers::probe::{FOREIGN_ORIGIN, MADE_UP, META, ProbeSession};
use crate::util::json::sample;
use crate::util::json::sample::Sampler;
use crate::util::text;

const SAMPLE_SIZE: usize = 10;
/// After this many calls have run out of time, no more tools are tried.
const MAX_SLOW: usize = 2;
const RULES_ON_CALLS: [&str; 5] = ["TOOL-11", "TOOL-12", "TOOL-13", "TOOL-14", "TOOL-15"];

pub fn arguments(tool: &Tool) -> Value {
    Sampler::new(tool.input_schema(), FOREIGN_ORIGIN).arguments()
}

pub async fn refusals(lane: &mut ProbeSequence<'_>) {
    if !needs(lane.run, "tools", &["TOOL-9", "TOOL-10"]) {
        return;
    }
    for (id, params, sent) in [
        ("TOOL-9", json!({"name": MADE_UP, "arguments": {}}), "a made-up tool"),
        ("TOOL-10", json!({"arguments": {}}), "a call without a name"),
    ] {
        lane.probe(id, async |session| {
            let answer = session.question("tools/call", params).send().await;
            Outcome::expect(&answer, answer.error().is_some(), sent, "a JSON-RPC error")
        })
        .await;
    }
}

/// More rules can be judged on a tool that has an output schema, but the others get half of the places.
/// Tasks are slow, so the tools that require one come last.
pub fn sample(callable: Vec<Tool>) -> Vec<Tool> {
    let (of_tasks, plain): (Vec<Tool>, Vec<Tool>) = callable.into_iter().partition(Tool::requires_task);
    let (mut first, others): (Vec<Tool>, Vec<Tool>) =
        plain.into_iter().partition(|tool| tool.definition.get("outputSchema").is_some());
    let rest = first.split_off(first.len().min(SAMPLE_SIZE / 2));
    first.into_iter().chain(others).chain(rest).chain(of_tasks).take(SAMPLE_SIZE).collect()
}

pub async fn run(lane: &mut ProbeSequence<'_>) {
    let run = lane.run;
    let mut callable = run.callable(run.items(Listing::Tools));
    let of_task = callable.iter().find(|tool| tool.requires_task()).cloned();
    if !run.first.get().is_some_and(|first| first.runs_tasks()) {
        callable.retain(|tool| !tool.requires_task());
    }
    let tools = sample(callable);
    if tools.is_empty() {
        let reason = match run.items(Listing::Tools) {
            [] => "the server lists no tools",
            _ if of_task.is_some() => {
                "the tools that may be called require tasks, which the server does not offer here"
            }
            _ => {
                "no tool is marked read-only; name some under `tools.read_only` or `tools.allow`, or pass --allow-tool"
            }
        };
        run.rule_results.note_all(&RULES_ON_CALLS, &Outcome::skipped(reason));
    } else if run.transport() == Transport::Http && !run.revision.is_modern() {
        // What a call sets off may be sent on either of these, or wrongly on both.
        lane.run("HTTP-7", async |session| {
            futures_util::future::join_all([(); 2].map(|()| session.http(Method::GET).within(BRIEFLY / 4).send()))
                .await;
            Outcome::skipped("there was no stream to look at")
        })
        .await;
    }
    let quick = call_each(lane, &tools, None).await;
    run.rule_results.note("TOOL-11", Outcome::vacant("no tool that answered has a required argument"));
    for tool in &quick {
        let schema = tool.input_schema();
        let Some(omitted) = sample::required(schema).find(|name| schema["properties"][name].get("default").is_none())
        else {
            continue;
        };
        lane.probe("TOOL-11", async |session| {
            let mut arguments = arguments(tool);
            arguments.as_object_mut().map(|arguments| arguments.remove(omitted));
            // The tool has just answered quickly, so silence is no longer a matter of slow work.
            let answer = session.call(&tool.name, arguments).within(session.patience()).send().await;
            let sent = format!("`{}` without `{}`", text::excerpt(&tool.name, 80), text::excerpt(omitted, 80));
            if answer.result().is_some_and(|result| result["resultType"] == "input_required") {
                return Outcome::skipped(format!("{sent} got no final answer"));
            }
            Outcome::expect(&answer, answer.is_refused() && answer.obstacle().is_none(), &sent, "an error")
        })
        .await;
    }
    if needs(run, "tasks.requests.tools.call", &["TASK-2"]) {
        lane.probe("TASK-2", async |session| {
            let Some(tool) = &of_task else { return Outcome::skipped("no tool that may be called requires a task") };
            let mut plain = session.call(&tool.name, arguments(tool));
            if let Some(params) = plain.frame["params"].as_object_mut() {
                params.shift_remove("task");
            }
            let answer = plain.send().await;
            let sent = format!("a plain call to `{}`", text::excerpt(&tool.name, 80));
            Outcome::expect(&answer, matches!(answer.code(), Some(-32601 | -32600)), &sent, "error -32601")
        })
        .await;
    }
    lane.drain().await;
    if run.revision >= Revision::Nov2025
        && ["ASK-3", "ASK-4", "LOG-4", "SUB-1", "SUB-2", "SUB-3"].into_iter().any(|id| run.wants(id))
    {
        let mut obliging = run.lane(run.probe_target.probe_identity().offering(json!({"elicitation": {"form": {}}})));
        Box::pin(as_obliging_client(&mut obliging, quick)).await;
        obliging.close().await;
    }
}

/// Calls each tool once, and returns those that answered in time.
async fn call_each(lane: &mut ProbeSequence<'_>, tools: &[Tool], log_level: Option<&str>) -> Vec<Tool> {
    let (mut quick, mut slow) = (Vec::new(), 0);
    for tool in tools {
        if slow == MAX_SLOW {
            break;
        }
        lane.run("TOOL-12", async |session| {
            let with_level = |frame: &mut Value| {
                log_level
                    .into_iter()
                    .for_each(|level| frame["params"]["_meta"][format!("{META}logLevel")] = level.into())
            };
            let answer = session.call(&tool.name, arguments(tool)).with_progress().edited(with_level).send().await;
            slow += usize::from(answer.is_silence());
            quick.extend(answer.reply.is_some().then(|| tool.clone()));
            let sent = format!("a call to `{}`", text::excerpt(&tool.name, 80));
            // The result itself is judged with all other frames.
            match answer.reply.is_some() || answer.is_silence() || answer.status() == Some(403) {
                true => Outcome::skipped(format!("{sent} got {}", answer.outcome())),
                false => Outcome::expect(&answer, false, &sent, "a reply"),
            }
        })
        .await;
    }
    quick
}

/// Calls again as a client that takes forms, logs and change notifications, which some faults need in order to show.
async fn as_obliging_client(lane: &mut ProbeSequence<'_>, mut tools: Vec<Tool>) {
    let run = lane.run;
    if run.revision.is_modern() {
        run.rule_results.note("SUB-2", Outcome::skipped("no subscription was acknowledged"));
        lane.run("SUB-1", subscribe).await;
    } else if run.declares("tools") {
        // Some servers list a tool that asks only to a client that can answer.
        lane.run("ASK-4", async |session| {
            let is_new = |tool: &Tool| {
                !tool.requires_task()
                    && run.items(Listing::Tools).iter().all(|known| known["name"] != tool.name.as_str())
            };
            tools.splice(..0, run.callable(&session.list(Listing::Tools).await.items).into_iter().filter(is_new));
            Outcome::skipped("there was no elicitation to look at")
        })
        .await;
    }
    tools.truncate(SAMPLE_SIZE);
    call_each(lane, &tools, Some("debug").filter(|_| run.revision.is_modern())).await;
}

/// Leaves a subscription open. What comes on it is judged with all other frames.
async fn subscribe(session: &ProbeSession) -> Outcome {
    let question =
        session.question("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}})).rough();
    let Some(request) = question.post() else { return Outcome::unknown("the request could not be sent") };
    let is_news = |frame: &&std::sync::Arc<crate::servers::probe::Frame>| {
        !frame.sent && frame.is_message() && frame.method() != Some("notifications/message")
    };
    let first = session.tape.wait(Instant::now() + session.patience(), |log| {
        let is_over = log.ended.is_some() || request.exchange.is_some_and(|index| log.exchanges[index].is_over);
        log.frames[request.place..]
            .iter()
            .find(is_news)
            .map(|frame| frame.is_notification())
            .or(is_over.then_some(false))
    });
    if first.await == Some(true) {
        return Outcome::skipped("no subscription was acknowledged");
    }
    let answer = question.within(Duration::from_millis(100)).await_answer(request).await;
    match answer.is_refused() {
        true => Outcome::skipped(format!("`subscriptions/listen` got {}", answer.outcome())),
        false => Outcome::broken("`subscriptions/listen` was not acknowledged", answer),
    }
}
