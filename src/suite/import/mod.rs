//! Turns the test files of other tools into suites of ours. The readers and the runner see nothing else.

mod autotest;
mod format;
mod mcpspec;
mod mxcp;
mod patterns;
mod shared;

pub use format::{as_suite, files_of};
pub use mxcp::{endpoint_of, project_around};
