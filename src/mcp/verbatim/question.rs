//! One thing to send, with all the ways in which a check may bend it.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::answer::{Answer, NoReply, QuestionKind};
use super::session::{ProbeSession, Route};
use super::traffic::Frame;
use super::wait::ReplyWait;
use crate::mcp::error::Unreachable;
use crate::mcp::framing::jsonrpc;
use crate::mcp::target::Remote;
use crate::record::Transport;

const FIRST_THROTTLE_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_THROTTLE_PAUSE: Duration = Duration::from_secs(8);
/// An id outside this range was chosen by a check, for its own sake.
const ORDINARY_IDS: std::ops::Range<u64> = 1..1 << 32;

pub struct Question<'a> {
    pub(super) session: &'a ProbeSession,
    pub frame: Value,
    /// Sent in place of the frame.
    text: Option<String>,
    route: Route,
    pub(super) limit: Duration,
    kind: QuestionKind,
    waits_out_limits: bool,
}

impl ProbeSession {
    /// A call to a tool that requires a task asks for one, and its answer is the task's result.
    pub fn question(&self, method: &str, mut params: Value) -> Question<'_> {
        let requires_task = params["name"]
            .as_str()
            .is_some_and(|tool| self.quirks.task_tools.borrow().contains(tool));
        if method == "tools/call" && requires_task && !self.is_modern() && self.runs_tasks() {
            params["task"] = json!({});
        }
        Question::new(self, self.frame(method, params))
    }

    pub async fn ask(&self, method: &str, params: Value) -> Rc<Answer> {
        self.question(method, params).send().await
    }

    pub fn call(&self, tool: &str, arguments: Value) -> Question<'_> {
        self.question("tools/call", json!({"name": tool, "arguments": arguments}))
            .sample()
    }

    pub fn notification(&self, method: &str, params: Value) -> Question<'_> {
        Question::new(self, jsonrpc::notification(method, Some(params)))
    }

    /// An HTTP request without a body.
    pub fn http(&self, method: Method) -> Question<'_> {
        let mut question = Question::new(self, Value::Null).rough();
        question.route.method = method;
        question
    }

    /// A request that this server is known to answer, and that does no work.
    pub fn heartbeat(&self) -> Question<'_> {
        let method = if self.is_modern() {
            "server/discover"
        } else if self.quirks.avoids_ping.get() {
            "tools/list"
        } else {
            "ping"
        };
        self.question(method, json!({}))
    }
}

impl<'a> Question<'a> {
    pub fn new(session: &'a ProbeSession, frame: Value) -> Self {
        Self {
            session,
            frame,
            text: None,
            route: session.usual_route(),
            limit: session.patience(),
            kind: QuestionKind::Proper,
            waits_out_limits: true,
        }
    }

    /// Another request from the same caller, with the same headers.
    pub(super) fn follow_up(&self, frame: Value) -> Self {
        let mut next = Self::new(self.session, frame);
        next.route.remote = self.route.remote.clone();
        next.route.headers = self.route.headers.clone();
        next.route
            .headers
            .retain(|(name, _)| name != "mcp-method" && name != "mcp-name");
        next
    }

    pub fn rough(self) -> Self {
        Self {
            kind: QuestionKind::Rough,
            ..self
        }
    }

    pub fn sample(self) -> Self {
        Self {
            kind: QuestionKind::Sample,
            limit: self.session.sample_patience(),
            ..self
        }
    }

    pub fn within(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// A rate limit's refusal is the answer, and is not waited out.
    pub fn impatient(self) -> Self {
        Self {
            waits_out_limits: false,
            ..self
        }
    }

    /// Sends these bytes in place of the frame, with the frame's headers.
    pub fn with_text(self, text: String) -> Self {
        Self {
            text: Some(text),
            ..self.rough()
        }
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
        if let Ok(name) = HeaderName::try_from(name) {
            let value = value.and_then(|value| HeaderValue::from_str(value).ok());
            self.route.headers.push((name, value));
        }
        self.rough()
    }

    /// Sends it in this session, but with someone else's credentials. With `None` it is not sent over HTTP at all.
    pub fn by(mut self, remote: Option<Remote>) -> Self {
        self.route.remote = remote;
        self.rough()
    }

    /// Sends it to another address, with none of our credentials or headers.
    pub fn at(mut self, url: url::Url) -> Self {
        self.route.remote = Some(Remote {
            url: url.clone(),
            headers: HeaderMap::new(),
            legacy_sse: false,
            auth: None,
        });
        self.route.url = Some(url);
        self.rough()
    }

    /// Sends it without waiting. `None` where there is nowhere to send it.
    pub fn post(&self) -> Option<Arc<Frame>> {
        if self.text.is_some() || self.frame.is_array() {
            self.session.note_provocation();
        }
        let body = match &self.text {
            Some(text) => Some(text.clone()),
            None if self.frame.is_null() => None,
            None => Some(self.frame.to_string()),
        };
        self.session.transmit(&self.frame, body, &self.route)
    }

    pub async fn send(mut self) -> Rc<Answer> {
        let answer = self.send_alone().await;
        if self.frame["method"] == "tools/call" && self.text.is_none() {
            return Box::pin(self.through_task(answer)).await;
        }
        answer
    }

    /// Sends this one request, again while a rate limit refuses it, and follows no task that it starts.
    pub(super) async fn send_alone(&mut self) -> Rc<Answer> {
        let budget = &self.session.quirks.throttle_budget;
        let mut pause = FIRST_THROTTLE_PAUSE;
        loop {
            let answer = match self.post() {
                Some(request) => Box::pin(self.await_answer(request)).await,
                None => self.unsent(),
            };
            let wait = answer.retry_after().unwrap_or_default().max(pause);
            let tries_again = self.waits_out_limits && answer.is_throttled() && wait <= budget.get();
            if !tries_again {
                return answer;
            }
            budget.set(budget.get() - wait);
            sleep(wait).await;
            pause = (pause * 2).min(LONGEST_THROTTLE_PAUSE);
            if self.frame["id"].as_u64().is_some_and(|id| ORDINARY_IDS.contains(&id)) {
                self.frame["id"] = self.session.next_id();
            }
        }
    }

    /// On HTTP+SSE, the refusal to open the stream stands for every request.
    fn unsent(&self) -> Rc<Answer> {
        let stream = self
            .session
            .traffic
            .read(|log| log.exchanges.first().cloned())
            .unwrap_or_default();
        let error = match &stream.failure {
            Some(failure) => Some(failure.clone()),
            None if stream.status >= Some(300) => None,
            None if stream.endpoint().is_some() => Some(Unreachable::NoUsableEndpoint.into()),
            None => Some(Unreachable::NoEventStream.into()),
        };
        Rc::new(Answer {
            request: Arc::new(Frame {
                sent: true,
                ..Frame::default()
            }),
            kind: QuestionKind::Rough,
            reply: None,
            task_request: None,
            http: Some(stream),
            no_reply: error.map(NoReply::Unreachable),
            took: Duration::ZERO,
        })
    }

    /// Waits for the answer to a frame that has been sent.
    pub async fn await_answer(&self, request: Arc<Frame>) -> Rc<Answer> {
        let session = self.session;
        let started = Instant::now();
        let is_owed_reply = request.json.get("method").is_some() && request.id().is_some() && self.text.is_none();
        let outcome = ReplyWait::new(session, &request, &self.route, self.limit)
            .finish(is_owed_reply)
            .await;
        let answer = Rc::new(Answer {
            http: request.exchange.map(|exchange| session.traffic.exchange(exchange)),
            request,
            kind: self.kind,
            reply: outcome.clone().ok().flatten(),
            task_request: None,
            no_reply: outcome.err(),
            took: started.elapsed(),
        });
        if answer.is_silence() && self.kind == QuestionKind::Sample {
            self.cancel(&answer.request);
        }
        session.answers.borrow_mut().push(answer.clone());
        answer
    }

    fn cancel(&self, request: &Frame) {
        let session = self.session;
        // On modern HTTP, closing a request's stream is what cancels it.
        if !(session.is_modern() && session.transport == Transport::Http) {
            session
                .notification("notifications/cancelled", json!({"requestId": request.id()}))
                .post();
        }
        session.hang_up(request);
    }
}
