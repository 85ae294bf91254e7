//! What is scored from the built-in compliance and security suites.

use std::cell::RefCell;

use super::{Loss, Measure};
use crate::record::{CaseResult, CheckResult, CheckStatus, Confidence, Event, Finding, Severity, Status};
use crate::run::{Observer, TrialSpec};
use crate::util::text;

/// The part of security that rests on probing tools; the rest is about definitions and the connection.
const TOOLS_SHARE: f64 = 0.5;

#[derive(Default)]
pub struct Collected(RefCell<Vec<CaseResult>>);

impl Observer for Collected {
    fn event(&self, _: &str, _: Event) {}

    fn finished(&self, _: TrialSpec, part: CaseResult) {
        self.0.borrow_mut().push(part);
    }
}

impl Collected {
    fn measure(&self, suite: &str, losses: impl Fn(&CaseResult) -> Vec<Loss>) -> Measure {
        let all = self.0.borrow();
        let own: Vec<&CaseResult> = all.iter().filter(|entry| entry.suite_id == suite).collect();
        let has_failed = own.iter().any(|entry| entry.status == Status::Failed);
        let has_passed = own.iter().any(|entry| entry.success);
        let erred = own.iter().find(|entry| has_error(entry) || entry.status == Status::Error && !has_passed);
        match erred {
            Some(entry) if !has_failed => Err(text::excerpt(&entry.message, 200)),
            _ => Ok(own.into_iter().flat_map(losses).collect()),
        }
    }

    pub(super) fn compliance(&self) -> Measure {
        let loss = |check: &CheckResult| {
            let points = if check.status == CheckStatus::Failed { 0.25 } else { 0.05 };
            check.status.is_breach().then(|| Loss {
                points,
                problem: format!("{}: {}", check.id, text::excerpt(&check.message, 160)),
                fix: check.fix.clone(),
            })
        };
        self.measure("compliance", |entry| entry.probed.checks.iter().filter_map(loss).collect())
    }

    /// The findings, and the points that `tools` did not earn since no probe reached them.
    pub(super) fn security(&self, tools: &[String]) -> Measure {
        let mut losses = self.findings()?;
        let mut unprobed = self.unprobed();
        unprobed.retain(|name| tools.contains(name));
        if unprobed.is_empty() {
            return Ok(losses);
        }
        if unprobed.len() == tools.len() && losses.is_empty() {
            return Err(
                "no tool could be probed; list those that only read under the server's `tools.read_only`".to_owned()
            );
        }
        let names = text::excerpt(&unprobed.join(", "), 120);
        losses.push(Loss {
            points: TOOLS_SHARE * unprobed.len() as f64 / tools.len() as f64,
            problem: format!(
                "{} of {} tools were not probed, so they earn no points: {names}",
                unprobed.len(),
                tools.len()
            ),
            fix: "`mcp-t audit --mode active` says why for each. Tools that write need `--mode aggressive`.".to_owned(),
        });
        Ok(losses)
    }

    fn findings(&self) -> Measure {
        let loss = |finding: &Finding| Loss {
            points: [0.0, 0.05, 0.2, 0.5, 1.0][finding.severity as usize]
                * if finding.confidence == Confidence::Proven { 1.0 } else { 0.5 },
            problem: format!("{}: {}", finding.id, text::excerpt(&finding.message, 160)),
            fix: finding.fix.clone(),
        };
        self.measure("security", |entry| entry.probed.findings.iter().flatten().map(loss).collect())
    }

    pub(super) fn has_critical(&self) -> bool {
        let is_critical =
            |finding: &Finding| finding.severity == Severity::Critical && finding.confidence == Confidence::Proven;
        self.0.borrow().iter().any(|entry| entry.probed.findings.iter().flatten().any(is_critical))
    }

    pub(super) fn has_errors(&self) -> bool {
        self.compliance().is_err() || self.findings().is_err() || self.0.borrow().iter().any(has_error)
    }

    /// The security checks that did not apply, or could not be tried.
    pub fn skipped_security_checks(&self) -> Vec<String> {
        let all = self.0.borrow();
        let checks = all.iter().filter(|entry| entry.suite_id == "security").flat_map(|entry| &entry.probed.checks);
        checks.filter(|check| check.status == CheckStatus::Skipped).map(|check| check.id.clone()).collect()
    }

    /// The tools that no security probe reached.
    pub fn unprobed(&self) -> Vec<String> {
        let all = self.0.borrow();
        all.iter()
            .flat_map(|entry| &entry.probed.unprobed)
            .map(|unprobed| unprobed.tool.clone())
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }
}

/// Whether something went wrong in a case. One that only found no tool to probe is an error too, but not such a one.
fn has_error(entry: &CaseResult) -> bool {
    let checks = &entry.probed.checks;
    let had_nothing_to_probe = !checks.is_empty() && checks.iter().all(|check| check.status == CheckStatus::Skipped);
    let has_inconclusive_check = checks.iter().any(|check| check.status == CheckStatus::Error);
    has_inconclusive_check || entry.status == Status::Error && !had_nothing_to_probe
}
