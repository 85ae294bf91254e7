//! Finds suite and server files and reads them into types.

mod assertions;
mod case;
mod conversational;
pub mod file;
mod lookup;
mod policy;
mod roles;
mod server;
mod service;
mod step;
mod whole;

pub use case::{Body, Case};
pub use conversational::{Conversational, Dialogue, Expectations};
pub use lookup::{Shelf, find_server, find_suites};
pub use policy::ToolPolicy;
pub use server::{ANONYMOUS, Caller, PORT, Server, ServerFile};
pub use service::Service;
pub use step::{Action, LogExpectation, LogSource, Step};
pub use whole::{Isolation, Suite};
