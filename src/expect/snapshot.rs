//! Expected values that are kept in files beside the suite.

use std::cell::RefCell;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::display::difference;
use crate::record::Failure;
use crate::util::{files, json, secrets, text};

const FORMAT_VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
struct Stored {
    format_version: u32,
    value: Value,
}

/// The snapshots of one case.
pub struct Snapshots {
    folder: PathBuf,
    update: bool,
    pub written: RefCell<Vec<PathBuf>>,
}

impl Snapshots {
    pub fn new(folder: PathBuf, update: bool) -> Self {
        Self {
            folder,
            update,
            written: RefCell::default(),
        }
    }

    pub fn check(&self, name: &str, actual: Value) -> Result<(), Failure> {
        let path = self.folder.join(format!("{}.json", text::file_name(name)));
        let actual = secrets::redacted_json(actual);
        match read(&path) {
            Ok(stored) if json::equal(&stored, &actual) => Ok(()),
            _ if self.update => self.write(path, actual),
            Ok(stored) => Err(Failure::failed(format!(
                "differs from the snapshot {}\n{}\nif the change is right, accept it with --update-snapshots; \
                 name what may always change under `mask`",
                path.display(),
                difference(&stored, &actual)
            ))),
            Err(failure) => Err(failure),
        }
    }

    fn write(&self, path: PathBuf, value: Value) -> Result<(), Failure> {
        let stored = Stored {
            format_version: FORMAT_VERSION,
            value,
        };
        let written = files::write_whole(&path, |out| writeln!(out, "{}", serde_json::to_string_pretty(&stored)?));
        written.map_err(|error| Failure::error(format!("cannot be written to {}: {error}", path.display())))?;
        self.written.borrow_mut().push(path);
        Ok(())
    }
}

fn read(path: &Path) -> Result<Value, Failure> {
    let shown = path.display();
    let text = files::read_text(path, MAX_FILE_BYTES).map_err(|error| match error.kind() {
        ErrorKind::NotFound => Failure::error(format!("has no snapshot yet; write {shown} with --update-snapshots")),
        _ => Failure::error(format!("has a snapshot, {shown}, that cannot be read: {error}")),
    })?;
    match files::parse_stored::<Stored>(&text, FORMAT_VERSION) {
        Ok(stored) => Ok(stored.value),
        Err(error) => Err(Failure::error(format!(
            "has a snapshot, {shown}, that cannot be used: {error}"
        ))),
    }
}
