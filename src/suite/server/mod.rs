//! A server file, or a server given as an address or a command.

mod caller;
mod claims;
mod credentials;
mod error;
mod headers;
mod server_file;
mod settings;

pub use caller::{ANONYMOUS, Caller};
pub use error::ServerError;
pub use server_file::ServerFile;
pub use settings::Server;
