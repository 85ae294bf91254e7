//! The settings of one role: the agent, the simulated user or the judge.

use super::model_name::ModelName;
use super::price::Price;

/// What a suite says about a role. An option that is not set is not sent, since models refuse many.
#[derive(Clone, Default)]
pub struct RoleSettings {
    pub model: Option<ModelName>,
    pub temperature: Option<f64>,
    pub reasoning_effort: Option<String>,
    pub max_output_tokens: Option<usize>,
    pub system_prompt: Option<String>,
    pub price: Option<Price>,
}
