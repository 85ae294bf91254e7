//! What a run does about its external agents before the first trial.

use futures_util::future::join_all;

use super::config::RunConfig;
use super::plan::Plan;
use super::trial_spec::TrialSpec;
use crate::agent::ExternalAgent;
use crate::llm::ReplayMode;
use crate::suite::file::{Problem, Problems};

/// Each external agent that has a case to play, once.
fn in_use(plans: &[Plan]) -> Vec<ExternalAgent> {
    let mut agents: Vec<ExternalAgent> = Vec::new();
    for spec in TrialSpec::all(plans) {
        if spec.has_agent()
            && !spec.is_skipped()
            && let Some(agent) = spec.agent_choice().external()
            && agents.iter().all(|known| known.name() != agent.name())
        {
            agents.push(agent.clone());
        }
    }
    agents
}

/// Finds what would keep them from running, or from running safely. It starts nothing.
pub(super) fn check(config: &RunConfig, plans: &[Plan]) -> Result<(), Problems> {
    let mut problems = Problems::default();
    for agent in in_use(plans) {
        let name = agent.name();
        problems.keep(agent.check_installed());
        if agent.has_own_tools() && !config.allows_agent_tools {
            let problem = Problem::new(format!(
                "mcp-t cannot turn off the shell, file and web tools of the agent `{name}`"
            ));
            problems.push(problem.help(
                "write a profile that turns them off, or let a model use them on this machine with --allow-agent-tools",
            ));
        }
        if !matches!(config.replay_mode, ReplayMode::None) {
            let problem = Problem::new(format!(
                "the agent `{name}` asks its model itself, so mcp-t has no recording of it"
            ));
            problems.push(problem.help("leave out --record and --replay"));
        } else if plans.iter().any(|plan| plan.models.replays_demo) {
            let problem = Problem::new(format!(
                "with the agent `{name}`, the demo needs a model as user and judge"
            ));
            problems.push(problem.help(crate::llm::ways_to_set_a_model()));
        }
    }
    problems.or(())
}

/// The manifest needs their versions and models, and a resumed run is held to it.
pub(super) async fn ask_for_versions(plans: &[Plan]) {
    join_all(in_use(plans).iter().map(ExternalAgent::ask_what_it_is)).await;
}
