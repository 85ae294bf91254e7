//! Asking models: one neutral request, an encoding per API, retries, budgets and recordings.

mod api;
mod budget;
mod cast;
mod clock;
mod error;
mod failure;
mod fallback;
mod headers;
mod limiter;
mod message;
mod model;
mod provider;
mod recording;
mod retry;
mod role;
mod speech;
mod tools;
mod transport;
mod truncation;

pub use budget::{Budget, Price, Usage};
pub use cast::{Asked, Cast, Session, Take, Tape};
pub use clock::{Clock, Overrun};
pub use error::ModelError;
pub use message::{Call, Media, Message, Reply, Request, ToolResult};
pub use model::Models;
pub use provider::{ModelName, default_model, is_model_key, ways_to_set_a_model};
pub use retry::Patience;
pub use role::{Role, RoleSettings, Roles};
pub use speech::has_call;
pub use tools::{Offer, ToolSpec};
