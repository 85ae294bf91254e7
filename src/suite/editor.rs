//! The MCP configuration of Claude Desktop, Claude Code, Cursor or VS Code, as our own server settings.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use super::ServerFile;
use super::file::{Problem, Problems, Source, Variables, literal_text};
use crate::{files, text};

/// The keys that mean the same in our files.
const KEPT: [&str; 7] = ["command", "args", "env", "cwd", "url", "headers", "type"];
/// The keys that only say how the editor treats a server.
const EDITORS_OWN: [&str; 9] =
    ["disabled", "autoApprove", "alwaysAllow", "description", "dev", "gallery", "version", "timeout", "envFile"];

pub struct EditorConfig {
    pub path: PathBuf,
    servers: Map<String, Value>,
    /// Its servers will be started from other folders too.
    pub is_for_anywhere: bool,
}

/// One server of such a file.
pub struct Imported {
    pub name: String,
    pub settings: Map<String, Value>,
    /// Keys that we do not know, and that may matter.
    pub left_out: Vec<String>,
}

impl EditorConfig {
    /// Where these programs keep their files: first those of the project, and then the user's own.
    pub fn usual_paths(with_home: bool) -> Vec<PathBuf> {
        const AT_HOME: [&str; 5] = [
            ".claude.json",
            ".cursor/mcp.json",
            ".config/Claude/claude_desktop_config.json",
            "Library/Application Support/Claude/claude_desktop_config.json",
            "AppData/Roaming/Claude/claude_desktop_config.json",
        ];
        let at_home =
            std::env::home_dir().filter(|_| with_home).into_iter().flat_map(|home| AT_HOME.map(|path| home.join(path)));
        [".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json"].map(PathBuf::from).into_iter().chain(at_home).collect()
    }

    /// `None` for a file that is no such configuration.
    pub fn read(path: &Path) -> Option<Self> {
        let text = files::read_text(path, 64 << 20).ok()?;
        let root: Value = jsonc_parser::parse_to_serde_value(&text, &Default::default()).ok()?;
        let here = std::env::current_dir().unwrap_or_default();
        let places = [
            &root["mcpServers"],
            &root["servers"],
            &root["mcp"]["servers"],
            &root["projects"][&*here.to_string_lossy()]["mcpServers"],
        ];
        let found: Vec<_> = places.into_iter().filter_map(Value::as_object).collect();
        let is_ours = ["command", "url", "test_cases"].iter().any(|key| root.get(key).is_some());
        (!found.is_empty() && !is_ours).then(|| Self {
            path: path.to_owned(),
            is_for_anywhere: false,
            servers: found.into_iter().flatten().map(|(name, entry)| (name.clone(), entry.clone())).collect(),
        })
    }

    /// The file that `FILE` or `FILE#NAME` stands for, and that name.
    pub fn find<'a>(written: &'a str, beside: Option<&Path>) -> Option<(Self, Option<&'a str>)> {
        let parts = [(written, None)]
            .into_iter()
            .chain(written.match_indices('#').map(|(at, _)| (&written[..at], Some(&written[at + 1..]))));
        let read = |file: &str| {
            beside
                .map(|folder| folder.join(file))
                .into_iter()
                .chain([file.into()])
                .find(|path| path.is_file())
                .and_then(|path| Self::read(&path))
        };
        parts
            .filter(|(file, _)| file.to_lowercase().trim_end_matches('c').ends_with(".json"))
            .find_map(|(file, name)| Some((read(file)?, name)))
    }

    /// The names of the servers that are not switched off.
    pub fn names(&self) -> Vec<&str> {
        self.servers.iter().filter(|(_, entry)| entry["disabled"] != true).map(|(name, _)| name.as_str()).collect()
    }

    /// The server of this name, or else the only one.
    pub fn server(&self, name: Option<&str>) -> Result<Imported, Problem> {
        let (path, names) = (self.path.display(), self.names());
        let name = match (name, &names[..]) {
            (Some(name), _) | (None, &[name]) => name,
            (None, []) => return Err(Problem::new(format!("{path} has no server that is switched on"))),
            (None, _) => {
                return Err(Problem::new(format!("{path} has several servers"))
                    .help(format!("write {path}#NAME; {}", text::suggest("", names))));
            }
        };
        let entry = self
            .servers
            .get(name)
            .ok_or_else(|| Problem::new(format!("{path} has no server `{name}`")).help(text::suggest(name, names)))?;
        let entry =
            entry.as_object().ok_or_else(|| Problem::new(format!("in {path}, `{name}` must be keys and values")))?;
        let mut settings: Map<String, Value> = entry
            .iter()
            .filter(|(key, _)| KEPT.contains(&key.as_str()))
            .map(|(key, value)| (key.clone(), self.with_our_variables(value)))
            .collect();
        // The transport is found by itself, and editors name it in many ways.
        if settings.shift_remove("type").is_some_and(|kind| kind == "sse") {
            settings.insert("transport".to_owned(), "sse".into());
        }
        // To an editor, `command` is one program, whatever spaces it has.
        let has_list = settings.get("args").is_none_or(Value::is_array);
        if let Some(program) = settings.get("command").filter(|program| program.is_string() && has_list).cloned() {
            let arguments =
                settings.shift_remove("args").and_then(|arguments| arguments.as_array().cloned()).unwrap_or_default();
            let program = Value::from(program.as_str().map(str::trim));
            let is_line = arguments.is_empty() && program.as_str().is_some_and(|line| !Path::new(line).is_file());
            settings["command"] = if is_line { program } else { [vec![program], arguments].concat().into() };
            if self.workspace() != "." {
                settings.entry("cwd").or_insert(self.workspace().into());
            }
        }
        if let Some(Value::String(file)) = entry.get("envFile").map(|file| self.with_our_variables(file)) {
            let cannot = |_| Problem::new(format!("cannot read {file}, the `envFile` of `{name}` in {path}"));
            let values: Vec<(String, String)> = dotenvy::from_path_iter(Path::new(&self.workspace()).join(&file))
                .and_then(Iterator::collect)
                .map_err(cannot)?;
            let own = settings.get("env").and_then(Value::as_object).cloned().unwrap_or_default();
            settings.insert(
                "env".to_owned(),
                values.into_iter().map(|(name, value)| (name, literal_text(&value).into())).chain(own).collect(),
            );
        }
        let left_out = entry
            .keys()
            .filter(|key| !KEPT.contains(&key.as_str()) && !EDITORS_OWN.contains(&key.as_str()))
            .cloned()
            .collect();
        Ok(Imported { name: name.to_owned(), settings, left_out })
    }

    /// The folder of the project that the file belongs to. That of a user's own file is the current one.
    fn workspace(&self) -> String {
        let path = std::path::absolute(&self.path).unwrap_or_default();
        let folder = match path.parent() {
            Some(folder) if folder.ends_with(".vscode") || folder.ends_with(".cursor") => folder.parent(),
            folder => folder.filter(|_| path.ends_with(".mcp.json")),
        };
        let elsewhere = folder.filter(|folder| {
            [std::env::current_dir().ok().filter(|_| !self.is_for_anywhere), std::env::home_dir()]
                .iter()
                .all(|other| other.as_deref() != Some(folder))
        });
        elsewhere.map_or(".".to_owned(), |folder| folder.display().to_string())
    }

    fn with_our_variables(&self, value: &Value) -> Value {
        static THEIRS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\$\{(env:[^}]+|input:[^}]+|workspaceFolder|userHome|pathSeparator|/)\}|\$<")
                .expect("a fixed pattern")
        });
        let ours = |found: &Captures| match found
            .get(1)
            .map(|name| name.as_str().split_once(':').unwrap_or((name.as_str(), "")))
        {
            Some(("env", name)) => format!("${{{name}}}"),
            Some(("input", name)) => format!("${{{}}}", text::variable_name(name)),
            Some(("workspaceFolder", _)) => self.workspace(),
            Some(("userHome", _)) => "${HOME}".to_owned(),
            Some(_) => std::path::MAIN_SEPARATOR.to_string(),
            None => "$$<".to_owned(),
        };
        match value {
            Value::String(text) => THEIRS.replace_all(text, ours).into(),
            Value::Array(items) => items.iter().map(|item| self.with_our_variables(item)).collect(),
            Value::Object(fields) => fields.iter().map(|(key, field)| (key, self.with_our_variables(field))).collect(),
            other => other.clone(),
        }
    }

    pub fn server_file(&self, name: Option<&str>, variables: &Variables) -> Result<ServerFile, Problems> {
        let Imported { name, settings, left_out } = self.server(name)?;
        let id = format!("{}#{name}", self.path.display());
        if let Some(key) = left_out.first() {
            let help = "`mcp-t create server --from FILE` imports the rest, which you can then edit";
            return Err(Problem::new(format!("{id} has the key `{key}`, which mcp-t does not know")).help(help).into());
        }
        let file =
            ServerFile::read(&Source::new(id.clone().into(), &format!("{:#}", Value::from(settings))), variables, &[])?;
        Ok(ServerFile { id, name, ..file })
    }
}
