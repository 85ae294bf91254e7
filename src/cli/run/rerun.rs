//! The command that runs one case, or one of its checks, as this run does.

use super::Arguments;
use crate::catalogue;
use crate::expect::ToolNames;
use crate::record::{Finding, Role};
use crate::run::TrialSpec;
use crate::suite::{FailOn, Revisions, ScanMode, SuiteType};
use crate::util::{secrets, text};

impl Arguments {
    pub(super) fn rerun(&self, trial_spec: TrialSpec, finding: Option<&Finding>) -> String {
        let (plan, case) = (trial_spec.plan, trial_spec.case.id.as_str());
        let suite = match &self.suites[..] {
            [only] if !(std::path::Path::new(only).is_dir() && plan.suite.path.is_file()) => only.clone(),
            _ if plan.suite.path.exists() => plan.suite.path.display().to_string(),
            _ => plan.suite.id.clone(),
        };
        let (verb, server) = match self.flags_of_test.is_empty() {
            true => ("run", self.server.clone()),
            false => ("test", self.server.as_ref().map(|server| format!("--server={server}"))),
        };
        let mut words: Vec<String> = ["mcp-t".to_owned(), verb.to_owned(), suite]
            .into_iter()
            .chain(server)
            .chain(self.flags_of_test.clone())
            .collect();
        let mut flag = |name: &str, value: Option<&str>| match value {
            Some(value) if value.starts_with('-') => words.push(format!("{name}={value}")),
            Some(value) => words.extend([name.to_owned(), value.to_owned()]),
            None => {}
        };
        flag("--case", Some(case));
        flag("--url", self.overrides.url.as_deref());
        flag("--env", self.env.as_deref());
        flag("--identity", self.identity.as_deref());
        flag("--replay", self.replay.as_ref().map(|folder| folder.to_string_lossy()).as_deref());
        self.variables.values.iter().for_each(|(name, value)| flag("--var", Some(&format!("{name}={value}"))));
        self.allow_tool.iter().flat_map(ToolNames::written).for_each(|tool| flag("--allow-tool", Some(tool)));
        // In a matrix, the user and the judge are those of the first agent.
        let (choice, playing) = (self.models.choice().unwrap_or_default(), trial_spec.role_models.names());
        for (role, name) in Role::ALL.into_iter().zip(["--model", "--user-model", "--judge-model"]) {
            let given = choice.first()[role].as_ref().map(ToString::to_string);
            flag(
                name,
                if trial_spec.role_models.is_in_matrix { playing.get(&role).cloned() } else { given }.as_deref(),
            );
        }
        trial_spec.role_models.panel().iter().for_each(|judge| flag("--judge-model", Some(judge)));
        flag("--trials", self.trials.map(|trials| trials.to_string()).as_deref());
        flag("--min-pass-rate", self.min_pass_rate.map(|rate| rate.to_string()).as_deref());
        // Of a folder's suites only this one runs again, and it refuses flags for another type.
        let (checks, kind) = (self.checks.parsed(), plan.suite.kind);
        let is_own = |id: &&str| catalogue::find(id).is_ok_and(|check| check.suite_type == kind.word());
        let is_for_kind = |choice: &&FailOn| {
            kind == if matches!(choice, FailOn::Level(_)) { SuiteType::Compliance } else { SuiteType::Security }
        };
        checks.fail_on.iter().filter(is_for_kind).for_each(|choice| flag("--fail-on", Some(choice.word())));
        flag(
            "--protocol-version",
            checks.protocol_version.filter(|_| kind == SuiteType::Compliance).and_then(Revisions::word),
        );
        flag("--mode", checks.mode.filter(|_| kind == SuiteType::Security).map(ScanMode::word));
        checks
            .excluded_tools
            .written()
            .filter(|_| kind == SuiteType::Security)
            .for_each(|tool| flag("--exclude-tools", Some(tool)));
        match finding {
            Some(finding) => {
                flag("--check", Some(&finding.id));
                flag("--tool", finding.tool.as_deref().map(globset::escape).as_deref());
            }
            None => {
                checks.checks.iter().copied().filter(is_own).for_each(|id| flag("--check", Some(id)));
                checks
                    .tools
                    .written()
                    .filter(|_| kind == SuiteType::Security)
                    .for_each(|tool| flag("--tool", Some(tool)));
                checks
                    .waivers
                    .iter()
                    .filter(|waiver| is_own(&waiver.id))
                    .for_each(|waiver| flag("--waive", Some(&waiver.as_flag())));
            }
        }
        let switches = [
            ("--acknowledge-risk", checks.acknowledges_risk && kind == SuiteType::Security),
            ("--read-only", self.read_only),
            ("--verbose", kind == SuiteType::Conversational),
            ("--", !self.command.is_empty()),
        ];
        words.extend(
            switches
                .into_iter()
                .filter(|(_, is_on)| *is_on)
                .map(|(name, _)| name.to_owned())
                .chain(self.command.clone()),
        );
        words.iter_mut().for_each(secrets::redact_in_place);
        text::shell_line(words.iter().map(String::as_str))
    }
}
