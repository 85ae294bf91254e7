//! Input that grows in small steps, while another client sees whether it is still served.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::MOMENT;
use crate::checks::security::arrival::{is_lost, require_arrival, undecided};
use crate::checks::security::inconclusive::{Inconclusive, Unknown};
use crate::checks::security::notes::{Ended, Hit, tried};
use crate::checks::security::replies::{reaches_tool, sent_arguments};
use crate::checks::security::scan::{Scan, sample_in};
use crate::mcp::Listing;
use crate::mcp::verbatim::{Answer, Evidence, ProbeSession};
use crate::util::text;

const STALL: Duration = Duration::from_secs(1);
/// The most templates, and the most strings of tools, that get growing input.
const MAX_TARGETS: usize = 10;

/// Requests of growing cost. Where cost explodes, each step takes about four times as long as the one before.
struct GrowingInput {
    description: String,
    method: &'static str,
    /// The parameters of each request.
    steps: Vec<Value>,
}

struct Clients<'a> {
    scan: &'a Scan<'a>,
    sender: ProbeSession,
    bystander: ProbeSession,
}

struct Attempt {
    answer: Rc<Answer>,
    /// How long the bystander had to wait, if that was too long.
    stall: Option<Duration>,
}

pub async fn stalls<'a>(scan: &'a Scan<'a>) -> Ended {
    let clients = Clients {
        scan,
        sender: scan.open_own().await?,
        bystander: scan.open_own().await?,
    };
    let mut inputs = growing_uris(scan);
    inputs.extend(growing_arguments(scan).await?);
    inputs.push(growing_depth());

    let mut last = None;
    for input in &inputs {
        last = clients.grow(input).await?.or(last);
    }
    tokio::join!(clients.sender.close(), clients.bystander.close());
    tried(
        format!("{} held up no other client", text::count(inputs.len(), "growing input")),
        last,
    )
}

fn repeat_counts() -> impl Iterator<Item = usize> {
    (16..=40).step_by(2)
}

fn growing_uris(scan: &Scan) -> Vec<GrowingInput> {
    if scan.options.is_limited_to_tools() {
        return Vec::new();
    }
    let templates = scan
        .items(Listing::ResourceTemplates)
        .iter()
        .filter_map(|listed| listed["uriTemplate"].as_str());
    let mut inputs = Vec::new();
    for (start, rest) in templates
        .filter_map(|template| template.split_once('{'))
        .take(MAX_TARGETS)
    {
        // A variable such as `{/path}` expands with its operator in front.
        let operator = if rest.starts_with(['/', '.', '#', ';']) {
            &rest[..1]
        } else {
            ""
        };
        let step = |count| json!({"uri": format!("{start}{operator}{}a/\n", "a,".repeat(count))});
        inputs.push(GrowingInput {
            description: format!("a repetitive URI for `{}`", text::excerpt(start, 60)),
            method: "resources/read",
            steps: repeat_counts().map(step).collect(),
        });
    }
    inputs
}

async fn growing_arguments(scan: &Scan<'_>) -> Result<Vec<GrowingInput>, Inconclusive> {
    let points = scan
        .readers()
        .flat_map(|tool| tool.points.iter().map(move |point| (tool, point)));
    let mut inputs = Vec::new();
    for (tool, point) in points.take(MAX_TARGETS) {
        let control = scan.control(tool).await?;
        if !reaches_tool(&control) {
            scan.note_unworking(tool, &control);
            continue;
        }
        let harmless = sent_arguments(&control);
        let call_with = |text: String| json!({"name": tool.name(), "arguments": tool.with(point, harmless, &text)});
        let place = format!("`{}` of {}", text::excerpt(&point.name, 60), tool.label());
        inputs.push(GrowingInput {
            description: format!("a repetitive text in {place}"),
            method: "tools/call",
            steps: repeat_counts()
                .map(|count| call_with(format!("{}!", "a".repeat(count))))
                .collect(),
        });
        inputs.push(GrowingInput {
            description: format!("a long text in {place}"),
            method: "tools/call",
            steps: (12..=19).map(|power| call_with("a ".repeat(1 << power))).collect(),
        });
    }
    Ok(inputs)
}

fn growing_depth() -> GrowingInput {
    let nested = |depth: usize| (0..depth).fold(json!(0), |inner, _| json!([inner]));
    GrowingInput {
        description: "deep nesting".to_owned(),
        method: "tools/list",
        steps: [25, 50, 100]
            .map(|depth| json!({"_meta": {"mcp-t": nested(depth)}}))
            .into(),
    }
}

impl Clients<'_> {
    /// Sends step after step, until one stalls the bystander twice or is slow. Returns the last harmless answer.
    async fn grow(&self, input: &GrowingInput) -> Result<Option<Rc<Answer>>, Inconclusive> {
        let notes = &self.scan.notes;
        let mut last = None;
        for (step, params) in input.steps.iter().enumerate() {
            let mut attempt = self.attempt(input.method, params).await?;
            if let Some(first_stall) = attempt.stall {
                // A tool that blocks on any input is slow, not vulnerable; the first step is the control.
                if step == 0 {
                    notes.end(
                        "RATE-5",
                        Err(Unknown::StallsAtOnce {
                            input: input.description.clone(),
                        }
                        .into()),
                    );
                    break;
                }
                attempt = self.attempt(input.method, params).await?;
                if let Some(second_stall) = attempt.stall {
                    let message = format!("{} stalls other clients", input.description);
                    let evidence = format!(
                        "another client waited {} and {}; with smaller input it did not",
                        text::duration(first_stall),
                        text::duration(second_stall)
                    );
                    let hit = Hit::new("RATE-5", message, evidence, attempt.answer.shown());
                    notes.hit(hit.of_tool(params["name"].as_str()));
                    break;
                }
            }
            let is_slow = attempt.answer.took >= STALL * 2;
            last = Some(attempt.answer);
            if is_slow {
                break;
            }
        }
        Ok(last)
    }

    async fn attempt(&self, method: &str, params: &Value) -> Result<Attempt, Inconclusive> {
        let mut probe = pin!(sample_in(&self.sender, method, params.clone()));
        if let Ok(answer) = timeout(MOMENT, &mut probe).await {
            return Ok(Attempt {
                answer: require_arrival(answer)?,
                stall: None,
            });
        }
        let is_answered = Cell::new(false);
        let probe = async {
            let answer = probe.await;
            is_answered.set(true);
            answer
        };
        let (answer, other) = tokio::join!(probe, self.keep_asking(&is_answered));
        if other.took >= STALL {
            return Ok(Attempt {
                answer,
                stall: Some(other.took),
            });
        }
        if is_lost(&other) || other.reply.is_none() {
            return Err(undecided("the other client's request", &other));
        }
        Ok(Attempt {
            answer: require_arrival(answer)?,
            stall: None,
        })
    }

    /// The costly part of a request may come at any time before its reply, so the bystander asks throughout.
    /// Returns the first answer that was late or missing, or else the last.
    async fn keep_asking(&self, is_answered: &Cell<bool>) -> Rc<Answer> {
        let limit = self.scan.target.server.limits.connect;
        loop {
            let answer = self.bystander.heartbeat().rough().within(limit).send().await;
            if answer.took >= STALL || answer.reply.is_none() {
                return answer;
            }
            sleep(MOMENT).await;
            if is_answered.get() {
                return answer;
            }
        }
    }
}
