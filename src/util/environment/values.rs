//! The variables of both sources together.

use std::collections::HashMap;
use std::path::Path;

use super::dotenv;
use crate::util::{UserError, secrets};

const DOTENV: &str = ".env";

#[derive(Debug, thiserror::Error)]
#[error("cannot read {DOTENV}: {0}")]
pub struct EnvironmentError(std::io::Error);

impl UserError for EnvironmentError {}

#[derive(Default)]
pub struct Environment(HashMap<String, String>);

impl Environment {
    /// Reads both sources and learns their secrets. The process's own environment is left alone.
    pub fn load() -> Result<Self, EnvironmentError> {
        let from_process =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let mut values = HashMap::new();
        for (name, value) in read_dotenv()?.into_iter().chain(from_process) {
            secrets::add_named(&name, &value);
            values.insert(name, value);
        }
        Ok(Self(values))
    }

    #[cfg(test)]
    pub fn of(values: &[(&str, &str)]) -> Self {
        Self(
            values
                .iter()
                .map(|(name, value)| ((*name).to_owned(), (*value).to_owned()))
                .collect(),
        )
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// A setting without the spacing around it; an empty one counts as unset.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.get(name).map(str::trim).filter(|value| !value.is_empty())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

fn read_dotenv() -> Result<Vec<(String, String)>, EnvironmentError> {
    // Python projects often have a virtual environment in a folder of this name.
    if !Path::new(DOTENV).is_file() {
        return Ok(Vec::new());
    }
    dotenv::read(Path::new(DOTENV)).map_err(EnvironmentError)
}
