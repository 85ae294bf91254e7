//! `mcp-t run`, and its other spellings `test` and `audit`.

mod audit;
mod checks;
mod command;
mod dispatch;
mod dry;
mod flags;
mod forecast;
mod presentation;
mod test;
mod watch;
mod words;

pub use audit::Audit;
pub use command::Command;
pub use dispatch::{audit, run, test};
pub use flags::default_login;
pub use presentation::{Presentation, TerminalObserver, execute_and_report};
pub use test::Test;
