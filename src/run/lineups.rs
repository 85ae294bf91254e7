//! Decides which models a suite asks, or which recording stands in for them.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use super::config::RunConfig;
use super::lineup::{Lineup, model_roles};
use super::model_choice::model_settings;
use super::plan::{self, SuiteModels};
use crate::agent::AgentChoice;
use crate::llm;
use crate::llm::prompts::Prompts;
use crate::llm::{Models, ReplayMode, RoleModels, RoleSettings};
use crate::record::{Role, Roles};
use crate::suite::file::{Problem, Problems, Variables};
use crate::suite::{OverridesFile, Suite, SuiteType, demo};
use crate::util::environment::Environment;

pub(super) struct LineupPlanner<'a> {
    pub config: &'a RunConfig,
    pub environment: &'a Arc<Environment>,
    pub models: &'a Rc<Models>,
    pub overrides: &'a [Rc<OverridesFile>],
    /// False for a run that is only described.
    pub opens_models: bool,
    /// The same for each suite.
    pub chosen_agents: OnceCell<Result<Vec<AgentChoice>, Problems>>,
}

impl LineupPlanner<'_> {
    pub fn plan(&self, suite: &Suite, is_demo: bool) -> Result<SuiteModels, Problems> {
        let config = self.config;
        let agents = self.chosen_agents.get_or_init(|| self.agents()).clone()?;
        let has_roles = agents.iter().any(|agent| !needed_roles(suite, agent).is_empty());
        let asks_models = has_roles || config.explain;
        let flags = config.models.first();
        let is_agent_named = flags[Role::Agent].is_some() || suite.models[Role::Agent].model.is_some();
        let is_only_replayed = config.replay_mode.replays() && !config.record_stale;
        let needs_default = asks_models && !is_agent_named && !is_only_replayed;
        let default = if needs_default {
            llm::default_model(self.environment)?
        } else {
            None
        };

        let lacks_model = has_roles && needs_default && default.is_none();
        let names_no_model = Role::ALL.into_iter().all(|role| flags[role].is_none());
        let is_recorded = is_demo && self.overrides.is_empty();
        let replays_demo =
            lacks_model && is_recorded && names_no_model && matches!(config.replay_mode, ReplayMode::None);
        if lacks_model && !replays_demo && self.opens_models {
            return Err(missing_model(&format!("the suite `{}`", suite.id)));
        }
        let replay_mode = if replays_demo {
            ReplayMode::BuiltIn(demo::RECORDINGS)
        } else if has_roles {
            config.replay_mode.clone()
        } else {
            ReplayMode::None
        };

        let (default_model, chosen_by) = default.unzip();
        let settings = model_settings(suite.models.clone(), &flags, default_model);
        let explainer = self.explainer(&settings[Role::Judge])?;
        let prompts = if asks_models && !replays_demo {
            Prompts::load(&settings)?
        } else {
            Prompts::default()
        };
        let wordings = self.wordings(suite);
        let mut lineups = Vec::new();
        for agent in agents {
            let matrix = if agent.is_built_in() {
                config.models.matrix(&suite.models, settings.clone())
            } else {
                vec![settings.clone()]
            };
            for settings in matrix {
                for overrides in &wordings {
                    lineups.push(self.lineup(suite, &agent, settings.clone(), &replay_mode, overrides)?);
                }
            }
        }
        let is_matrix = lineups.len() > 1;
        for lineup in &mut lineups {
            lineup.models.is_in_matrix = is_matrix;
            if let Some(live) = &mut lineup.for_stale {
                live.models.is_in_matrix = is_matrix;
            }
        }
        Ok(SuiteModels {
            lineups,
            explainer,
            prompts,
            chosen_by,
            replays_demo,
        })
    }

    fn agents(&self) -> Result<Vec<AgentChoice>, Problems> {
        let names = &self.config.agents;
        if names.is_empty() {
            return Ok(vec![AgentChoice::BuiltIn]);
        }
        let variables = Variables::new(&self.config.variables, self.environment.clone());
        let mut agents: Vec<AgentChoice> = Vec::new();
        for name in names {
            let agent = AgentChoice::named(name, &variables, self.environment)?;
            if agents.iter().any(|earlier| earlier.name() == agent.name()) {
                let problem = Problem::new(format!("--agent {name} is given twice"));
                return Err(problem.help("to repeat a case, use --trials").into());
            }
            agents.push(agent);
        }
        if self.config.models.agents.len() > 1 && !agents.iter().any(AgentChoice::is_built_in) {
            let problem = Problem::new("only the built-in agent can run with each --model");
            return Err(problem.help("add --agent model, or name one model").into());
        }
        Ok(agents)
    }

    fn lineup(
        &self,
        suite: &Suite,
        agent: &AgentChoice,
        settings: Roles<RoleSettings>,
        replay_mode: &ReplayMode,
        overrides: &Option<Rc<OverridesFile>>,
    ) -> Result<Lineup, Problems> {
        let for_stale = match replay_mode {
            ReplayMode::Replay(folder) if self.config.record_stale => {
                let recording = ReplayMode::Record(folder.clone());
                Some(Box::new(self.lineup(
                    suite,
                    agent,
                    settings.clone(),
                    &recording,
                    overrides,
                )?))
            }
            _ => None,
        };
        Ok(Lineup {
            agent: agent.clone(),
            models: self.role_models(settings, &needed_roles(suite, agent), replay_mode)?,
            for_stale,
            overrides: overrides.clone(),
            is_compared: overrides.is_some() && self.overrides.len() > 1,
        })
    }

    /// Checks examine the server as it is.
    fn wordings(&self, suite: &Suite) -> Vec<Option<Rc<OverridesFile>>> {
        if self.overrides.is_empty() || suite.kind != SuiteType::Conversational {
            return vec![None];
        }
        self.overrides.iter().cloned().map(Some).collect()
    }

    fn role_models(
        &self,
        mut settings: Roles<RoleSettings>,
        needed_roles: &BTreeSet<Role>,
        replay_mode: &ReplayMode,
    ) -> Result<RoleModels, Problems> {
        let choice = &self.config.models;
        let flags = choice.first();
        for role in Role::ALL {
            // A replay takes the recording's models, unless a flag insists on one.
            let is_left_to_recording = replay_mode.replays() && flags[role].is_none();
            // Wherever there is an agent, a server may show the user a form.
            let is_needed = needed_roles.contains(&role) || role == Role::User && needed_roles.contains(&Role::Agent);
            if !is_needed || is_left_to_recording {
                settings[role].model = None;
            }
        }
        self.open(RoleModels::new(settings, replay_mode.clone()).with_panel(choice.panel()))
    }

    fn explainer(&self, judge: &RoleSettings) -> Result<Option<RoleModels>, Problems> {
        if !self.config.explain {
            return Ok(None);
        }
        if judge.model.is_none() {
            return Err(missing_model("--explain"));
        }
        self.open(RoleModels::of_judge(judge.clone(), &[])).map(Some)
    }

    fn open(&self, role_models: RoleModels) -> Result<RoleModels, Problems> {
        if self.opens_models {
            Ok(role_models.opened(self.models, self.environment)?)
        } else {
            Ok(role_models)
        }
    }
}

fn needed_roles(suite: &Suite, agent: &AgentChoice) -> BTreeSet<Role> {
    plan::cases_to_run(suite)
        .flat_map(|case| model_roles(case, agent))
        .collect()
}

fn missing_model(needed_by: &str) -> Problems {
    Problem::new(format!("{needed_by} needs a model, and none is configured"))
        .help(llm::ways_to_set_a_model())
        .into()
}
