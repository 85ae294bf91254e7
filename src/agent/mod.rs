//! Agents: what turns a user's message into tool calls and an answer.

mod chat;
mod choice;
mod external;
mod interface;
mod model_agent;
mod reference;
mod tool_result;

pub use chat::Chat;
pub use choice::AgentChoice;
pub use external::{ExternalAgent, serve_as_stdio_relay};
pub use model_agent::ModelAgent;
