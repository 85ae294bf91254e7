//! Who plays which role in a suite, and one trial's use of them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use serde_json::Value;

use super::fallback::Fallback;
use super::model::{Asker, Model};
use super::recording::{Player, Recorder};
use super::tools::Dialect;
use super::{Clock, ModelError, ModelName, Models, Reply, Request, RoleSettings, ToolOffer, ToolSpec, speech};
use crate::record::{ModelRequestRecord, Role, Roles, Usage};
use crate::util::environment::Environment;
use crate::util::json::Mask;
use crate::util::{secrets, text};

/// Where model replies come from and go.
#[derive(Clone, Default)]
pub enum ReplayMode {
    #[default]
    None,
    Record(PathBuf),
    Replay(PathBuf),
    /// Replays from the recordings in the binary, by case.
    BuiltIn(&'static [(&'static str, &'static str)]),
}

impl ReplayMode {
    pub fn replays(&self) -> bool {
        matches!(self, Self::Replay(_) | Self::BuiltIn(_))
    }
}

pub struct RoleModels {
    models: Roles<Option<Model>>,
    settings: Roles<RoleSettings>,
    /// The judges after the first.
    panel: Vec<(ModelName, Option<Model>)>,
    tape: ReplayMode,
    /// It is one of several casts, each of which has a folder for its recordings.
    pub is_in_matrix: bool,
}

/// The trial whose recording a session makes or plays.
pub struct TrialKey<'a> {
    pub suite: &'a str,
    pub case: &'a str,
    pub trial: usize,
}

impl RoleModels {
    /// In a replay, a model that the settings name must be the recorded one.
    pub fn new(settings: Roles<RoleSettings>, tape: ReplayMode) -> Self {
        Self { models: Roles::default(), settings, panel: Vec::new(), tape, is_in_matrix: false }
    }

    /// A cast of one judge, or of a panel.
    pub fn of_judge(judge: RoleSettings, panel: &[ModelName]) -> Self {
        Self::new(Roles([RoleSettings::default(), RoleSettings::default(), judge]), ReplayMode::None).with_panel(panel)
    }

    pub fn with_panel(self, names: &[ModelName]) -> Self {
        let judges = names.iter().filter(|_| self.settings[Role::Judge].model.is_some());
        Self { panel: judges.map(|name| (name.clone(), None)).collect(), ..self }
    }

    /// The judges after the first.
    pub fn panel(&self) -> Vec<String> {
        self.panel.iter().map(|(name, _)| name.to_string()).collect()
    }

    /// Opens a model for each role whose settings name one.
    pub fn opened(mut self, run: &Rc<Models>, environment: &Environment) -> Result<Self, String> {
        for role in Role::ALL.into_iter().filter(|_| !self.tape.replays()) {
            let settings = &self.settings[role];
            self.models[role] =
                settings.model.as_ref().map(|name| run.open(name, settings.clone(), environment)).transpose()?;
        }
        for (name, model) in self.panel.iter_mut().filter(|_| !self.tape.replays()) {
            *model = Some(run.open(
                name,
                RoleSettings { price: None, ..self.settings[Role::Judge].clone() },
                environment,
            )?);
        }
        Ok(self)
    }

    pub fn names(&self) -> BTreeMap<Role, String> {
        Role::ALL.into_iter().filter_map(|role| Some((role, self.settings[role].model.as_ref()?.to_string()))).collect()
    }

    pub fn is_replayed(&self) -> bool {
        self.tape.replays()
    }

    /// `tell` hears of retries and other things that the user should not wait through in silence.
    pub fn session<'a>(
        &'a self,
        take: &TrialKey,
        masks: Vec<Mask>,
        on_notice: &'a dyn Fn(String),
    ) -> Result<ModelSession<'a>, String> {
        let file = |folder: &PathBuf| {
            let of_suite = folder.join(text::file_name(take.suite));
            let of_model = self.names().get(&Role::Agent).map(|model| of_suite.join(text::file_name(model)));
            let of_model = of_model.filter(|folder| self.is_in_matrix || folder.is_dir());
            let trial = if take.trial > 1 { format!(".trial-{}", take.trial) } else { String::new() };
            of_model.unwrap_or(of_suite).join(format!("{}{trial}.json", text::file_name(take.case)))
        };
        let deck = match &self.tape {
            ReplayMode::None => Cassette::Empty,
            ReplayMode::Record(folder) => Cassette::Recording(Recorder::new(file(folder), self.names(), self.panel())),
            ReplayMode::Replay(folder) => {
                let player = Player::open(&file(folder), masks, &self.names())?;
                if !self.panel.is_empty() && player.panel != self.panel() {
                    return Err(format!(
                        "{} was recorded with other judges; record it again with --record",
                        file(folder).display()
                    ));
                }
                Cassette::Playing(player)
            }
            ReplayMode::BuiltIn(recordings) => {
                let recording =
                    recordings.iter().find(|(id, _)| *id == take.case).map_or("", |(_, recording)| recording);
                Cassette::Playing(Player::parse(recording, "the built-in recording", masks)?)
            }
        };
        Ok(ModelSession { deck: RefCell::new(deck), ..self.live(on_notice) })
    }

    /// A session that is neither recorded nor replayed.
    pub fn live<'a>(&'a self, on_notice: &'a dyn Fn(String)) -> ModelSession<'a> {
        ModelSession {
            role_models: self,
            deck: RefCell::new(Cassette::Empty),
            asked: RefCell::default(),
            fallbacks: RefCell::default(),
            clock: Clock::default(),
            on_notice,
        }
    }

    /// A session for a trial that asks no model.
    pub fn idle(&self) -> ModelSession<'_> {
        self.live(&|_| {})
    }
}

enum Cassette {
    Empty,
    Recording(Recorder),
    Playing(Player),
}

/// Notes a request when it ends, even by being cut off, since its retries may have been paid for.
struct Meter<'a> {
    asked: ModelRequestRecord,
    used: Cell<Usage>,
    log: &'a RefCell<Vec<ModelRequestRecord>>,
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        self.log.borrow_mut().extend(
            (self.used.get().requests > 0).then(|| ModelRequestRecord { usage: self.used.get(), ..self.asked.clone() }),
        );
    }
}

pub struct ModelSession<'a> {
    role_models: &'a RoleModels,
    deck: RefCell<Cassette>,
    asked: RefCell<Vec<ModelRequestRecord>>,
    fallbacks: RefCell<Vec<Fallback>>,
    pub clock: Clock,
    on_notice: &'a dyn Fn(String),
}

impl ModelSession<'_> {
    pub fn system_prompt(&self, role: Role) -> Option<&str> {
        self.role_models.settings[role].system_prompt.as_deref()
    }

    pub fn offer(&self, tools: Vec<ToolSpec>) -> ToolOffer {
        ToolOffer::new(tools, self.role_models.models[Role::Agent].as_ref().map_or(Dialect::OpenAi, Model::dialect))
    }

    /// Notes values that differ from trial to trial, so that a replay can tell them from a real change.
    pub fn note_values(&self, values: &BTreeMap<String, Value>) {
        match &mut *self.deck.borrow_mut() {
            Cassette::Empty => {}
            Cassette::Recording(recorder) => recorder.note_values(values),
            Cassette::Playing(player) => player.note_values(values),
        }
    }

    pub fn is_replayed(&self) -> bool {
        matches!(*self.deck.borrow(), Cassette::Playing(_))
    }

    /// The judges in the order of their seats.
    pub fn judges(&self) -> Vec<String> {
        let others = if let Cassette::Playing(player) = &*self.deck.borrow() {
            player.panel.clone()
        } else {
            self.role_models.panel()
        };
        self.names().remove(&Role::Judge).into_iter().chain(others).collect()
    }

    pub async fn ask(&self, role: Role, request: Request<'_>) -> Result<Reply, ModelError> {
        self.ask_model(role, self.role_models.models[role].as_ref(), request).await
    }

    pub async fn ask_judge(&self, seat: usize, request: Request<'_>) -> Result<Reply, ModelError> {
        let seats = std::iter::once(&self.role_models.models[Role::Judge])
            .chain(self.role_models.panel.iter().map(|(_, model)| model));
        self.ask_model(Role::Judge, seats.flatten().nth(seat), request).await
    }

    /// Recorded replies are checked as live ones are.
    async fn ask_model(&self, role: Role, model: Option<&Model>, request: Request<'_>) -> Result<Reply, ModelError> {
        let reply = self.reply(role, model, request).await?;
        speech::check(&reply, request.tools)?;
        Ok(reply)
    }

    async fn reply(&self, role: Role, model: Option<&Model>, request: Request<'_>) -> Result<Reply, ModelError> {
        if let Cassette::Playing(player) = &mut *self.deck.borrow_mut() {
            return player.answer(role, request).map_err(ModelError::Mismatch);
        }
        let model = model.ok_or_else(|| ModelError::Failed(format!("no model plays the {role}")))?;
        let asked = ModelRequestRecord {
            role,
            model: model.name.to_string(),
            timestamp: jiff::Timestamp::now(),
            usage: Usage::default(),
        };
        let meter = Meter { asked, used: Cell::default(), log: &self.asked };
        let asker =
            Asker { used: &meter.used, clock: &self.clock, fallbacks: &self.fallbacks, on_notice: self.on_notice };
        let mut reply = model.ask(request, asker).await?;
        if let std::borrow::Cow::Owned(redacted) = secrets::without_credentials(&reply.text) {
            reply.real_text = Some(std::mem::replace(&mut reply.text, redacted));
        }
        if let Cassette::Recording(recorder) = &mut *self.deck.borrow_mut() {
            recorder.add(role, request, &reply);
        }
        Ok(reply)
    }

    pub fn usage(&self) -> BTreeMap<Role, Usage> {
        let mut totals = BTreeMap::<Role, Usage>::new();
        self.asked.borrow().iter().for_each(|asked| *totals.entry(asked.role).or_default() += asked.usage);
        totals
    }

    /// What the models had to do without.
    pub fn warnings(&self) -> Vec<String> {
        self.fallbacks.borrow().iter().map(Fallback::to_string).collect()
    }

    pub fn requests(&self) -> Vec<ModelRequestRecord> {
        self.asked.borrow().clone()
    }

    /// The models whose replies this trial gets, live or recorded.
    pub fn names(&self) -> BTreeMap<Role, String> {
        if let Cassette::Playing(player) = &*self.deck.borrow() {
            player.models().clone()
        } else {
            self.role_models.names()
        }
    }

    /// Ends a trial that reached a verdict: saves its recording, or checks that a pass used all of one.
    pub fn finish(&self, passed: bool) -> Result<(), String> {
        match &*self.deck.borrow() {
            Cassette::Recording(recorder) => recorder.save(),
            Cassette::Playing(player) if passed => player.check_finished(),
            _ => Ok(()),
        }
    }
}
