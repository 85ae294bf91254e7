//! A run as SARIF 2.1.0, for code scanning: findings, broken checks, and other cases that failed.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;
use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::reporter::Reporter;
use super::repository::{Repository, SourceFile};
use super::spooled_list::SpooledList;
use crate::catalogue;
use crate::record::{CaseResult, CheckResult, CheckStatus, Confidence, Finding, Run, Severity, Status};
use crate::util::text;

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const FAILED_CASE: &str = "failed-case";
/// GitHub takes 1,024, and escaping adds some.
const MAX_DESCRIPTION_CHARS: usize = 950;
const UNSAFE_IN_URI: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

pub struct Sarif<'a> {
    run: &'a Run,
    rules: BTreeMap<String, Value>,
    results: SpooledList,
    /// What could not be told, so that an empty list of results is not taken for a pass.
    notifications: SpooledList,
    /// By the suite's id.
    anchors: HashMap<String, Anchor>,
    /// How many results have had each identity, by its hash.
    occurrences: HashMap<u64, usize>,
}

/// The file in which a suite's results are shown.
struct Anchor {
    path: String,
    /// In UTF-16 code units, as SARIF counts columns.
    line_lengths: Vec<usize>,
    is_suite: bool,
}

impl Anchor {
    fn of(run: &Run, suite_id: &str) -> Self {
        let repository = Repository::current();
        let written = run.suite_path(suite_id).unwrap_or(suite_id);
        if let Some(file) = repository.file(Path::new(written)) {
            return Self::in_file(file, true);
        }
        // GitHub refuses the whole report if one result has no location.
        let last_resort = || SourceFile {
            path: written.replace('\\', "/"),
            text: String::new(),
        };
        Self::in_file(repository.file_for_server(run).unwrap_or_else(last_resort), false)
    }

    fn in_file(file: SourceFile, is_suite: bool) -> Self {
        Self {
            path: file.path,
            line_lengths: file.text.lines().map(|line| line.encode_utf16().count()).collect(),
            is_suite,
        }
    }

    fn location(&self, case: &CaseResult) -> Value {
        let line = if self.is_suite { case.line.unwrap_or(1) } else { 1 };
        let end_column = self.line_lengths.get(line.saturating_sub(1)).unwrap_or(&0) + 1;
        let uri = percent_encoding::utf8_percent_encode(&self.path, UNSAFE_IN_URI).to_string();
        json!({
            "artifactLocation": {"uri": uri},
            "region": {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": end_column},
        })
    }
}

/// What SARIF calls a result.
struct Alert<'a> {
    rule_id: &'a str,
    status: CheckStatus,
    message: String,
    /// The tool or revision that tells it from the rule's other alerts in one case.
    subject: Option<&'a str>,
    waiver: Option<&'a str>,
    properties: Value,
}

/// GitHub ranks a rule by this number, in the bands of CVSS and above 0.
fn score_of(severity: Severity) -> &'static str {
    match severity {
        Severity::Info => "0.1",
        Severity::Low => "3.0",
        Severity::Medium => "5.5",
        Severity::High => "8.0",
        Severity::Critical => "9.5",
    }
}

fn notification(level: &str, text: &str) -> Value {
    json!({"level": level, "message": message(text)})
}

/// In SARIF's messages, brackets make links and braces make placeholders.
fn message(text: &str) -> Value {
    let escaped = text::printable(text)
        .replace('\\', "\\\\")
        .replace('[', "\\[")
        .replace(']', "\\]");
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
    let Ok(check) = catalogue::find(id) else {
        return rule(id, title, "", fix);
    };
    let scope = format!("Level: {}. Applies to: {}.", check.level, check.applies_to);
    let mut rule = rule(id, title, &format!("{} {scope}", check.probe.unwrap_or_default()), fix);
    rule["helpUri"] = check.spec.into();
    rule
}

impl<'a> Sarif<'a> {
    pub fn new(run: &'a Run) -> io::Result<Self> {
        let mut notifications = SpooledList::new("toolExecutionNotifications", 5);
        for error in &run.errors {
            notifications.push(&notification("error", error))?;
        }
        Ok(Self {
            run,
            rules: BTreeMap::new(),
            results: SpooledList::new("results", 3),
            notifications,
            anchors: HashMap::new(),
            occurrences: HashMap::new(),
        })
    }

    fn add_case(&mut self, case: &CaseResult) -> io::Result<()> {
        let mut alerts = Vec::new();
        if let Some(findings) = &case.probed.findings {
            alerts.extend(findings.iter().map(|finding| self.alert_of_finding(finding)));
        } else {
            alerts.extend(case.probed.checks.iter().filter_map(|check| self.alert_of_check(check)));
        }
        alerts.extend(
            case.probed
                .portability
                .iter()
                .filter_map(|check| self.alert_of_check(check)),
        );

        let has_failed_alert = alerts.iter().any(|alert| alert.status == CheckStatus::Failed);
        let summary = format!("{}: {}", case.test_id, case.message);
        match case.status {
            Status::Error => self.notifications.push(&notification("error", &summary))?,
            Status::Skipped => self
                .notifications
                .push(&notification("note", &format!("skipped {summary}")))?,
            Status::Failed if !has_failed_alert => alerts.push(self.alert_of_failed_case(summary)),
            Status::Failed | Status::Passed => {}
        }
        for alert in alerts {
            self.add_alert(case, alert)?;
        }
        Ok(())
    }

    fn rule_for(&mut self, id: &str, title: &str, fix: &str) -> &mut Value {
        self.rules
            .entry(id.to_owned())
            .or_insert_with(|| rule_of_check(id, title, fix))
    }

    fn alert_of_finding<'f>(&mut self, finding: &'f Finding) -> Alert<'f> {
        let properties = &mut self.rule_for(&finding.id, &finding.title, &finding.fix)["properties"];
        properties["tags"] = json!(["security", format!("external/cwe/{}", finding.cwe.to_lowercase())]);
        // A rule's worst finding decides its rank. The scores sort as text too.
        let score = score_of(finding.severity);
        if properties["security-severity"].as_str() < Some(score) {
            properties["security-severity"] = score.into();
        }
        let doubt = if finding.confidence == Confidence::Suspected {
            "Suspected: "
        } else {
            ""
        };
        Alert {
            rule_id: &finding.id,
            status: finding.status,
            message: format!("{doubt}{}. Proof: {}", finding.message, finding.proof.evidence),
            subject: finding.tool.as_deref(),
            waiver: finding.waiver.as_deref(),
            properties: json!({
                "severity": finding.severity.word(),
                "confidence": finding.confidence,
                "cwe": finding.cwe,
                "tool": finding.tool,
                "proof": finding.proof,
                "reproduce": finding.reproduce,
            }),
        }
    }

    fn alert_of_check<'c>(&mut self, check: &'c CheckResult) -> Option<Alert<'c>> {
        if !check.status.is_breach() {
            return None;
        }
        self.rule_for(&check.id, &check.title, &check.fix);
        Some(Alert {
            rule_id: &check.id,
            status: check.status,
            message: check.message.clone(),
            subject: check.protocol_version.as_deref(),
            waiver: check.waiver.as_deref(),
            properties: json!({
                "level": check.level,
                "protocol_version": check.protocol_version,
                "frames": check.frames,
            }),
        })
    }

    fn alert_of_failed_case(&mut self, message: String) -> Alert<'static> {
        let details = "The server, or the agent using it, did not do what a case of the suite expects.";
        let fix = "Read the case with `mcp-t show run`, then fix the server or the expectation.";
        self.rules
            .insert(FAILED_CASE.to_owned(), rule(FAILED_CASE, "A case failed", details, fix));
        Alert {
            rule_id: FAILED_CASE,
            status: CheckStatus::Failed,
            message,
            subject: None,
            waiver: None,
            properties: json!({}),
        }
    }

    fn add_alert(&mut self, case: &CaseResult, alert: Alert) -> io::Result<()> {
        let anchor = self
            .anchors
            .entry(case.suite_id.clone())
            .or_insert_with(|| Anchor::of(self.run, &case.suite_id));
        let name = self.run.name_in_suite(case);
        let identity = format!(
            "{}/{name}/{}/{}",
            case.suite_id,
            alert.rule_id,
            alert.subject.unwrap_or_default()
        );
        let hash = self.occurrences.hasher().hash_one(&identity);
        let occurrence = self.occurrences.entry(hash).or_default();
        *occurrence += 1;
        // The one fingerprint that GitHub reads. A hash of the line would make one alert of a case's findings.
        let fingerprint = format!("{}:{occurrence}", text::short_hash(&identity));
        let mut result = json!({
            "ruleId": alert.rule_id,
            "level": if alert.status == CheckStatus::Failed { "error" } else { "warning" },
            "message": message(&alert.message),
            "locations": [{
                "physicalLocation": anchor.location(case),
                "logicalLocations": [{"name": case.test_id}],
            }],
            "partialFingerprints": {"primaryLocationLineHash": fingerprint, "check/v1": identity},
            "properties": alert.properties,
        });
        if let Some(reason) = alert.waiver {
            result["suppressions"] = json!([{"kind": "external", "justification": reason}]);
        }
        self.results.push(&result)
    }

    /// Without its notifications and results.
    fn document(&self) -> Value {
        let rules: Vec<&Value> = self.rules.values().collect();
        let exit_code = self.run.exit_code();
        json!({
            "$schema": SCHEMA,
            "version": "2.1.0",
            "runs": [{
                "tool": {"driver": {"name": "mcp-t", "version": self.run.mcp_t_version, "rules": rules}},
                "invocations": [{
                    "executionSuccessful": exit_code <= 1 && self.run.summary.error == 0,
                    "exitCode": exit_code,
                    "toolExecutionNotifications": [],
                }],
                "results": [],
                "properties": {"run_id": self.run.run_id, "replayed": self.run.replayed},
            }],
        })
    }
}

impl Reporter for Sarif<'_> {
    fn add(&mut self, result: &CaseResult) -> io::Result<()> {
        self.add_case(result)
    }

    fn write(self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        let document = format!("{:#}", self.document());
        let rest = self.notifications.write_within(&document, out)?;
        let rest = self.results.write_within(rest, out)?;
        writeln!(out, "{rest}")
    }
}
