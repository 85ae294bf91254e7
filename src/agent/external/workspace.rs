//! What a program finds when it starts: a fresh home, an empty working folder, and only the variables meant for it.

use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::profile::Command;
use super::template::TrialValues;
use crate::process::{Inherit, Launch};

/// Where programs look for their user's settings, logins and MCP servers.
const HOME_VARIABLES: [&str; 4] = ["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"];
const TEMPORARY_VARIABLES: [&str; 2] = ["TMPDIR", "TEMP"];

/// Dropping it deletes all of it.
pub struct Workspace {
    _root: TempDir,
    home: String,
    temporary: String,
    pub working_folder: PathBuf,
    /// The names under which the program gets the servers.
    servers: Vec<String>,
}

impl Workspace {
    pub fn create(command: &Command, servers: Vec<String>) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let root = builder.prefix("mcp-t-agent-").tempdir()?;
        let folder = |name: &str| -> io::Result<PathBuf> {
            let path = std::path::absolute(root.path().join(name))?;
            std::fs::create_dir(&path)?;
            Ok(path)
        };
        let workspace = Self {
            home: folder("home")?.display().to_string(),
            temporary: folder("tmp")?.display().to_string(),
            working_folder: match &command.cwd {
                Some(cwd) => std::path::absolute(cwd)?,
                None => folder("work")?,
            },
            servers,
            _root: root,
        };
        for (name, content) in &command.files {
            let path = Path::new(&workspace.home).join(name);
            std::fs::create_dir_all(path.parent().unwrap_or(&path))?;
            std::fs::write(path, workspace.values().text(content))?;
        }
        Ok(workspace)
    }

    pub fn values(&self) -> TrialValues<'_> {
        TrialValues {
            home: &self.home,
            servers: &self.servers,
        }
    }

    pub fn launch(&self, command: &Command, keys: &[(String, String)]) -> Launch {
        let values = self.values();
        let mut env = Vec::new();
        env.extend(HOME_VARIABLES.map(|name| (name.to_owned(), self.home.clone())));
        env.extend(TEMPORARY_VARIABLES.map(|name| (name.to_owned(), self.temporary.clone())));
        env.extend(["NO_PROXY", "no_proxy"].map(|name| (name.to_owned(), hosts_without_proxy())));
        env.extend_from_slice(keys);
        for (name, value) in command.env.iter().filter(|(_, value)| *value != "") {
            env.push((name.clone(), values.text(value)));
        }
        let mut words = command.words.iter().flat_map(|word| values.words(word));
        let program = words.next().unwrap_or_default();
        let keeps_folder = command.cwd.is_some();
        Launch {
            program: find_program(&program, command).unwrap_or(program),
            arguments: words
                .map(|word| if keeps_folder { word } else { anchored(word) })
                .collect(),
            env,
            cwd: Some(self.working_folder.clone()),
            inherit: Inherit::Basics,
        }
    }
}

/// The whole path of a program, which holds in any working folder.
pub fn find_program(program: &str, command: &Command) -> Option<String> {
    let from = std::path::absolute(command.cwd.as_deref().unwrap_or(Path::new("."))).ok()?;
    let found = which::which_in(program, std::env::var_os("PATH"), from).ok()?;
    Some(std::path::absolute(found).ok()?.display().to_string())
}

/// The `agent.py` of `python3 agent.py` means a file here, and the program starts elsewhere.
fn anchored(word: String) -> String {
    let path = Path::new(&word);
    let is_a_file_here = word.contains(['.', '/', '\\']) && path.is_file();
    match std::path::absolute(path) {
        Ok(whole) if is_a_file_here => whole.display().to_string(),
        _ => word,
    }
}

/// The tools are on loopback, which a proxy cannot reach.
fn hosts_without_proxy() -> String {
    match std::env::var("NO_PROXY").or_else(|_| std::env::var("no_proxy")) {
        Ok(all) if all == "*" => all,
        Ok(hosts) if !hosts.is_empty() => format!("{hosts},127.0.0.1"),
        _ => "127.0.0.1".to_owned(),
    }
}
