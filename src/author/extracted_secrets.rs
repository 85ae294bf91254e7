//! Moves the secrets in a server's settings into variables.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::gitignore;
use super::ids::first_free;
use crate::suite::file::{Problems, split_command};
use crate::util::environment::{Environment, dotenv};
use crate::util::files::WriteError;
use crate::util::json::as_text;
use crate::util::{secrets, text};

/// A value that stands after its label, in a command line, a connection string or a header.
static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    let label = r"--[\w-]*(?:password|token|secret|api-?key)[ =]|\b(?:password|pwd)=|\bbearer ";
    Regex::new(&format!(r#"(?i)(?:{label})([^\s;&"'$-][^\s;&"']*)"#)).expect("a fixed pattern")
});

/// The secrets that were taken out of new files.
pub struct ExtractedSecrets<'a> {
    environment: &'a Environment,
    /// The new variables, by name and value.
    variables: Vec<(String, String)>,
}

impl<'a> ExtractedSecrets<'a> {
    pub fn new(environment: &'a Environment) -> Self {
        Self {
            environment,
            variables: Vec::new(),
        }
    }

    pub fn names(&self) -> Vec<&str> {
        self.variables.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// Puts a placeholder in for each secret in the settings of the server with this id.
    pub fn extract(&mut self, server: &str, settings: &mut Map<String, Value>) -> Result<(), Problems> {
        for (key, value) in settings {
            match value {
                Value::String(line) if key == "command" => {
                    secrets::add_from_arguments(&split_command(line)?);
                    *line = self.replace_secrets(server, "", line);
                }
                Value::String(text) if key != "name" => *text = self.replace_secrets(server, key, text),
                Value::Array(words) => self.extract_from_arguments(server, words),
                Value::Object(fields) => {
                    for (name, value) in fields {
                        if value.is_string() || value.is_number() {
                            *value = self.replace_secrets(server, name, &as_text(value)).into();
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Adds the variables to the project's `.env`, which only its owner can read and which git ignores.
    pub fn store(&self, folder: &Path) -> Result<(), WriteError> {
        gitignore::ignore(folder, &[".env"])?;
        let path = folder.join(".env");
        dotenv::append(&path, &self.variables).map_err(|cause| WriteError::new(&path, cause))
    }

    fn extract_from_arguments(&mut self, server: &str, words: &mut [Value]) {
        let texts: Vec<String> = words.iter().filter_map(Value::as_str).map(str::to_owned).collect();
        secrets::add_from_arguments(&texts);
        let mut previous = String::new();
        for word in words {
            let text = as_text(word).into_owned();
            let is_secret = is_flag_of_secret(&previous) && !text.starts_with('-');
            let name = if is_secret {
                previous.trim_start_matches('-')
            } else {
                ""
            };
            *word = self.replace_secrets(server, name, &text).into();
            previous = text;
        }
    }

    /// Replaces the secrets in one value. `name` is its key or its flag.
    fn replace_secrets(&mut self, server: &str, name: &str, value: &str) -> String {
        if names_secret(name) && !value.trim().is_empty() && !has_placeholder(value) {
            return self.replace_whole(server, name, value);
        }
        secrets::add_from_url(value);
        let mut replaced = value.to_owned();
        for place in places_of_secrets(value).into_iter().rev() {
            // A variable stays as it was written, with its default.
            if !touches_placeholder(value, &place) {
                let placeholder = self.placeholder_for(server, "secret", &value[place.clone()]);
                replaced.replace_range(place, &placeholder);
            }
        }
        replaced
    }

    /// Only an authentication scheme stays in the file.
    fn replace_whole(&mut self, server: &str, name: &str, value: &str) -> String {
        let value = value.replace("$${", "${").replace("$$<", "$<");
        let scheme = ["Bearer ", "Basic "]
            .into_iter()
            .find(|scheme| value.starts_with(scheme))
            .unwrap_or_default();
        let purpose = if name.to_lowercase().starts_with("authorization") {
            "token"
        } else {
            name
        };
        let placeholder = self.placeholder_for(server, purpose, &value[scheme.len()..]);
        format!("{scheme}{placeholder}")
    }

    /// Keeps a secret in a variable, or finds the variable that already holds it.
    fn placeholder_for(&mut self, server: &str, purpose: &str, secret: &str) -> String {
        secrets::add_token(secret);
        let stem = variable_stem(server, purpose);
        let name = first_free(&stem, |name| self.value_of(name).is_none_or(|value| value == secret));
        if self.value_of(&name).is_none() {
            self.variables.push((name.clone(), secret.to_owned()));
        }
        format!("${{{name}}}")
    }

    fn value_of(&self, name: &str) -> Option<&str> {
        let extracted = self.variables.iter().find(|(known, _)| known == name);
        self.environment
            .get(name)
            .or(extracted.map(|(_, value)| value.as_str()))
    }
}

/// Wider than what is redacted everywhere, since a value that moves to `.env` for nothing does no harm.
fn names_secret(name: &str) -> bool {
    let lowercase = name.to_lowercase();
    secrets::is_secret_name(name)
        || ["_pat", "_pwd", "_pass"]
            .iter()
            .any(|ending| lowercase.ends_with(ending))
}

/// Whether the next word of a command line is a secret, as after `--password`.
fn is_flag_of_secret(word: &str) -> bool {
    word.starts_with("--") && !word.contains('=') && LABELLED.is_match(&format!("{word} x"))
}

fn has_placeholder(value: &str) -> bool {
    let without_escapes = value.replace("$${", "").replace("$$<", "");
    without_escapes.contains("${") || without_escapes.contains("$<")
}

fn touches_placeholder(value: &str, place: &Range<usize>) -> bool {
    let Some(opening) = value[..place.end].rfind("${") else {
        return false;
    };
    opening >= place.start || !value[opening..place.start].contains('}')
}

/// In order, and without overlaps.
fn places_of_secrets(value: &str) -> Vec<Range<usize>> {
    let mut places = secrets::find(value);
    for labelled in LABELLED.captures_iter(value).filter_map(|groups| groups.get(1)) {
        let overlaps = places
            .iter()
            .any(|known| labelled.start() < known.end && known.start < labelled.end());
        if !overlaps {
            places.push(labelled.range());
        }
    }
    places.sort_by_key(|place| place.start);
    places
}

/// A name that starts with the server's, and that later runs will take for a secret's.
fn variable_stem(server: &str, purpose: &str) -> String {
    let server = text::variable_name(server);
    let purpose = text::variable_name(purpose);
    let stem = if purpose.starts_with(&server) {
        purpose
    } else {
        format!("{server}_{purpose}")
    };
    if secrets::is_secret_name(&stem) {
        stem
    } else {
        format!("{stem}_SECRET")
    }
}
