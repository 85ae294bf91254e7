//! CI pipelines that install mcp-t and run it.

mod commands;
mod options;
mod platform;

pub use commands::PipelineCheck;
pub use options::PipelineOptions;
pub use platform::Platform;
