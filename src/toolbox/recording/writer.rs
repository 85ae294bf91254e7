//! Writes a recording's file a step at a time, without its secrets.

use std::io::{self, BufRead, Write};
use std::ops::Range;
use std::path::Path;

use serde_json::{Value, json};

use super::error::RecordingError;
use super::format::Recording;
use crate::record::{McpCall, View};
use crate::toolbox::exact;
use crate::util::files::{self, WriteError};
use crate::util::{json, secrets};

const EMPTY_END: &str = "]\n}";
const STEP_MARGIN: &str = "\n    ";

impl Recording {
    pub fn save(mut self, path: &Path) -> Result<(), RecordingError> {
        let steps = std::mem::take(&mut self.steps);
        steps.iter().for_each(learn_secrets_of);
        let fill = |out: &mut dyn Write| {
            let mut writer = RecordingWriter::start(out, &self)?;
            for step in &steps {
                writer.add(step)?;
            }
            writer.finish().map(drop)
        };
        Ok(files::write_whole(path, fill).map_err(|cause| WriteError::new(path, cause))?)
    }
}

pub(super) struct RecordingWriter<'a> {
    out: &'a mut dyn Write,
    /// The bytes that hold the steps so far.
    steps: Range<u64>,
}

impl<'a> RecordingWriter<'a> {
    /// `head` has no steps. They are its last field, and that list is left open.
    pub fn start(out: &'a mut dyn Write, head: &Recording) -> io::Result<Self> {
        let whole = pretty(&secrets::redacted_document(json!(head)));
        let opening = whole.trim_end_matches(EMPTY_END);
        out.write_all(opening.as_bytes())?;
        let length = opening.len() as u64;
        Ok(Self {
            out,
            steps: length..length,
        })
    }

    /// Takes over the steps of an earlier file as they are. They have to come first.
    pub fn copy(&mut self, mut steps: impl BufRead) -> io::Result<()> {
        self.steps.end += io::copy(&mut steps, self.out)?;
        Ok(())
    }

    pub fn add(&mut self, step: &McpCall) -> io::Result<()> {
        // How deep it may nest depends on its place in the document.
        let document = secrets::redacted_document(json!({"steps": [step]}));
        let indented = pretty(&document["steps"][0]).replace('\n', STEP_MARGIN);
        let comma = if self.steps.is_empty() { "" } else { "," };
        let text = format!("{comma}{STEP_MARGIN}{indented}");
        self.steps.end += text.len() as u64;
        self.out.write_all(text.as_bytes())
    }

    /// Returns the bytes that hold the steps.
    pub fn finish(self) -> io::Result<Range<u64>> {
        let margin = if self.steps.is_empty() { "" } else { "\n  " };
        writeln!(self.out, "{margin}{EMPTY_END}")?;
        Ok(self.steps)
    }
}

fn pretty(value: &Value) -> String {
    exact::restore(&format!("{value:#}")).into_owned()
}

/// To be called for all steps before the first is written, since a later one may show what is secret in an earlier.
pub(super) fn learn_secrets_of(step: &McpCall) {
    let View(reply) = View::of_result(step.result.clone().unwrap_or_default(), Default::default());
    learn_secrets_in(&step.params);
    learn_secrets_in(&reply["data"]);
}

pub(super) fn learn_secrets_in(value: &Value) {
    for (pointer, leaf) in json::leaves(value) {
        let name = pointer.rsplit('/').next().unwrap_or_default();
        // A page's token and a bare `key` open nothing, and a replay needs them.
        let is_harmless = name == "key"
            || ["page", "next", "continuation"]
                .iter()
                .any(|word| name.to_lowercase().contains(word));
        let is_number = exact::spelling(leaf).is_some();
        if !is_harmless
            && !is_number
            && let Some(text) = leaf.as_str()
        {
            secrets::add_data(name, text);
        }
    }
}
