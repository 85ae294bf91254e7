//! One trial's use of the models. Every request passes through here, live or replayed.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use serde_json::Value;

use super::clock::Clock;
use super::error::ModelError;
use super::fallback::Fallback;
use super::message::Reply;
use super::model::{Model, RequestContext};
use super::model_name::ModelName;
use super::outgoing::OutgoingRequest;
use super::recording::{Cassette, CassetteError, Fit, ModelNames};
use super::request::Request;
use super::role_settings::RoleSettings;
use super::speech;
use super::tools::{KnownToolLists, SchemaDialect, ToolOffer, ToolSpec};
use crate::record::{ModelRequestRecord, Role, Roles, Usage};

/// The models that a session may ask.
#[derive(Default)]
pub struct Cast {
    pub settings: Roles<RoleSettings>,
    /// The judges after the first.
    pub panel: Vec<ModelName>,
    /// Empty until they are opened. Only the judge may have more than one.
    pub models: Roles<Vec<Model>>,
    /// What its agent has been offered, in any trial.
    pub tool_lists: KnownToolLists,
}

impl Cast {
    pub fn names(&self) -> ModelNames {
        let mut models = BTreeMap::new();
        for role in Role::ALL {
            if let Some(name) = &self.settings[role].model {
                models.insert(role, name.to_string());
            }
        }
        ModelNames {
            models,
            panel: self.panel.iter().map(ModelName::to_string).collect(),
        }
    }
}

pub struct ModelSession<'a> {
    cast: &'a Cast,
    cassette: RefCell<Cassette>,
    requests: RefCell<Vec<ModelRequestRecord>>,
    fallbacks: RefCell<Vec<Fallback>>,
    pub clock: Clock,
    on_notice: &'a dyn Fn(String),
}

impl<'a> ModelSession<'a> {
    pub(super) fn new(cast: &'a Cast, cassette: Cassette, on_notice: &'a dyn Fn(String)) -> Self {
        Self {
            cast,
            cassette: RefCell::new(cassette),
            requests: RefCell::default(),
            fallbacks: RefCell::default(),
            clock: Clock::default(),
            on_notice,
        }
    }

    /// The suite's own template for this role.
    pub fn system_prompt(&self, role: Role) -> Option<&str> {
        self.cast.settings[role].system_prompt.as_deref()
    }

    /// The tools in the order in which the agent first got them, so that its prompt starts the same.
    pub fn in_steady_order(&self, tools: Vec<ToolSpec>) -> Vec<ToolSpec> {
        self.cast.tool_lists.as_first_seen(tools)
    }

    /// Adapts the tools to the agent's provider.
    pub fn offer(&self, tools: Vec<ToolSpec>) -> ToolOffer {
        let dialect = self.cast.models[Role::Agent]
            .first()
            .map_or(SchemaDialect::OpenAi, Model::dialect);
        ToolOffer::new(tools, dialect)
    }

    /// Notes values that differ from trial to trial, so that a replay can tell them from a real change.
    pub fn note_values(&self, values: &BTreeMap<String, Value>) {
        match &mut *self.cassette.borrow_mut() {
            Cassette::Empty => {}
            Cassette::Recording(recorder) => recorder.note_values(values),
            Cassette::Playing(player) => player.note_values(values),
        }
    }

    pub fn is_replayed(&self) -> bool {
        matches!(*self.cassette.borrow(), Cassette::Playing(_))
    }

    /// Whether it plays a recording whose judge knew no kinds of criteria, and cannot be asked for them.
    pub fn is_recorded_before_kinds(&self) -> bool {
        matches!(&*self.cassette.borrow(), Cassette::Playing(player) if player.format_version() == 1)
    }

    /// Makes such a recording stale.
    pub fn reject_pass_before_kinds(&self) {
        if let Cassette::Playing(player) = &mut *self.cassette.borrow_mut() {
            player.reject_pass_before_kinds();
        }
    }

    /// The models whose replies this trial gets, live or recorded.
    pub fn names(&self) -> BTreeMap<Role, String> {
        self.model_names().models
    }

    /// The judges, in the order in which `ask_judge` counts them.
    pub fn judges(&self) -> Vec<String> {
        let mut names = self.model_names();
        let mut judges = Vec::from_iter(names.models.remove(&Role::Judge));
        judges.extend(names.panel);
        judges
    }

    fn model_names(&self) -> ModelNames {
        match &*self.cassette.borrow() {
            Cassette::Playing(player) => player.names.clone(),
            Cassette::Empty | Cassette::Recording(_) => self.cast.names(),
        }
    }

    pub async fn ask(&self, role: Role, request: Request<'_>) -> Result<Reply, ModelError> {
        self.ask_nth(role, 0, request).await
    }

    pub async fn ask_judge(&self, index: usize, request: Request<'_>) -> Result<Reply, ModelError> {
        self.ask_nth(Role::Judge, index, request).await
    }

    async fn ask_nth(&self, role: Role, index: usize, request: Request<'_>) -> Result<Reply, ModelError> {
        let outgoing = OutgoingRequest::new(request);
        let reply = match self.replay(role, &outgoing)? {
            Some(recorded) => recorded,
            None => self.ask_live(role, index, &outgoing).await?,
        };
        // Recorded replies are checked as live ones are.
        speech::check(&reply, request.tools)?;
        Ok(reply)
    }

    fn replay(&self, role: Role, request: &OutgoingRequest) -> Result<Option<Reply>, ModelError> {
        match &mut *self.cassette.borrow_mut() {
            Cassette::Playing(player) => Ok(Some(player.answer(role, request.as_request())?)),
            Cassette::Empty | Cassette::Recording(_) => Ok(None),
        }
    }

    async fn ask_live(&self, role: Role, index: usize, request: &OutgoingRequest) -> Result<Reply, ModelError> {
        let model = self.cast.models[role].get(index).ok_or(ModelError::NoModel(role))?;
        let meter = UsageMeter {
            role,
            model: &model.name,
            started: jiff::Timestamp::now(),
            usage: Cell::default(),
            requests: &self.requests,
        };
        let context = RequestContext {
            usage: &meter.usage,
            clock: &self.clock,
            fallbacks: &self.fallbacks,
            on_notice: self.on_notice,
        };
        let reply = model.ask(request, context).await?;
        if let Cassette::Recording(recorder) = &mut *self.cassette.borrow_mut() {
            recorder.add(role, request.as_request(), &reply, meter.usage.get().tokens());
        }
        Ok(reply)
    }

    /// Counts what an agent has asked of a model of its own.
    pub fn note_request(&self, request: ModelRequestRecord) {
        self.requests.borrow_mut().push(request);
    }

    pub fn requests(&self) -> Vec<ModelRequestRecord> {
        self.requests.borrow().clone()
    }

    pub fn usage(&self) -> BTreeMap<Role, Usage> {
        let mut totals = BTreeMap::<Role, Usage>::new();
        for request in self.requests.borrow().iter() {
            *totals.entry(request.role).or_default() += request.usage;
        }
        totals
    }

    /// The tokens that a role has used, in and out, if they are known.
    pub fn tokens(&self, role: Role) -> Option<u64> {
        match &*self.cassette.borrow() {
            Cassette::Playing(player) => player.tokens(role),
            Cassette::Empty | Cassette::Recording(_) => self.usage().get(&role)?.tokens(),
        }
    }

    /// What the models had to do without.
    pub fn warnings(&self) -> Vec<String> {
        self.fallbacks.borrow().iter().map(Fallback::to_string).collect()
    }

    /// Whether replies come from a recording that was made under other conditions, so that their words count for nothing.
    pub fn has_diverged(&self) -> bool {
        matches!(&*self.cassette.borrow(), Cassette::Playing(player) if player.has_diverged())
    }

    /// How well the recording fitted, if the trial was replayed.
    pub fn fit(&self, has_passed: bool) -> Option<Fit> {
        match &*self.cassette.borrow() {
            Cassette::Playing(player) => Some(player.fit(has_passed)),
            Cassette::Recording(_) | Cassette::Empty => None,
        }
    }

    /// Saves the recording of a trial that reached a verdict, if one is being made.
    pub fn save_recording(&self, passed: bool) -> Result<(), CassetteError> {
        match &mut *self.cassette.borrow_mut() {
            Cassette::Recording(recorder) => recorder.save(passed),
            Cassette::Playing(_) | Cassette::Empty => Ok(()),
        }
    }
}

/// Notes a request when it ends, even by being cut off, since its retries may have been paid for.
struct UsageMeter<'a> {
    role: Role,
    model: &'a ModelName,
    started: jiff::Timestamp,
    usage: Cell<Usage>,
    requests: &'a RefCell<Vec<ModelRequestRecord>>,
}

impl Drop for UsageMeter<'_> {
    fn drop(&mut self) {
        let usage = self.usage.get();
        if usage.requests > 0 {
            let model = self.model.to_string();
            let record = ModelRequestRecord {
                role: self.role,
                model,
                timestamp: self.started,
                usage,
            };
            self.requests.borrow_mut().push(record);
        }
    }
}
