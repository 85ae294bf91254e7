//! A run as SARIF 2.1.0, for code scanning: findings, broken checks, and other cases that failed.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::reporter::Reporter;
use super::repository::{Repository, SourceFile};
use crate::catalogue;
use crate::record::{CaseResult, CheckResult, CheckStatus, Confidence, Finding, Run, Severity, Status};
use crate::util::text;

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const FAILED_CASE: &str = "failed-case";
/// GitHub takes 1,024, and escaping adds some.
const MAX_DESCRIPTION_CHARS: usize = 950;
const UNSAFE_IN_URI: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub struct Sarif<'a> {
    run: &'a Run,
    rules: BTreeMap<String, Value>,
    results: Vec<Value>,
    /// What could not be told, so that an empty list of results is not taken for a pass.
    notifications: Vec<Value>,
    /// By the suite's id.
    anchors: HashMap<String, Anchor>,
    /// How many results have had each identity.
    occurrences: HashMap<String, usize>,
}

/// The file in which a suite's results are shown.
struct Anchor {
    file: SourceFile,
    is_suite: bool,
}

impl Anchor {
    fn of(run: &Run, suite_id: &str) -> Self {
        let repository = Repository::current();
        let written = run.suite_path(suite_id).unwrap_or(suite_id);
        if let Some(file) = repository.file(Path::new(written)) {
            return Self { file, is_suite: true };
        }
        // GitHub refuses the whole report if one result has no location.
        let last_resort = || SourceFile { path: written.replace('\\', "/"), text: String::new() };
        Self { file: repository.file_for_server(run).unwrap_or_else(last_resort), is_suite: false }
    }

    fn location(&self, entry: &CaseResult) -> Value {
        let line = if self.is_suite { entry.line.unwrap_or(1) } else { 1 };
        let width = self.file.text.lines().nth(line.saturating_sub(1)).map_or(0, |line| line.encode_utf16().count());
        json!({
            "artifactLocation": {"uri": percent_encoding::utf8_percent_encode(&self.file.path, UNSAFE_IN_URI).to_string()},
            "region": {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": width + 1},
        })
    }
}

/// In SARIF's messages, brackets make links and braces make placeholders.
fn message(text: &str) -> Value {
    let escaped = text::printable(text).replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    json!({"text": escaped.replace('{', "{{").replace('}', "}}")})
}

/// A rule with every text that GitHub requires.
fn rule(id: &str, title: &str, details: &str, fix: &str) -> Value {
    let description = format!("{}. {details}", title.trim_end_matches('.'));
    json!({
        "id": id,
        "shortDescription": message(title),
        "fullDescription": message(&text::excerpt(&description, MAX_DESCRIPTION_CHARS)),
        "help": message(if fix.is_empty() { title } else { fix }),
    })
}

/// The rule of a check. A stored run may have one that the catalogue no longer does.
fn rule_of_check(id: &str, title: &str, fix: &str) -> Value {
    let Ok(check) = catalogue::find(id) else { return rule(id, title, "", fix) };
    let scope = format!("Level: {}. Applies to: {}.", check.level, check.applies_to);
    let mut rule = rule(id, title, &format!("{} {scope}", check.probe.unwrap_or_default()), fix);
    rule["helpUri"] = check.spec.into();
    rule
}

impl<'a> Sarif<'a> {
    pub fn new(run: &'a Run) -> Self {
        let notifications =
            run.errors.iter().map(|error| json!({"level": "error", "message": message(error)})).collect();
        Self {
            run,
            rules: BTreeMap::new(),
            results: Vec::new(),
            notifications,
            anchors: HashMap::new(),
            occurrences: HashMap::new(),
        }
    }

    fn add_case(&mut self, entry: &CaseResult) {
        let probed = &entry.probed;
        let before = self.results.len();
        probed.findings.iter().flatten().for_each(|finding| self.add_finding(entry, finding));
        let checks = probed.checks.iter().filter(|_| probed.findings.is_none()).chain(&probed.portability);
        checks.filter(|check| check.status.is_breach()).for_each(|check| self.add_check(entry, check));
        let said = format!("{}: {}", entry.test_id, entry.message);
        match entry.status {
            Status::Error => self.notifications.push(json!({"level": "error", "message": message(&said)})),
            Status::Skipped => {
                self.notifications.push(json!({"level": "note", "message": message(&format!("skipped {said}"))}))
            }
            Status::Failed if self.results[before..].iter().all(|result| result["level"] != "error") => {
                let details = "The server, or the agent using it, did not do what a case of the suite expects.";
                let fix = "Read the case with `mcp-t show run`, then fix the server or the expectation.";
                self.rules.insert(FAILED_CASE.to_owned(), rule(FAILED_CASE, "A case failed", details, fix));
                self.add_result(entry, FAILED_CASE, CheckStatus::Failed, &said, None, json!({}));
            }
            _ => {}
        }
    }

    fn add_finding(&mut self, entry: &CaseResult, finding: &Finding) {
        let rule = self.rules.entry(finding.id.clone());
        let rule = rule.or_insert_with(|| rule_of_check(&finding.id, &finding.title, &finding.fix));
        let properties = &mut rule["properties"];
        properties["tags"] = json!(["security", format!("external/cwe/{}", finding.cwe.to_lowercase())]);
        // GitHub ranks a rule by this number, in the bands of CVSS and above 0. Its worst finding decides.
        let score = ["0.1", "3.0", "5.5", "8.0", "9.5"][finding.severity as usize];
        if properties["security-severity"].as_str() < Some(score) {
            properties["security-severity"] = score.into();
        }
        let Finding { severity, confidence, cwe, tool, proof, reproduce, .. } = finding;
        let said = format!(
            "{}{}. Proof: {}",
            if *confidence == Confidence::Suspected { "Suspected: " } else { "" },
            finding.message,
            proof.evidence
        );
        let more = json!({"severity": Severity::word(*severity), "confidence": confidence, "cwe": cwe, "tool": tool, "proof": proof, "reproduce": reproduce});
        self.add_result(entry, &finding.id, finding.status, &said, finding.waiver.as_deref(), more);
    }

    fn add_check(&mut self, entry: &CaseResult, check: &CheckResult) {
        self.rules.entry(check.id.clone()).or_insert_with(|| rule_of_check(&check.id, &check.title, &check.fix));
        let more = json!({"level": check.level, "protocol_version": check.protocol_version, "frames": check.frames});
        self.add_result(entry, &check.id, check.status, &check.message, check.waiver.as_deref(), more);
    }

    fn add_result(
        &mut self,
        entry: &CaseResult,
        rule: &str,
        status: CheckStatus,
        said: &str,
        waiver: Option<&str>,
        more: Value,
    ) {
        let anchor =
            self.anchors.entry(entry.suite_id.clone()).or_insert_with(|| Anchor::of(self.run, &entry.suite_id));
        let subject = more["tool"].as_str().or(more["protocol_version"].as_str()).unwrap_or_default();
        let identity = format!("{}/{}/{rule}/{subject}", entry.suite_id, self.run.name_in_suite(entry));
        let occurrence = self.occurrences.entry(identity.clone()).or_default();
        *occurrence += 1;
        // The one fingerprint that GitHub reads. A hash of the line would make one alert of a case's findings.
        let fingerprint = format!("{}:{occurrence}", text::short_hash(&identity));
        let mut result = json!({
            "ruleId": rule,
            "level": if status == CheckStatus::Failed { "error" } else { "warning" },
            "message": message(said),
            "locations": [{
                "physicalLocation": anchor.location(entry),
                "logicalLocations": [{"name": entry.test_id}],
            }],
            "partialFingerprints": {"primaryLocationLineHash": fingerprint, "check/v1": identity},
            "properties": more,
        });
        if let Some(reason) = waiver {
            result["suppressions"] = json!([{"kind": "external", "justification": reason}]);
        }
        self.results.push(result);
    }

    fn finish(self) -> Value {
        let driver = json!({"name": "mcp-t", "version": self.run.mcp_t_version, "rules": self.rules.into_values().collect::<Vec<_>>()});
        let is_whole = self.run.exit_code() <= 1 && self.run.summary.error == 0;
        let invocation = json!({"executionSuccessful": is_whole, "exitCode": self.run.exit_code(), "toolExecutionNotifications": self.notifications});
        let run = json!({"tool": {"driver": driver}, "invocations": [invocation], "results": self.results, "properties": {"run_id": self.run.run_id, "replayed": self.run.replayed}});
        json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]})
    }
}

impl Reporter for Sarif<'_> {
    fn add(&mut self, entry: &CaseResult) -> io::Result<()> {
        self.add_case(entry);
        Ok(())
    }

    fn write(self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{:#}", self.finish())
    }
}
