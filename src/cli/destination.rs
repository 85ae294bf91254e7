//! The flags that say where a new file goes.

use super::wizard::{Stop, Wizard};
use crate::author::{Destination, InvalidId, Scope, check_id};
use crate::suite::SearchPath;
use crate::suite::file::Problems;

#[derive(clap::Args)]
pub struct DestinationFlags {
    /// The id, which is the file's name
    #[arg(long, value_parser = check_id)]
    pub id: Option<String>,
    /// Write to the global folder, for all projects
    #[arg(long)]
    pub global: bool,
    /// Replace a file that has this id
    #[arg(long)]
    pub force: bool,
}

#[derive(Debug, thiserror::Error)]
enum UnusableId {
    #[error(transparent)]
    Invalid(#[from] InvalidId),
    #[error("there already is a {noun} with this id")]
    Taken { noun: &'static str },
}

impl DestinationFlags {
    pub fn destination(&self) -> Result<Destination, Problems> {
        Ok(Destination {
            scope: Scope::new(self.global)?,
            id: self.id.clone(),
            force: self.force,
        })
    }
}

/// An id that may be written to: the flag's, the user's answer, or `default`.
pub fn ask_id(
    destination: &Destination,
    kind: SearchPath,
    default: &str,
    wizard: Option<Wizard>,
) -> Result<String, Stop> {
    let (None, Some(wizard)) = (&destination.id, wizard) else {
        return Ok(destination.free_id(kind, default)?);
    };
    let destination = destination.clone();
    wizard.checked("Its id:", Some(default), move |written| {
        let id = check_id(written)?;
        match destination.check_free(kind, &id) {
            Ok(()) => Ok(id),
            Err(_) => Err(UnusableId::Taken { noun: kind.noun() }),
        }
    })
}
