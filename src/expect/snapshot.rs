//! Expected values that are kept in files beside the suite.

use std::cell::RefCell;
use std::io::ErrorKind;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::test::difference;
use crate::record::Failure;
use crate::util::{files, json, secrets, text};

const FORMAT_VERSION: u32 = 1;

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
        Self { folder, update, written: RefCell::default() }
    }

    pub fn check(&self, name: &str, actual: Value) -> Result<(), Failure> {
        let path = self.folder.join(format!("{}.json", text::file_name(name)));
        let (shown, actual) = (path.display(), secrets::redacted_json(actual));
        let stored = match files::read_text(&path, 256 << 20) {
            Ok(written) => files::parse_stored::<Stored>(&written, FORMAT_VERSION)
                .map_err(|why| format!("has a snapshot, {shown}, that cannot be used: {why}")),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(format!("has no snapshot yet; write {shown} with --update-snapshots"))
            }
            Err(error) => Err(format!("has a snapshot, {shown}, that cannot be read: {error}")),
        };
        match stored {
            Ok(stored) if json::equal(&stored.value, &actual) => Ok(()),
            _ if self.update => {
                let stored = Stored { format_version: FORMAT_VERSION, value: actual };
                let write = |out: &mut dyn std::io::Write| writeln!(out, "{}", serde_json::to_string_pretty(&stored)?);
                files::write_whole(&path, write)
                    .map_err(|error| Failure::error(format!("cannot be written to {shown}: {error}")))?;
                self.written.borrow_mut().push(path);
                Ok(())
            }
            Ok(stored) => Err(Failure::failed(format!(
                "differs from the snapshot {shown}\n{}\nif the change is right, accept it with --update-snapshots; name what may always change under `mask`",
                difference(&stored.value, &actual)
            ))),
            Err(why) => Err(Failure::error(why)),
        }
    }
}
