//! Agents: what turns a user's message into tool calls and an answer.

mod chat;
mod choice;
mod interface;
mod model_agent;
mod reference;
mod tool_result;

pub use chat::Chat;
pub use choice::AgentChoice;
pub use model_agent::ModelAgent;
