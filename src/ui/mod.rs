//! Serves the viewer over all stored runs. The page can pick among the project's files, and never names a command or a path.

mod api;
mod error;
mod gate;
mod http;
mod launcher;
mod project;
mod runs;
mod servers;
mod setup;

pub use gate::Gate;
pub use http::serve;
pub use setup::Setup;
