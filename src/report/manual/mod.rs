//! A server's manual: its tools, resources and prompts, with examples from runs.

mod content;
mod fields;
mod render;

pub use content::Manual;
