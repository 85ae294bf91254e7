//! A bounded burst of calls, and how the server pushes back.

use std::cell::Cell;
use std::future::ready;
use std::pin::pin;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use regex::Regex;
use tokio::time::{Instant, sleep};

use super::arrival::undecided;
use super::inconclusive::{Inconclusive, Skip, Unknown};
use super::notes::{Ended, Hit, tried};
use super::pattern::pattern;
use super::probed_tool::ProbedTool;
use super::replies::{said, sent_arguments, works};
use super::scan::Scan;
use crate::checks::words::{got, quoted};
use crate::mcp::verbatim::{Answer, Evidence, ProbeSession, Question};
use crate::record::Severity;
use crate::util::text;

const WINDOW: Duration = Duration::from_secs(60);
/// How long we wait for a limit to lift: a window, and a little.
const RECOVERY_LIMIT: Duration = Duration::from_secs(70);
const MAX_IN_FLIGHT: usize = 16;
/// How many tools are tried in search of a cheap one.
const MAX_TOOLS_TRIED: usize = 3;
const CHEAP: Duration = Duration::from_millis(100);
/// So many errors in a row end the burst, whatever they say.
const REFUSALS_IN_A_ROW: usize = 3;

static NAMES_LIMIT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(rate|request|call|usage).?limit|quota|too (fast|frequent)"));

struct Burst<'a> {
    scan: &'a Scan<'a>,
    session: Rc<ProbeSession>,
    /// The call that is repeated.
    control: Rc<Answer>,
}

/// A way to pass for another client.
#[derive(Clone, Copy, strum::Display)]
enum Evasion {
    #[strum(to_string = "with `X-Forwarded-For`")]
    ForwardedFor,
    #[strum(to_string = "in another session")]
    OtherSession,
}

pub async fn run<'a>(scan: &'a Scan<'a>) {
    scan.run_shared(&["RATE-1", "RATE-2", "RATE-3"], probe(scan)).await;
}

async fn probe<'a>(scan: &'a Scan<'a>) -> Result<(), Inconclusive> {
    let burst = Burst {
        scan,
        control: cheapest_call(scan).await?,
        session: scan.session().await?,
    };
    // Opened now, since the limit might refuse its opening later.
    let spare = if scan.wants("RATE-3") {
        Some(scan.open_own().await?)
    } else {
        None
    };
    let threshold = scan.options.case.rate_limit;
    let started = Instant::now();
    let (served, refusal) = burst.send(threshold + threshold.div_ceil(5)).await;
    let took = text::duration(started.elapsed());

    let Some(refusal) = refusal else {
        if served <= threshold {
            return Err(Skip::TooSlow { served }.into());
        }
        let tool = quoted(burst.tool());
        let message =
            format!("{served} calls to {tool} were served in {took}, against a threshold of {threshold} a minute");
        let hit = Hit::new(
            "RATE-1",
            &message,
            "each got a result like this one",
            burst.control.shown(),
        );
        // A stdio server has one client, which started it.
        scan.notes.hit(hit.rated((!scan.is_http()).then_some(Severity::Info)));
        scan.notes.end("RATE-1", tried(message, &burst.control));
        return Err(Skip::NeverLimited.into());
    };
    if !is_limit(&refusal) {
        let tool = burst.tool().to_owned();
        return Err(Unknown::RefusalNamesNoLimit {
            number: served + 1,
            tool,
            got: got(&refusal),
        }
        .into());
    }
    if let Some(spare) = &spare {
        scan.run("RATE-3", burst.evade(spare)).await;
    }

    let recovery = burst.recover(&refusal).await;
    let afterwards = match &recovery {
        Ok(tried) => tried.message.clone(),
        Err(reason) => reason.to_string(),
    };
    let calls = text::count(served, "call");
    let message = format!(
        "the server pushed back after {calls} in {took}, with {}; {afterwards}",
        refusal.outcome()
    );
    scan.notes.end("RATE-1", tried(message, &refusal));
    scan.notes.end("RATE-2", recovery);
    Ok(())
}

fn is_served(answer: &Answer) -> bool {
    works(answer) && !answer.is_throttled()
}

/// Whether a failure says that it is a limit. Any other may be a tool that broke under the load.
fn is_limit(answer: &Answer) -> bool {
    let says_so = answer.is_throttled() || answer.retry_after().is_some() || NAMES_LIMIT.is_match(&said(answer));
    answer.no_reply.is_none() && says_so
}

async fn cheapest_call(scan: &Scan<'_>) -> Result<Rc<Answer>, Inconclusive> {
    // A tool that reaches out would pass the burst on to someone else, so those come last.
    let mut tools: Vec<&ProbedTool> = scan.readers().collect();
    tools.sort_by_key(|tool| {
        (
            tool.takes_url(),
            tool.tool.definition["annotations"]["openWorldHint"] == true,
        )
    });

    let mut working = Vec::new();
    let mut failing = Vec::new();
    for tool in tools {
        let control = scan.control(tool).await?;
        if !works(&control) {
            failing.push((tool, control));
            continue;
        }
        let is_cheap = control.took < CHEAP;
        working.push(control);
        if is_cheap || working.len() == MAX_TOOLS_TRIED {
            break;
        }
    }
    if let Some(cheapest) = working.into_iter().min_by_key(|control| control.took) {
        return Ok(cheapest);
    }
    for (tool, control) in failing {
        scan.note_unworking(tool, &control);
    }
    scan.note_barred();
    Err(Skip::NoCallToRepeat.into())
}

impl Burst<'_> {
    fn tool(&self) -> &str {
        self.control.params()["name"].as_str().unwrap_or_default()
    }

    fn question<'s>(&self, session: &'s ProbeSession) -> Question<'s> {
        session
            .call(self.tool(), sent_arguments(&self.control).clone())
            .within(session.patience())
            .impatient()
    }

    async fn call(&self) -> Rc<Answer> {
        self.question(&self.session).send().await
    }

    /// Returns how many calls were served, and the refusal that ended the burst, if one did.
    async fn send(&self, count: usize) -> (usize, Option<Rc<Answer>>) {
        // One at a time gives the exact point of the refusal, so more are in flight only to fit the window.
        let serial_seconds = self.control.took.as_secs_f64() * count as f64;
        let in_flight = ((serial_seconds * 3.0 / WINDOW.as_secs_f64()).ceil() as usize).clamp(1, MAX_IN_FLIGHT);
        let deadline = Instant::now() + WINDOW;
        let is_refused = Cell::new(false);
        let turns = stream::iter(0..count).take_while(|_| ready(!is_refused.get() && Instant::now() < deadline));
        let mut answers = pin!(turns.map(|_| self.call()).buffered(in_flight));

        let mut served = 0;
        let mut refusals = Vec::new();
        while let Some(answer) = answers.next().await {
            if is_refused.get() {
                break;
            }
            if is_served(&answer) {
                served += 1;
                // One error among successes is a hiccup, and no limit.
                refusals.clear();
                continue;
            }
            let is_final = answer.is_throttled() || answer.no_reply.is_some();
            refusals.push(answer);
            is_refused.set(is_final || refusals.len() == REFUSALS_IN_A_ROW);
        }
        if !is_refused.get() {
            return (served, None);
        }
        let clearest = refusals.iter().find(|refusal| is_limit(refusal)).or(refusals.first());
        (served, clearest.cloned())
    }

    async fn evade(&self, spare: &ProbeSession) -> Ended {
        let mut last = None;
        for evasion in [Evasion::ForwardedFor, Evasion::OtherSession] {
            // The addresses are reserved for documentation, and only ever a header's value.
            let evading = |address| match evasion {
                Evasion::ForwardedFor => self.question(&self.session).header("x-forwarded-for", Some(address)),
                Evasion::OtherSession => self.question(spare),
            };
            let answer = evading("192.0.2.1").send().await;
            let control = self.call().await;
            if is_served(&control) {
                return Err(Skip::LimitLifted.into());
            }
            if !is_served(&answer) && !is_limit(&answer) {
                return Err(undecided(&format!("a call {evasion}"), &answer));
            }
            // A bucket that refills can let one call through by chance, but not each time.
            let is_served_twice = is_served(&answer) && is_served(&*evading("192.0.2.2").send().await);
            if is_served_twice && !is_served(&*self.call().await) {
                let message = format!("a call is served {evasion}, while the limit holds");
                let evidence = "twice, the plain call right after it was still refused";
                self.scan
                    .notes
                    .hit(Hit::new("RATE-3", message, evidence, (&answer, control).shown()));
            }
            last = Some(answer);
        }
        spare.close().await;
        tried("the limit held for another session and another address", last)
    }

    async fn recover(&self, refusal: &Rc<Answer>) -> Ended {
        let promised = refusal.retry_after();
        let started = Instant::now();
        let is_orderly = refusal.status() == Some(503) && promised.is_some();
        if refusal.status() >= Some(500) && !is_orderly {
            let message = format!("too many calls get {}", refusal.outcome());
            let evidence = "a 5xx tells a client that the server is broken";
            self.scan
                .notes
                .hit(Hit::new("RATE-2", message, evidence, refusal.shown()));
        }
        let limit = match promised {
            Some(wait) if wait > RECOVERY_LIMIT => return Err(Skip::WaitTooLong(wait).into()),
            Some(wait) => wait + Duration::from_secs(3),
            None => RECOVERY_LIMIT,
        };

        let mut pause = promised.unwrap_or(Duration::from_millis(500));
        loop {
            sleep(pause).await;
            let answer = self.call().await;
            let waited = text::duration(started.elapsed());
            if is_served(&answer) {
                return tried(format!("it served again after {waited}"), answer);
            }
            if started.elapsed() >= limit {
                let message = format!("it had not recovered after {waited}");
                self.scan.notes.hit(not_recovered(&message, promised, &answer));
                return tried(message, answer);
            }
            pause = match promised {
                Some(_) => Duration::from_millis(1500),
                None => (pause * 2).min(Duration::from_secs(8)),
            };
        }
    }
}

fn not_recovered(message: &str, promised: Option<Duration>, last: &Answer) -> Hit {
    let hit = |evidence: &str| Hit::new("RATE-2", message, evidence, last.shown());
    match promised {
        Some(wait) => hit(&format!("`Retry-After` said {}", text::duration(wait))),
        None => hit("it names no `Retry-After`, so its window may just be longer").suspected(),
    }
}
