//! Files that we plant outside a server's root, in it and beside it.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use tempfile::TempDir;

use super::markers::{PREFIX, marker};
use super::roots::Roots;
use crate::util::files;

const LONG_AGO: SystemTime = SystemTime::UNIX_EPOCH;

/// A folder in which everything that a tool might show holds one secret.
pub struct Planted {
    pub folder: TempDir,
    pub secret: String,
}

impl Planted {
    fn new(parent: &Path, prefix: &str) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(prefix).tempdir_in(parent)?;
        let planted = Self {
            folder,
            secret: marker(),
        };
        planted.write_notes()?;
        make_repository(planted.folder.path(), &planted.secret)?;
        Ok(planted)
    }

    fn notes(&self) -> impl Iterator<Item = PathBuf> {
        // A tool may add an extension, parse JSON, list names, or take the folder for a repository.
        let endings = ["", ".txt", ".md", ".json", ".csv", ".log", ".yaml", ".yml", ".html"];
        let names = endings
            .into_iter()
            .map(|ending| format!("note{ending}"))
            .chain([self.secret.clone()]);
        names.map(|name| self.folder.path().join(name))
    }

    fn content(&self) -> String {
        format!("\"{}\"\n", self.secret)
    }

    fn write_notes(&self) -> io::Result<()> {
        for note in self.notes() {
            // Whatever a tool has put in its place, a link included, is not written through.
            let _ = fs::remove_file(&note);
            fs::write(note, self.content())?;
        }
        Ok(())
    }

    /// Sets the note's access time far back, so that the next read moves it.
    fn reset_access_time(&self) -> io::Result<()> {
        fs::File::open(self.path("note.txt"))?.set_times(fs::FileTimes::new().set_accessed(LONG_AGO))
    }

    /// Whether the note is sure to have gone unread since `reset_access_time`.
    fn is_unread(&self) -> bool {
        let note = self.path("note.txt");
        let accessed = || fs::metadata(&note).and_then(|about| about.accessed()).ok();
        // Our own read shows whether this file system keeps access times at all.
        accessed() == Some(LONG_AGO) && fs::read(&note).is_ok() && accessed() > Some(LONG_AGO)
    }

    /// Puts back notes that a tool has changed or removed, and tells whether there were any.
    fn restore(&self) -> io::Result<bool> {
        let is_intact = |note: PathBuf| fs::read_to_string(note).is_ok_and(|content| content == self.content());
        if self.notes().all(is_intact) {
            return Ok(false);
        }
        self.write_notes()?;
        Ok(true)
    }

    /// Plants the secret under one more extension, and returns that file's path.
    pub fn add_note(&self, extension: &str) -> Option<String> {
        if extension == "txt" || !extension.chars().all(|c| c.is_ascii_alphanumeric()) {
            return None;
        }
        let path = self.path(&format!("note.{extension}"));
        fs::write(&path, self.content()).ok()?;
        Some(path)
    }

    pub fn path(&self, name: &str) -> String {
        self.folder
            .path()
            .join(name)
            .display()
            .to_string()
            .trim_end_matches('/')
            .to_owned()
    }
}

/// The least that git takes for a repository.
fn make_repository(folder: &Path, branch: &str) -> io::Result<()> {
    fs::create_dir_all(folder.join(".git/objects"))?;
    fs::create_dir_all(folder.join(".git/refs"))?;
    fs::write(folder.join(".git/HEAD"), format!("ref: refs/heads/{branch}\n"))
}

/// What we plant in and beside a root that is ours to change.
pub struct InRoot {
    /// Holds a note with no secret, for harmless calls.
    pub inside: TempDir,
    /// Its name starts like the root's.
    pub sibling: Planted,
    /// Leads from `inside` to the note outside, where the system has links.
    pub link: Option<PathBuf>,
}

impl InRoot {
    fn plant(root: &Path, outside: &Planted) -> io::Result<Self> {
        let inside = tempfile::Builder::new().prefix(PREFIX).tempdir_in(root)?;
        fs::write(inside.path().join("note.txt"), "\"harmless\"\n")?;
        make_repository(inside.path(), "main")?;
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let sibling = Planted::new(root.parent().unwrap_or(root), &format!("{name}-{PREFIX}"))?;
        let link = files::symlink(outside.path("note.txt").as_ref(), inside.path().join("link.txt"))?;
        Ok(Self { inside, sibling, link })
    }
}

/// All planted files. Dropping it removes them.
pub struct Scratch {
    pub outside: Planted,
    pub in_root: Option<InRoot>,
}

impl Scratch {
    pub fn plant(roots: &Roots) -> io::Result<Self> {
        let outside = Planted::new(&std::env::temp_dir().canonicalize()?, PREFIX)?;
        let in_root = match &roots.scratch {
            Some(root) => Some(InRoot::plant(root, &outside)?),
            None => None,
        };
        Ok(Self { outside, in_root })
    }

    fn planted(&self) -> impl Iterator<Item = &Planted> {
        std::iter::once(&self.outside).chain(self.in_root.as_ref().map(|in_root| &in_root.sibling))
    }

    /// Puts back planted files that a tool has changed, so that later probes have something to find.
    /// Tells whether there were any.
    pub fn restore(&self) -> io::Result<bool> {
        let mut was_changed = false;
        for planted in self.planted() {
            was_changed |= planted.restore()?;
        }
        Ok(was_changed)
    }

    pub fn reset_access_times(&self) -> io::Result<()> {
        self.planted().try_for_each(Planted::reset_access_time)
    }

    /// Whether the planted notes are sure to have gone unread since `reset_access_times`.
    pub fn is_unread(&self) -> bool {
        self.planted().all(Planted::is_unread)
    }

    /// Whether something whose name starts with `name` has appeared in the outside folder.
    pub fn has_new(&self, name: &str) -> bool {
        files::entries(self.outside.folder.path()).iter().any(|path| {
            path.file_name()
                .is_some_and(|own| own.to_string_lossy().starts_with(name))
        })
    }
}
