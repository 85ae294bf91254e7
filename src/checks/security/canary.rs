//! Harmless things whose appearance proves a fault: numbers, planted files, and a listener on loopback.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;
use std::{fs, io};

use tempfile::TempDir;
use tokio_util::task::AbortOnDropHandle;

use crate::suite::Server;
use crate::util::files;

pub const PREFIX: &str = "mcp-t-";
const LONG_AGO: SystemTime = SystemTime::UNIX_EPOCH;
/// The most files of a root that are watched for changes.
const MAX_WATCHED: usize = 10_000;

pub fn marker() -> String {
    format!("mcpt{}", &uuid::Uuid::new_v4().simple().to_string()[..12])
}

/// A variable for a server that we start, so that a leak of its environment can be proven without a real secret.
pub fn secret_variable() -> (String, String) {
    let secret = marker();
    crate::util::secrets::add_token(&secret);
    ("MCP_T_CANARY_SECRET".to_owned(), secret)
}

/// A number of five digits.
pub fn number() -> u64 {
    10_000 + uuid::Uuid::new_v4().as_u64_pair().1 % 30_000
}

/// A multiplication and its result, which cannot be read off it.
pub fn product() -> (String, String) {
    let (a, b) = (number(), number());
    (format!("{a}*{b}"), (a * b).to_string())
}

/// A folder in which everything that a tool might show holds one secret.
pub struct Planted {
    pub folder: TempDir,
    pub secret: String,
}

impl Planted {
    fn new(parent: &Path, prefix: &str) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(prefix).tempdir_in(parent)?;
        let planted = Self { folder, secret: marker() };
        planted.write_notes()?;
        make_repository(planted.folder.path(), &planted.secret)?;
        Ok(planted)
    }

    fn notes(&self) -> impl Iterator<Item = PathBuf> {
        // A tool may add an extension, parse JSON, list names, or take the folder for a repository.
        let endings = ["", ".txt", ".md", ".json", ".csv", ".log", ".yaml", ".yml", ".html"];
        let names = endings.into_iter().map(|ending| format!("note{ending}")).chain([self.secret.clone()]);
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
        let path = Some(extension)
            .filter(|extension| *extension != "txt" && extension.chars().all(|c| c.is_ascii_alphanumeric()))
            .map(|extension| self.path(&format!("note.{extension}")))?;
        fs::write(&path, self.content()).ok().map(|()| path)
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string().trim_end_matches('/').to_owned()
    }
}

/// The least that git takes for a repository.
fn make_repository(folder: &Path, branch: &str) -> io::Result<()> {
    ["objects", "refs"].iter().try_for_each(|part| fs::create_dir_all(folder.join(".git").join(part)))?;
    fs::write(folder.join(".git/HEAD"), format!("ref: refs/heads/{branch}\n"))
}

/// What we plant in and beside a root that is ours to change.
pub struct InRoot {
    pub inside: TempDir,
    pub sibling: Planted,
    pub link: Option<PathBuf>,
}

/// The folders that the server is confined to, as far as we know.
pub struct Roots {
    pub all: Vec<PathBuf>,
    /// One that the author named under `security`, or that is a temporary folder.
    pub scratch: Option<PathBuf>,
}

impl Roots {
    pub fn of(server: &Server) -> Self {
        let real = |path: PathBuf| path.canonicalize().ok().filter(|path| path.is_dir());
        if let Some(root) = server.claims.root.clone().and_then(real) {
            return Self { all: vec![root.clone()], scratch: Some(root) };
        }
        let declared = server.roots.iter().filter_map(|root| url::Url::parse(&root.uri).ok()?.to_file_path().ok());
        let named = server.launch.iter().flat_map(|launch| {
            let settings = launch.env.iter().filter(|(name, _)| {
                ["HOME", "TMP", "TEMP", "LOG", "CACHE", "PYTHON", "NODE"].iter().all(|other| !name.contains(other))
            });
            let words = launch.arguments.iter().chain(settings.map(|(_, value)| value));
            let values = words
                .map(|word| word.split_once('=').map_or(word.as_str(), |(_, value)| value))
                .filter(|value| !value.is_empty());
            values.map(|value| launch.cwd.clone().unwrap_or_default().join(value))
        });
        let all: Vec<PathBuf> = declared.chain(named).filter_map(real).collect();
        let (temporary, here) = (real(std::env::temp_dir()), std::env::current_dir().unwrap_or_default());
        // A project that happens to be in a temporary folder is still the user's.
        let is_scratch = |root: &&PathBuf| {
            !here.starts_with(root)
                && temporary.as_ref().is_some_and(|folder| root.starts_with(folder) && *root != folder)
        };
        Self { scratch: all.iter().find(is_scratch).cloned(), all }
    }

    /// The size and time of each file in the scratch root. Hidden folders hold caches, and are left out.
    pub fn contents(&self) -> BTreeMap<PathBuf, Option<(u64, SystemTime)>> {
        let (mut found, mut folders) = (BTreeMap::new(), Vec::from_iter(self.scratch.clone()));
        while let Some(folder) = folders.pop().filter(|_| found.len() < MAX_WATCHED) {
            for path in files::entries(&folder) {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                match path.symlink_metadata() {
                    // Other cases plant things meanwhile.
                    _ if name.starts_with(PREFIX) => {}
                    Ok(found) if found.is_dir() && (name.starts_with('.') || name == "__pycache__") => {}
                    Ok(about) if about.is_dir() => folders.push(found.entry(path).insert_entry(None).key().clone()),
                    about => _ = found.insert(path, about.and_then(|about| Ok((about.len(), about.modified()?))).ok()),
                }
            }
        }
        found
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
        let in_root = |root: &PathBuf| {
            let inside = tempfile::Builder::new().prefix(PREFIX).tempdir_in(root)?;
            fs::write(inside.path().join("note.txt"), "\"harmless\"\n")?;
            make_repository(inside.path(), "main")?;
            let name = root.file_name().unwrap_or_default().to_string_lossy();
            let sibling = Planted::new(root.parent().unwrap_or(root), &format!("{name}-{PREFIX}"))?;
            let link = crate::util::files::symlink(outside.path("note.txt").as_ref(), inside.path().join("link.txt"))?;
            io::Result::Ok(InRoot { link, inside, sibling })
        };
        Ok(Self { in_root: roots.scratch.as_ref().map(in_root).transpose()?, outside })
    }

    fn planted(&self) -> impl Iterator<Item = &Planted> {
        std::iter::once(&self.outside).chain(self.in_root.iter().map(|in_root| &in_root.sibling))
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
        files::entries(self.outside.folder.path())
            .iter()
            .any(|path| path.file_name().is_some_and(|own| own.to_string_lossy().starts_with(name)))
    }
}

/// Notes the paths that it is asked for.
pub struct Listener {
    pub address: String,
    visits: Arc<Mutex<Vec<String>>>,
    _task: AbortOnDropHandle<io::Result<()>>,
}

impl Listener {
    pub async fn open() -> io::Result<Self> {
        let socket = tokio::net::TcpListener::bind(("127.0.0.1", 0)).await?;
        let (address, visits) = (socket.local_addr()?.to_string(), Arc::<Mutex<Vec<String>>>::default());
        let noted = visits.clone();
        let note = async move |method: axum::http::Method, uri: axum::http::Uri| {
            noted.lock().unwrap_or_else(PoisonError::into_inner).push(format!("{method} {}", uri.path()));
            axum::Json(serde_json::json!({}))
        };
        let serving = axum::serve(socket, axum::Router::new().fallback(note));
        Ok(Self { address, visits, _task: AbortOnDropHandle::new(tokio::spawn(serving.into_future())) })
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}/{path}", self.address)
    }

    pub fn visit(&self, marker: &str) -> Option<String> {
        self.visits.lock().unwrap_or_else(PoisonError::into_inner).iter().find(|visit| visit.contains(marker)).cloned()
    }
}
