//! Sees a tool call that runs as a task through to its result, so that a check can judge it like any other call.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::answer::{Answer, NoReply};
use super::question::Question;
use super::traffic::Frame;
use crate::mcp::task;

impl Question<'_> {
    /// The final answer to this call, whose first answer may only be a task or the demand for one.
    pub(super) async fn through_task(&mut self, mut first: Rc<Answer>) -> Rc<Answer> {
        let session = self.session;
        if session.is_modern()
            && first
                .error()
                .is_some_and(|error| task::demands_extension(&error["data"]))
        {
            task::declare_extension(&mut self.frame["params"]);
            self.frame["id"] = session.next_id();
            first = self.send_alone().await;
        }
        let may_be_task = session.is_modern() || self.frame["params"].get("task").is_some();
        let id = match first.result().and_then(task::created_id) {
            Some(id) if may_be_task => id,
            _ => return first,
        };

        let started = Instant::now();
        let deadline = started + self.limit.saturating_sub(first.took);
        let last = if session.is_modern() {
            self.poll(id, deadline).await
        } else {
            self.ask_about(id, "tasks/result", deadline).await
        };
        // A legacy `tasks/result` gives the call's own result, and no state.
        let state = if session.is_modern() { last.result() } else { None };
        let status = state.and_then(|state| state["status"].as_str());
        let is_late = last.is_silence() || status == Some("working");
        let is_unfinished = is_late || status == Some("input_required");
        if is_unfinished && (session.is_modern() || session.declares("tasks.cancel")) {
            self.about_task(id, "tasks/cancel").post();
        }

        let whole = Rc::new(Answer {
            request: first.request.clone(),
            kind: first.kind,
            reply: if is_late {
                None
            } else {
                last.reply.as_ref().map(|reply| unwrapped(reply, state))
            },
            task_request: Some(last.request.clone()),
            http: last.http.clone(),
            no_reply: if is_late {
                Some(NoReply::Silence(self.limit))
            } else {
                last.no_reply.clone()
            },
            took: first.took + started.elapsed(),
        });
        session.withdraw(&first);
        session.answers.borrow_mut().push(whole.clone());
        whole
    }

    /// The last answer to `tasks/get`, once the task has stopped working or the time is up.
    async fn poll(&self, id: &str, deadline: Instant) -> Rc<Answer> {
        loop {
            let answer = self.ask_about(id, "tasks/get", deadline).await;
            let Some(state) = answer.result().filter(|state| state["status"] == "working") else {
                return answer;
            };
            if Instant::now() >= deadline {
                return answer;
            }
            sleep_until(deadline.min(Instant::now() + task::poll_interval(state))).await;
        }
    }

    async fn ask_about(&self, id: &str, method: &str, deadline: Instant) -> Rc<Answer> {
        /// A last look at the deadline still needs time for its reply.
        const SHORTEST_WAIT: Duration = Duration::from_millis(200);

        let limit = deadline.saturating_duration_since(Instant::now()).max(SHORTEST_WAIT);
        let answer = self.about_task(id, method).sample().within(limit).send_alone().await;
        self.session.withdraw(&answer);
        answer
    }

    fn about_task(&self, id: &str, method: &str) -> Question<'_> {
        let mut frame = self.session.frame(method, json!({"taskId": id}));
        if self.session.is_modern() {
            task::declare_extension(&mut frame["params"]);
        }
        self.follow_up(frame)
    }
}

/// The reply as a plain call would have got it. In 2026-07-28 it is wrapped in the task's `state`.
fn unwrapped(reply: &Arc<Frame>, state: Option<&Value>) -> Arc<Frame> {
    let Some(state) = state else { return reply.clone() };
    let mut json = reply.json.clone();
    match state["status"].as_str() {
        Some("completed") if state["result"].is_object() => {
            json["result"] = state["result"].clone();
            for key in ["resultType", "_meta"] {
                if json["result"].get(key).is_none() && state.get(key).is_some() {
                    json["result"][key] = state[key].clone();
                }
            }
        }
        Some("failed") => json = json!({"jsonrpc": "2.0", "id": reply.id(), "error": state["error"]}),
        Some("input_required") => json["result"]["resultType"] = "input_required".into(),
        _ => return reply.clone(),
    }
    Arc::new(Frame {
        json,
        exchange: reply.exchange,
        place: reply.place,
        ..Frame::default()
    })
}
