//! Where the values of variables come from.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::template;
use crate::util::environment::Environment;
use crate::util::secrets;

/// Fresh for each trial.
pub const UNIQUE: &str = "UNIQUE";

#[derive(Debug, thiserror::Error)]
#[error("expected NAME=VALUE, with letters, digits and `_` in the name")]
pub struct VariableFlagError;

#[derive(Clone)]
pub struct Variables {
    /// Values that exist only within one trial. They come first.
    trial: BTreeMap<String, Value>,
    flags: Arc<BTreeMap<String, String>>,
    environment: Arc<Environment>,
    /// Whether a variable with no value stays as written, for commands that only describe files.
    pub lenient: bool,
}

impl Variables {
    pub fn new(flags: &[(String, String)], environment: Arc<Environment>) -> Self {
        for (name, value) in flags {
            secrets::add_named(name, value);
        }
        Self {
            trial: BTreeMap::new(),
            flags: Arc::new(flags.iter().cloned().collect()),
            environment,
            lenient: false,
        }
    }

    pub fn lenient(environment: Arc<Environment>) -> Self {
        Self {
            lenient: true,
            ..Self::new(&[], environment)
        }
    }

    /// Parses the `NAME=VALUE` of a `--var` flag.
    pub fn parse_flag(flag: &str) -> Result<(String, String), VariableFlagError> {
        match flag.split_once('=') {
            Some((name, value)) if template::is_name(name.trim()) => Ok((name.trim().to_owned(), value.to_owned())),
            _ => Err(VariableFlagError),
        }
    }

    /// Puts the values of an `--env` beneath those of the flags.
    pub fn with_environment(&self, values: Vec<(String, String)>) -> Self {
        let flags = self.flags.iter().map(|(name, value)| (name.clone(), value.clone()));
        Self {
            flags: Arc::new(values.into_iter().chain(flags).collect()),
            ..self.clone()
        }
    }

    pub fn with_values(&self, values: impl IntoIterator<Item = (String, Value)>) -> Self {
        let mut variables = self.clone();
        variables.trial.extend(values);
        variables
    }

    pub fn for_new_trial(&self) -> Self {
        let mut variables = self.clone();
        // The letter keeps it from reading as a number, and makes it a valid identifier.
        variables.save(
            UNIQUE,
            format!("u{}", &uuid::Uuid::new_v4().simple().to_string()[..11]).into(),
        );
        variables
    }

    pub fn save(&mut self, name: &str, value: Value) {
        self.trial.insert(name.to_owned(), value);
    }

    pub fn trial_values(&self) -> &BTreeMap<String, Value> {
        &self.trial
    }

    pub(super) fn given(&self, name: &str) -> Option<&str> {
        self.flags
            .get(name)
            .map(String::as_str)
            .or_else(|| self.environment.get(name))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.trial
            .keys()
            .chain(self.flags.keys())
            .map(String::as_str)
            .chain(self.environment.names())
    }
}
