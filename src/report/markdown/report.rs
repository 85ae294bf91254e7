//! The whole report: the overview, and then a section for each case.

use std::io::{self, Write};

use super::case;
use super::overview::Overview;
use crate::record::{CaseResult, Run};
use crate::report::reporter::{Reporter, Spool};

pub struct Report<'a> {
    run: &'a Run,
    overview: Overview<'a>,
    cases: Spool,
}

impl<'a> Report<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            overview: Overview::new(run),
            cases: Spool::new(),
        }
    }
}

impl Reporter for Report<'_> {
    fn add(&mut self, result: &CaseResult) -> io::Result<()> {
        self.overview.add(result)?;
        case::write(&mut self.cases, self.run, result)
    }

    fn write(self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        self.overview.write(out)?;
        self.cases.copy_to(out)
    }
}
