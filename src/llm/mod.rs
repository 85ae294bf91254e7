//! Asking models: one neutral request, an encoding per API, retries, budgets and recordings.

mod api;
mod budget;
mod clock;
mod error;
mod failure;
mod fallback;
mod headers;
mod limiter;
mod message;
mod model;
pub mod prompts;
mod provider;
mod recording;
mod retry;
mod role;
mod role_models;
mod speech;
mod tools;
mod transport;
mod truncation;

pub use budget::{Budget, Price};
pub use clock::{Clock, Overrun};
pub use error::ModelError;
pub use message::{Call, Media, Message, Reply, Request, ToolResult};
pub use model::Models;
pub use provider::{ModelName, default_model, is_model_key, ways_to_set_a_model};
pub use retry::RetryPolicy;
pub use role::RoleSettings;
pub use role_models::{ModelSession, ReplayMode, RoleModels, TrialKey};
pub use speech::has_call;
pub use tools::{ToolOffer, ToolSpec};
