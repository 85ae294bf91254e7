//! One step of a case: an action, what is expected of it, and what is saved.

mod action;
mod log;
mod saved;
mod settings;

pub use action::{Action, Exchange};
pub use log::{LogExpectation, LogSource};
pub use saved::Saved;
pub(super) use settings::read_answer as read_form_answer;
pub use settings::{Eventually, Step};
