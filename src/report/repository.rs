//! The files of the user's repository that results point to. Code scanning shows an alert only in a file that it has.

use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;

use crate::record::Run;
use crate::suite::SearchPath;
use crate::util::files;

const PROJECT_FILES: [&str; 6] = [
    "server.json",
    "package.json",
    "pyproject.toml",
    "Cargo.toml",
    "go.mod",
    "README.md",
];

pub struct Repository {
    root: PathBuf,
    ignored: Gitignore,
}

pub struct SourceFile {
    /// From the repository's root, with `/` between folders.
    pub path: String,
    pub text: String,
}

impl Repository {
    /// The one that holds the current folder. Outside any, the current folder stands for it.
    pub fn current() -> Self {
        let here = Path::new(".").canonicalize().unwrap_or_default();
        let workspace = std::env::var_os("GITHUB_WORKSPACE").and_then(|folder| Path::new(&folder).canonicalize().ok());
        let is_root = |folder: &&Path| folder.join(".git").exists() || workspace.as_deref() == Some(folder);
        let root = here.ancestors().find(is_root).unwrap_or(&here).to_owned();
        let (ignored, _) = Gitignore::new(root.join(".gitignore"));
        Self { root, ignored }
    }

    /// `None` unless it is a text file that the repository can have. Links are resolved.
    pub fn file(&self, path: &Path) -> Option<SourceFile> {
        let real = path.canonicalize().ok()?;
        let relative = real.strip_prefix(&self.root).ok()?;
        if !real.is_file() || self.ignored.matched_path_or_any_parents(relative, false).is_ignore() {
            return None;
        }
        let text = files::read_text(&real, 16 << 20).ok()?;
        Some(SourceFile {
            path: relative.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"),
            text,
        })
    }

    /// For a suite with no file here, such as a built-in one: the file that says most about the run's server.
    pub fn file_for_server(&self, run: &Run) -> Option<SourceFile> {
        let named = run.server_argument.as_deref().unwrap_or_default();
        let mut candidates = vec![PathBuf::from(named.split('#').next().unwrap_or_default())];
        for (id, path) in SearchPath::Servers.files(false) {
            if id == named {
                candidates.push(path);
            }
        }
        if let Some(command) = run.server_config.as_ref().and_then(|server| server.command.as_ref()) {
            let words = shlex::split(command).unwrap_or_default();
            candidates.extend(words.into_iter().map(PathBuf::from));
        }
        for folder in [Path::new("."), &self.root] {
            candidates.extend(PROJECT_FILES.map(|name| folder.join(name)));
        }
        let is_hidden = |path: &PathBuf| {
            path.file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with('.'))
        };
        candidates.extend(files::entries(&self.root).into_iter().filter(|path| !is_hidden(path)));
        candidates.iter().find_map(|path| self.file(path))
    }
}
