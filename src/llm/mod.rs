//! Asking models: one neutral request, an encoding per API, retries, budgets and recordings.

mod api;
mod budget;
mod cast;
mod error;
mod limiter;
mod message;
mod model;
mod provider;
mod recording;
mod retry;
mod role;
mod tools;
mod transport;

pub use budget::{Budget, Price, Usage};
pub use cast::{Asked, Cast, Session, Take, Tape};
pub use error::ModelError;
pub use message::{Call, Media, Message, Reply, Request, ToolResult};
pub use model::Models;
pub use provider::{ModelName, default_model, is_model_key, ways_to_set_a_model};
pub use retry::Patience;
pub use role::{Role, RoleSettings, Roles};
pub use tools::{Offer, ToolSpec};
