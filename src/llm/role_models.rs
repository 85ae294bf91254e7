//! Which model plays which role in a suite.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::model::Models;
use super::model_name::ModelName;
use super::price::Price;
use super::recording::{Cassette, CassetteError, ModelNames, ReplayMode, TrialKey};
use super::role_settings::RoleSettings;
use super::session::{Cast, ModelSession};
use super::setup_error::ModelSetupError;
use crate::record::{Role, Roles};
use crate::util::environment::Environment;
use crate::util::json::Mask;

pub struct RoleModels {
    cast: Cast,
    replay_mode: ReplayMode,
    /// Its agent is one of several that the run compares, each of which has a folder for its recordings.
    pub is_in_matrix: bool,
}

impl RoleModels {
    /// In a replay, a model that the settings name must be the recorded one.
    pub fn new(settings: Roles<RoleSettings>, replay_mode: ReplayMode) -> Self {
        Self {
            cast: Cast {
                settings,
                ..Cast::default()
            },
            replay_mode,
            is_in_matrix: false,
        }
    }

    /// Only a judge, or a panel of them.
    pub fn of_judge(judge: RoleSettings, panel: &[ModelName]) -> Self {
        let mut settings = Roles::<RoleSettings>::default();
        settings[Role::Judge] = judge;
        Self::new(settings, ReplayMode::None).with_panel(panel)
    }

    /// Adds the judges after the first, if there is a first.
    pub fn with_panel(mut self, names: &[ModelName]) -> Self {
        if self.settings(Role::Judge).model.is_some() {
            self.cast.panel = names.to_vec();
        }
        self
    }

    /// Opens a model for each role whose settings name one. A replay needs none.
    pub fn opened(mut self, models: &Rc<Models>, environment: &Environment) -> Result<Self, ModelSetupError> {
        if self.is_replayed() {
            return Ok(self);
        }
        let cast = &mut self.cast;
        for role in Role::ALL {
            let settings = &cast.settings[role];
            if let Some(name) = &settings.model {
                cast.models[role] = vec![models.open(name, settings.clone(), environment)?];
            }
        }
        for name in &cast.panel {
            // The suite's price is that of the first judge.
            let settings = RoleSettings {
                price: None,
                ..cast.settings[Role::Judge].clone()
            };
            cast.models[Role::Judge].push(models.open(name, settings, environment)?);
        }
        Ok(self)
    }

    /// The price of each model that plays the role, where it is known. Only the judge may have more than one.
    pub fn prices(&self, role: Role, models: &Models, environment: &Environment) -> Vec<Option<Price>> {
        let settings = self.settings(role);
        let first = settings.model.as_ref();
        let mut prices = vec![first.and_then(|name| models.price_of(name, settings.price, environment))];
        if role == Role::Judge {
            let panel = self.cast.panel.iter();
            prices.extend(panel.map(|name| models.price_of(name, None, environment)));
        }
        prices
    }

    pub fn settings(&self, role: Role) -> &RoleSettings {
        &self.cast.settings[role]
    }

    pub fn names(&self) -> BTreeMap<Role, String> {
        self.model_names().models
    }

    pub fn role_count(&self) -> usize {
        let has_model = |role: &Role| self.settings(*role).model.is_some();
        Role::ALL.into_iter().filter(has_model).count()
    }

    /// The judges after the first.
    pub fn panel(&self) -> Vec<String> {
        self.model_names().panel
    }

    fn model_names(&self) -> ModelNames {
        self.cast.names()
    }

    pub fn is_replayed(&self) -> bool {
        self.replay_mode.replays()
    }

    /// One trial's session. `on_notice` hears of retries and other things that the user should not wait through in
    /// silence.
    pub fn session<'a>(
        &'a self,
        trial: &TrialKey,
        masks: Vec<Mask>,
        on_notice: &'a dyn Fn(String),
    ) -> Result<ModelSession<'a>, CassetteError> {
        let cassette = Cassette::load(&self.replay_mode, trial, self.model_names(), self.is_in_matrix, masks)?;
        Ok(ModelSession::new(&self.cast, cassette, on_notice))
    }

    /// A session that is neither recorded nor replayed.
    pub fn live<'a>(&'a self, on_notice: &'a dyn Fn(String)) -> ModelSession<'a> {
        ModelSession::new(&self.cast, Cassette::Empty, on_notice)
    }

    /// A session for a trial that asks no model.
    pub fn idle(&self) -> ModelSession<'_> {
        self.live(&|_| {})
    }
}
