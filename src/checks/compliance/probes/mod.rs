//! Requests that are sent to see whether a rule holds.

mod calls;
mod completions;
mod headers;
mod http;
mod lifecycle;
mod lists;
mod messages;
mod metadata;
mod oauth;
mod order;
mod prompts;
mod resources;
mod samples;
mod silence;
mod utilities;
mod versions;

pub use oauth::run as oauth;
pub use order::run_all;
pub use samples::{sample_arguments, sample_of_tools};
