//! A run as JUnit XML.

use std::io::{self, Read, Write};
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::reporter::{Reporter, Spool};
use super::{evidence, words};
use crate::record::{CaseResult, Run, Status};

/// The library writes only whole documents, so these tell where the cases are in one.
const START_OF_CASE: &str = "\n        <testcase ";
const END_OF_SUITE: &str = "\n    </testsuite>";

pub struct Junit<'a> {
    run: &'a Run,
    suites: Vec<Suite>,
    /// The XML of all cases.
    cases: Spool,
}

struct Suite {
    id: String,
    /// With the counts and the time of its cases, but without them.
    element: TestSuite,
    bytes_of_cases: u64,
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

/// The cases as they stand in a document.
fn xml_of(cases: Vec<TestCase>) -> io::Result<String> {
    let mut suite = TestSuite::new("");
    suite.add_test_cases(cases);
    let mut report = Report::new("");
    report.add_test_suite(suite);
    let document = report.to_string().map_err(io::Error::other)?;
    let bounds = document.find(START_OF_CASE).zip(document.rfind(END_OF_SUITE));
    let (start, end) = bounds.ok_or(io::ErrorKind::InvalidData)?;
    Ok(document[start..end].to_owned())
}

impl<'a> Junit<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            suites: Vec::new(),
            cases: Spool::new(),
        }
    }

    /// Results come suite by suite, so a case belongs to the last suite or to a new one.
    fn put(&mut self, suite_id: &str, mut case: TestCase) -> io::Result<()> {
        case.set_classname(legal_line(suite_id));
        let mut suite = match self.suites.pop_if(|suite| suite.id == suite_id) {
            Some(suite) => suite,
            None => self.new_suite(suite_id),
        };
        let element = &mut suite.element;
        element.set_time(element.time.unwrap_or_default() + case.time.unwrap_or_default());
        element.add_test_case(case);
        let xml = xml_of(std::mem::take(&mut element.test_cases))?;
        self.cases.write_all(xml.as_bytes())?;
        suite.bytes_of_cases += xml.len() as u64;
        self.suites.push(suite);
        Ok(())
    }

    fn new_suite(&self, suite_id: &str) -> Suite {
        let mut suite = TestSuite::new(legal_line(suite_id));
        suite.add_property(("run_id", self.run.short_id()));
        suite.add_property(("replayed", if self.run.replayed { "true" } else { "false" }));
        Suite {
            id: suite_id.to_owned(),
            element: suite,
            bytes_of_cases: 0,
        }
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
        self.put(&result.suite_id, case)
    }

    fn write(mut self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        // Without these, a run that was cut off would show as green.
        for (status, trouble) in self.run.further_troubles() {
            let mut status = junit_status(status);
            status.set_message(legal_line(&trouble));
            self.put("mcp-t", TestCase::new("the run", status))?;
        }
        let mut report = Report::new(legal_line(self.run.suite_name()));
        report.add_test_suites(self.suites.iter().map(|suite| suite.element.clone()));
        report.set_time(seconds(self.run.summary.duration_seconds));
        let without_cases = report.to_string().map_err(io::Error::other)?;
        let mut cases = self.cases.into_reader()?;
        let mut written = 0;
        for (suite, (end, _)) in self.suites.iter().zip(without_cases.match_indices(END_OF_SUITE)) {
            out.write_all(&without_cases.as_bytes()[written..end])?;
            io::copy(&mut (&mut cases).take(suite.bytes_of_cases), out)?;
            written = end;
        }
        out.write_all(&without_cases.as_bytes()[written..])
    }
}
