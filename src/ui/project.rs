//! The suites and servers among which the page may choose.

use serde_json::{Value, json};

use super::error::ApiError;
use crate::suite::{self, SearchPath, demo};

struct Choice {
    id: String,
    /// What names it on a command line.
    argument: String,
}

/// The project's own files, and then the built-in ones whose ids are free.
fn choices(kind: SearchPath) -> Vec<Choice> {
    let mut choices = Vec::new();
    for (id, path) in kind.files(false) {
        choices.push(Choice {
            id,
            argument: path.to_string_lossy().into_owned(),
        });
    }
    let built_in = match kind {
        SearchPath::Suites => suite::built_in_suites()
            .map(|source| Choice {
                id: source.id(),
                argument: format!("built-in:{}", source.id()),
            })
            .collect(),
        SearchPath::Servers => vec![Choice {
            id: demo::ID.to_owned(),
            argument: demo::ID.to_owned(),
        }],
    };
    for choice in built_in {
        if choices.iter().all(|own| own.id != choice.id) {
            choices.push(choice);
        }
    }
    choices
}

/// What names the choice with this id on a command line.
pub fn argument_for(kind: SearchPath, id: &Value) -> Result<String, ApiError> {
    match choices(kind).into_iter().find(|choice| *id == choice.id) {
        Some(choice) => Ok(choice.argument),
        None => Err(ApiError::NotInProject { noun: kind.noun() }),
    }
}

pub fn describe() -> Value {
    let ids = |kind| choices(kind).into_iter().map(|choice| choice.id).collect::<Vec<_>>();
    json!({"suites": ids(SearchPath::Suites), "servers": ids(SearchPath::Servers)})
}
