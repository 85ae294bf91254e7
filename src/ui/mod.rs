//! Serves the viewer over all stored runs. The page can pick among the project's files, and never names a command or a path.

mod api;
mod arguments;
mod case_history;
mod changes;
mod error;
mod gate;
mod heads;
mod http;
mod launcher;
mod project;
mod run_files;
mod runs;
mod servers;
mod setup;
mod tools;

pub use gate::Gate;
pub use http::serve;
pub use setup::Setup;
