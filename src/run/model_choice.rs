//! Which model plays which role.

use std::collections::HashMap;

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
    /// The first model that is named for each role.
    pub fn first(&self) -> Roles<Option<ModelName>> {
        let mut first = Roles::default();
        first[Role::Agent] = self.agents.first().cloned();
        first[Role::User] = self.user.clone();
        first[Role::Judge] = self.judges.first().cloned();
        first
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
        let mut matrix = vec![first.clone()];
        for agent in self.agents.iter().skip(1) {
            let mut flags = Roles::default();
            flags[Role::Agent] = Some(agent.clone());
            let mut settings = first.clone();
            settings[Role::Agent] = model_settings(of_suite.clone(), &flags, None)[Role::Agent].clone();
            matrix.push(settings);
        }
        matrix
    }
}

/// The suite's settings, with each role's model chosen: by flag, by the suite, or as the agent's.
pub fn model_settings(
    mut settings: Roles<RoleSettings>,
    flags: &Roles<Option<ModelName>>,
    fallback: Option<ModelName>,
) -> Roles<RoleSettings> {
    let agent = flags[Role::Agent]
        .clone()
        .or(settings[Role::Agent].model.clone())
        .or(fallback);
    for role in Role::ALL {
        let of_suite = settings[role].model.take();
        // A price in the suite is that of the suite's model.
        if let (Some(of_flag), Some(of_suite)) = (&flags[role], &of_suite)
            && of_flag.to_string() != of_suite.to_string()
        {
            settings[role].price = None;
        }
        settings[role].model = flags[role].clone().or(of_suite).or(agent.clone());
    }
    share_prices(&mut settings);
    settings
}

/// A price that one role gives for its model holds for the other roles of that model.
fn share_prices(settings: &mut Roles<RoleSettings>) {
    let mut prices = HashMap::new();
    for role in Role::ALL {
        if let (Some(model), Some(price)) = (&settings[role].model, settings[role].price) {
            prices.entry(model.to_string()).or_insert(price);
        }
    }
    for role in Role::ALL {
        let settings = &mut settings[role];
        if let (Some(model), None) = (&settings.model, settings.price) {
            settings.price = prices.get(&model.to_string()).copied();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llm::Price;

    fn priced_agent() -> Roles<RoleSettings> {
        let mut settings = Roles::<RoleSettings>::default();
        settings[Role::Agent].model = ModelName::parse("openai/of-suite").ok();
        settings[Role::Agent].price = Price::parse("1/2").ok();
        settings
    }

    #[test]
    fn other_roles_take_the_agents_model_and_its_price() {
        let settings = model_settings(priced_agent(), &Roles::default(), None);
        assert_eq!(
            settings[Role::Judge].model.as_ref().unwrap().to_string(),
            "openai/of-suite"
        );
        assert_eq!(settings[Role::Judge].price.unwrap().output, 2.0);
    }

    #[test]
    fn a_flag_replaces_the_suites_model_and_voids_its_price() {
        let choice = ModelChoice {
            agents: vec![ModelName::parse("openai/of-flag").unwrap()],
            ..Default::default()
        };
        let settings = model_settings(priced_agent(), &choice.first(), None);
        assert_eq!(
            settings[Role::Agent].model.as_ref().unwrap().to_string(),
            "openai/of-flag"
        );
        assert!(settings[Role::Agent].price.is_none());
    }
}
