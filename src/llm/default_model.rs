//! The model that plays when neither a flag nor the suite names one.

use super::model_name::ModelName;
use super::setup_error::ModelSetupError;
use crate::util::environment::Environment;

/// The model for whichever of these providers has a key, in this order.
const DEFAULT_MODELS: [&str; 4] = [
    "openai/gpt-6.1-terra",
    "anthropic/claude-sonnet-5-6",
    "gemini/gemini-3.8-flash",
    "openrouter/openai/gpt-6.1-terra",
];

/// The model to use when none is named, and the variable that decided it.
pub fn default_model(environment: &Environment) -> Result<Option<(ModelName, &'static str)>, ModelSetupError> {
    if let Some(written) = environment.setting("MCP_T_MODEL") {
        let model = ModelName::parse(written).map_err(|cause| ModelSetupError::BadDefaultModel {
            written: written.to_owned(),
            cause,
        })?;
        return Ok(Some((model, "MCP_T_MODEL")));
    }
    for model in DEFAULT_MODELS.into_iter().flat_map(ModelName::parse) {
        if let Some(key) = model.provider.key(environment) {
            return Ok(Some((model, key.variable)));
        }
    }
    Ok(None)
}

pub fn ways_to_set_a_model() -> &'static str {
    "set one of these:\n\
     - a key: OPENAI_API_KEY, ANTHROPIC_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY\n\
     - a model: --model or --judge-model PROVIDER/NAME, MCP_T_MODEL, or `models` in the suite; ollama/NAME and llamacpp/NAME need no key\n\
     - any compatible service: OPENAI_BASE_URL with --model openai/NAME\n\
     - replies recorded earlier: --replay DIR"
}
