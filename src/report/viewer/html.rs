//! The HTML report: the page with one run inside it.

use std::io::{self, Write};

use serde_json::Value;

use super::data::{detail, head, row};
use super::page::page;
use crate::record::{CaseResult, Run};
use crate::report::reporter::{Reporter, Spool};

/// Each result has an element of its own after the page's script. So a large run is shown before the browser has read
/// it all, and no text is longer than one result.
pub struct Html<'a> {
    run: &'a Run,
    rows: Spool,
    details: Spool,
}

/// With no `<`, nothing in the data can end its element.
fn line(out: &mut dyn Write, value: &Value) -> io::Result<()> {
    writeln!(out, "{}", value.to_string().replace('<', "\\u003c"))
}

impl<'a> Html<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            rows: Spool::new(),
            details: Spool::new(),
        }
    }
}

impl Reporter for Html<'_> {
    fn add(&mut self, result: &CaseResult) -> io::Result<()> {
        line(&mut self.rows, &row(self.run, result))?;
        write!(self.details, "<script type=\"application/json\" class=\"detail\">")?;
        line(&mut self.details, &detail(result))?;
        write!(self.details, "</script>")
    }

    fn write(self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        let Self { run, rows, details } = *self;
        page(out, false, |out| {
            write!(out, "<script type=\"application/jsonl\" id=\"rows\">")?;
            line(out, &head(run))?;
            rows.copy_to(out)?;
            writeln!(out, "</script>")
        })?;
        details.copy_to(out)?;
        writeln!(out, "\n</html>")
    }
}
