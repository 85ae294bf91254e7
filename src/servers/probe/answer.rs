//! What came of one thing that was sent.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{Exchange, Frame, QuestionOptions};
use crate::mcp::McpError;
use crate::util::{json, text};

/// Why no reply came.
#[derive(Clone)]
pub enum Cut {
    Silence(Duration),
    /// The server died or the connection broke, after the request went out.
    Broken(String),
    Unreachable(String),
    /// A reply seems to have come, but it cannot be read.
    Garbled,
}

pub struct Answer {
    pub request: Arc<Frame>,
    pub options: QuestionOptions,
    pub reply: Option<Arc<Frame>>,
    /// For a call that ran as a task, the later request that `reply` and `http` belong to.
    pub task_request: Option<Arc<Frame>>,
    pub http: Option<Exchange>,
    pub cut: Option<Cut>,
    pub took: Duration,
}

impl Answer {
    pub fn method(&self) -> &str {
        self.request.method().unwrap_or_default()
    }

    pub fn params(&self) -> &Value {
        &self.request.json["params"]
    }

    pub fn result(&self) -> Option<&Value> {
        self.reply.as_ref()?.json.get("result").filter(|_| self.error().is_none())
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
        self.result().filter(|result| result["isError"] != true && result["resultType"] != "input_required")
    }

    /// An error of any kind: JSON-RPC, tool or HTTP.
    pub fn is_refused(&self) -> bool {
        self.error().is_some()
            || self.result().is_some_and(|result| result["isError"] == true)
            || self.status() >= Some(400)
    }

    pub fn is_silence(&self) -> bool {
        matches!(self.cut, Some(Cut::Silence(_)))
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
            (_, Some(result)) if result["isError"] == true => crate::record::readable(result),
            (_, Some(_)) => String::new(),
            _ => self.text(),
        }
    }

    /// What stood between us and the server, so that the answer says nothing about it.
    pub fn obstacle(&self) -> Option<String> {
        if let Some(Cut::Unreachable(why)) = &self.cut {
            return Some(why.clone());
        }
        let error = McpError::Http { status: self.status()?, detail: String::new() };
        (!error.is_servers_fault()).then(|| format!("the server answered {}{}", self.outcome(), error.advice()))
    }

    /// What came back, to follow "got".
    pub fn outcome(&self) -> String {
        let said = || match text::excerpt(&super::evidence::without_passwords(&self.complaint()), 100) {
            said if said.is_empty() => said,
            said => format!(" ({said})"),
        };
        let reply = match (self.error(), self.result()) {
            (Some(error), _) => Some(format!("error {}{}", text::excerpt(&error["code"].to_string(), 20), said())),
            (_, Some(result)) if result["isError"] == true => Some(format!("a result with `isError`{}", said())),
            (_, Some(_)) => Some("a result".to_owned()),
            _ => self.reply.as_ref().map(|_| "a reply with neither `result` nor `error`".to_owned()),
        };
        match (self.status(), reply, &self.cut) {
            (Some(status @ 300..), Some(reply), _) => format!("HTTP {status} with {reply}"),
            (_, Some(reply), _) => reply,
            (.., Some(Cut::Silence(limit))) => format!("no reply within {}", text::duration(*limit)),
            (.., Some(Cut::Broken(why) | Cut::Unreachable(why))) => format!("no reply: {why}"),
            (.., Some(Cut::Garbled)) => "a reply that is not valid JSON".to_owned(),
            (Some(status), ..) => format!("HTTP {status}{}", said()),
            _ => "no reply".to_owned(),
        }
    }
}
