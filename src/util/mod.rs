//! Text, files, JSON, secrets and statistics. Nothing here knows about MCP or models.

pub mod environment;
mod error;
pub mod files;
pub mod json;
pub mod net;
pub mod secrets;
pub mod statistics;
pub mod text;
pub mod words;

pub use error::UserError;
