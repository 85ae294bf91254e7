//! A run as SARIF 2.1.0, for code scanning: findings, broken checks, and other cases that failed.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::{Value, json};

use super::reporter::Reporter;
use crate::results::{Entry, Run};
use crate::transcript::{CheckResult, CheckStatus, Confidence, Finding, Severity, Status};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const FAILED_CASE: &str = "failed-case";

pub struct Sarif<'a> {
    run: &'a Run,
    rules: BTreeMap<String, Value>,
    results: Vec<Value>,
    /// What could not be told, so that an empty list of results is not taken for a pass.
    notifications: Vec<Value>,
}

/// In SARIF's messages, brackets make links and braces make placeholders.
fn message(text: &str) -> Value {
    let escaped = crate::text::printable(text).replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    json!({"text": escaped.replace('{', "{{").replace('}', "}}")})
}

impl<'a> Sarif<'a> {
    pub fn new(run: &'a Run) -> Self {
        let notifications =
            run.errors.iter().map(|error| json!({"level": "error", "message": message(error)})).collect();
        Self { run, rules: BTreeMap::new(), results: Vec::new(), notifications }
    }

    fn add_case(&mut self, entry: &Entry) {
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
                self.rules.insert(
                    FAILED_CASE.to_owned(),
                    json!({"id": FAILED_CASE, "shortDescription": message("A case failed")}),
                );
                self.add_result(entry, FAILED_CASE, CheckStatus::Failed, &said, None, json!({}));
            }
            _ => {}
        }
    }

    fn add_finding(&mut self, entry: &Entry, finding: &Finding) {
        // GitHub ranks by this number, in the bands of CVSS.
        let score = ["0.0", "3.0", "5.5", "8.0", "9.5"][finding.severity as usize];
        let tags = ["security".to_owned(), format!("external/cwe/{}", finding.cwe.to_lowercase())];
        let properties = json!({"tags": tags, "security-severity": score});
        let rule = json!({"id": finding.id, "shortDescription": message(&finding.title), "help": message(&finding.fix), "properties": properties});
        self.rules.entry(finding.id.clone()).or_insert(rule);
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

    fn add_check(&mut self, entry: &Entry, check: &CheckResult) {
        let rule = json!({"id": check.id, "shortDescription": message(&check.title), "help": message(&check.fix), "helpUri": check.spec});
        self.rules.entry(check.id.clone()).or_insert(rule);
        let more = json!({"level": check.level, "protocol_version": check.protocol_version, "frames": check.frames});
        self.add_result(entry, &check.id, check.status, &check.message, check.waiver.as_deref(), more);
    }

    fn add_result(
        &mut self,
        entry: &Entry,
        rule: &str,
        status: CheckStatus,
        said: &str,
        waiver: Option<&str>,
        more: Value,
    ) {
        let path = self.run.suite_path(&entry.suite_id);
        const UNSAFE: &percent_encoding::AsciiSet =
            &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
        let uri =
            percent_encoding::utf8_percent_encode(&path.unwrap_or_default().replace('\\', "/"), UNSAFE).to_string();
        let subject = more["tool"].as_str().or(more["protocol_version"].as_str()).unwrap_or_default();
        let mut result = json!({
            "ruleId": rule,
            "level": if status == CheckStatus::Failed { "error" } else { "warning" },
            "message": message(said),
            "locations": [{
                "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": entry.line.unwrap_or(1)}},
                "logicalLocations": [{"name": entry.test_id}],
            }],
            "partialFingerprints": {"check/v1": format!("{}/{}/{rule}/{subject}", entry.suite_id, entry.test_id)},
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
    fn add(&mut self, entry: &Entry) -> io::Result<()> {
        self.add_case(entry);
        Ok(())
    }

    fn write(self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{:#}", self.finish())
    }
}
