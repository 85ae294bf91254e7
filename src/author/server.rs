//! A server's file, with its secrets moved into variables.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::templates::Template;
use super::{NewFile, Scope};
use crate::suite::SearchPath;
use crate::suite::file::{Problems, to_yaml};
use crate::util::environment::{Environment, dotenv};
use crate::util::files::Edit;
use crate::util::{secrets, text};

/// A value that stands after its label, in a command line, a connection string or a header.
static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    let label = r"--[\w-]*(?:password|token|secret|api-?key)[ =]|\b(?:password|pwd)=|\bbearer ";
    Regex::new(&format!(r#"(?i)(?:{label})([^\s;&"'$-][^\s;&"']*)"#)).expect("a fixed pattern")
});

/// Wider than what is redacted everywhere, since a value that moves to `.env` for nothing does no harm.
fn names_secret(name: &str) -> bool {
    secrets::is_secret_name(name)
        || ["_pat", "_pwd", "_pass"].iter().any(|ending| name.to_lowercase().ends_with(ending))
}

/// The secrets that were taken out of new files.
pub struct ExtractedSecrets<'a> {
    environment: &'a Environment,
    pub variables: Vec<(String, String)>,
}

impl<'a> ExtractedSecrets<'a> {
    pub fn new(environment: &'a Environment) -> Self {
        Self { environment, variables: Vec::new() }
    }

    /// Takes a secret, and returns the placeholder that stands for it.
    fn keep(&mut self, server: &str, what: &str, secret: &str) -> String {
        secrets::add_token(secret);
        let (server, what) = (text::variable_name(server), text::variable_name(what));
        let stem = if what.starts_with(&server) { what } else { format!("{server}_{what}") };
        let stem = if secrets::is_secret_name(&stem) { stem } else { format!("{stem}_SECRET") };
        let value_of = |name: &str| {
            self.environment.get(name).or(self
                .variables
                .iter()
                .find(|(known, _)| known == name)
                .map(|(_, value)| value.as_str()))
        };
        let mut names = (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}_{number}") });
        let name = names.find(|name| value_of(name).is_none_or(|value| value == secret)).unwrap_or_default();
        if value_of(&name).is_none() {
            self.variables.push((name.clone(), secret.to_owned()));
        }
        format!("${{{name}}}")
    }

    /// Replaces the secrets in one value. `name` is its key or its flag.
    fn clean(&mut self, server: &str, name: &str, value: &str) -> String {
        let unescaped = value.replace("$${", "").replace("$$<", "");
        if names_secret(name) && !value.trim().is_empty() && !unescaped.contains("${") && !unescaped.contains("$<") {
            let value = &value.replace("$${", "${").replace("$$<", "$<");
            let (scheme, secret) = value.split_at(
                ["Bearer ", "Basic "]
                    .iter()
                    .find(|scheme| value.starts_with(**scheme))
                    .map_or(0, |scheme| scheme.len()),
            );
            return format!(
                "{scheme}{}",
                self.keep(
                    server,
                    if name.to_lowercase().starts_with("authorization") { "token" } else { name },
                    secret
                )
            );
        }
        secrets::add_from_url(value);
        let mut cleaned = value.to_owned();
        // A variable stays as it was written, with its default.
        let is_literal = |place: &std::ops::Range<usize>| {
            value[..place.end]
                .rfind("${")
                .is_none_or(|start| start < place.start && value[start..place.start].contains('}'))
        };
        let mut places = secrets::find(value);
        for labelled in LABELLED.captures_iter(value).filter_map(|found| Some(found.get(1)?.range())) {
            if places.iter().all(|known| known.end <= labelled.start || labelled.end <= known.start) {
                places.push(labelled);
            }
        }
        places.sort_by_key(|place| place.start);
        for place in places.into_iter().rev().filter(is_literal) {
            cleaned.replace_range(place.clone(), &self.keep(server, "secret", &value[place]));
        }
        cleaned
    }

    /// Adds the variables to the project's `.env`, which only its owner can read and which git ignores.
    pub fn store(&self, folder: &Path) -> Result<(), String> {
        if self.variables.is_empty() {
            return Ok(());
        }
        ignore(folder, &[".env"])?;
        let path = folder.join(".env");
        dotenv::append(&path, &self.variables).map_err(|error| format!("cannot write {}: {error}", path.display()))
    }
}

/// Adds to `.gitignore` the patterns that it lacks.
pub(super) fn ignore(folder: &Path, patterns: &[&str]) -> Result<(), String> {
    let path = folder.join(".gitignore");
    let cannot = |error| format!("cannot write {}: {error}", path.display());
    let edit = Edit::open(&path).map_err(cannot)?;
    let old = edit.text();
    let missing: String = patterns
        .iter()
        .filter(|pattern| old.lines().all(|line| line.trim() != **pattern))
        .map(|pattern| format!("{pattern}\n"))
        .collect();
    if missing.is_empty() { Ok(()) } else { edit.append(&missing).map_err(cannot) }
}

/// With no settings, the template's own stand.
pub fn server_file(
    template: &Template,
    scope: &Scope,
    id: &str,
    mut settings: Map<String, Value>,
    extracted_secrets: &mut ExtractedSecrets,
) -> Result<NewFile, Problems> {
    for (key, value) in &mut settings {
        match value {
            Value::String(text) if key == "command" => {
                secrets::add_from_arguments(&crate::suite::file::split_command(text)?);
                *text = extracted_secrets.clean(id, "", text);
            }
            Value::String(text) if key != "name" => *text = extracted_secrets.clean(id, key, text),
            Value::Array(words) => {
                secrets::add_from_arguments(
                    &words.iter().filter_map(Value::as_str).map(str::to_owned).collect::<Vec<_>>(),
                );
                let mut flag = String::new();
                for word in words {
                    let text = crate::util::json::as_text(word).into_owned();
                    let is_value = flag.starts_with("--")
                        && !flag.contains('=')
                        && !text.starts_with('-')
                        && LABELLED.is_match(&format!("{flag} x"));
                    *word = extracted_secrets
                        .clean(id, if is_value { flag.trim_start_matches('-') } else { "" }, &text)
                        .into();
                    flag = text;
                }
            }
            Value::Object(named) => {
                for (name, value) in named.iter_mut().filter(|(_, value)| value.is_string() || value.is_number()) {
                    *value = extracted_secrets.clean(id, name, &crate::util::json::as_text(value)).into();
                }
            }
            _ => {}
        }
    }
    let yaml = if settings.is_empty() { String::new() } else { to_yaml(&settings.clone().into())? };
    template.render(
        scope,
        SearchPath::Servers,
        id,
        json!({"settings": yaml.trim_end(), "name": settings.get("name").unwrap_or(&id.into())}),
    )
}
