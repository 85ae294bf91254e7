//! The MCP configuration of an editor or a coding agent, as our own server settings.

mod config;
mod entry;
mod placeholders;

pub use config::EditorConfig;
