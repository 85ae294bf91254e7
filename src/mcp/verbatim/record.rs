//! What outlasts a connection, for the checks to judge.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use reqwest::header::HeaderValue;
use serde_json::Value;

use super::answer::Answer;
use super::traffic::Traffic;
use crate::mcp::session::{self, SessionState};
use crate::mcp::task;
use crate::process::Watcher;
use crate::record::Revision;

pub struct ConnectionRecord {
    pub traffic: Traffic,
    pub(super) state: SessionState,
    /// The answer to `initialize` or `server/discover`.
    pub server_info: OnceCell<Rc<Answer>>,
    pub answers: RefCell<Vec<Rc<Answer>>>,
    /// The place of the first frame that was malformed on purpose. Replies to no request are to be expected after it.
    pub provoked_from: OnceCell<usize>,
    process: Option<Watcher>,
}

impl ConnectionRecord {
    pub(super) fn new(traffic: Traffic, state: SessionState, process: Option<Watcher>) -> Self {
        Self {
            traffic,
            state,
            server_info: OnceCell::new(),
            answers: RefCell::default(),
            provoked_from: OnceCell::new(),
            process,
        }
    }

    /// The revision that was agreed.
    pub fn revision(&self) -> Option<Revision> {
        self.state.revision()
    }

    pub fn set_revision(&self, revision: Option<Revision>) {
        self.state.set_revision(revision);
    }

    pub fn is_modern(&self) -> bool {
        self.state.is_modern()
    }

    /// The session id, on Streamable HTTP.
    pub fn id(&self) -> Option<HeaderValue> {
        self.state.id()
    }

    pub fn set_id(&self, id: Option<HeaderValue>) {
        self.state.set_id(id);
    }

    /// The capabilities that we declared.
    pub fn offered(&self) -> &Value {
        self.state.offered()
    }

    /// The result of `initialize` or `server/discover`, or null.
    pub fn server_info(&self) -> &Value {
        self.server_info
            .get()
            .and_then(|answer| answer.result())
            .unwrap_or(&Value::Null)
    }

    /// `capability` may have parts, as `resources.subscribe` does.
    pub fn declares(&self, capability: &str) -> bool {
        session::declares(&self.server_info()["capabilities"], capability)
    }

    /// Whether a tool that is listed as requiring a task can be called on this connection.
    pub fn runs_tasks(&self) -> bool {
        let capabilities = &self.server_info()["capabilities"];
        self.revision()
            .is_some_and(|revision| revision.is_modern() || task::can_be_requested(revision, capabilities))
    }

    pub fn has_exited(&self) -> bool {
        self.process.as_ref().is_some_and(Watcher::has_exited)
    }

    /// What the server's process has written beside its messages, if we started it.
    pub fn output(&self) -> Option<String> {
        self.process.as_ref().map(|process| process.log.since(0).0)
    }

    pub(super) fn note_provocation(&self) {
        self.provoked_from.get_or_init(|| self.traffic.next_place());
    }

    /// Takes an answer out of those that are judged. Its frames stay in the traffic.
    pub(super) fn withdraw(&self, answer: &Rc<Answer>) {
        self.answers
            .borrow_mut()
            .retain(|recorded| !Rc::ptr_eq(recorded, answer));
    }
}
