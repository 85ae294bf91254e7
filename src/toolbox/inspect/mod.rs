//! Explores a server one command at a time, and saves the requests as a suite or a recording.

mod command;
mod inspector;
mod session;

pub use command::{Command, InspectError, SaveFormat, USAGES};
pub use inspector::{AgentModel, Inspector};
pub use session::{Answer, InspectSession};
