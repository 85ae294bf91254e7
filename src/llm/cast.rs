//! Who plays which role in a suite, and one trial's use of them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use serde_json::Value;

use super::model::Model;
use super::recording::{Player, Recorder};
use super::tools::Dialect;
use super::{ModelError, Models, Offer, Reply, Request, Role, RoleSettings, Roles, ToolSpec, Usage};
use crate::environment::Environment;
use crate::json::Mask;
use crate::{secrets, text};

/// Where model replies come from and go.
#[derive(Clone, Default)]
pub enum Tape {
    #[default]
    None,
    Record(PathBuf),
    Replay(PathBuf),
    /// Replays from the recordings in the binary, by case.
    BuiltIn(&'static [(&'static str, &'static str)]),
}

impl Tape {
    pub fn replays(&self) -> bool {
        matches!(self, Self::Replay(_) | Self::BuiltIn(_))
    }
}

pub struct Cast {
    models: Roles<Option<Model>>,
    settings: Roles<RoleSettings>,
    tape: Tape,
}

impl Cast {
    /// In a replay, a model that the settings name must be the recorded one.
    pub fn new(settings: Roles<RoleSettings>, tape: Tape) -> Self {
        Self { models: Roles::default(), settings, tape }
    }

    /// Opens a model for each role whose settings name one.
    pub fn opened(mut self, run: &Rc<Models>, environment: &Environment) -> Result<Self, String> {
        for role in Role::ALL.into_iter().filter(|_| !self.tape.replays()) {
            let settings = &self.settings[role];
            self.models[role] =
                settings.model.as_ref().map(|name| run.open(name, settings.clone(), environment)).transpose()?;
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
        suite: &str,
        case: &str,
        masks: Vec<Mask>,
        tell: &'a dyn Fn(String),
    ) -> Result<Session<'a>, String> {
        let file =
            |folder: &PathBuf| folder.join(text::file_name(suite)).join(format!("{}.json", text::file_name(case)));
        let deck = match &self.tape {
            Tape::None => Deck::Empty,
            Tape::Record(folder) => Deck::Recording(Recorder::new(file(folder), self.names())),
            Tape::Replay(folder) => Deck::Playing(Player::open(&file(folder), masks, &self.names())?),
            Tape::BuiltIn(recordings) => {
                let recording = recordings.iter().find(|(id, _)| *id == case).map_or("", |(_, recording)| recording);
                Deck::Playing(Player::parse(recording, "the built-in recording", masks)?)
            }
        };
        Ok(Session { cast: self, deck: RefCell::new(deck), used: Roles::default(), tell })
    }

    /// A session for a trial that asks no model.
    pub fn idle(&self) -> Session<'_> {
        Session { cast: self, deck: RefCell::new(Deck::Empty), used: Roles::default(), tell: &|_| {} }
    }
}

enum Deck {
    Empty,
    Recording(Recorder),
    Playing(Player),
}

pub struct Session<'a> {
    cast: &'a Cast,
    deck: RefCell<Deck>,
    used: Roles<Cell<Usage>>,
    tell: &'a dyn Fn(String),
}

impl Session<'_> {
    pub fn system_prompt(&self, role: Role) -> Option<&str> {
        self.cast.settings[role].system_prompt.as_deref()
    }

    pub fn offer(&self, tools: Vec<ToolSpec>) -> Offer {
        Offer::new(tools, self.cast.models[Role::Agent].as_ref().map_or(Dialect::OpenAi, Model::dialect))
    }

    /// Notes values that differ from trial to trial, so that a replay can tell them from a real change.
    pub fn note_values(&self, values: &BTreeMap<String, Value>) {
        match &mut *self.deck.borrow_mut() {
            Deck::Empty => {}
            Deck::Recording(recorder) => recorder.note_values(values),
            Deck::Playing(player) => player.note_values(values),
        }
    }

    pub async fn ask(&self, role: Role, request: Request<'_>) -> Result<Reply, ModelError> {
        if let Deck::Playing(player) = &mut *self.deck.borrow_mut() {
            return player.answer(role, request).map_err(ModelError::Mismatch);
        }
        let model =
            self.cast.models[role].as_ref().ok_or_else(|| ModelError::Failed(format!("no model plays the {role}")))?;
        let mut reply = model.ask(request, &self.used[role], self.tell).await?;
        if let std::borrow::Cow::Owned(redacted) = secrets::redact(&reply.text) {
            reply.real_text = Some(std::mem::replace(&mut reply.text, redacted));
        }
        if let Deck::Recording(recorder) = &mut *self.deck.borrow_mut() {
            recorder.add(role, request, &reply);
        }
        Ok(reply)
    }

    pub fn usage(&self) -> BTreeMap<Role, Usage> {
        Role::ALL
            .into_iter()
            .map(|role| (role, self.used[role].get()))
            .filter(|(_, usage)| usage.requests > 0)
            .collect()
    }

    /// The models whose replies this trial gets, live or recorded.
    pub fn names(&self) -> BTreeMap<Role, String> {
        if let Deck::Playing(player) = &*self.deck.borrow() { player.models().clone() } else { self.cast.names() }
    }

    /// Ends a trial that reached a verdict: saves its recording, or checks that a pass used all of one.
    pub fn finish(&self, passed: bool) -> Result<(), String> {
        match &*self.deck.borrow() {
            Deck::Recording(recorder) => recorder.save(),
            Deck::Playing(player) if passed => player.check_finished(),
            _ => Ok(()),
        }
    }
}
