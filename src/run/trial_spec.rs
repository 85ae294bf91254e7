//! The trials that a plan comes to.

use super::lineup::{Lineup, agent_of, model_roles};
use super::plan::Plan;
use crate::agent::AgentChoice;
use crate::catalogue::Group;
use crate::checks::security;
use crate::record::{CaseId, CaseResult, Role, Run};
use crate::suite::{Body, Case};
use crate::util::secrets;

/// One trial of one case with one agent.
#[derive(Clone, Copy)]
pub struct TrialSpec<'a> {
    pub plan: &'a Plan,
    pub case: &'a Case,
    pub lineup: &'a Lineup,
    /// The place of its result among all of the run.
    pub position: usize,
    /// From 1.
    pub number: usize,
    /// How many trials the result has.
    pub of: usize,
}

impl TrialSpec<'_> {
    /// In the order of the results.
    pub(super) fn all(plans: &[Plan]) -> Vec<TrialSpec<'_>> {
        let mut all = Vec::new();
        let mut position = 0;
        for plan in plans {
            for case in &plan.suite.cases {
                let of = if case.common.skip.is_some() {
                    1
                } else {
                    case.common.trials
                };
                for lineup in lineups_of(plan, case) {
                    all.extend((1..=of).map(|number| TrialSpec {
                        plan,
                        case,
                        lineup,
                        position,
                        number,
                        of,
                    }));
                    position += 1;
                }
            }
        }
        all
    }

    pub fn has_agent(&self) -> bool {
        !self.case.roles().is_empty()
    }

    pub fn agent_choice(&self) -> &AgentChoice {
        agent_of(self.case, &self.lineup.agent)
    }

    /// The roles that a model plays.
    pub fn roles(&self) -> Vec<Role> {
        model_roles(self.case, &self.lineup.agent)
    }

    pub fn asks_models(&self) -> bool {
        !self.roles().is_empty()
    }

    pub fn is_replayed(&self) -> bool {
        self.asks_models() && self.lineup.models.is_replayed()
    }

    pub fn is_skipped(&self) -> bool {
        self.reason_to_skip().is_some()
    }

    pub fn reason_to_skip(&self) -> Option<&str> {
        let of_agent = match &self.case.body {
            Body::Conversational(body) => self.lineup.agent.reason_to_skip(body),
            Body::Compliance(_) | Body::Security(_) => None,
        };
        self.case.common.skip.as_deref().or(of_agent)
    }

    /// What its result calls the agent.
    pub fn agent(&self) -> Option<String> {
        if !self.has_agent() {
            None
        } else if self.agent_choice().name() == self.lineup.agent.name() {
            self.lineup.name()
        } else {
            self.lineup.models.names().remove(&Role::Agent)
        }
    }

    /// Tells it from the others in flight.
    pub fn label(&self) -> String {
        let mut label = self.case.id.clone();
        if self.plan.is_among_others {
            label = format!("{}/{label}", self.plan.suite.id);
        }
        if self.lineup.is_in_matrix()
            && let Some(model) = self.agent()
        {
            label += &format!(" with {model}");
        }
        if self.of > 1 {
            label += &format!(", trial {}", self.number);
        }
        label
    }

    /// How a stored run names its case.
    pub(super) fn case_id(&self) -> CaseId {
        CaseId {
            suite_id: secrets::redact_id(&self.plan.suite.id).into_owned(),
            test_id: secrets::redact_id(&self.case.id).into_owned(),
            model: if self.lineup.is_in_matrix() { self.agent() } else { None },
        }
    }

    /// The id that its result would have in an earlier run. See [`id_in`].
    pub(super) fn id_in(&self, run: &Run) -> CaseId {
        CaseId {
            model: if run.agents.is_empty() { None } else { self.agent() },
            ..self.case_id()
        }
    }

    /// The most model requests of one attempt, apart from retries after outages and what a server asks for.
    pub fn most_requests(&self) -> usize {
        let is_only_replayed = self.is_replayed() && self.lineup.for_stale.is_none();
        if self.is_skipped() || is_only_replayed || !self.asks_models() {
            return 0;
        }
        let roles = self.roles();
        let Body::Conversational(body) = &self.case.body else {
            return roles.len() * security::MAX_MODEL_REQUESTS;
        };
        let further_judges = if roles.contains(&Role::Judge) {
            self.lineup.models.panel().len()
        } else {
            0
        };
        body.most_requests() + body.most_requests_of_a_judge() * further_judges
    }

    /// Whether the first thing that it does is to connect to its servers, for a live conversation.
    pub(super) fn only_needs_servers_to_begin(&self) -> bool {
        let is_conversation = matches!(&self.case.body, Body::Conversational(body) if body.user_message.is_some());
        let has_fixtures = !self.case.services.is_empty() || !self.case.setup.is_empty();
        is_conversation && !has_fixtures && self.agent_choice().is_built_in() && !self.is_replayed()
    }

    /// Whether the case floods the server, which would disturb every other.
    pub fn floods_server(&self) -> bool {
        matches!(&self.case.body, Body::Security(case) if case.includes(Group::RateLimit))
    }
}

/// Those with which the case is played. One is enough where they would all do the same.
fn lineups_of<'a>(plan: &'a Plan, case: &Case) -> Vec<&'a Lineup> {
    let all = &plan.models.lineups;
    let is_own_agent = |lineup: &&Lineup| agent_of(case, &lineup.agent).name() == lineup.agent.name();
    let playing: Vec<&Lineup> = all.iter().filter(is_own_agent).collect();
    if case.roles().is_empty() || playing.is_empty() {
        vec![&all[0]]
    } else {
        playing
    }
}

/// The id of a stored result. The model counts only in a matrix, since a replayed case learns its own too late.
pub(super) fn id_in(run: &Run, result: &CaseResult) -> CaseId {
    CaseId {
        suite_id: result.suite_id.clone(),
        test_id: result.test_id.clone(),
        model: if run.agents.is_empty() {
            None
        } else {
            result.model.clone()
        },
    }
}

/// The trials of each suite. No group is empty.
pub fn by_suite<'s, 'a>(trial_specs: &'s [TrialSpec<'a>]) -> impl Iterator<Item = &'s [TrialSpec<'a>]> {
    trial_specs.chunk_by(|first, second| std::ptr::eq(first.plan, second.plan))
}

/// Keeps the wanted trials, and those before them that export values, which they may need.
pub fn keep_with_exporters(trial_specs: &mut Vec<TrialSpec>, is_wanted: impl Fn(&TrialSpec) -> bool) {
    let mut kept = Vec::new();
    for of_suite in by_suite(trial_specs) {
        let Some(last_wanted) = of_suite.iter().rfind(|spec| is_wanted(spec)) else {
            continue;
        };
        let exports_earlier = |spec: &TrialSpec| !spec.case.exports.is_empty() && spec.position < last_wanted.position;
        kept.extend(of_suite.iter().filter(|spec| is_wanted(spec) || exports_earlier(spec)));
    }
    *trial_specs = kept;
}
