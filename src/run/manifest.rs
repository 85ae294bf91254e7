//! Fills the manifest: everything that decides the verdicts of a run.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::config::RunConfig;
use super::plan::{self, Plan};
use super::trial_spec::{TrialSpec, by_suite};
use crate::expect::ToolNames;
use crate::llm::prompts::{Prompt, Prompts};
use crate::llm::{RoleModels, RoleSettings};
use crate::record::{CaseManifest, Digest, Role, RoleManifest, RunManifest, ServerManifest, SuiteManifest};
use crate::servers::ServerEntry;
use crate::suite::{Revisions, Waiver};
use crate::util::{secrets, text};

/// `trial_specs` are those of all shards. The tool catalogues are added as the servers list them.
pub(super) fn of_run(config: &RunConfig, trial_specs: &[TrialSpec]) -> RunManifest {
    RunManifest {
        suites: by_suite(trial_specs).map(of_suite).collect(),
        variables: open_variables(config),
        environment: config.environment.clone(),
        identity: config.identity.clone(),
        read_only: config.read_only,
        flags: deciding_flags(config),
        overrides: Vec::new(),
        tool_catalogues: Vec::new(),
    }
}

fn deciding_flags(config: &RunConfig) -> BTreeMap<String, String> {
    let mut flags = BTreeMap::new();
    let mut set = |flag: &str, mut values: Vec<String>| {
        values.sort();
        if !values.is_empty() {
            flags.insert(flag.to_owned(), values.join(", "));
        }
    };
    let names = |names: &ToolNames| names.written().map(str::to_owned).collect();
    let probing = &config.probing;
    set("--allow-tool", names(&config.allowed_tools));
    set("--tool", names(&probing.tools));
    set("--exclude-tools", names(&probing.excluded_tools));
    set(
        "--fail-on",
        probing.fail_on.iter().map(|level| level.word().to_owned()).collect(),
    );
    set("--waive", probing.waivers.iter().map(Waiver::as_flag).collect());
    set(
        "--mode",
        probing.mode.iter().map(|mode| mode.word().to_owned()).collect(),
    );
    set(
        "--protocol-version",
        probing
            .protocol_version
            .and_then(Revisions::word)
            .iter()
            .map(ToString::to_string)
            .collect(),
    );
    if probing.acknowledges_risk {
        set("--acknowledge-risk", vec!["set".to_owned()]);
    }
    flags
}

fn open_variables(config: &RunConfig) -> BTreeMap<String, String> {
    config
        .variables
        .iter()
        .filter(|(name, _)| !secrets::is_secret_name(name))
        .cloned()
        .collect()
}

fn of_suite(trial_specs: &[TrialSpec]) -> SuiteManifest {
    let plan = trial_specs[0].plan;
    let mut manifest = SuiteManifest {
        suite_id: plan.suite.id.clone(),
        fixtures: Digest::of_text(&plan.suite.fixtures_definition),
        settings: Digest::of_text(&plan.suite.settings_definition),
        servers: plan.server_entries.iter().map(of_server).collect(),
        ..SuiteManifest::default()
    };
    for of_case in trial_specs.chunk_by(|first, second| std::ptr::eq(first.case, second.case)) {
        let TrialSpec { case, of, .. } = of_case[0];
        manifest.cases.push(CaseManifest {
            test_id: case.id.clone(),
            definition: case.definition.clone(),
            trials: of,
            min_pass_rate: case.common.min_pass_rate,
        });
    }
    let played = || trial_specs.iter().filter(|spec| !spec.is_skipped());
    let mut agents: Vec<&str> = Vec::new();
    for spec in played().filter(|spec| spec.has_agent()) {
        let name = spec.agent_choice().name();
        if !agents.contains(&name) {
            agents.push(name);
        }
        if let Some(agent) = spec.agent_choice().external() {
            manifest.agent_programs.insert(name.to_owned(), agent.program());
        }
    }
    manifest.agent = (!agents.is_empty()).then(|| agents.join(", "));
    let lineups: Vec<&RoleModels> = plan.models.lineups.iter().map(|lineup| &lineup.models).collect();
    // Only the roles of these trials count, so that it makes no difference which flag chose them.
    for role in Role::ALL {
        if played().any(|spec| spec.roles().contains(&role)) {
            add_role(&mut manifest, role, &lineups, &plan.models.prompts);
            manifest.replayed = plan.models.first().is_replayed();
        }
    }
    manifest
}

fn of_server(entry: &ServerEntry) -> ServerManifest {
    ServerManifest::new(&entry.file.describe(), Digest::of(&entry.env))
}

/// Puts in who plays the role, with the prompts that it is given.
pub(super) fn add_role(manifest: &mut SuiteManifest, role: Role, lineups: &[&RoleModels], prompts: &Prompts) {
    let has_role = |lineup: &&&RoleModels| lineup.settings(role).model.is_some();
    let first = lineups.iter().find(has_role).unwrap_or(&lineups[0]);
    let mut models: Vec<String> = lineups
        .iter()
        .filter_map(|lineup| lineup.names().remove(&role))
        .collect();
    models.dedup();
    let role_prompts: &[Prompt] = match role {
        Role::Agent => &[Prompt::Agent],
        Role::User => &[Prompt::User, Prompt::Elicitation],
        Role::Judge => {
            models.extend(first.panel());
            &[Prompt::Judge, Prompt::Kinds]
        }
    };
    manifest.roles.insert(role, of_role(models, first.settings(role)));
    for prompt in role_prompts {
        manifest
            .prompts
            .insert(prompt.name().to_owned(), Digest::of_text(prompts.template(*prompt)));
    }
}

fn of_role(models: Vec<String>, settings: &RoleSettings) -> RoleManifest {
    RoleManifest {
        models,
        temperature: settings.temperature,
        reasoning_effort: settings.reasoning_effort.clone(),
        max_output_tokens: settings.max_output_tokens,
        system_prompt: settings.system_prompt.as_deref().map(Digest::of_text),
    }
}

/// The stored `setting`: one hash of the servers, fixtures, models and variables.
///
/// It is all that a run without a manifest can be held to, so what goes into it must not change.
pub(super) fn setting(config: &RunConfig, plans: &[Plan]) -> String {
    let of_plans: Value = plans.iter().map(setting_of_plan).collect();
    let all = json!([
        of_plans,
        open_variables(config),
        config.environment,
        config.identity,
        config.read_only
    ]);
    text::short_hash(&secrets::redacted_json(all).to_string())
}

fn setting_of_plan(plan: &Plan) -> Value {
    let mut servers = Vec::new();
    for entry in &plan.server_entries {
        let server = json!(of_server(entry));
        servers.push(json!([
            server["command"],
            server["url"],
            server["protocol_version"],
            server["tools"],
            entry.env
        ]));
    }
    let fixtures: Vec<String> = plan::fixture_steps(&plan.suite).map(|step| step.action()).collect();
    let lineups = plan.models.lineups.iter().map(|lineup| &lineup.models);
    let lineups: Value = lineups
        .map(|lineup| json!([lineup.names(), lineup.panel(), lineup.is_replayed()]))
        .collect();
    json!([plan.suite.id, servers, fixtures, lineups])
}
