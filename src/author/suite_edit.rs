//! Adds cases to a suite that exists.

use std::fmt::Display;
use std::sync::Arc;

use serde_json::Value;

use super::new_file::unfilled_variables;
use crate::suite::Suite;
use crate::suite::file::{Problem, Problems, Source};
use crate::util::files;

/// A suite's file as it is now. No other mcp-t changes it while this value lives.
pub struct SuiteEdit {
    edit: files::Edit,
    source: Arc<Source>,
}

fn cannot_add(source: &Source, cause: impl Display) -> Problems {
    Problem::new(format!("cannot add to {}: {cause}", source.path.display())).into()
}

impl SuiteEdit {
    /// Reads the file again, since it may have changed after `earlier` was read.
    pub fn open(earlier: &Source) -> Result<Self, Problems> {
        if earlier.translation.is_some() {
            return Err(cannot_add(
                earlier,
                "it is another tool's file; `mcp-t convert` makes a suite of it",
            ));
        }
        let edit = files::Edit::open(&earlier.path).map_err(|error| cannot_add(earlier, error))?;
        Ok(Self {
            edit,
            source: Source::read(&earlier.path)?,
        })
    }

    pub fn suite(&self) -> Result<Suite, Problems> {
        Suite::read(&self.source, &unfilled_variables(), None)
    }

    /// The file keeps its comments, layout, encoding and line ends.
    pub fn add(self, cases: &[Value]) -> Result<(), Problems> {
        let source = &self.source;
        let text = source
            .appended("test_cases", cases)
            .map_err(|error| cannot_add(source, error))?;
        Suite::read(&Source::new(source.path.clone(), &text), &unfilled_variables(), None)?;
        self.edit.replace(&text).map_err(|error| cannot_add(source, error))
    }
}
