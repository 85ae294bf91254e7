//! What changes while a trial runs: its record, its variables, and what it is waiting for.
//!
//! It lives outside the futures that fill it, so a time-out or Ctrl-C loses nothing that has happened.

use std::cell::{RefCell, RefMut};
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use crate::llm::ModelError;
use crate::record::{Failure, Role, StepRecord, StopReason, Trial};
use crate::suite::file::{Late, Variables};

/// What is under way, for the message of a time-out.
#[derive(Clone, Default)]
pub enum Activity {
    #[default]
    StartingServices,
    Connecting,
    ListingTools,
    StartingAgent,
    WaitingForModel(Role),
    Calling(String),
    /// Holds the step's title. `TrialState::begin_step` stands for it.
    Step(String),
    RunningChecks,
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::StartingServices => f.write_str("starting its services"),
            Self::Connecting => f.write_str("connecting to the server"),
            Self::ListingTools => f.write_str("listing the server's tools"),
            Self::StartingAgent => f.write_str("starting the agent"),
            Self::WaitingForModel(Role::Judge) => f.write_str("waiting for the judge"),
            Self::WaitingForModel(role) => write!(f, "waiting for the {role}'s model"),
            Self::Calling(tool) => write!(f, "calling `{tool}`"),
            Self::Step(title) => f.write_str(title),
            Self::RunningChecks => f.write_str("running its checks"),
        }
    }
}

pub struct TrialState {
    trial: RefCell<Trial>,
    variables: RefCell<Rc<Variables>>,
    /// `None` is the latest step, whose title is made only if it is asked for.
    activity: RefCell<Option<Activity>>,
    /// A call under `never`. It fails the case even if the conversation then ends in an error.
    forbidden_call: RefCell<Option<Failure>>,
}

impl TrialState {
    pub fn new(variables: Variables) -> Self {
        Self {
            trial: RefCell::default(),
            variables: RefCell::new(Rc::new(variables)),
            activity: RefCell::new(Some(Activity::default())),
            forbidden_call: RefCell::default(),
        }
    }

    /// The record so far. It must not be held across an `await`.
    pub fn trial(&self) -> RefMut<'_, Trial> {
        self.trial.borrow_mut()
    }

    pub fn warn(&self, warning: String) {
        self.trial().warn(warning);
    }

    pub fn variables(&self) -> Rc<Variables> {
        self.variables.borrow().clone()
    }

    pub fn set_variables(&self, variables: Variables) {
        self.variables.replace(Rc::new(variables));
    }

    pub fn save(&self, name: &str, value: Value) {
        Rc::make_mut(&mut self.variables.borrow_mut()).save(name, value);
    }

    /// Fills in a part of the suite with the values that have been saved so far.
    pub fn bind<T>(&self, late: &Late<T>) -> Result<Arc<T>, Failure> {
        late.bind(&self.variables.borrow()).map_err(Failure::error)
    }

    pub fn activity(&self) -> Activity {
        let at_step = || Activity::Step(self.trial().steps.last().map(StepRecord::title).unwrap_or_default());
        self.activity.borrow().clone().unwrap_or_else(at_step)
    }

    pub fn begin(&self, activity: Activity) {
        self.activity.replace(Some(activity));
    }

    /// The step is recorded at once, so that a time-out or Ctrl-C cannot hide one that may have run.
    pub fn begin_step(&self, record: &StepRecord) {
        self.activity.replace(None);
        self.trial().steps.push(record.unfinished());
    }

    pub fn end_step(&self, record: StepRecord) {
        if let Some(unfinished) = self.trial().steps.last_mut() {
            *unfinished = record;
        }
    }

    pub fn note_forbidden_call(&self, failure: Failure) {
        self.forbidden_call.borrow_mut().get_or_insert(failure);
    }

    pub fn take_forbidden_call(&self) -> Option<Failure> {
        self.forbidden_call.take()
    }

    /// Ends the conversation because of the server.
    pub fn server_failed(&self, failure: Failure) -> Failure {
        self.trial().completion_reason = Some(StopReason::ServerError);
        failure
    }

    /// Ends the conversation because of a model, which says nothing about the server.
    pub fn model_failed(&self, role: Role, error: &ModelError) -> Failure {
        let stop_reason = match error {
            ModelError::Overflow(_) => StopReason::ContextOverflow,
            ModelError::Refused(_) => StopReason::Refusal,
            _ => StopReason::ModelError,
        };
        self.trial().completion_reason = Some(stop_reason);
        if error.stands_alone() {
            return Failure::error(error);
        }
        let advice = match error {
            ModelError::Overflow(_) => self.name_largest_result(),
            _ => None,
        };
        Failure::error(format!(
            "no reply from the {role}: {error}{}",
            advice.unwrap_or_default()
        ))
    }

    fn name_largest_result(&self) -> Option<String> {
        let trial = self.trial();
        let sizes = trial.calls().map(|call| (call.outcome().len(), &call.tool_name));
        let (size, tool) = sizes.max()?;
        Some(format!(
            "; the largest tool result is that of `{tool}`, with {size} bytes"
        ))
    }
}
