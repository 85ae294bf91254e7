//! A run as JUnit XML.

use std::io::{self, Write};
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::reporter::Reporter;
use super::words;
use crate::record::{CaseResult, Run, Status};

pub struct Junit<'a> {
    run: &'a Run,
    suites: Vec<(String, TestSuite)>,
}

/// Beside control characters, XML forbids these two.
fn legal(printable: &str) -> String {
    printable.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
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
        Self { run, suites: Vec::new() }
    }

    fn put(&mut self, suite_id: &str, mut case: TestCase) {
        let name = legal(&words::one_line(suite_id));
        case.set_classname(&name);
        let mut suite =
            self.suites.pop_if(|(id, _)| id == suite_id).map_or_else(|| TestSuite::new(name), |(_, suite)| suite);
        if suite.properties.is_empty() {
            suite
                .add_property(("run_id", self.run.short_id()))
                .add_property(("replayed", if self.run.replayed { "true" } else { "false" }));
        }
        suite.set_time(suite.time.unwrap_or_default() + case.time.unwrap_or_default()).add_test_case(case);
        self.suites.push((suite_id.to_owned(), suite));
    }
}

impl Reporter for Junit<'_> {
    fn add(&mut self, entry: &CaseResult) -> io::Result<()> {
        let mut status = junit_status(entry.status);
        let account = legal(&words::account(entry));
        status.set_message(legal(&words::first_line(&entry.message))).set_description(&account);
        entry.cause.iter().for_each(|cause| _ = status.set_type(cause.kind.words()));
        let mut case = TestCase::new(legal(&words::one_line(&self.run.name_in_suite(entry))), status);
        case.set_time(seconds(entry.execution_time));
        if entry.success {
            case.set_system_out(account);
        }
        if let Some((path, line)) = self.run.suite_path(&entry.suite_id).zip(entry.line) {
            case.extra.extend([
                ("file".into(), legal(&words::one_line(path)).into()),
                ("line".into(), line.to_string().into()),
            ]);
        }
        self.put(&entry.suite_id, case);
        Ok(())
    }

    fn write(mut self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        // Or else a run that was cut off would show as green.
        for (status, trouble) in self.run.further_troubles() {
            let mut status = junit_status(status);
            status.set_message(legal(&words::one_line(&trouble)));
            self.put("mcp-t", TestCase::new("the run", status));
        }
        let mut report = Report::new(legal(&words::one_line(self.run.suite_name())));
        report
            .add_test_suites(self.suites.into_iter().map(|(_, suite)| suite))
            .set_time(seconds(self.run.summary.duration_seconds));
        report.serialize(out).map_err(io::Error::other)
    }
}
