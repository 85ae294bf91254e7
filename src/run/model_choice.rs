//! Which model plays which role.

use crate::llm::{ModelName, RoleSettings};
use crate::record::{Role, Roles};

/// The models that flags name.
#[derive(Default)]
pub struct ModelChoice {
    pub agents: Vec<ModelName>,
    pub user: Option<ModelName>,
    pub judges: Vec<ModelName>,
}

impl ModelChoice {
    pub fn first(&self) -> Roles<Option<ModelName>> {
        Roles([self.agents.first().cloned(), self.user.clone(), self.judges.first().cloned()])
    }

    /// The judges after the first.
    pub fn panel(&self) -> &[ModelName] {
        self.judges.get(1..).unwrap_or_default()
    }

    /// The settings for each agent. The user and the judge stay those of the first, so that only the agent differs.
    pub(super) fn matrix(
        &self,
        of_suite: &Roles<RoleSettings>,
        first: Roles<RoleSettings>,
    ) -> Vec<Roles<RoleSettings>> {
        let with_agent = |agent: &ModelName| {
            let mut settings = first.clone();
            settings[Role::Agent] =
                model_settings(of_suite.clone(), &Roles([Some(agent.clone()), None, None]), None)[Role::Agent].clone();
            settings
        };
        [first.clone()].into_iter().chain(self.agents.iter().skip(1).map(with_agent)).collect()
    }
}

/// The suite's settings, with each role's model chosen: by flag, by the suite, or as the agent's.
pub fn model_settings(
    mut settings: Roles<RoleSettings>,
    flags: &Roles<Option<ModelName>>,
    fallback: Option<ModelName>,
) -> Roles<RoleSettings> {
    let agent = flags[Role::Agent].clone().or(settings[Role::Agent].model.clone()).or(fallback);
    for role in Role::ALL {
        let own = settings[role].model.take();
        // A price in the suite is that of the suite's model.
        if flags[role].is_some()
            && own.as_ref().is_some_and(|own| Some(own.to_string()) != flags[role].as_ref().map(ToString::to_string))
        {
            settings[role].price = None;
        }
        settings[role].model = flags[role].clone().or(own).or(agent.clone());
    }
    let priced: Vec<_> =
        settings.0.iter().filter_map(|role| Some((role.model.as_ref()?.to_string(), role.price?))).collect();
    for role in settings.0.iter_mut().filter(|role| role.price.is_none()) {
        role.price = priced
            .iter()
            .find(|(name, _)| Some(name) == role.model.as_ref().map(ToString::to_string).as_ref())
            .map(|(_, price)| *price);
    }
    settings
}
