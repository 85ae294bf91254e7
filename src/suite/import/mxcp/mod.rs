//! MXCP projects: the `tests` of their endpoints, and their evals.

mod assertions;
mod endpoints;
mod evals;
mod project;
mod values;

pub use endpoints::endpoint_of;
pub use project::{endpoint_files, project_around, translate};
