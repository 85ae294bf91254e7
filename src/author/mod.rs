//! Writes suites, servers and projects for the user. Nothing is written that mcp-t could not read back.

mod files;
pub mod generate;
pub mod pin;
pub mod pipeline;
pub mod project;
mod server;
pub mod templates;

pub use files::{NewFile, Scope, SuiteEdit, add_cases, check_id};
pub use server::{ExtractedSecrets, server_file};
