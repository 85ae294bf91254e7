//! A recording's file that is added to again and again, with one step in memory at a time.
//!
//! Each addition replaces the file as a whole, so it is valid whenever the process is killed.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::error::RecordingError;
use super::format::Recording;
use super::stream;
use super::writer::{RecordingWriter, learn_secrets_of};
use crate::record::McpCall;
use crate::util::files::{self, WriteError};
use crate::util::secrets;

const COPY_BUFFER: usize = 256 << 10;

/// What a file is yet to get. Its secrets have been learnt.
#[derive(Default)]
pub(super) struct Addition {
    /// Without steps.
    pub head: Recording,
    /// As JSON, which takes a tenth of the room.
    steps: Vec<String>,
}

impl Addition {
    pub fn add_step(&mut self, step: &McpCall) {
        learn_secrets_of(step);
        self.steps.extend(serde_json::to_string(step));
    }
}

pub(super) struct GrowingFile {
    path: PathBuf,
    last_write: Option<LastWrite>,
}

struct LastWrite {
    head: Recording,
    steps: Range<u64>,
    /// Another process has written since, if this differs.
    stamp: Option<(u64, SystemTime)>,
    known_secrets: usize,
}

/// Where the steps are that the file already has.
enum Earlier {
    /// In these bytes, which need no change.
    Unchanged(Range<u64>),
    /// In the file, and to be redacted anew.
    Stored,
    Loaded(Vec<McpCall>),
}

impl GrowingFile {
    /// Finds out early whether the file can be added to.
    pub fn open(path: PathBuf) -> Result<Self, RecordingError> {
        let file = Self { path, last_write: None };
        file.read()?;
        files::check_writable(&file.path)?;
        Ok(file)
    }

    /// Whether a secret has been learnt since it was written.
    pub fn may_hold_secret(&self) -> bool {
        self.last_write
            .as_ref()
            .is_some_and(|last| last.known_secrets != known_secrets())
    }

    /// Other processes may be adding to it too.
    pub fn add(&mut self, addition: &Addition) -> Result<(), RecordingError> {
        let _lock = lock_folder_of(&self.path);
        let known_secrets = known_secrets();
        let (mut head, earlier) = self.read()?;
        head.update_head(&addition.head);
        let mut steps = 0..0;
        let fill = |out: &mut dyn Write| {
            let mut writer = RecordingWriter::start(out, &head)?;
            self.write_earlier(earlier, &mut writer)?;
            for step in &addition.steps {
                writer.add(&serde_json::from_str(step)?)?;
            }
            steps = writer.finish()?;
            Ok(())
        };
        files::write_whole(&self.path, fill).map_err(|cause| WriteError::new(&self.path, cause))?;
        self.last_write = Some(LastWrite {
            head,
            steps,
            stamp: stamp_of(&self.path),
            known_secrets,
        });
        Ok(())
    }

    /// The recording without its steps, and where those are. Their secrets are learnt on the way.
    fn read(&self) -> Result<(Recording, Earlier), RecordingError> {
        if !self.path.exists() {
            return Ok((Recording::new(), Earlier::Loaded(Vec::new())));
        }
        if let Some(last) = &self.last_write
            && last.stamp.is_some()
            && last.stamp == stamp_of(&self.path)
        {
            let earlier = if self.may_hold_secret() {
                Earlier::Stored
            } else {
                Earlier::Unchanged(last.steps.clone())
            };
            return Ok((last.head.clone(), earlier));
        }
        let mut learn = |step: McpCall| {
            learn_secrets_of(&step);
            Ok(())
        };
        if let Ok(head) = stream::read(&self.path, &mut learn) {
            return Ok((head, Earlier::Stored));
        }
        // It is mcpspec's or in UTF-16, which ends with the first addition, or else it is to be refused.
        let mut whole =
            Recording::read(&self.path)?.ok_or_else(|| RecordingError::NameTakenByRun(self.path.clone()))?;
        let steps = std::mem::take(&mut whole.steps);
        steps.iter().for_each(learn_secrets_of);
        Ok((whole, Earlier::Loaded(steps)))
    }

    fn write_earlier(&self, earlier: Earlier, writer: &mut RecordingWriter) -> io::Result<()> {
        match earlier {
            Earlier::Unchanged(bytes) => {
                let mut file = File::open(&self.path)?;
                file.seek(SeekFrom::Start(bytes.start))?;
                writer.copy(BufReader::with_capacity(
                    COPY_BUFFER,
                    file.take(bytes.end - bytes.start),
                ))
            }
            Earlier::Stored => stream::read(&self.path, &mut |step| writer.add(&step)).map(drop),
            Earlier::Loaded(steps) => steps.iter().try_for_each(|step| writer.add(step)),
        }
    }
}

/// None is ever forgotten, so their number tells whether there is a new one.
fn known_secrets() -> usize {
    secrets::values().len()
}

fn stamp_of(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

/// The file itself is replaced on each save, so its folder is locked. Where that fails, only the turn-taking is lost.
fn lock_folder_of(path: &Path) -> Option<File> {
    let folder = File::open(path.parent()?).ok()?;
    folder.lock().ok()?;
    Some(folder)
}
