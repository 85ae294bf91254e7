//! Where new files go.

use std::path::PathBuf;

use crate::suite::SearchPath;
use crate::suite::file::Problem;
use crate::util::files;

#[derive(Debug, thiserror::Error)]
#[error("--global needs a home folder")]
pub struct NoHomeFolder;

impl crate::util::UserError for NoHomeFolder {}

/// A project's folder, or the user's global one.
#[derive(Clone)]
pub struct Scope {
    pub root: PathBuf,
    pub is_global: bool,
}

impl Scope {
    pub fn new(is_global: bool) -> Result<Self, NoHomeFolder> {
        let root = if is_global {
            files::global_config().ok_or(NoHomeFolder)?
        } else {
            PathBuf::new()
        };
        Ok(Self { root, is_global })
    }

    /// The files that already go by this id.
    pub fn existing(&self, kind: SearchPath, id: &str) -> Vec<PathBuf> {
        let folders = [
            self.root.join(kind.folder()),
            self.root.join("configs").join(kind.folder()),
        ];
        let paths = folders.iter().flat_map(|folder| files::entries(folder));
        paths
            .filter(|path| SearchPath::id_of(path).is_some_and(|own| own == id))
            .collect()
    }
}

/// Where the user wants a new file.
#[derive(Clone)]
pub struct Destination {
    pub scope: Scope,
    /// `None` leaves the id to the command.
    pub id: Option<String>,
    /// A file that has the id may be replaced.
    pub force: bool,
}

impl Destination {
    pub fn check_free(&self, kind: SearchPath, id: &str) -> Result<(), Problem> {
        match self.scope.existing(kind, id).first() {
            Some(path) if !self.force => Err(Problem::new(format!("{} already exists", path.display()))
                .help("choose another --id, or pass --force to replace it")),
            _ => Ok(()),
        }
    }

    /// The user's id or else `default`, if it may be written to.
    pub fn free_id(&self, kind: SearchPath, default: &str) -> Result<String, Problem> {
        let id = self.id.as_deref().unwrap_or(default);
        self.check_free(kind, id)?;
        Ok(id.to_owned())
    }
}
