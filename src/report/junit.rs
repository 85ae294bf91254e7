//! A run as JUnit XML.

use std::io::{self, Write};
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::reporter::Reporter;
use super::{evidence, words};
use crate::record::{CaseResult, Run, Status};

pub struct Junit<'a> {
    run: &'a Run,
    suites: Vec<(String, TestSuite)>,
}

/// Beside control characters, XML forbids these two.
fn legal(printable: &str) -> String {
    printable.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn legal_line(text: &str) -> String {
    legal(&words::one_line(text))
}

fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

fn junit_status(status: Status) -> TestCaseStatus {
    match status {
        Status::Passed => TestCaseStatus::success(),
        Status::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        Status::Skipped => TestCaseStatus::skipped(),
    }
}

impl<'a> Junit<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            suites: Vec::new(),
        }
    }

    /// Results come suite by suite, so a case belongs to the last suite or to a new one.
    fn put(&mut self, suite_id: &str, mut case: TestCase) {
        case.set_classname(legal_line(suite_id));
        let mut suite = match self.suites.pop_if(|(id, _)| id == suite_id) {
            Some((_, suite)) => suite,
            None => self.new_suite(suite_id),
        };
        suite.set_time(suite.time.unwrap_or_default() + case.time.unwrap_or_default());
        suite.add_test_case(case);
        self.suites.push((suite_id.to_owned(), suite));
    }

    fn new_suite(&self, suite_id: &str) -> TestSuite {
        let mut suite = TestSuite::new(legal_line(suite_id));
        suite.add_property(("run_id", self.run.short_id()));
        suite.add_property(("replayed", if self.run.replayed { "true" } else { "false" }));
        suite
    }
}

impl Reporter for Junit<'_> {
    fn add(&mut self, result: &CaseResult) -> io::Result<()> {
        let account = legal(&(words::account(result) + &evidence::of_case(result)));
        let mut status = junit_status(result.status);
        status.set_message(legal(&words::first_line(&result.message)));
        status.set_description(&account);
        if let Some(cause) = &result.cause {
            status.set_type(cause.kind.words());
        }
        let mut case = TestCase::new(legal_line(&self.run.name_in_suite(result)), status);
        case.set_time(seconds(result.execution_time));
        if result.success {
            case.set_system_out(account);
        }
        if let (Some(path), Some(line)) = (self.run.suite_path(&result.suite_id), result.line) {
            case.extra.insert("file".into(), legal_line(path).into());
            case.extra.insert("line".into(), line.to_string().into());
        }
        self.put(&result.suite_id, case);
        Ok(())
    }

    fn write(mut self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        // Without these, a run that was cut off would show as green.
        for (status, trouble) in self.run.further_troubles() {
            let mut status = junit_status(status);
            status.set_message(legal_line(&trouble));
            self.put("mcp-t", TestCase::new("the run", status));
        }
        let mut report = Report::new(legal_line(self.run.suite_name()));
        report.add_test_suites(self.suites.into_iter().map(|(_, suite)| suite));
        report.set_time(seconds(self.run.summary.duration_seconds));
        report.serialize(out).map_err(io::Error::other)
    }
}
