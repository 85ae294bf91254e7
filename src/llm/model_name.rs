//! A model's name as users write it.

use std::fmt;

use super::provider::{PROVIDERS, Provider};
use crate::util::{UserError, text};

/// `PROVIDER/NAME`.
#[derive(Clone)]
pub struct ModelName {
    pub(super) provider: &'static Provider,
    pub name: String,
}

#[derive(Debug, thiserror::Error)]
pub enum ModelNameError {
    #[error(
        "write PROVIDER/NAME, such as {}/{name}; the providers are {}",
        likely_provider(name),
        provider_names().join(", ")
    )]
    NoProvider { name: String },
    #[error("`{written}` is not a provider; {}", text::suggest(&normalise_provider(written), provider_names()))]
    UnknownProvider { written: String },
}

impl UserError for ModelNameError {}

impl ModelName {
    pub fn parse(written: &str) -> Result<Self, ModelNameError> {
        let parts = written.split_once('/').filter(|(_, name)| !name.trim().is_empty());
        let Some((written_provider, name)) = parts else {
            return Err(ModelNameError::NoProvider {
                name: written.trim_end_matches('/').to_owned(),
            });
        };
        let provider_name = normalise_provider(written_provider);
        match PROVIDERS.iter().find(|provider| provider.name == provider_name) {
            Some(provider) => Ok(Self {
                provider,
                name: name.trim().to_owned(),
            }),
            None => Err(ModelNameError::UnknownProvider {
                written: written_provider.to_owned(),
            }),
        }
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.provider.name, self.name)
    }
}

fn normalise_provider(written: &str) -> String {
    written.trim().to_lowercase().replace("llama.cpp", "llamacpp")
}

fn provider_names() -> Vec<&'static str> {
    PROVIDERS.iter().map(|provider| provider.name).collect()
}

fn likely_provider(model: &str) -> &'static str {
    if model.starts_with("claude") {
        "anthropic"
    } else if model.starts_with("gemini") {
        "gemini"
    } else {
        "openai"
    }
}
