//! How two manifests differ.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::contents::{RoleManifest, RunManifest, ServerManifest, SuiteManifest, ToolCatalogue};
use crate::record::{Role, redaction};

/// How many differences a message names.
const MAX_NAMED: usize = 5;

/// One thing that a manifest records.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub enum ManifestItem {
    Suite {
        name: String,
    },
    Variable {
        name: String,
    },
    Environment,
    Identity,
    ReadOnly,
    Flag {
        name: String,
    },
    /// `number` is its place among the suite's servers, from 1, since its name may hold a port or a version.
    Server {
        number: usize,
        key: ServerSetting,
    },
    Fixtures,
    SuiteSettings,
    Agent,
    AgentModel {
        name: String,
    },
    AgentVersion {
        name: String,
    },
    Replay,
    Model {
        role: Role,
    },
    ModelSetting {
        role: Role,
        key: ModelSetting,
    },
    Prompt {
        name: String,
    },
    Case {
        test_id: String,
    },
    /// Only the first case of a suite is named, since one flag changes them all.
    Trials {
        test_id: String,
    },
    /// Only the first case of a suite is named.
    MinPassRate {
        test_id: String,
    },
    Tool {
        server_name: String,
        name: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ServerSetting {
    Command,
    Url,
    ProtocolVersion,
    Tools,
    Env,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ModelSetting {
    Temperature,
    ReasoningEffort,
    MaxOutputTokens,
    SystemPrompt,
}

impl ManifestItem {
    /// Whether its value is a digest, which tells a reader nothing.
    fn is_digest(&self) -> bool {
        matches!(
            self,
            Self::Suite { .. }
                | Self::Server {
                    key: ServerSetting::Env,
                    ..
                }
                | Self::Fixtures
                | Self::SuiteSettings
                | Self::ModelSetting {
                    key: ModelSetting::SystemPrompt,
                    ..
                }
                | Self::Prompt { .. }
                | Self::Case { .. }
                | Self::Tool { .. }
        )
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManifestDifference {
    #[serde(flatten)]
    pub item: ManifestItem,
    /// The suite that the item belongs to, if the runs share several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite_id: Option<String>,
    /// `None` if the earlier run lacks the item.
    pub before: Option<String>,
    pub after: Option<String>,
}

/// Displays the first few on one line.
#[derive(Clone, Debug, Default)]
pub struct Differences(pub Vec<ManifestDifference>);

impl Differences {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds each item that has another value, or that only one side has.
    fn add(&mut self, suite_id: Option<&str>, before: &Items, after: &Items) {
        let items: BTreeSet<&ManifestItem> = before.0.keys().chain(after.0.keys()).collect();
        for item in items {
            self.add_one(
                suite_id,
                item.clone(),
                before.0.get(item).cloned(),
                after.0.get(item).cloned(),
            );
        }
    }

    fn add_one(&mut self, suite_id: Option<&str>, item: ManifestItem, before: Option<String>, after: Option<String>) {
        if before != after {
            self.0.push(ManifestDifference {
                item,
                suite_id: suite_id.map(str::to_owned),
                before,
                after,
            });
        }
    }

    fn add_trials(&mut self, suite_id: Option<&str>, before: &SuiteManifest, after: &SuiteManifest) {
        let earlier: BTreeMap<&str, _> = before.cases.iter().map(|case| (case.test_id.as_str(), case)).collect();
        let pairs = || {
            after
                .cases
                .iter()
                .filter_map(|new| Some((*earlier.get(new.test_id.as_str())?, new)))
        };
        if let Some((old, new)) = pairs().find(|(old, new)| old.trials != new.trials) {
            let item = ManifestItem::Trials {
                test_id: new.test_id.clone(),
            };
            self.add_one(
                suite_id,
                item,
                Some(old.trials.to_string()),
                Some(new.trials.to_string()),
            );
        }
        if let Some((old, new)) = pairs().find(|(old, new)| old.min_pass_rate != new.min_pass_rate) {
            let item = ManifestItem::MinPassRate {
                test_id: new.test_id.clone(),
            };
            let written = |rate: Option<f64>| rate.map(|rate| rate.to_string());
            self.add_one(suite_id, item, written(old.min_pass_rate), written(new.min_pass_rate));
        }
    }
}

impl RunManifest {
    /// What is different in `later`. Tools are compared only where both runs have listed them.
    pub fn differences(&self, later: &Self) -> Differences {
        // One side may have been stored, and so redacted.
        let before = redaction::copy(self).unwrap_or_else(|_| self.clone());
        let after = redaction::copy(later).unwrap_or_else(|_| later.clone());

        let mut found = Differences::default();
        found.add(None, &Items::of_run(&before), &Items::of_run(&after));
        let has_several_suites = before.suites.len() > 1 && after.suites.len() > 1;
        for new in &after.suites {
            if let Some(old) = before.suites.iter().find(|old| old.suite_id == new.suite_id) {
                let suite_id = has_several_suites.then_some(new.suite_id.as_str());
                found.add(suite_id, &Items::of_suite(old), &Items::of_suite(new));
                found.add_trials(suite_id, old, new);
            }
        }
        for new in &after.tool_catalogues {
            if let Some(old) = before.catalogue_like(new) {
                found.add(None, &Items::of_tools(old), &Items::of_tools(new));
            }
        }
        found
    }
}

/// A part of a manifest as a flat table, in which what is not set is absent.
#[derive(Default)]
struct Items(BTreeMap<ManifestItem, String>);

impl Items {
    fn set(&mut self, item: ManifestItem, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.0.insert(item, value.to_string());
        }
    }

    fn of_run(run: &RunManifest) -> Self {
        let mut items = Self::default();
        for suite in &run.suites {
            items.set(
                ManifestItem::Suite {
                    name: suite.suite_id.clone(),
                },
                Some(&suite.suite_id),
            );
        }
        for (name, value) in &run.variables {
            items.set(ManifestItem::Variable { name: name.clone() }, Some(value));
        }
        items.set(ManifestItem::Environment, run.environment.as_ref());
        items.set(ManifestItem::Identity, run.identity.as_ref());
        items.set(ManifestItem::ReadOnly, run.read_only.then_some("set"));
        let name = "--overrides".to_owned();
        items.set(ManifestItem::Flag { name }, run.describe_overrides());
        for (name, value) in &run.flags {
            items.set(ManifestItem::Flag { name: name.clone() }, Some(value));
        }
        items
    }

    fn of_suite(suite: &SuiteManifest) -> Self {
        let mut items = Self::default();
        for (server, number) in suite.servers.iter().zip(1..) {
            items.set_server(number, server);
        }
        items.set(ManifestItem::Fixtures, Some(suite.fixtures.as_str()));
        items.set(ManifestItem::SuiteSettings, Some(suite.settings.as_str()));
        items.set(ManifestItem::Agent, suite.agent.as_ref());
        for (name, program) in &suite.agent_programs {
            items.set(ManifestItem::AgentModel { name: name.clone() }, program.model.as_ref());
            items.set(
                ManifestItem::AgentVersion { name: name.clone() },
                program.version.as_ref(),
            );
        }
        items.set(ManifestItem::Replay, suite.replayed.then_some("set"));
        for (role, settings) in &suite.roles {
            items.set_role(*role, settings);
        }
        for (name, digest) in &suite.prompts {
            items.set(ManifestItem::Prompt { name: name.clone() }, Some(digest.as_str()));
        }
        for case in &suite.cases {
            items.set(
                ManifestItem::Case {
                    test_id: case.test_id.clone(),
                },
                Some(&case.definition),
            );
        }
        items
    }

    fn set_server(&mut self, number: usize, server: &ServerManifest) {
        let item = |key| ManifestItem::Server { number, key };
        self.set(item(ServerSetting::Command), server.command.as_ref());
        self.set(item(ServerSetting::Url), server.url.as_ref());
        self.set(item(ServerSetting::ProtocolVersion), server.protocol_version.as_ref());
        self.set(item(ServerSetting::Env), Some(server.env.as_str()));
        if !server.tools.is_empty() {
            self.set(item(ServerSetting::Tools), Some(json!(server.tools)));
        }
    }

    fn set_role(&mut self, role: Role, settings: &RoleManifest) {
        if !settings.models.is_empty() {
            self.set(ManifestItem::Model { role }, Some(settings.models.join(", ")));
        }
        let item = |key| ManifestItem::ModelSetting { role, key };
        self.set(item(ModelSetting::Temperature), settings.temperature);
        self.set(item(ModelSetting::ReasoningEffort), settings.reasoning_effort.as_ref());
        self.set(item(ModelSetting::MaxOutputTokens), settings.max_output_tokens);
        self.set(
            item(ModelSetting::SystemPrompt),
            settings.system_prompt.as_ref().map(|digest| digest.as_str()),
        );
    }

    fn of_tools(catalogue: &ToolCatalogue) -> Self {
        let mut items = Self::default();
        for (name, digest) in &catalogue.tools {
            let item = ManifestItem::Tool {
                server_name: catalogue.server_name.clone(),
                name: name.clone(),
            };
            items.set(item, Some(digest.as_str()));
        }
        items
    }
}

impl fmt::Display for ManifestItem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Suite { name } => write!(out, "the suite `{name}`"),
            Self::Variable { name } => write!(out, "the variable `{name}`"),
            Self::Environment => write!(out, "--env"),
            Self::Identity => write!(out, "--identity"),
            Self::ReadOnly => write!(out, "--read-only"),
            Self::Server { number: 1, key } => write!(out, "the server's `{key}`"),
            Self::Server { number, key } => write!(out, "the `{key}` of server {number}"),
            Self::Fixtures => write!(out, "the suite's setup, teardown or services"),
            Self::Flag { name } => write!(out, "{name}"),
            Self::SuiteSettings => write!(out, "the suite's own settings"),
            Self::Agent => write!(out, "the kind of agent"),
            Self::AgentModel { name } => write!(out, "the model of `{name}`"),
            Self::AgentVersion { name } => write!(out, "the version of `{name}`"),
            Self::Replay => write!(out, "--replay"),
            Self::Model { role } => write!(out, "the {role}'s model"),
            Self::ModelSetting { role, key } => write!(out, "the {role}'s `{key}`"),
            Self::Prompt { name } => write!(out, "the prompt `{name}`"),
            Self::Case { test_id } => write!(out, "the case `{test_id}`"),
            Self::Trials { test_id } => write!(out, "the number of trials of `{test_id}`"),
            Self::MinPassRate { test_id } => write!(out, "the `min_pass_rate` of `{test_id}`"),
            Self::Tool { server_name, name } => write!(out, "the tool `{name}` of {server_name}"),
        }
    }
}

impl fmt::Display for ManifestDifference {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if let Some(suite_id) = &self.suite_id {
            write!(out, "in `{suite_id}`, ")?;
        }
        let item = &self.item;
        if !item.is_digest() {
            let before = self.before.as_deref().unwrap_or("not set");
            let after = self.after.as_deref().unwrap_or("not set");
            return write!(out, "{item} was {before} and is {after}");
        }
        match (&self.before, &self.after) {
            (None, _) => write!(out, "{item} is new"),
            (_, None) => write!(out, "{item} is gone"),
            _ => write!(out, "{item} changed"),
        }
    }
}

impl fmt::Display for Differences {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let named: Vec<String> = self.0.iter().take(MAX_NAMED).map(ToString::to_string).collect();
        write!(out, "{}", named.join("; "))?;
        if self.0.len() > MAX_NAMED {
            write!(out, "; and {} more", self.0.len() - MAX_NAMED)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn between(before: Value, after: Value) -> String {
        let manifest = |json| serde_json::from_value::<RunManifest>(json).unwrap();
        manifest(before).differences(&manifest(after)).to_string()
    }

    #[test]
    fn a_setting_is_named_with_both_values() {
        let with = |agent| json!({"suites": [{"roles": {"agent": agent}}]});
        assert_eq!(
            between(
                with(json!({"models": ["a"]})),
                with(json!({"models": ["b"], "temperature": 0.5}))
            ),
            "the agent's model was a and is b; the agent's `temperature` was not set and is 0.5"
        );
    }

    #[test]
    fn a_change_of_every_cases_trials_is_named_once() {
        let with = |n| json!({"suites": [{"cases": [{"test_id": "a", "trials": n}, {"test_id": "b", "trials": n}]}]});
        assert_eq!(between(with(1), with(3)), "the number of trials of `a` was 1 and is 3");
    }

    #[test]
    fn tools_count_only_where_both_runs_listed_them() {
        let with = |digest| json!({"tool_catalogues": [{"server_name": "s", "tools": {"add": {"digest": digest}}}]});
        assert_eq!(between(with("1"), with("2")), "the tool `add` of s changed");
        assert_eq!(between(with("1"), json!({})), "");
    }

    #[test]
    fn a_missing_suite_is_one_difference() {
        let suite = json!({"suite_id": "a", "cases": [{"test_id": "x"}]});
        assert_eq!(between(json!({"suites": [suite]}), json!({})), "the suite `a` is gone");
    }
}
