//! A run in the Test Anything Protocol, version 13.

use std::io::{self, Write};

use serde_json::Value;

use super::reporter::{Reporter, Spool};
use super::words;
use crate::record::{CaseResult, Run, Status};

pub struct Tap<'a> {
    run: &'a Run,
    points: Spool,
    count: usize,
}

/// A `#` would start a directive, such as one that turns a failure into a skip.
fn escaped(text: &str) -> String {
    words::one_line(text).replace('\\', "\\\\").replace('#', "\\#")
}

impl<'a> Tap<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            points: Spool::new(),
            count: 0,
        }
    }

    fn point(&mut self, name: &str, status: Status, account: &str) -> io::Result<()> {
        self.count += 1;
        let title = format!("{} - {}", self.count, escaped(name));
        let out = &mut self.points;
        match status {
            Status::Passed => writeln!(out, "ok {title}"),
            Status::Skipped => writeln!(out, "ok {title} # SKIP {}", escaped(&words::first_line(account))),
            Status::Failed | Status::Error => {
                writeln!(out, "not ok {title}")?;
                writeln!(out, "  ---")?;
                writeln!(out, "  status: {}", status.word())?;
                // A JSON string is also a YAML one.
                writeln!(out, "  message: {}", Value::from(account))?;
                writeln!(out, "  ...")
            }
        }
    }
}

impl Reporter for Tap<'_> {
    fn add(&mut self, result: &CaseResult) -> io::Result<()> {
        self.point(&self.run.name_of(result), result.status, &words::account(result))
    }

    fn write(mut self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        for (status, trouble) in self.run.further_troubles() {
            self.point("the run", status, &words::one_line(&trouble))?;
        }
        writeln!(out, "TAP version 13\n1..{}", self.count)?;
        self.points.copy_to(out)?;
        writeln!(out, "# {}", words::outcome(self.run))
    }
}
