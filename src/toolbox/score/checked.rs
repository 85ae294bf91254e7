//! What is scored from the built-in compliance and security suites.

use std::cell::RefCell;
use std::collections::BTreeSet;

use tokio_util::sync::CancellationToken;

use super::measure::{Loss, Measure, NotMeasured};
use crate::record::{CaseResult, CheckResult, CheckStatus, Confidence, Finding, Severity, Status};
use crate::run::{Observer, RunConfig, execute};
use crate::suite::FailOn;
use crate::suite::file::Problems;
use crate::util::{UserError, text};

const COMPLIANCE: &str = "compliance";
const SECURITY: &str = "security";

/// The part of security that rests on probing tools; the rest is about definitions and the connection.
const TOOLS_SHARE: f64 = 0.5;

#[derive(Debug, thiserror::Error)]
#[error("cannot make a temporary folder: {0}")]
struct NoScratchFolder(std::io::Error);

impl UserError for NoScratchFolder {}

/// As much of a case's result as the score needs.
struct CheckedCase {
    suite_id: String,
    status: Status,
    message: String,
    checks: Vec<CheckResult>,
    findings: Vec<Finding>,
    unprobed_tools: Vec<String>,
}

#[derive(Default)]
struct Collector(RefCell<Vec<CheckedCase>>);

impl Observer for Collector {
    fn case_finished(&self, _: &str, result: &CaseResult) {
        self.0.borrow_mut().push(CheckedCase {
            suite_id: result.suite_id.clone(),
            status: result.status,
            message: result.message.clone(),
            checks: result.probed.checks.clone(),
            findings: result.probed.findings.clone().unwrap_or_default(),
            unprobed_tools: result
                .probed
                .unprobed
                .iter()
                .map(|unprobed| unprobed.tool.clone())
                .collect(),
        });
    }
}

pub(super) struct CheckResults(Vec<CheckedCase>);

impl CheckResults {
    /// Runs the built-in suites, without the flood of the rate-limit checks, and keeps no file.
    pub async fn run(mut config: RunConfig) -> Result<Self, Problems> {
        let scratch = tempfile::tempdir().map_err(NoScratchFolder)?;
        config.suites = vec![format!("built-in:{COMPLIANCE}"), format!("built-in:{SECURITY}")];
        config.results_folder = Some(scratch.path().to_owned());
        config.selection.skip_floods = true;
        // The suite leaves out low findings, which cost points all the same.
        config.probing.fail_on = vec![FailOn::Severity(Severity::Low)];
        let collector = Collector::default();
        Box::pin(execute(config, &collector, CancellationToken::new())).await?;
        Ok(Self(collector.0.into_inner()))
    }

    pub fn compliance(&self) -> Measure {
        let checks = self.measurable(COMPLIANCE)?.into_iter().flat_map(|case| &case.checks);
        Ok(checks
            .filter(|check| check.status.is_breach())
            .map(loss_for_breach)
            .collect())
    }

    /// The findings, and the points that `tools` did not earn since no probe reached them.
    pub fn security(&self, tools: &[String]) -> Measure {
        let mut losses: Vec<Loss> = self
            .measurable(SECURITY)?
            .into_iter()
            .flat_map(|case| &case.findings)
            .map(loss_for_finding)
            .collect();
        let mut unprobed = self.unprobed_tools();
        unprobed.retain(|name| tools.contains(name));
        if unprobed.is_empty() {
            return Ok(losses);
        }
        if unprobed.len() == tools.len() && losses.is_empty() {
            return Err(NotMeasured::NoToolToProbe);
        }
        let count = format!("{} of {}", unprobed.len(), tools.len());
        let names = text::excerpt(&unprobed.join(", "), 120);
        losses.push(Loss {
            points: TOOLS_SHARE * unprobed.len() as f64 / tools.len() as f64,
            problem: format!("{count} tools were not probed, so they earn no points: {names}"),
            fix: "`mcp-t audit --mode active` says why for each. Tools that write need `--mode aggressive`.".to_owned(),
        });
        Ok(losses)
    }

    pub fn has_critical_finding(&self) -> bool {
        let mut all = self.0.iter().flat_map(|case| &case.findings);
        all.any(|finding| finding.severity == Severity::Critical && finding.confidence == Confidence::Proven)
    }

    pub fn has_errors(&self) -> bool {
        self.measurable(COMPLIANCE).is_err() || self.measurable(SECURITY).is_err() || self.0.iter().any(has_error)
    }

    /// The security checks that did not apply, or could not be tried.
    pub fn skipped_security_checks(&self) -> Vec<String> {
        let checks = self.of_suite(SECURITY).into_iter().flat_map(|case| &case.checks);
        checks
            .filter(|check| check.status == CheckStatus::Skipped)
            .map(|check| check.id.clone())
            .collect()
    }

    /// The tools that no security probe reached.
    pub fn unprobed_tools(&self) -> Vec<String> {
        let names: BTreeSet<String> = self.0.iter().flat_map(|case| case.unprobed_tools.clone()).collect();
        names.into_iter().collect()
    }

    fn of_suite(&self, suite_id: &str) -> Vec<&CheckedCase> {
        self.0.iter().filter(|case| case.suite_id == suite_id).collect()
    }

    /// The suite's results, unless an error would let it look flawless.
    fn measurable(&self, suite_id: &str) -> Result<Vec<&CheckedCase>, NotMeasured> {
        let cases = self.of_suite(suite_id);
        if cases.iter().any(|case| case.status == Status::Failed) {
            return Ok(cases);
        }
        let has_passed = cases.iter().any(|case| case.status == Status::Passed);
        match cases
            .iter()
            .find(|case| has_error(case) || (case.status == Status::Error && !has_passed))
        {
            Some(erred) => Err(NotMeasured::CaseErred {
                message: erred.message.clone(),
            }),
            None => Ok(cases),
        }
    }
}

fn loss_for_breach(check: &CheckResult) -> Loss {
    Loss {
        points: if check.status == CheckStatus::Failed {
            0.25
        } else {
            0.05
        },
        problem: format!("{}: {}", check.id, text::excerpt(&check.message, 160)),
        fix: check.fix.clone(),
    }
}

fn loss_for_finding(finding: &Finding) -> Loss {
    let if_proven = match finding.severity {
        Severity::Info => 0.0,
        Severity::Low => 0.05,
        Severity::Medium => 0.2,
        Severity::High => 0.5,
        Severity::Critical => 1.0,
    };
    Loss {
        points: if finding.confidence == Confidence::Proven {
            if_proven
        } else {
            if_proven / 2.0
        },
        problem: format!("{}: {}", finding.id, text::excerpt(&finding.message, 160)),
        fix: finding.fix.clone(),
    }
}

/// Whether something went wrong in a case. One that only found no tool to probe is an error too, but not such a one.
fn has_error(case: &CheckedCase) -> bool {
    let checks = &case.checks;
    let had_nothing_to_probe = !checks.is_empty() && checks.iter().all(|check| check.status == CheckStatus::Skipped);
    let has_inconclusive_check = checks.iter().any(|check| check.status == CheckStatus::Error);
    has_inconclusive_check || (case.status == Status::Error && !had_nothing_to_probe)
}
