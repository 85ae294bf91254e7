//! A run as the JSON document that is stored.

use std::io::{self, Write};

use super::reporter::{Reporter, Spool};
use crate::record::{CaseResult, Run};

pub struct Json<'a> {
    run: &'a Run,
    results: Spool,
    separator: &'static str,
}

impl<'a> Json<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            results: Spool::new(),
            separator: "",
        }
    }
}

impl Reporter for Json<'_> {
    fn add(&mut self, result: &CaseResult) -> io::Result<()> {
        write!(self.results, "{}\n    ", self.separator)?;
        self.separator = ",";
        Ok(serde_json::to_writer(&mut self.results, result)?)
    }

    fn write(self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        self.run.write_around(out, |out| self.results.copy_to(out))
    }
}
