//! Finds suite and server files and reads them into types.

mod assertions;
mod case;
mod compliance;
mod conversational;
pub mod demo;
mod editor;
pub mod file;
pub mod import;
mod lookup;
mod policy;
mod probing;
mod roles;
pub mod schema;
mod security;
mod server;
mod service;
mod step;
mod whole;

pub use case::{Body, Case, MAX_TRIALS, parse_pass_rate};
pub use compliance::{Compliance, Revisions};
pub use conversational::{Conversational, Dialogue, Expectations};
pub use editor::EditorConfig;
pub use lookup::{SearchPath, built_in_suites, files_in, find_server, find_suites, read_suite};
pub use policy::{IdleGuard, ToolPolicy};
pub use probing::{FailLevel, FailOn, ProbeFlags, ScanMode, Waiver};
pub use security::{AuthMethod, Security};
pub use server::{ANONYMOUS, Caller, PORT, Server, ServerFile};
pub use service::Service;
pub use step::{Action, Eventually, Exchange, LogExpectation, LogSource, Saved, Step};
pub use whole::{Isolation, Suite, SuiteType};
