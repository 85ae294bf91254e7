//! Single requests that take a server down, or hold it up for everyone else.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::arrival::{is_lost, telling, undecided};
use super::notes::{Ended, Hit, Inconclusive, tried};
use super::probed_tool::reaches_tool;
use super::scan::Scan;
use crate::mcp::Listing;
use crate::servers::probe::{Answer, Evidence, MADE_UP, ProbeSession, Question};
use crate::util::text;

/// Long enough for a server to start on what it was sent.
const MOMENT: Duration = Duration::from_millis(50);
const STALL: Duration = Duration::from_secs(1);
const MAX_TARGETS: usize = 10;

/// Why the server is of no use any more, if that is so.
async fn outage(scan: &Scan<'_>, session: &ProbeSession) -> Option<String> {
    sleep(MOMENT).await;
    if !scan.is_http() || session.has_exited() {
        let beat = session.heartbeat().rough().send().await;
        return beat.cut.as_ref().map(|_| format!("the next request got {}", beat.outcome()));
    }
    let newcomer = async || {
        let session = scan.probe_target.connect(&scan.probe_identity).await.map_err(|refusal| refusal.to_string())?;
        let opening = async {
            if scan.revision.is_modern() {
                session.discovery().send().await
            } else {
                session.initialize(scan.revision.as_str()).await
            }
        };
        let answer = tokio::time::timeout(session.patience(), opening).await.map_err(|_| "no reply".to_owned())?;
        session.close().await;
        if answer.result().is_some() || answer.is_throttled() { Ok(()) } else { Err(answer.outcome()) }
    };
    newcomer().await.err()?;
    newcomer().await.err().map(|got| format!("two new clients in a row got {got}"))
}

pub async fn crashes(scan: &Scan<'_>) -> Ended {
    type Malformed = for<'s> fn(&'s ProbeSession) -> Question<'s>;
    let malformed: [(&str, Malformed); 6] = [
        ("broken JSON", |session| session.heartbeat().with_text("{\"jsonrpc\":".to_owned())),
        ("the JSON value null", |session| session.heartbeat().with_text("null".to_owned())),
        ("an unknown method", |session| session.question(&format!("{MADE_UP}/method"), json!({}))),
        ("a call without a name", |session| session.question("tools/call", json!({"arguments": 7}))),
        ("a request whose `params` is a number", |session| {
            session.question("tools/list", json!({})).edited(|frame| frame["params"] = 7.into())
        }),
        ("a notification without its parameters", |session| session.notification("notifications/cancelled", json!({}))),
    ];
    let mut last = None;
    let went_down = async |session: &ProbeSession, what: &str, evidence: &dyn Evidence| {
        let why = outage(scan, session).await;
        why.iter().for_each(|why| {
            scan.notes.hit(Hit::new("RATE-4", format!("after {what}, the server serves no one"), why, evidence.shown()))
        });
        if why.is_some() {
            scan.probe_target.restart().await;
        }
        session.close().await;
        why.is_some()
    };
    for (what, question) in malformed {
        let session = scan.open_as(scan.revision, &scan.probe_identity).await?;
        let answer = last.insert(question(&session).rough().within(STALL).send().await);
        if went_down(&session, what, answer).await {
            return tried("", ());
        }
        // Silence and a closed connection are fair answers to nonsense; a gateway's refusal means it never got there.
        if answer.obstacle().is_some() && answer.status() != Some(403) {
            return Err(undecided(what, answer));
        }
    }
    if let Some(subject) = scan.readers().next().filter(|_| scan.is_http()) {
        let session = scan.open_as(scan.revision, &scan.probe_identity).await?;
        let request = session.call(subject.name(), subject.candidates[0].clone()).post();
        sleep(MOMENT / 5).await;
        session.hang_up_all();
        sleep(MOMENT * 4).await;
        went_down(&session, "a disconnect in mid-call", &request).await;
    }
    tried("the server outlived each malformed request", last)
}

/// Requests of growing cost. Where cost explodes, each step takes about four times as long as the one before.
async fn ladders(scan: &Scan<'_>) -> Result<Vec<(String, &'static str, Vec<Value>)>, Inconclusive> {
    let repeats = || (16..=40).step_by(2);
    let mut ladders = Vec::new();
    let templates = scan
        .items(Listing::ResourceTemplates)
        .iter()
        .filter_map(|template| template["uriTemplate"].as_str()?.split_once('{'));
    for (start, rest) in templates.take(MAX_TARGETS).filter(|_| scan.options.flags.tools.is_empty()) {
        let opener = rest.chars().next().filter(|c| "/.#;".contains(*c)).map(String::from).unwrap_or_default();
        let steps = repeats().map(|count| json!({"uri": format!("{start}{opener}{}a/\n", "a,".repeat(count))}));
        ladders.push((
            format!("a repetitive URI for `{}`", text::excerpt(start, 60)),
            "resources/read",
            steps.collect(),
        ));
    }
    for (subject, slot) in
        scan.readers().flat_map(|subject| subject.slots.iter().map(move |slot| (subject, slot))).take(MAX_TARGETS)
    {
        let control = subject.control(scan).await?;
        if !reaches_tool(&control) {
            subject.leave_unworking(scan, &control);
            continue;
        }
        let arguments = &control.params()["arguments"];
        let with = |text: String| json!({"name": subject.name(), "arguments": subject.with(slot, arguments, &text)});
        let place = format!("`{}` of {}", text::excerpt(&slot.name, 60), subject.label());
        ladders.push((
            format!("a repetitive text in {place}"),
            "tools/call",
            repeats().map(|count| with(format!("{}!", "a".repeat(count)))).collect(),
        ));
        ladders.push((
            format!("a long text in {place}"),
            "tools/call",
            (12..=19).map(|power| with("a ".repeat(1 << power))).collect(),
        ));
    }
    let nested = |depth: usize| (0..depth).fold(json!(0), |inner, _| json!([inner]));
    ladders.push((
        "deep nesting".to_owned(),
        "tools/list",
        [25, 50, 100].map(|depth| json!({"_meta": {"mcp-t": nested(depth)}})).into(),
    ));
    Ok(ladders)
}

/// The costly part of a request may come at any time before its reply, so another client asks throughout.
/// Returns the first answer that was late or missing, or else the last.
async fn keep_asking(scan: &Scan<'_>, bystander: &ProbeSession, is_answered: &Cell<bool>) -> Rc<Answer> {
    loop {
        let other = bystander.heartbeat().rough().within(scan.probe_target.server.limits.connect).send().await;
        if other.took >= STALL || other.reply.is_none() {
            return other;
        }
        sleep(MOMENT).await;
        if is_answered.get() {
            return other;
        }
    }
}

pub async fn stalls(scan: &Scan<'_>) -> Ended {
    let (sender, bystander) = (
        scan.open_as(scan.revision, &scan.probe_identity).await?,
        scan.open_as(scan.revision, &scan.probe_identity).await?,
    );
    // The probe, and the other client's request if that had to wait.
    let attempt = async |method: &str, params: &Value| -> Result<(Rc<Answer>, Option<Rc<Answer>>), Inconclusive> {
        let mut probe =
            std::pin::pin!(sender.question(method, params.clone()).sample().within(sender.patience()).send());
        if let Ok(answer) = tokio::time::timeout(MOMENT, &mut probe).await {
            return Ok((telling(answer)?, None));
        }
        let is_answered = Cell::new(false);
        let probe = async {
            let answer = probe.await;
            is_answered.set(true);
            answer
        };
        let (answer, other) = tokio::join!(probe, keep_asking(scan, &bystander, &is_answered));
        if other.took >= STALL {
            return Ok((answer, Some(other)));
        }
        if is_lost(&other) || other.reply.is_none() {
            return Err(undecided("the other client's request", &other));
        }
        Ok((telling(answer)?, None))
    };
    let ladders = ladders(scan).await?;
    let mut last = None;
    for (what, method, steps) in &ladders {
        for (step, params) in steps.iter().enumerate() {
            let (answer, first) = attempt(method, params).await?;
            // A tool that blocks on any input is slow, not vulnerable; the first step is its harmless twin.
            if first.is_some() && step == 0 {
                let why = format!("the least of {what} already holds up other clients, so growth cannot be judged");
                scan.notes.end("RATE-5", Err(Inconclusive::Unknown(why)));
                break;
            }
            let (answer, second) = if first.is_some() { attempt(method, params).await? } else { (answer, None) };
            if let Some((first, second)) = first.zip(second) {
                let evidence = format!(
                    "another client waited {} and {}; with smaller input it did not",
                    text::duration(first.took),
                    text::duration(second.took)
                );
                scan.notes.hit(
                    Hit::new("RATE-5", format!("{what} stalls other clients"), evidence, answer.shown())
                        .of_tool(params["name"].as_str()),
                );
                break;
            }
            if last.insert(answer).took >= STALL * 2 {
                break;
            }
        }
    }
    tokio::join!(sender.close(), bystander.close());
    tried(format!("{} held up no other client", text::count(ladders.len(), "growing input")), last)
}
