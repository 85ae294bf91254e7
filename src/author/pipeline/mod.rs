//! CI pipelines that install mcp-t and run it.

mod commands;
mod dependencies;
mod git;
mod github;
mod gitlab;
mod kubernetes;
mod options;
mod platform;
mod readiness;
mod server;

pub use commands::PipelineCheck;
pub use options::{PipelineOptions, WrittenPipeline};
pub use platform::Platform;
