//! `mcp-t optimize`

mod answer;
mod command;
mod progress;

pub use command::{Arguments, run};
