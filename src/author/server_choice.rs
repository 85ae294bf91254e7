//! The server for which a suite or a pipeline is written, and how that file can name it.

use super::validate::unset_variables;
use crate::suite;
use crate::suite::file::{Problem, Problems, Variables, literal_text, split_command};
use crate::suite::{EditorConfig, SearchPath, ServerFile};
use crate::util::{secrets, text};

/// A reference to a server, unless writing it into a file would put a secret there.
pub fn storable(written: &str) -> Result<&str, Problem> {
    secrets::add_from_arguments(&split_command(written).unwrap_or_default());
    let has_secret = secrets::find(written)
        .into_iter()
        .any(|place| !written[place].contains("${"));
    if has_secret {
        let help = "make a file for it with `mcp-t create server`, which keeps secrets in variables, and name that";
        return Err(Problem::new("this server's address or command holds a secret").help(help));
    }
    Ok(written)
}

pub struct ServerChoice {
    pub file: ServerFile,
    /// How a suite can name it.
    pub written: Option<String>,
}

impl ServerChoice {
    /// How a suite can name the server that was given as an argument or after `--`.
    pub fn written(written: Option<&str>, command: &[String]) -> Option<String> {
        let line = match written {
            Some(written) => written.to_owned(),
            None => text::shell_line(command.iter().map(String::as_str)),
        };
        // A line that we would split differently from the shell cannot stand for the command.
        let is_faithful = written.is_some() || split_command(&line).is_ok_and(|words| words == command);
        let is_usable = storable(&line).is_ok() && is_faithful && !line.is_empty();
        is_usable.then(|| literal_text(&line))
    }

    /// The server that was given as an argument or after `--`.
    pub fn given(written: Option<&str>, command: &[String], variables: &Variables) -> Result<Option<Self>, Problems> {
        let file = match written {
            Some(written) => suite::find_server(written, None, variables, &[])?,
            None if command.is_empty() => return Ok(None),
            None => ServerFile::from_command(command)?,
        };
        Ok(Some(Self {
            file,
            written: Self::written(written, command),
        }))
    }

    /// References to the servers that the project's files and editors know, and perhaps to the user's global ones.
    pub fn candidates(includes_global: bool, variables: &Variables) -> Vec<String> {
        let mut candidates = Vec::new();
        for (id, path) in SearchPath::Servers.files(false) {
            // A file whose variables have no values yet, such as the one that `init` writes, names no server.
            if (includes_global || path.is_relative()) && unset_variables(&path, variables).is_empty() {
                candidates.push(id);
            }
        }
        for path in EditorConfig::usual_paths(includes_global) {
            let Some(config) = EditorConfig::read(&path) else {
                continue;
            };
            for name in config.names() {
                candidates.push(format!("{}#{name}", config.path.display()));
            }
        }
        candidates
    }

    /// The project's one server, if it has any. Servers from outside the project are never started unasked.
    pub fn of_project(variables: &Variables) -> Result<Option<Self>, Problems> {
        match Self::candidates(false, variables).as_slice() {
            [] => Ok(None),
            [only] => Self::given(Some(only), &[], variables),
            several => {
                let help = format!("name one; {}", text::suggest("", several.iter().map(String::as_str)));
                Err(Problem::new("there are several servers here").help(help).into())
            }
        }
    }
}
