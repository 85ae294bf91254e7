//! Writes a recording, always in the newest format.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::error::CassetteError;
use super::file::{FORMAT_VERSION, ModelNames, ModelRecording, Part, RecordedExchange, shared_start};
use super::{format_2, hidden};
use crate::llm::message::Reply;
use crate::llm::request::Request;
use crate::record::{Role, Roles};
use crate::util::{files, secrets};

pub struct Recorder {
    path: PathBuf,
    recording: ModelRecording,
    previous_request: Roles<Vec<Part>>,
}

impl Recorder {
    pub fn new(path: PathBuf, names: ModelNames) -> Self {
        let recording = ModelRecording {
            format_version: FORMAT_VERSION,
            names,
            values: BTreeMap::new(),
            passed: None,
            exchanges: Vec::new(),
        };
        Self {
            path,
            recording,
            previous_request: Roles::default(),
        }
    }

    pub fn note_values(&mut self, values: &BTreeMap<String, Value>) {
        self.recording.values.extend(values.clone());
    }

    pub fn add(&mut self, role: Role, request: Request, reply: &Reply, tokens: Option<u64>) {
        let parts = format_2::parts(request);
        let kept = shared_start(&self.previous_request[role], &parts);
        self.recording.exchanges.push(RecordedExchange {
            role,
            kept,
            request: parts[kept..].to_vec(),
            end_state: request.end_state().iter().map(|found| found.reply.clone()).collect(),
            reply: reply.clone(),
            tokens,
            hidden: hidden::describe(reply, &parts),
        });
        self.previous_request[role] = parts;
    }

    pub fn save(&mut self, passed: bool) -> Result<(), CassetteError> {
        self.recording.passed = Some(passed);
        let written = files::write_whole(&self.path, |out| {
            let document = secrets::redacted_document(serde_json::to_value(&self.recording)?);
            serde_json::to_writer_pretty(&mut *out, &document)?;
            writeln!(out)
        });
        written.map_err(|cause| CassetteError::Unwritable {
            path: self.path.clone(),
            cause,
        })
    }
}
