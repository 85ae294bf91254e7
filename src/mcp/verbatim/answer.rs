//! What came of one thing that was sent.

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use regex::Regex;
use serde_json::Value;

use super::traffic::{Frame, HttpExchange};
use crate::mcp::error::{self, McpError, Unreachable};
use crate::record::readable;
use crate::util::{json, secrets, text};

/// A tool that tells of a rate limit in an ordinary result says little else.
const LONGEST_THROTTLE_NOTICE: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum QuestionKind {
    /// Well formed and quick to answer, so a reply is owed.
    Proper,
    /// Real work, which may be slow. It is cancelled when time runs out.
    Sample,
    /// Wrong on purpose, so only the check that sent it judges what comes back.
    Rough,
}

/// Why no reply came.
#[derive(Clone)]
pub enum NoReply {
    Silence(Duration),
    /// The server died or the connection broke, after the request went out.
    Broken(McpError),
    Unreachable(McpError),
    /// A reply seems to have come, but it cannot be read.
    Garbled,
}

impl From<McpError> for NoReply {
    fn from(error: McpError) -> Self {
        match error {
            McpError::Unreachable(_) => Self::Unreachable(error),
            _ => Self::Broken(error),
        }
    }
}

/// What stood between us and the server, so that an answer says nothing about it.
#[derive(Clone, Debug)]
pub enum Obstacle {
    Unreachable(McpError),
    /// `outcome` is all that came back, as `Answer::outcome` words it.
    Status {
        status: u16,
        outcome: String,
    },
}

impl Obstacle {
    pub fn is_bad_certificate(&self) -> bool {
        matches!(
            self,
            Self::Unreachable(McpError::Unreachable(Unreachable::Connect {
                is_bad_certificate: true,
                ..
            }))
        )
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unreachable(error) => write!(f, "{error}"),
            Self::Status { status, outcome } => {
                write!(f, "the server answered {outcome}{}", error::advice_for_status(*status))
            }
        }
    }
}

pub struct Answer {
    pub request: Arc<Frame>,
    pub kind: QuestionKind,
    pub reply: Option<Arc<Frame>>,
    /// For a call that ran as a task, the later request that `reply` and `http` belong to.
    pub task_request: Option<Arc<Frame>>,
    pub http: Option<HttpExchange>,
    pub no_reply: Option<NoReply>,
    pub took: Duration,
}

/// Leaves the frames out, which may hold anyone's data.
impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}` got {}", self.method(), self.outcome())
    }
}

impl Answer {
    pub fn method(&self) -> &str {
        self.request.method().unwrap_or_default()
    }

    pub fn params(&self) -> &Value {
        &self.request.json["params"]
    }

    pub fn result(&self) -> Option<&Value> {
        if self.error().is_some() {
            return None;
        }
        self.reply.as_ref()?.json.get("result")
    }

    pub fn error(&self) -> Option<&Value> {
        self.reply.as_ref()?.json.get("error").filter(|error| !error.is_null())
    }

    pub fn code(&self) -> Option<i64> {
        self.error()?["code"].as_i64()
    }

    pub fn status(&self) -> Option<u16> {
        self.http.as_ref()?.status
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.http.as_ref()?.header(name)
    }

    /// A final result that is no tool error.
    pub fn success(&self) -> Option<&Value> {
        self.result()
            .filter(|result| result["isError"] != true && result["resultType"] != "input_required")
    }

    /// An error of any kind: JSON-RPC, tool or HTTP.
    pub fn is_refused(&self) -> bool {
        self.error().is_some()
            || self.result().is_some_and(|result| result["isError"] == true)
            || self.status() >= Some(400)
    }

    pub fn is_silence(&self) -> bool {
        matches!(self.no_reply, Some(NoReply::Silence(_)))
    }

    /// The reply's result or error as JSON, or else the body of the response.
    pub fn text(&self) -> String {
        match self.error().or(self.result()) {
            Some(content) => content.to_string(),
            None => self.http.as_ref().map(|http| http.body.clone()).unwrap_or_default(),
        }
    }

    /// What an error of any kind says.
    pub fn complaint(&self) -> String {
        match (self.error(), self.result()) {
            (Some(error), _) => json::as_text(error.get("message").unwrap_or(error)).into_owned(),
            (_, Some(result)) if result["isError"] == true => readable(result),
            (_, Some(_)) => String::new(),
            _ => self.text(),
        }
    }

    pub fn obstacle(&self) -> Option<Obstacle> {
        if let Some(NoReply::Unreachable(error)) = &self.no_reply {
            return Some(Obstacle::Unreachable(error.clone()));
        }
        let status = self.status()?;
        error::is_obstacle(status).then(|| Obstacle::Status {
            status,
            outcome: self.outcome(),
        })
    }

    /// Whether a reply came from the server itself, and not from something in its way.
    pub fn is_servers_word(&self) -> bool {
        self.reply.is_some() && self.obstacle().is_none()
    }

    /// Whether the server pushed back for the rate of our requests, in whatever way.
    pub fn is_throttled(&self) -> bool {
        static WORDS: LazyLock<Regex> = LazyLock::new(|| {
            let words = r"(?i)rate.?limit(ed\b| (was |is |has been )?(exceeded|reached|hit))|too many (requests|calls)|\bthrottled\b|quota (exceeded|exhausted)|slow down";
            Regex::new(words).expect("a fixed pattern")
        });
        if self.status() == Some(429) {
            return true;
        }
        let is_about_request = matches!(self.code(), Some(-32602..=-32600));
        if is_about_request {
            return false;
        }
        match self.result().map(readable) {
            Some(said) if self.method() == "tools/call" && said.len() < LONGEST_THROTTLE_NOTICE => {
                WORDS.is_match(&said)
            }
            _ => WORDS.is_match(&self.complaint()),
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let written = self.header("retry-after")?.trim();
        if let Ok(seconds) = written.parse::<u32>() {
            return Some(Duration::from_secs(seconds.into()));
        }
        let date = httpdate::parse_http_date(written).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    }

    /// What came back, to follow "got".
    pub fn outcome(&self) -> String {
        if let Some(reply) = self.describe_reply() {
            return match self.status() {
                Some(status @ 300..) => format!("HTTP {status} with {reply}"),
                _ => reply,
            };
        }
        match (&self.no_reply, self.status()) {
            (Some(NoReply::Silence(limit)), _) => format!("no reply within {}", text::duration(*limit)),
            (Some(NoReply::Broken(error) | NoReply::Unreachable(error)), _) => format!("no reply: {error}"),
            (Some(NoReply::Garbled), _) => "a reply that is not valid JSON".to_owned(),
            (None, Some(status)) => format!("HTTP {status}{}", self.complaint_in_brackets()),
            (None, None) => "no reply".to_owned(),
        }
    }

    fn describe_reply(&self) -> Option<String> {
        self.reply.as_ref()?;
        if let Some(error) = self.error() {
            let code = text::excerpt(&error["code"].to_string(), 20);
            return Some(format!("error {code}{}", self.complaint_in_brackets()));
        }
        Some(match self.result() {
            Some(result) if result["isError"] == true => {
                format!("a result with `isError`{}", self.complaint_in_brackets())
            }
            Some(_) => "a result".to_owned(),
            None => "a reply with neither `result` nor `error`".to_owned(),
        })
    }

    fn complaint_in_brackets(&self) -> String {
        let said = text::excerpt(&without_passwords(&self.complaint()), 100);
        if said.is_empty() { said } else { format!(" ({said})") }
    }
}

/// Errors often quote a connection string whose password we were never told.
pub(super) fn without_passwords(text: &str) -> String {
    static PASSWORD_IN_ADDRESS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(://[^\s:/@]*:)[^\s/@]+@").expect("a fixed pattern"));
    PASSWORD_IN_ADDRESS
        .replace_all(text, format!("${{1}}{}@", secrets::MARK))
        .into_owned()
}
