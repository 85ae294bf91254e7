//! The start and the end of a session.

use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::answer::{Answer, NoReply};
use super::question::Question;
use super::session::{ProbeSession, ProbeSetup};
use super::traffic::TrafficLog;
use crate::mcp::discovery;
use crate::mcp::error::{self, McpError};
use crate::mcp::framing::http::BRIEFLY;
use crate::mcp::framing::{events, jsonrpc};
use crate::mcp::session::SESSION_HEADER;
use crate::record::{Revision, Transport};
use crate::util::text;

/// How long the output of a server that has exited may take to be read.
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(300);
/// How long the last response may take to close before the session is ended.
const LAST_RESPONSE_WAIT: Duration = Duration::from_millis(200);

/// Why no session came about.
#[derive(Clone, Debug)]
pub enum OpenFailure {
    /// Nothing could be started or reached.
    Down(McpError),
    /// What the opening request got.
    Answered(Rc<Answer>),
}

impl OpenFailure {
    /// The server's own word, as opposed to silence, a crash, a demand for credentials or a web page.
    pub fn reply(&self) -> Option<&Rc<Answer>> {
        match self {
            Self::Answered(answer) if answer.is_servers_word() => Some(answer),
            _ => None,
        }
    }
}

impl fmt::Display for OpenFailure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let answer = match self {
            Self::Down(error) => return write!(f, "{error}"),
            Self::Answered(answer) => answer,
        };
        if let Some(obstacle) = answer.obstacle() {
            return write!(f, "{obstacle}");
        }
        match &answer.no_reply {
            Some(NoReply::Broken(error)) => return write!(f, "{error}"),
            Some(_) => {
                return write!(
                    f,
                    "`{}` got {} (`connection_timeout`)",
                    answer.method(),
                    answer.outcome()
                );
            }
            None => {}
        }
        if let Some(offered) = answer.result().and_then(|result| result["protocolVersion"].as_str()) {
            return write!(f, "it offers {} instead", text::excerpt(offered, 40));
        }
        let advice = match answer.status() {
            Some(status) if answer.reply.is_none() => error::advice_for_status(status),
            _ => "",
        };
        write!(f, "`{}` got {}{advice}", answer.method(), answer.outcome())
    }
}

impl ProbeSession {
    /// A connection on which nothing has been said yet.
    pub async fn connect(setup: ProbeSetup) -> Result<Self, McpError> {
        let session = Self::new(setup)?;
        if session.transport == Transport::Sse
            && let Some(endpoint) = session.find_endpoint().await
        {
            let _ = session.endpoint.set(endpoint);
        }
        Ok(session)
    }

    /// Opens the event stream of HTTP+SSE, and waits for it to name where messages go.
    async fn find_endpoint(&self) -> Option<url::Url> {
        let remote = self.remote()?;
        let index = self.http(Method::GET).send().await.request.exchange?;
        let is_settled = |log: &TrafficLog| log.exchanges[index].endpoint().is_some() || log.exchanges[index].is_over;
        self.traffic
            .wait_until(Instant::now() + self.patience(), is_settled)
            .await;
        let stream = self.traffic.exchange(index);
        let named = stream.endpoint().filter(|named| !named.is_empty())?;
        events::endpoint_url(&remote.url, named)
    }

    /// The `server/discover` request. The session goes on in the modern revision.
    pub fn discovery(&self) -> Question<'_> {
        self.set_revision(Some(Revision::MODERN));
        self.question("server/discover", json!({}))
            .within(self.target.limits.connect)
    }

    /// Sends `initialize`, and goes on in whichever revision the server offers.
    pub async fn initialize(&self, version: &str) -> Rc<Answer> {
        self.set_revision(None);
        let question = self.question("initialize", self.state.initialize_params(version));
        let answer = question.within(self.target.limits.connect).send().await;
        self.adopt(&answer);
        answer
    }

    /// Goes on in the revision and the session that the answer to an `initialize` gives.
    pub(super) fn adopt(&self, answer: &Rc<Answer>) {
        let Some(result) = answer.result() else { return };
        let agreed = result["protocolVersion"]
            .as_str()
            .or(answer.params()["protocolVersion"].as_str());
        self.set_revision(agreed.and_then(discovery::legacy_revision));
        self.set_id(
            answer
                .http
                .as_ref()
                .and_then(|http| http.headers.get(SESSION_HEADER).cloned()),
        );
        let _ = self.server_info.set(answer.clone());
    }

    /// Sends `notifications/initialized`.
    pub async fn confirm(&self) -> Rc<Answer> {
        Question::new(self, jsonrpc::notification("notifications/initialized", None))
            .send()
            .await
    }

    /// Whether one `initialize` got the version that it asked for, with nothing before it but a refused discovery.
    pub fn was_opened_plainly(&self) -> bool {
        let Some(opening) = self.server_info.get() else {
            return false;
        };
        let Some(reply) = &opening.reply else { return false };
        let is_granted = opening.params()["protocolVersion"] == self.server_info()["protocolVersion"];
        let answers = self.answers.borrow();
        let answers_to = |method: &'static str| answers.iter().filter(move |answer| answer.method() == method);
        let discovery = answers_to("server/discover").next_back();
        let received = self.traffic.received_since(0);
        let earlier_messages = received
            .iter()
            .filter(|frame| frame.is_message() && frame.place < reply.place);
        is_granted
            && answers_to("initialize").count() == 1
            && discovery.is_none_or(|answer| answer.error().is_some())
            && earlier_messages.count() == usize::from(discovery.is_some())
    }

    /// Takes the answers to `server/discover` so far out of those that are judged.
    pub fn withdraw_discovery(&self) {
        self.answers
            .borrow_mut()
            .retain(|answer| answer.method() != "server/discover");
    }

    /// Closes stdin, and tells whether the process then left within `limit`.
    pub async fn exits_on_closed_input(&self, limit: Duration) -> bool {
        let Some(pipes) = &self.pipes else { return false };
        pipes.close_input();
        timeout(limit, pipes.process.watcher().exited()).await.is_ok()
    }

    /// Lets a stdio server leave by itself, so that what it has buffered for stdout is seen too.
    pub async fn drain(&self) {
        if self.exits_on_closed_input(BRIEFLY).await {
            self.traffic
                .wait_until(Instant::now() + LAST_OUTPUT_WAIT, |log| log.ended.is_some())
                .await;
        }
    }

    pub async fn close(&self) {
        if let Some(pipes) = &self.pipes {
            pipes.close_input();
            pipes.process.stop_service().await;
        } else if self.id().is_some() {
            // Some servers do not survive the end of a session whose last response they are still closing.
            let is_quiet = |log: &TrafficLog| {
                let last_post = log.exchanges.iter().rfind(|http| http.method == Method::POST);
                last_post.is_none_or(|http| http.is_over)
            };
            self.traffic
                .wait_until(Instant::now() + LAST_RESPONSE_WAIT, is_quiet)
                .await;
            self.http(Method::DELETE).within(BRIEFLY).impatient().send().await;
        }
        self.hang_up_all();
    }
}
