//! Writes suites, servers and projects for the user. Nothing is written that mcp-t could not read back.

pub mod case;
pub mod convert;
mod extracted_secrets;
pub mod generate;
mod gitignore;
mod ids;
mod new_file;
mod one_suite;
pub mod pin;
pub mod pipeline;
pub mod project;
mod scope;
pub mod server;
mod server_choice;
mod suite_edit;
pub mod template_tools;
pub mod templates;
pub mod validate;

pub use ids::{InvalidId, check_id, title};
pub use new_file::NewFile;
pub use one_suite::find_one_suite;
pub use scope::{Destination, Scope};
pub use server_choice::{ServerChoice, storable};
