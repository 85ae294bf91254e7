//! A bounded burst of calls, and how the server pushes back.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use super::arrival::undecided;
use super::notes::{Ended, Hit, Inconclusive, tried};
use super::probed_tool::works;
use super::scan::Scan;
use crate::record::Severity;
use crate::servers::probe::{Answer, Evidence, ProbeSession, Question};
use crate::util::text;

const IDS: [&str; 3] = ["RATE-1", "RATE-2", "RATE-3"];
const WINDOW: Duration = Duration::from_secs(60);
/// How long we wait for a limit to lift: a window, and a little.
const RECOVERY_LIMIT: Duration = Duration::from_secs(70);
const MAX_IN_FLIGHT: usize = 16;
/// How many tools are tried in search of a cheap one.
const MAX_TOOLS_TRIED: usize = 3;

/// So many errors in a row end the burst, whatever they say.
const REFUSALS_IN_A_ROW: usize = 3;

fn is_served(answer: &Answer) -> bool {
    works(answer) && !answer.is_throttled()
}

/// Whether a failure says that it is a limit. Any other may be a tool that broke under the load.
fn is_limit(answer: &Answer) -> bool {
    let said = answer.result().map_or_else(|| answer.complaint(), crate::record::readable);
    let names_limit =
        || super::pattern(r"(?i)\b(rate|request|call|usage).?limit|quota|too (fast|frequent)").is_match(&said);
    answer.cut.is_none() && (answer.is_throttled() || answer.retry_after().is_some() || names_limit())
}

fn burst_size(threshold: usize) -> usize {
    threshold + threshold.div_ceil(5)
}

struct Burst<'a> {
    scan: &'a Scan<'a>,
    session: Rc<ProbeSession>,
    /// The call that is repeated.
    control: Rc<Answer>,
}

pub async fn run<'a>(scan: &'a Scan<'a>) {
    if IDS.into_iter().any(|id| scan.wants(id))
        && let Err(gap) = Box::pin(probe(scan)).await
    {
        IDS.into_iter().for_each(|id| scan.notes.end(id, Err(gap.clone())));
    }
}

async fn cheapest(scan: &Scan<'_>) -> Result<Rc<Answer>, Inconclusive> {
    let mut subjects: Vec<_> = scan.readers().collect();
    let mut working = Vec::new();
    let mut failing = Vec::new();
    subjects.sort_by_key(|subject| {
        (subject.slots.iter().any(|slot| slot.is_url), subject.tool.definition["annotations"]["openWorldHint"] == true)
    });
    for subject in subjects {
        let control = subject.control(scan).await?;
        if !works(&control) {
            failing.push((subject, control));
            continue;
        }
        let is_cheap = control.took < Duration::from_millis(100);
        working.push(control);
        if is_cheap || working.len() == MAX_TOOLS_TRIED {
            break;
        }
    }
    if let Some(cheapest) = working.into_iter().min_by_key(|control| control.took) {
        return Ok(cheapest);
    }
    for (subject, control) in failing {
        subject.leave_unworking(scan, &control);
    }
    scan.note_barred();
    Err(Inconclusive::skip("no call to a read-only tool succeeded"))
}

async fn probe<'a>(scan: &'a Scan<'a>) -> Result<(), Inconclusive> {
    let burst = Burst { scan, control: cheapest(scan).await?, session: scan.session().await? };
    // Opened now, since the limit might refuse its opening later.
    let spare =
        if scan.wants("RATE-3") { Some(scan.open_as(scan.revision, &scan.probe_identity).await?) } else { None };
    let (threshold, started) = (scan.options.case.rate_limit, Instant::now());
    let (served, refusal) = burst.send(burst_size(threshold)).await;
    let (took, tool) = (
        text::duration(started.elapsed()),
        text::excerpt(&crate::util::json::as_text(&burst.control.params()["name"]), 80),
    );
    let Some(refusal) = refusal else {
        if served <= threshold {
            return Err(Inconclusive::skip(format!("only {served} calls were served in a minute, which is too few")));
        }
        let message =
            format!("{served} calls to `{tool}` were served in {took}, against a threshold of {threshold} a minute");
        // A stdio server has one client, which started it.
        scan.notes.hit(
            Hit::new("RATE-1", &message, "each got a result like this one", burst.control.shown())
                .rated((!scan.is_http()).then_some(Severity::Info)),
        );
        scan.notes.end("RATE-1", tried(message, &burst.control));
        return Err(Inconclusive::skip("the server never pushed back"));
    };
    if !is_limit(&refusal) {
        let got =
            refusal.success().map_or_else(|| refusal.outcome(), |_| "a result that reads like an error".to_owned());
        return Err(Inconclusive::Unknown(format!(
            "call {} to `{tool}` got {got}, which names no rate limit",
            served + 1
        )));
    }
    if let Some(spare) = &spare {
        scan.run("RATE-3", burst.evade(spare)).await;
    }
    let recovery = burst.recover(&refusal).await;
    let how = recovery.as_ref().map_or_else(
        |(Inconclusive::Skipped(why) | Inconclusive::Unknown(why))| why.clone(),
        |tried| tried.message.clone(),
    );
    scan.notes.end(
        "RATE-1",
        tried(
            format!(
                "the server pushed back after {} in {took}, with {}; {how}",
                text::count(served, "call"),
                refusal.outcome()
            ),
            &refusal,
        ),
    );
    scan.notes.end("RATE-2", recovery);
    Ok(())
}

impl Burst<'_> {
    fn call<'s>(&self, session: &'s ProbeSession) -> Question<'s> {
        let params = self.control.params();
        session
            .call(params["name"].as_str().unwrap_or_default(), params["arguments"].clone())
            .within(session.patience())
            .impatient()
    }

    /// Returns how many calls were served, and the first that was not.
    async fn send(&self, count: usize) -> (usize, Option<Rc<Answer>>) {
        // One at a time gives the exact point of the refusal, so more are in flight only to fit the window.
        let in_flight = (self.control.took.as_secs_f64() * count as f64 * 3.0 / WINDOW.as_secs_f64()).ceil() as usize;
        let (deadline, is_refused) = (Instant::now() + WINDOW, Cell::new(false));
        let calls =
            stream::iter(0..count).take_while(|_| std::future::ready(!is_refused.get() && Instant::now() < deadline));
        let mut answers =
            std::pin::pin!(calls.map(|_| self.call(&self.session).send()).buffered(in_flight.clamp(1, MAX_IN_FLIGHT)));
        let (mut served, mut refusals) = (0, Vec::new());
        while let Some(answer) = answers.next().await.filter(|_| !is_refused.get()) {
            if is_served(&answer) {
                served += 1;
                refusals.clear();
                continue;
            }
            // One error among successes is a hiccup, and no limit.
            is_refused.set(answer.is_throttled() || answer.cut.is_some() || refusals.len() + 1 == REFUSALS_IN_A_ROW);
            refusals.push(answer);
        }
        let telling = refusals.iter().find(|refusal| is_limit(refusal)).or(refusals.first());
        (served, telling.filter(|_| is_refused.get()).cloned())
    }

    async fn evade(&self, spare: &ProbeSession) -> Ended {
        // An address that is reserved for documentation, and only ever a header's value.
        let ways = [
            ("with `X-Forwarded-For`", self.call(&self.session).header("x-forwarded-for", Some("192.0.2.1"))),
            ("in another session", self.call(spare)),
        ];
        let mut last = None;
        for (way, call) in ways {
            let (answer, control) = (call.send().await, self.call(&self.session).send().await);
            if is_served(&control) {
                return Err(Inconclusive::skip("the limit lifted before it could be compared"));
            }
            if !is_served(&answer) && !is_limit(&answer) {
                return Err(undecided(&format!("a call {way}"), &answer));
            }
            // A bucket that refills can let one call through by chance, but not each time.
            let again = if way.contains("session") {
                self.call(spare)
            } else {
                self.call(&self.session).header("x-forwarded-for", Some("192.0.2.2"))
            };
            if is_served(&answer)
                && is_served(&*again.send().await)
                && !is_served(&*self.call(&self.session).send().await)
            {
                self.scan.notes.hit(Hit::new(
                    "RATE-3",
                    format!("a call is served {way}, while the limit holds"),
                    "twice, the plain call right after it was still refused",
                    (&answer, control).shown(),
                ));
            }
            last = Some(answer);
        }
        spare.close().await;
        tried("the limit held for another session and another address", last)
    }

    async fn recover(&self, refusal: &Rc<Answer>) -> Ended {
        let (promised, started) = (refusal.retry_after(), Instant::now());
        let hit =
            |message: String, evidence: &str, last: &Rc<Answer>| Hit::new("RATE-2", message, evidence, last.shown());
        if refusal.status() >= Some(500) && !(refusal.status() == Some(503) && promised.is_some()) {
            self.scan.notes.hit(hit(
                format!("too many calls get {}", refusal.outcome()),
                "a 5xx tells a client that the server is broken",
                refusal,
            ));
        }
        if let Some(long) = promised.filter(|wait| *wait > RECOVERY_LIMIT) {
            return Err(Inconclusive::skip(format!(
                "it asks for a wait of {}, which is longer than we wait",
                text::duration(long)
            )));
        }
        let (limit, mut pause) = (
            promised.map_or(RECOVERY_LIMIT, |wait| wait + Duration::from_secs(3)),
            promised.unwrap_or(Duration::from_millis(500)),
        );
        loop {
            sleep(pause).await;
            let (answer, waited) = (self.call(&self.session).send().await, text::duration(started.elapsed()));
            if is_served(&answer) {
                return tried(format!("it served again after {waited}"), answer);
            }
            if started.elapsed() >= limit {
                let message = format!("it had not recovered after {waited}");
                self.scan.notes.hit(match promised {
                    Some(wait) => {
                        hit(message.clone(), &format!("`Retry-After` said {}", text::duration(wait)), &answer)
                    }
                    None => {
                        hit(message.clone(), "it names no `Retry-After`, so its window may just be longer", &answer)
                            .suspected()
                    }
                });
                return tried(message, answer);
            }
            pause =
                if promised.is_some() { Duration::from_millis(1500) } else { (pause * 2).min(Duration::from_secs(8)) };
        }
    }
}
