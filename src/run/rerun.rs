//! The command that runs one case, or one of its checks, as this run does.

use std::fmt::Display;
use std::path::Path;

use super::check_flags::{suite_type_of_check, suite_type_of_threshold};
use super::config::RunConfig;
use super::trial_spec::TrialSpec;
use crate::gateway::Guard;
use crate::llm::ReplayMode;
use crate::record::{Finding, Role};
use crate::servers::ServerPool;
use crate::suite::{Revisions, ScanMode, SuiteType};
use crate::util::{secrets, text};

pub(super) struct Rerun<'a> {
    pub config: &'a RunConfig,
    pub guard: &'a Guard,
    pub spec: TrialSpec<'a>,
    /// The servers of the case's suite.
    pub pool: &'a ServerPool<'a>,
}

struct CommandLine(Vec<String>);

impl CommandLine {
    fn word(&mut self, word: impl Into<String>) {
        self.0.push(word.into());
    }

    /// Writes the flag once for each value, and so not at all for `None`.
    fn flag(&mut self, name: &str, values: impl IntoIterator<Item = impl Display>) {
        for value in values {
            let value = value.to_string();
            if value.starts_with('-') {
                self.word(format!("{name}={value}"));
            } else {
                self.word(name);
                self.word(value);
            }
        }
    }
}

impl Rerun<'_> {
    /// With a finding, only its check runs.
    pub fn command(&self, finding: Option<&Finding>) -> String {
        let config = self.config;
        let kind = self.spec.plan.suite.kind;
        let mut line = self.verb_suite_and_server();
        line.flag("--case", [&self.spec.case.id]);
        line.flag("--url", &config.overrides.url);
        line.flag("--env", &config.environment);
        line.flag("--identity", &config.identity);
        if let ReplayMode::Replay(folder) = &config.replay_mode {
            line.flag("--replay", [folder.display()]);
        }
        line.flag(
            "--var",
            config.variables.iter().map(|(name, value)| format!("{name}={value}")),
        );
        line.flag("--allow-tool", self.allowed_tools());
        self.add_models(&mut line);
        let overrides = self
            .spec
            .lineup
            .overrides
            .iter()
            .filter(|file| self.spec.has_agent() && !file.wording.is_empty());
        line.flag("--overrides", overrides.map(|file| &file.written));
        line.flag("--trials", config.trials);
        line.flag("--min-pass-rate", config.min_pass_rate);
        self.add_check_flags(&mut line, finding);
        if config.read_only {
            line.word("--read-only");
        }
        if kind == SuiteType::Conversational {
            line.word("--verbose");
        }
        if !config.command.is_empty() {
            line.word("--");
            line.0.extend_from_slice(&config.command);
        }
        for word in &mut line.0 {
            secrets::redact_in_place(word);
        }
        text::shell_line(line.0.iter().map(String::as_str))
    }

    fn verb_suite_and_server(&self) -> CommandLine {
        let config = self.config;
        let mut line = CommandLine(vec!["mcp-t".to_owned()]);
        if config.flags_of_test.is_empty() {
            line.word("run");
            line.word(self.suite());
            line.0.extend(config.server.clone());
        } else {
            line.word("test");
            line.word(self.suite());
            line.0
                .extend(config.server.as_ref().map(|server| format!("--server={server}")));
            line.0.extend_from_slice(&config.flags_of_test);
        }
        line
    }

    /// The suite as it was asked for, unless that stands for others too.
    fn suite(&self) -> String {
        let suite = &self.spec.plan.suite;
        if let [asked] = &self.config.suites[..] {
            let is_file_in_folder = Path::new(asked).is_dir() && suite.path.is_file();
            if !is_file_in_folder {
                return asked.clone();
            }
        }
        if suite.path.exists() {
            suite.path.display().to_string()
        } else {
            suite.id.clone()
        }
    }

    /// Run by itself, the suite would refuse a name that is meant for another suite's server.
    fn allowed_tools(&self) -> Vec<&str> {
        let mut allowed: Vec<&str> = self.guard.allow.written().collect();
        if !self.guard.spans_servers || allowed.is_empty() {
            return allowed;
        }
        let mut listed = Vec::new();
        for server in self.pool.observed() {
            for tool in server.tool_lists.iter().flat_map(|list| list.tools.iter()) {
                listed.push(tool.name.clone());
                listed.push(format!("{}__{}", server.name, tool.name));
            }
        }
        if !listed.is_empty() {
            let listed: Vec<&str> = listed.iter().map(String::as_str).collect();
            let unmatched = self.guard.allow.unmatched(&listed);
            allowed.retain(|name| unmatched.iter().all(|other| other.written != *name));
        }
        allowed
    }

    fn add_models(&self, line: &mut CommandLine) {
        let agent = &self.spec.lineup.agent;
        if !agent.is_built_in() {
            line.flag("--agent", [agent.name()]);
        }
        if agent.external().is_some_and(|agent| agent.has_own_tools()) {
            line.word("--allow-agent-tools");
        }
        let lineup = &self.spec.lineup.models;
        let playing = lineup.names();
        let given = self.config.models.first();
        for (role, flag) in [
            (Role::Agent, "--model"),
            (Role::User, "--user-model"),
            (Role::Judge, "--judge-model"),
        ] {
            // In a matrix, the user and the judge are those of the first agent, so they have to be named.
            if lineup.is_in_matrix {
                line.flag(flag, playing.get(&role));
            } else {
                line.flag(flag, &given[role]);
            }
        }
        line.flag("--judge-model", lineup.panel());
    }

    /// Of a folder's suites only this one runs again, and it refuses flags for another type.
    fn add_check_flags(&self, line: &mut CommandLine, finding: Option<&Finding>) {
        let flags = &self.config.probing;
        let kind = self.spec.plan.suite.kind;
        let is_security = kind == SuiteType::Security;
        let thresholds = flags
            .fail_on
            .iter()
            .filter(|threshold| suite_type_of_threshold(threshold) == kind);
        line.flag("--fail-on", thresholds.map(|threshold| threshold.word()));
        if kind == SuiteType::Compliance {
            line.flag("--protocol-version", flags.protocol_version.and_then(Revisions::word));
        }
        if is_security {
            line.flag("--mode", flags.mode.map(ScanMode::word));
            line.flag("--exclude-tools", flags.excluded_tools.written());
        }
        if let Some(finding) = finding {
            line.flag("--check", [&finding.id]);
            line.flag("--tool", finding.tool.as_deref().map(globset::escape));
        } else {
            line.flag(
                "--check",
                flags.checks.iter().filter(|id| suite_type_of_check(id) == kind),
            );
            if is_security {
                line.flag("--tool", flags.tools.written());
            }
            let waivers = flags
                .waivers
                .iter()
                .filter(|waiver| suite_type_of_check(waiver.id) == kind);
            line.flag("--waive", waivers.map(|waiver| waiver.as_flag()));
        }
        if is_security && flags.acknowledges_risk {
            line.word("--acknowledge-risk");
        }
    }
}
