//! One thing to send, and the wait for what comes of it.

use std::rc::Rc;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use regex::Regex;
use reqwest::Method;
use reqwest::header::{HeaderName, HeaderValue};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::channel::HttpRequest;
use super::tape::Log;
use super::{Answer, Cut, Exchange, Frame, ProbeIdentity, ProbeSession};
use crate::mcp::{Endpoint, McpError, Remote, SHORTEST_RETRY};
use crate::record::Transport;
use crate::util::json;

/// How long the right reply may trail one that names no request, or an HTTP response that should have held it.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
pub enum QuestionOptions {
    /// Well formed and quick to answer, so a reply is owed.
    Proper,
    /// Real work, which may be slow. It is cancelled when time runs out.
    Sample,
    /// Wrong on purpose, so only the check that sent it judges what comes back.
    Rough,
}

pub struct Question<'a> {
    pub(super) session: &'a ProbeSession,
    pub frame: Value,
    raw: Option<String>,
    method: Method,
    url: Option<url::Url>,
    remote: Option<Remote>,
    headers: Vec<(HeaderName, Option<HeaderValue>)>,
    pub(super) limit: Duration,
    options: QuestionOptions,
    waits_out_limits: bool,
}

impl Answer {
    /// Whether the server pushed back for the rate of our requests, in whatever way.
    pub fn is_throttled(&self) -> bool {
        static WORDS: LazyLock<Regex> = LazyLock::new(|| {
            let words = r"(?i)rate.?limit(ed\b| (was |is |has been )?(exceeded|reached|hit))|too many (requests|calls)|\bthrottled\b|quota (exceeded|exhausted)|slow down";
            Regex::new(words).expect("a fixed pattern")
        });
        // Some tools say so in an ordinary result, but then they say little else.
        let said =
            self.result().map(crate::record::readable).filter(|said| said.len() < 200 && self.method() == "tools/call");
        let is_about_request = matches!(self.code(), Some(-32602..=-32600));
        self.status() == Some(429) || !is_about_request && WORDS.is_match(&said.unwrap_or_else(|| self.complaint()))
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let written = self.header("retry-after")?.trim();
        let date = || {
            Some(
                httpdate::parse_http_date(written)
                    .ok()?
                    .duration_since(std::time::SystemTime::now())
                    .unwrap_or_default(),
            )
        };
        written.parse().ok().map(|seconds: u32| Duration::from_secs(seconds.into())).or_else(date)
    }
}

impl<'a> Question<'a> {
    pub fn new(session: &'a ProbeSession, frame: Value) -> Self {
        Self {
            session,
            frame,
            raw: None,
            method: Method::POST,
            url: None,
            remote: session.remote().cloned(),
            headers: Vec::new(),
            limit: session.patience(),
            options: QuestionOptions::Proper,
            waits_out_limits: true,
        }
    }

    /// Another request from the same caller, with the same headers.
    pub(super) fn follow_up(&self, frame: Value) -> Self {
        let headers = self.headers.iter().filter(|(name, _)| name != "mcp-method" && name != "mcp-name");
        Self { remote: self.remote.clone(), headers: headers.cloned().collect(), ..Self::new(self.session, frame) }
    }

    pub fn rough(self) -> Self {
        Self { options: QuestionOptions::Rough, ..self }
    }

    pub fn sample(self) -> Self {
        Self { options: QuestionOptions::Sample, limit: self.session.sample_patience(), ..self }
    }

    pub fn within(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// A rate limit's refusal is the answer, and is not waited out.
    pub fn impatient(self) -> Self {
        Self { waits_out_limits: false, ..self }
    }

    pub(super) fn with_method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Sends these bytes in place of the frame, with the frame's headers.
    pub fn with_text(self, text: String) -> Self {
        Self { raw: Some(text), ..self.rough() }
    }

    pub fn edited(mut self, edit: impl FnOnce(&mut Value)) -> Self {
        edit(&mut self.frame);
        self
    }

    pub fn with_progress(self) -> Self {
        self.edited(|frame| frame["params"]["_meta"]["progressToken"] = format!("p{}", frame["id"]).into())
    }

    /// Sets a header, or with `None` leaves it out.
    pub fn header(mut self, name: &str, value: Option<&str>) -> Self {
        let value = value.and_then(|value| HeaderValue::from_str(value).ok());
        self.headers.extend(HeaderName::try_from(name).ok().map(|name| (name, value)));
        self.rough()
    }

    /// Sends it in this session, but with someone else's credentials.
    pub fn by(self, probe_identity: &ProbeIdentity) -> Self {
        let target =
            self.session.reach.server.target(&probe_identity.caller).map(|target| probe_identity.applied_to(target));
        let remote =
            if let Ok(Endpoint::Http(remote)) = target.map(|target| target.endpoint) { Some(remote) } else { None };
        Self { remote, ..self.rough() }
    }

    /// Sends it to another address, with none of our credentials or headers.
    pub fn at(self, url: url::Url) -> Self {
        let remote = Remote { url: url.clone(), headers: Default::default(), legacy_sse: false, auth: None };
        Self { url: Some(url), remote: Some(remote), ..self.rough() }
    }

    /// Sends it without waiting. `None` where there is nowhere to send it.
    pub fn post(&self) -> Option<Arc<Frame>> {
        let session = self.session;
        let body = self.raw.clone().or_else(|| (!self.frame.is_null()).then(|| self.frame.to_string()));
        if self.raw.is_some() || self.frame.is_array() {
            session.note_provocation();
        }
        if let Some(pipes) = &session.pipes {
            let line = body?;
            pipes.write(format!("{line}\n"));
            return Some(session.tape.add_sent(&line, None));
        }
        let mut remote = self.remote.clone()?;
        remote.headers.iter_mut().for_each(|(name, value)| value.set_sensitive(ProbeIdentity::hides(name, value)));
        if self.url.is_none() {
            remote.headers.extend(session.headers_for(&self.frame));
        }
        for (name, value) in &self.headers {
            remote.headers.remove(name);
            remote.headers.extend(value.clone().map(|value| (name.clone(), value)));
        }
        let url = match &self.url {
            Some(url) => url.clone(),
            None if session.transport == Transport::Sse && body.is_some() => session.endpoint.get()?.clone(),
            None => remote.url.clone(),
        };
        Some(session.start(HttpRequest { method: self.method.clone(), url, remote, body }))
    }

    pub async fn send(mut self) -> Rc<Answer> {
        let answer = self.send_alone().await;
        if self.frame["method"] == "tools/call" && self.raw.is_none() {
            return Box::pin(self.through_task(answer)).await;
        }
        answer
    }

    /// Sends this one request, and follows no task that it starts.
    pub(super) async fn send_alone(&mut self) -> Rc<Answer> {
        let budget = &self.session.quirks.throttle_budget;
        let mut pause = Duration::from_secs(1);
        loop {
            let answer = match self.post() {
                Some(request) => Box::pin(self.await_answer(request)).await,
                None => self.unsent(),
            };
            let wait = answer.retry_after().unwrap_or_default().max(pause);
            if !(self.waits_out_limits && answer.is_throttled() && wait <= budget.get()) {
                return answer;
            }
            budget.set(budget.get() - wait);
            sleep(wait).await;
            pause = (pause * 2).min(Duration::from_secs(8));
            if self.frame["id"].as_u64().is_some_and(|id| (1..1 << 32).contains(&id)) {
                self.frame["id"] = self.session.next_id();
            }
        }
    }

    /// On HTTP+SSE, the refusal to open the stream stands for every request.
    fn unsent(&self) -> Rc<Answer> {
        let stream = self.session.tape.read(|log| log.exchanges.first().cloned()).unwrap_or_default();
        let cut = match (&stream.failure, stream.endpoint()) {
            (Some(failure), _) => Some(failure.to_string()),
            _ if stream.status >= Some(300) => None,
            (_, Some(_)) => Some("its event stream names no endpoint on the same origin".to_owned()),
            _ => Some("it opens no event stream that names an endpoint".to_owned()),
        };
        let (request, cut) = (Arc::new(Frame { sent: true, ..Frame::default() }), cut.map(Cut::Unreachable));
        Rc::new(Answer {
            request,
            options: QuestionOptions::Rough,
            reply: None,
            task_request: None,
            http: Some(stream),
            cut,
            took: Duration::ZERO,
        })
    }

    /// Waits for the answer to a frame that has been sent.
    pub async fn await_answer(&self, request: Arc<Frame>) -> Rc<Answer> {
        let (session, started) = (self.session, Instant::now());
        let wants_reply = request.json.get("method").is_some() && request.id().is_some() && self.raw.is_none();
        let mut wait = Wait {
            request: &request,
            stream: request.exchange,
            next: request.place,
            stray: None,
            is_garbled: false,
            last_event: None,
            retry: SHORTEST_RETRY,
        };
        let outcome = match request.exchange {
            _ if wants_reply => self.await_reply(&mut wait, started + self.limit).await,
            Some(exchange) => self
                .await_response(exchange, started + self.limit)
                .await
                .map(|()| session.tape.read(|log| wait.look(log)).or(wait.stray.take())),
            None => Ok(None),
        };
        let (reply, cut) = match outcome {
            Ok(reply) => (reply, None),
            Err(cut) => (None, Some(self.with_cause(cut).await)),
        };
        let http = request.exchange.map(|exchange| session.tape.exchange(exchange));
        let answer = Rc::new(Answer {
            request,
            options: self.options,
            reply,
            task_request: None,
            http,
            cut,
            took: started.elapsed(),
        });
        if answer.is_silence() && self.options == QuestionOptions::Sample {
            if !(session.is_modern() && session.transport == Transport::Http) {
                session.notification("notifications/cancelled", json!({"requestId": answer.request.id()})).post();
            }
            session.hang_up(&answer.request);
        }
        session.answers.borrow_mut().push(answer.clone());
        answer
    }

    /// Waits for a whole body, or for the headers of a stream.
    async fn await_response(&self, exchange: usize, deadline: Instant) -> Result<(), Cut> {
        let is_done = |log: &Log| {
            let http = &log.exchanges[exchange];
            (http.is_over || http.is_stream()).then(|| http.failure.clone().filter(|_| http.status.is_none()))
        };
        let failure = self.session.tape.wait(deadline, is_done).await.ok_or(Cut::Silence(self.limit))?;
        failure.map_or(Ok(()), |failure| Err(failure.into()))
    }

    async fn await_reply(&self, wait: &mut Wait<'_>, mut deadline: Instant) -> Result<Option<Arc<Frame>>, Cut> {
        let session = self.session;
        let mut is_lingering = false;
        loop {
            session.serve();
            let (reply, seen) = session.tape.read(|log| (wait.look(log), log.frames.len()));
            if reply.is_some() {
                return Ok(reply);
            } else if wait.is_garbled {
                return Err(Cut::Garbled);
            }
            let http = wait.stream.map(|index| session.tape.exchange(index)).filter(|http| http.is_over);
            let ended = session.tape.read(|log| ending(log, session.transport));
            match (ended.map(Cut::Broken), &http) {
                (_, Some(http))
                    if !http.is_stream() && wait.stray.as_ref().is_some_and(|stray| stray.exchange == wait.stream) =>
                {
                    return Ok(wait.stray.take());
                }
                (_, Some(Exchange { status: Some(300..), .. })) => return Ok(None),
                (Some(cut), _) => return wait.stray.take().map(Some).ok_or(cut),
                (_, Some(http)) if wait.stray.is_none() && self.can_resume(http, wait) => {
                    if Instant::now() >= deadline {
                        return Err(Cut::Silence(self.limit));
                    }
                    self.resume(wait, deadline).await;
                    continue;
                }
                (_, Some(Exchange { failure: Some(failure), .. })) => return Err(failure.clone().into()),
                _ => {}
            }
            let is_overdue = wait.stray.is_some() || http.is_some() && session.transport == Transport::Http;
            if is_overdue && !std::mem::replace(&mut is_lingering, true) {
                deadline = deadline.min(Instant::now() + GRACE);
            }
            let changed = |log: &Log| {
                let has_ended = http.is_none() && wait.stream.is_some_and(|index| log.exchanges[index].is_over);
                (log.frames.len() > seen || has_ended || ending(log, session.transport).is_some()).then_some(())
            };
            if Instant::now() >= deadline || session.tape.wait(deadline, changed).await.is_none() {
                return if is_lingering { Ok(wait.stray.take()) } else { Err(Cut::Silence(self.limit)) };
            }
        }
    }

    /// Notes where a stream ended. The older revisions let a server close it early, as often as it likes.
    fn can_resume(&self, http: &Exchange, wait: &mut Wait<'_>) -> bool {
        if let Some(id) = http.events.iter().rev().find_map(|event| event.id.clone()) {
            wait.last_event = Some(id);
        }
        if let Some(retry) = http.events.iter().rev().find_map(|event| event.retry) {
            wait.retry = Duration::from_millis(retry).max(SHORTEST_RETRY);
        }
        let is_legacy_http = !self.session.is_modern() && self.session.transport == Transport::Http;
        is_legacy_http && http.is_stream() && wait.last_event.is_some()
    }

    async fn resume(&self, wait: &mut Wait<'_>, deadline: Instant) {
        sleep(wait.retry.min(deadline.saturating_duration_since(Instant::now()))).await;
        let again = self.session.http(Method::GET).header("last-event-id", wait.last_event.as_deref());
        let again = Question { remote: self.remote.clone(), ..again };
        wait.stream = again.post().and_then(|request| request.exchange);
    }

    /// Where the process behind an address has died, that is the cause.
    async fn with_cause(&self, cut: Cut) -> Cut {
        match &self.session.reach.process {
            Some(process)
                if !matches!(cut, Cut::Silence(_) | Cut::Garbled) && timeout(GRACE, process.exited()).await.is_ok() =>
            {
                Cut::Broken(format!("the server {}", process.exit_report().await))
            }
            _ => cut,
        }
    }
}

impl From<McpError> for Cut {
    fn from(error: McpError) -> Self {
        if let McpError::Unreachable(why) = error { Self::Unreachable(why) } else { Self::Broken(error.to_string()) }
    }
}

fn ending(log: &Log, transport: Transport) -> Option<String> {
    let stream_is_over = transport == Transport::Sse && log.exchanges.first().is_some_and(|stream| stream.is_over);
    log.ended.clone().or_else(|| stream_is_over.then(|| "the server ended its event stream".to_owned()))
}

/// The search for one request's reply.
struct Wait<'a> {
    request: &'a Frame,
    stream: Option<usize>,
    next: usize,
    /// A reply that names no request of ours. It is taken if no better one comes.
    stray: Option<Arc<Frame>>,
    is_garbled: bool,
    /// The id of the last event that had one, on any of the request's streams.
    last_event: Option<String>,
    retry: Duration,
}

impl Wait<'_> {
    fn look(&mut self, log: &Log) -> Option<Arc<Frame>> {
        let same = |a: Option<&Value>, b: Option<&Value>| {
            a.zip(b).is_some_and(|(a, b)| json::equal(a, b) || json::as_text(a) == json::as_text(b))
        };
        let new = &log.frames[std::mem::replace(&mut self.next, log.frames.len())..];
        let is_garbled_reply = |frame: &Arc<Frame>| {
            !frame.sent && frame.is_garbled() && frame.text.as_ref().is_some_and(|text| text.contains("\"result\""))
        };
        self.is_garbled |= new.iter().any(is_garbled_reply);
        for reply in new.iter().filter(|frame| frame.is_reply()) {
            if same(reply.id(), self.request.id()) {
                return Some(reply.clone());
            }
            let is_elsewhere = reply.exchange != self.stream
                && reply.exchange.is_some_and(|index| index > 0 || log.exchanges[index].method != Method::GET);
            let is_for_another = || {
                log.frames.iter().rev().any(|sent| {
                    sent.sent
                        && sent.json.get("result").or(sent.json.get("error")).is_none()
                        && same(sent.id(), reply.id())
                })
            };
            if !is_elsewhere && (reply.exchange.is_some() && reply.exchange == self.stream || !is_for_another()) {
                self.stray = Some(reply.clone());
            }
        }
        None
    }
}
