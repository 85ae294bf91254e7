//! Finds and reads such a file, and picks a server from it.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::entry;
use super::placeholders::{Dialect, Placeholders};
use crate::suite::file::{Problem, Problems, Source, Variables};
use crate::suite::search_path::has_extension;
use crate::suite::server::ServerFile;
use crate::util::environment::dotenv;
use crate::util::{files, text};

const IN_PROJECT: [&str; 5] = [
    ".mcp.json",
    ".cursor/mcp.json",
    ".vscode/mcp.json",
    ".gemini/settings.json",
    ".codex/config.toml",
];
const AT_HOME: [&str; 7] = [
    ".claude.json",
    ".cursor/mcp.json",
    ".gemini/settings.json",
    ".codex/config.toml",
    ".config/Claude/claude_desktop_config.json",
    "Library/Application Support/Claude/claude_desktop_config.json",
    "AppData/Roaming/Claude/claude_desktop_config.json",
];
/// These lie directly in a project's folder.
const SETTINGS_FOLDERS: [&str; 5] = [".vscode", ".cursor", ".gemini", ".codex", ".claude-plugin"];

const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub struct EditorConfig {
    pub path: PathBuf,
    dialect: Dialect,
    servers: Map<String, Value>,
    inputs: Vec<Value>,
    /// Why a TOML file cannot be read. Broken JSON is reported by the reader of our own files.
    toml_error: Option<TomlError>,
    /// Its servers go into the project's files, whose paths should also work in another checkout.
    pub is_for_project: bool,
}

/// Worded to follow the file's path.
#[derive(Debug, thiserror::Error)]
enum TomlError {
    #[error(": {0}")]
    Unreadable(std::io::Error),
    #[error(":{line}: {message}")]
    Syntax { line: usize, message: String },
}

/// One server of such a file.
pub struct Imported {
    pub name: String,
    pub settings: Map<String, Value>,
    /// Keys that we do not read, and that may matter.
    pub left_out: Vec<String>,
}

fn read_toml(path: &Path) -> Result<Value, TomlError> {
    let text = files::read_text(path, MAX_FILE_BYTES).map_err(TomlError::Unreadable)?;
    // The error's own text quotes the line, which may hold a secret.
    toml::from_str(&text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        TomlError::Syntax {
            line: before.matches('\n').count() + 1,
            message: error.message().to_owned(),
        }
    })
}

impl EditorConfig {
    /// Where these programs keep their files: first those of the project, and then the user's own.
    pub fn usual_paths(with_home: bool) -> Vec<PathBuf> {
        let mut paths = Vec::from(IN_PROJECT.map(PathBuf::from));
        if with_home && let Some(home) = std::env::home_dir() {
            paths.extend(AT_HOME.map(|path| home.join(path)));
        }
        paths
    }

    /// `None` for a file that is no such configuration.
    pub fn read(path: &Path) -> Option<Self> {
        if !has_extension(path, &["toml"]) {
            return Self::read_json(path);
        }
        let mut config = Self {
            path: path.to_owned(),
            dialect: Dialect::Codex,
            ..Self::default()
        };
        match read_toml(path) {
            Ok(root) => config.servers = root["mcp_servers"].as_object().cloned().unwrap_or_default(),
            Err(error) => config.toml_error = Some(error),
        }
        path.is_file().then_some(config)
    }

    fn read_json(path: &Path) -> Option<Self> {
        let text = files::read_text(path, MAX_FILE_BYTES).ok()?;
        let root: Value = jsonc_parser::parse_to_serde_value(&text, &Default::default()).ok()?;
        // These are keys of our own server and suite files.
        if ["command", "url", "test_cases"]
            .iter()
            .any(|key| root.get(key).is_some())
        {
            return None;
        }
        let here = std::env::current_dir().unwrap_or_default();
        let places = [
            &root["mcpServers"],
            &root["servers"],
            &root["mcp"]["servers"],
            &root["projects"][&*here.to_string_lossy()]["mcpServers"],
        ];
        let lists: Vec<_> = places.into_iter().filter_map(Value::as_object).cloned().collect();
        let servers: Map<String, Value> = if lists.is_empty() {
            Self::at_top_level(path, &root)?
        } else {
            lists.into_iter().flatten().collect()
        };
        let is_gemini = std::path::absolute(path).ok()?.ends_with(".gemini/settings.json")
            || path.ends_with("gemini-extension.json")
            || servers
                .values()
                .any(|entry| entry.get("httpUrl").is_some() || entry.get("trust").is_some());
        Some(Self {
            path: path.to_owned(),
            dialect: if is_gemini { Dialect::Gemini } else { Dialect::Braces },
            servers,
            inputs: root["inputs"]
                .as_array()
                .or(root["mcp"]["inputs"].as_array())
                .cloned()
                .unwrap_or_default(),
            ..Self::default()
        })
    }

    /// A plugin's `.mcp.json` may list its servers with no key around them.
    fn at_top_level(path: &Path, root: &Value) -> Option<Map<String, Value>> {
        let mut servers = root.as_object()?.clone();
        servers.retain(|_, value| entry::is_server(value));
        (path.to_string_lossy().ends_with("mcp.json") && !servers.is_empty()).then_some(servers)
    }

    /// The file that `FILE` or `FILE#NAME` stands for, and that name.
    pub fn find<'a>(written: &'a str, beside: Option<&Path>) -> Option<(Self, Option<&'a str>)> {
        if let Some(config) = Self::find_file(written, beside) {
            return Some((config, None));
        }
        // Both a path and a name may hold a `#`.
        for (offset, _) in written.match_indices('#') {
            if let Some(config) = Self::find_file(&written[..offset], beside) {
                return Some((config, Some(&written[offset + 1..])));
            }
        }
        None
    }

    fn find_file(written: &str, beside: Option<&Path>) -> Option<Self> {
        let path = Path::new(written);
        if !has_extension(path, &["json", "jsonc", "toml"]) {
            return None;
        }
        match beside.map(|folder| folder.join(path)) {
            Some(near) if near.is_file() => Self::read(&near),
            _ if path.is_file() => Self::read(path),
            _ => None,
        }
    }

    /// The names of the servers that are not switched off.
    pub fn names(&self) -> Vec<&str> {
        self.servers
            .iter()
            .filter(|(_, server)| entry::is_switched_on(server))
            .map(|(name, _)| name.as_str())
            .collect()
    }

    pub fn check_syntax(&self) -> Result<(), Problem> {
        match &self.toml_error {
            Some(error) => Err(Problem::new(format!("cannot read {}{error}", self.path.display()))),
            None => Ok(()),
        }
    }

    /// The server of this name, or else the only one.
    pub fn server(&self, name: Option<&str>) -> Result<Imported, Problem> {
        self.check_syntax()?;
        let path = self.path.display();
        let names = self.names();
        let name = match (name, &names[..]) {
            (Some(name), _) | (None, &[name]) => name,
            (None, []) => return Err(Problem::new(format!("{path} has no server that is switched on"))),
            (None, _) => {
                return Err(Problem::new(format!("{path} has several servers"))
                    .help(format!("write {path}#NAME; {}", text::suggest("", names))));
            }
        };
        let Some(server) = self.servers.get(name) else {
            return Err(Problem::new(format!("{path} has no server `{name}`")).help(text::suggest(name, names)));
        };
        let Some(keys) = server.as_object().map(Map::keys) else {
            return Err(Problem::new(format!("in {path}, `{name}` must be keys and values")));
        };
        let workspace = self.workspace_for(server);
        let placeholders = Placeholders {
            dialect: self.dialect,
            workspace: &workspace,
            inputs: &self.inputs,
        };
        let mut env_file = Vec::new();
        if let Some(written) = server["envFile"].as_str() {
            let file = workspace.join(placeholders.resolve_path(written));
            env_file = dotenv::read(&file).map_err(|error| {
                Problem::new(format!(
                    "cannot read {}, the `envFile` of `{name}` in {path}: {error}",
                    file.display()
                ))
            })?;
        }
        Ok(Imported {
            name: name.to_owned(),
            settings: entry::settings(server, placeholders, env_file),
            left_out: keys
                .filter(|key| !entry::is_known_key(key) && server[key] != false)
                .cloned()
                .collect(),
        })
    }

    /// The folder of the project that the file belongs to. That of a user's own file is the current one.
    fn workspace(&self, here: &Path) -> PathBuf {
        let path = here.join(&self.path);
        let folder = match path.parent() {
            Some(folder) if SETTINGS_FOLDERS.iter().any(|name| folder.ends_with(name)) => folder.parent(),
            folder if path.ends_with(".mcp.json") || path.ends_with("gemini-extension.json") => folder,
            _ => None,
        };
        match folder {
            Some(folder) if Some(folder) != std::env::home_dir().as_deref() => folder.components().collect(),
            _ => here.to_owned(),
        }
    }

    /// The workspace as this server's settings name it: in full, unless `.` is wanted and means the same.
    fn workspace_for(&self, server: &Value) -> PathBuf {
        let here = std::env::current_dir().unwrap_or_default();
        let workspace = self.workspace(&here);
        let starts_in_workspace = matches!(server["cwd"].as_str(), None | Some("." | "${workspaceFolder}"));
        if self.is_for_project && workspace == here && starts_in_workspace {
            ".".into()
        } else {
            workspace
        }
    }

    pub fn server_file(&self, name: Option<&str>, variables: &Variables) -> Result<ServerFile, Problems> {
        let Imported {
            name,
            settings,
            left_out,
        } = self.server(name)?;
        let id = format!("{}#{name}", self.path.display());
        // Editors pass over keys that they do not know, and so do we; but not over a request to confine the server.
        if let Some(key) = left_out.iter().find(|key| key.starts_with("sandbox")) {
            let problem = Problem::new(format!(
                "{id} has the key `{key}`, and mcp-t would start it with no sandbox"
            ));
            return Err(problem
                .help("if that is safe, import it with `mcp-t create server --from FILE`")
                .into());
        }
        let source = Source::new(id.clone().into(), &format!("{:#}", Value::from(settings)));
        Ok(ServerFile {
            id,
            name,
            ..ServerFile::read(&source, variables, &[])?
        })
    }
}
