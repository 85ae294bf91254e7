//! What is scored from the built-in compliance and security suites.

use std::cell::RefCell;

use super::{Loss, Measure};
use crate::events::Event;
use crate::results::Entry;
use crate::runner::{Observer, Unit};
use crate::text;
use crate::transcript::{CheckResult, CheckStatus, Confidence, Finding, Severity, Status};

#[derive(Default)]
pub struct Collected(RefCell<Vec<Entry>>);

impl Observer for Collected {
    fn event(&self, _: &str, _: Event) {}

    fn finished(&self, _: Unit, part: Entry) {
        self.0.borrow_mut().push(part);
    }
}

impl Collected {
    fn measure(&self, suite: &str, losses: impl Fn(&Entry) -> Vec<Loss>) -> Measure {
        let all = self.0.borrow();
        let own = || all.iter().filter(|entry| entry.suite_id == suite);
        let found: Vec<Loss> = own().flat_map(losses).collect();
        match own()
            .find(|entry| entry.status == Status::Error)
            .filter(|_| own().all(|entry| entry.status != Status::Failed))
        {
            Some(entry)
                if !own().any(|entry| entry.success)
                    || !entry.probed.checks.iter().all(|check| check.status == CheckStatus::Skipped) =>
            {
                Err(text::excerpt(&entry.message, 200))
            }
            _ => Ok(found),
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

    pub(super) fn security(&self) -> Measure {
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
        let has_checks = |entry: &Entry| entry.probed.checks.iter().any(|check| check.status != CheckStatus::Skipped);
        self.compliance().is_err()
            || self.security().is_err()
            || self.0.borrow().iter().any(|entry| entry.status == Status::Error && has_checks(entry))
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
