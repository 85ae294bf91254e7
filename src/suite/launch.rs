//! The keys of a command, which servers, services and `run` steps share.

use std::path::{Path, PathBuf};

use super::file::{Field, Fields, Problem};
use crate::llm;
use crate::process::{Inherit, Launch};
use crate::util::secrets;

/// The variable for a free port, in a file that starts something which listens.
pub const PORT: &str = "PORT";

/// The command with the environment that a shell would give it, apart from the keys of models.
pub fn inheriting_environment(launch: Launch) -> Launch {
    Launch {
        inherit: Inherit::AllExcept(llm::is_model_key),
        ..launch
    }
}

/// Reads variables, and learns the secrets among them.
pub fn read_env(field: Field) -> Vec<(String, String)> {
    let env = field.text_map();
    for (name, value) in &env {
        secrets::add_named(name, value);
    }
    env
}

/// Reads the command under `key`, with `args`, `env` and `cwd`.
pub fn read_launch(fields: &mut Fields, key: &'static str) -> Option<Launch> {
    let arguments = fields.list("args", Field::text);
    let env = fields.get("env").map(read_env).unwrap_or_default();
    let cwd = fields.read("cwd", Field::word).map(PathBuf::from);
    let command = fields.get(key)?;
    let mut words = match command.text_if_scalar() {
        // Beside `args`, editors' files give the program alone, and its path may have spaces.
        Some(program) if !arguments.is_empty() && Path::new(&program).is_file() => vec![program],
        _ => command.words()?,
    };
    if words.first().is_none_or(String::is_empty) {
        command.complain(Problem::new(format!("`{key}` is empty")));
    }
    words.extend(arguments);
    Some(Launch {
        env,
        cwd,
        ..Launch::of(&words)?
    })
}
