//! What a run would do. Servers are asked for their lists, and no tool or model is called.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::{Serialize, Serializer};

use super::config::RunConfig;
use super::error::RunError;
use super::forecast::{Basis, Forecaster, Likely, Opening, tokens_of_tool};
use super::observer::Observer;
use super::plan::{self, Plan};
use super::planner::{PlannedRun, Purpose};
use super::trial_spec::{TrialSpec, by_suite};
use super::{probing, selection, wordings};
use crate::checks::{PlanError, Planned, compliance, security};
use crate::gateway::Guard;
use crate::mcp::McpError;
use crate::record::{Role, ToolCall, estimated_tokens};
use crate::servers::{ConnectOptions, Connection, ProbeTarget, ServerPool};
use crate::suite::file::Problems;
use crate::suite::{Action, Body, Caller, Case, Conversational, Step};
use crate::util::environment::Environment;

#[derive(Serialize)]
pub struct DryRun {
    /// Always true: it tells this document from that of a real run.
    dry_run: bool,
    pub likely: Likely,
    pub max_model_calls: usize,
    /// From `--max-tokens` and `--max-cost`. Nothing else bounds them, since a tool's result may have any size.
    pub max_tokens: Option<u64>,
    pub max_cost_usd: Option<f64>,
    pub suites: Vec<DrySuite>,
}

#[derive(Serialize)]
pub struct DrySuite {
    pub suite_id: String,
    pub models: BTreeMap<Role, String>,
    pub replayed: bool,
    pub cases: Vec<DryCase>,
}

#[derive(Serialize)]
pub struct DryCase {
    pub test_id: String,
    pub skip: Option<String>,
    pub roles: Vec<Role>,
    pub likely: Likely,
    /// Absent if the case asks no live model.
    pub basis: Option<Basis>,
    pub max_model_calls: usize,
    /// The tools that may write and that the case could reach, unless there is an `error`.
    pub writing_tools: Option<Vec<String>>,
    pub error: Option<InspectionError>,
    /// What a compliance or security case would send.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probes: Option<Vec<Planned>>,
}

/// Why it is unknown what a case could reach.
#[derive(Debug, thiserror::Error)]
pub enum InspectionError {
    #[error(transparent)]
    Server(#[from] McpError),
    #[error(transparent)]
    Checks(#[from] PlanError),
}

impl Serialize for InspectionError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl DryRun {
    pub fn cases(&self) -> impl Iterator<Item = &DryCase> {
        self.suites.iter().flat_map(|suite| &suite.cases)
    }

    pub fn has_errors(&self) -> bool {
        self.cases().any(|case| case.error.is_some())
    }
}

pub async fn dry_run(config: &RunConfig, observer: &dyn Observer) -> Result<DryRun, RunError> {
    let store = config.store()?;
    let planned = PlannedRun::new(config, Purpose::Describe)?;
    if let Some(name) = &config.baseline {
        store.baseline(name)?;
    }
    let selected = selection::select(config, &planned, &store, observer)?;
    wordings::check_tools(&planned.wordings, &planned.plans).await?;
    let manifest = planned.manifest(config);
    let environment = Environment::load().map_err(Problems::from)?;
    let forecaster = Forecaster::new(config, &store, &selected.trial_specs, &manifest, environment);
    let connect_options = ConnectOptions::default();
    let mut suites = Vec::new();
    for of_suite in by_suite(&selected.trial_specs) {
        let plan = of_suite[0].plan;
        let pool = ServerPool::new(&plan.server_entries, &connect_options, &plan.suite.id);
        let inspector = Inspector {
            config,
            guard: &planned.guard,
            plan,
            pool: &pool,
            forecaster: &forecaster,
        };
        let mut cases = Vec::new();
        let mut earlier_trials = 0;
        for of_case in of_suite.chunk_by(|first, second| std::ptr::eq(first.case, second.case)) {
            cases.push(inspector.describe(of_case, earlier_trials).await);
            earlier_trials += of_case.iter().filter(|spec| spec.most_requests() > 0).count();
        }
        pool.close().await;
        let lineup = plan.models.first();
        let suite_id = plan.suite.id.clone();
        suites.push(DrySuite {
            suite_id,
            models: lineup.names(),
            replayed: lineup.is_replayed(),
            cases,
        });
    }
    let cases = || suites.iter().flat_map(|suite| &suite.cases);
    Ok(DryRun {
        dry_run: true,
        likely: cases().map(|case| case.likely).sum(),
        max_model_calls: cases().map(|case| case.max_model_calls).sum(),
        max_tokens: config.model_limits.max_tokens,
        max_cost_usd: config.model_limits.max_cost,
        suites,
    })
}

struct Inspector<'a> {
    config: &'a RunConfig,
    guard: &'a Guard,
    plan: &'a Plan,
    pool: &'a ServerPool<'a>,
    forecaster: &'a Forecaster<'a>,
}

impl Inspector<'_> {
    /// `trial_specs` are those of one case. `earlier_trials` is how many of its suite ask models before it.
    async fn describe(&self, trial_specs: &[TrialSpec<'_>], earlier_trials: usize) -> DryCase {
        let case = trial_specs[0].case;
        let roles: BTreeSet<Role> = trial_specs.iter().flat_map(TrialSpec::roles).collect();
        let mut described = DryCase {
            test_id: case.id.clone(),
            skip: case.common.skip.clone(),
            roles: Vec::from_iter(roles),
            likely: Likely::NOTHING,
            basis: None,
            max_model_calls: 0,
            writing_tools: Some(Vec::new()),
            error: None,
            probes: None,
        };
        if described.skip.is_some() {
            return described;
        }
        described.max_model_calls = self.max_model_calls(case, trial_specs);
        let writing_tools = match &case.body {
            Body::Conversational(body) => self.writing_tools(case, body).await,
            _ => Box::pin(self.probes(case))
                .await
                .map(|probes| tools_written_by(described.probes.insert(probes))),
        };
        match writing_tools {
            Ok(tools) => described.writing_tools = Some(tools),
            Err(error) => {
                described.writing_tools = None;
                described.error = Some(error);
            }
        }
        let mut opening = None;
        if described.error.is_none() && matches!(&case.body, Body::Conversational(body) if body.expectations.is_some())
        {
            // Trials that start together find nothing in the provider's cache.
            let was_sent = earlier_trials >= self.config.jobs.unwrap_or(self.plan.suite.parallelism);
            let tokens = self.offered_tokens(case).await.ok();
            opening = tokens.map(|tokens| Opening { tokens, was_sent });
        }
        (described.likely, described.basis) = self.forecaster.of_case(trial_specs, opening);
        described
    }

    /// The size of the instructions and tools that the case's agent would get.
    async fn offered_tokens(&self, case: &Case) -> Result<usize, McpError> {
        let mut tokens = 0;
        for connection in self.connections(case).await? {
            let instructions = connection.client.server_info.instructions.as_deref();
            tokens += estimated_tokens(instructions.unwrap_or_default());
            let tools = connection.tools().await?;
            let shown = tools.iter().filter(|tool| connection.server.policy.shows(tool));
            tokens += shown.map(tokens_of_tool).sum::<usize>();
        }
        Ok(tokens)
    }

    /// To each of the suite's servers, as the case's identity where the server has it.
    async fn connections(&self, case: &Case) -> Result<Vec<Rc<Connection>>, McpError> {
        let plan = self.plan;
        let variables = plan.suite.variables.for_new_trial();
        let mut connections = Vec::new();
        for (index, entry) in plan.server_entries.iter().enumerate() {
            let caller = match case.caller.as_deref() {
                Some(caller) if !caller.is_anonymous() && entry.file.server.target(caller).is_ok() => caller.clone(),
                _ => Caller::default(),
            };
            let connecting = self
                .pool
                .connection(index, &caller, plan.client_capabilities, &variables);
            connections.push(connecting.await?);
        }
        Ok(connections)
    }

    fn max_model_calls(&self, case: &Case, trial_specs: &[TrialSpec]) -> usize {
        let attempts = 1 + self.config.retries.unwrap_or(case.common.retries);
        let requests: usize = trial_specs.iter().map(TrialSpec::most_requests).sum();
        let results = trial_specs.iter().filter(|spec| spec.number == 1).count();
        let opinions = if self.plan.models.explainer.is_some() {
            results
        } else {
            0
        };
        requests * attempts + opinions
    }

    async fn probes(&self, case: &Case) -> Result<Vec<Planned>, InspectionError> {
        let server = &self.plan.server_entries[0].file.server;
        let caller = probing::caller_for(case, server, case.caller.as_deref().cloned().unwrap_or_default());
        let target = ProbeTarget::new(self.pool, caller, self.plan.suite.variables.for_new_trial()).await?;
        let flags = &self.config.probing;
        let guard = self.guard;
        match &case.body {
            Body::Compliance(case) => {
                let options = compliance::ComplianceOptions {
                    case,
                    flags,
                    guard,
                    auth_required: false,
                };
                Ok(compliance::plan(&target, &options).await?)
            }
            Body::Security(case) => {
                let options = security::SecurityOptions {
                    case,
                    flags,
                    guard,
                    updates_fingerprint: false,
                    results: "".as_ref(),
                };
                Ok(security::plan(&target, &options).await?)
            }
            Body::Conversational(_) => Ok(Vec::new()),
        }
    }

    /// The tools that may write and that the case's steps or its agent could reach.
    async fn writing_tools(&self, case: &Case, body: &Conversational) -> Result<Vec<String>, InspectionError> {
        let plan = self.plan;
        let steps: Vec<&Step> = case.all_steps().chain(plan::fixture_steps(&plan.suite)).collect();
        let mut expected = Vec::new();
        if let Some(expectations) = &body.expectations {
            expected.extend([&*expectations.tools, &*body.dialogue.of_suite]);
        }
        expected.extend(steps.iter().filter_map(|step| step.expect_tools.as_deref()));

        let mut names = Vec::new();
        for connection in self.connections(case).await? {
            let policy = &connection.server.policy;
            for tool in connection.tools().await?.iter() {
                if policy.only_reads(tool) || policy.deny.includes(&tool.name) {
                    continue;
                }
                let server_name = Some(connection.name.clone());
                let call = ToolCall {
                    tool_name: tool.name.clone(),
                    server_name,
                    ..ToolCall::default()
                };
                let has_calling_agent = body.expectations.is_some() && body.first_call.is_none();
                let is_shown_to_agent = has_calling_agent && policy.shows(tool);
                let agent_may_call = is_shown_to_agent && self.guard.may_send(tool, &call, policy, &expected);
                if agent_may_call || steps.iter().any(|step| calls(step, &tool.name)) {
                    names.push(if plan.server_entries.len() > 1 {
                        call.qualified_name()
                    } else {
                        call.tool_name
                    });
                }
            }
        }
        Ok(names)
    }
}

fn calls(step: &Step, name: &str) -> bool {
    matches!(&step.action, Action::Call { tool, .. } if tool == name)
}

fn tools_written_by(probes: &[Planned]) -> Vec<String> {
    let tools: BTreeSet<&String> = probes
        .iter()
        .filter(|probe| probe.writes)
        .flat_map(|probe| &probe.tool)
        .collect();
    tools.into_iter().cloned().collect()
}
