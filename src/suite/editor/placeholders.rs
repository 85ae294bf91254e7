//! Editors' placeholders, such as `${workspaceFolder}`, as text or as variables of ours.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::suite::file::literal_text;
use crate::util::text;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{(?<braced>[^{}]+)\}|\$(?<bare>[A-Za-z_][A-Za-z0-9_]*)|\$<").expect("a fixed pattern")
});

/// How a file refers to variables.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Dialect {
    /// `${NAME}`, `${env:NAME}` and `${input:id}`, as Claude, Cursor and VS Code write them.
    #[default]
    Braces,
    /// Also `$NAME`.
    Gemini,
    /// Values are literal.
    Codex,
}

#[derive(Clone, Copy)]
pub struct Placeholders<'a> {
    pub dialect: Dialect,
    /// The project's folder, as it should be written.
    pub workspace: &'a Path,
    /// VS Code's questions to the user.
    pub inputs: &'a [Value],
}

impl Placeholders<'_> {
    pub fn translate(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.translate_text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.translate(item)).collect(),
            Value::Object(fields) => {
                let set = fields.iter().filter(|(_, field)| !field.is_null());
                set.map(|(key, field)| (key, self.translate(field))).collect()
            }
            other => other.clone(),
        }
    }

    /// A path that is needed now, and so cannot wait for our variables.
    pub fn resolve_path(&self, written: &str) -> String {
        let home = std::env::home_dir().unwrap_or_default().display().to_string();
        let resolve = |found: &Captures| {
            let value = match found.name("braced").map(|name| name.as_str()) {
                Some("userHome") => Some(home.clone()),
                Some(name) => self
                    .fixed(name)
                    .or_else(|| std::env::var(name.trim_start_matches("env:")).ok()),
                None => None,
            };
            value.unwrap_or_else(|| found[0].to_owned())
        };
        let path = PLACEHOLDER.replace_all(written, resolve);
        match path.strip_prefix("~/") {
            Some(rest) => format!("{home}/{rest}"),
            None => path.into_owned(),
        }
    }

    fn translate_text(&self, text: &str) -> String {
        if self.dialect == Dialect::Codex {
            return literal_text(text);
        }
        let translate = |found: &Captures| match (found.name("braced"), found.name("bare")) {
            (Some(name), _) => self.braced(name.as_str()),
            (_, Some(name)) => self.bare(name.as_str()),
            _ => literal_text(&found[0]),
        };
        PLACEHOLDER.replace_all(text, translate).into_owned()
    }

    /// The value of a placeholder that depends only on where the file is.
    fn fixed(&self, name: &str) -> Option<String> {
        match name {
            "workspaceFolder" | "workspaceRoot" | "workspacePath" | "extensionPath" | "CLAUDE_PLUGIN_ROOT"
            | "CLAUDE_PROJECT_DIR" => Some(self.workspace.display().to_string()),
            "workspaceFolderBasename" => Some(
                std::path::absolute(self.workspace)
                    .ok()?
                    .file_name()?
                    .to_string_lossy()
                    .into_owned(),
            ),
            "pathSeparator" | "/" => Some(std::path::MAIN_SEPARATOR.to_string()),
            _ => None,
        }
    }

    fn braced(&self, name: &str) -> String {
        if let Some(value) = self.fixed(name) {
            return literal_text(&value);
        }
        match name.split_once(':') {
            Some(("env", variable)) => format!("${{{variable}}}"),
            Some(("input", id)) => self.input(id),
            _ if name == "userHome" && cfg!(windows) => "${USERPROFILE}".to_owned(),
            _ if name == "userHome" => "${HOME}".to_owned(),
            _ => format!("${{{name}}}"),
        }
    }

    fn bare(&self, name: &str) -> String {
        if self.dialect != Dialect::Gemini {
            format!("${name}")
        } else if name.contains(char::is_lowercase) {
            // Gemini CLI keeps what names no variable, as in `pa$word`.
            format!("${{{name}:-${name}}}")
        } else {
            format!("${{{name}}}")
        }
    }

    fn input(&self, id: &str) -> String {
        let variable = text::variable_name(id);
        let default = self
            .inputs
            .iter()
            .find(|input| input["id"] == id)
            .and_then(|input| input["default"].as_str());
        let default = default.map(|default| Self { inputs: &[], ..*self }.translate_text(default));
        match default {
            // A default of ours cannot hold another variable.
            Some(default) if default.contains("${") || default.contains("$<") => default,
            Some(default) => format!("${{{variable}:-{default}}}"),
            None => format!("${{{variable}}}"),
        }
    }
}
