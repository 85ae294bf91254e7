//! Shows runs to people. Text from servers and models stays text here.

pub mod checks;
pub mod markdown;
pub mod mxcp;
mod progress;
pub mod sarif;
mod sheets;
pub mod style;
pub mod table;
pub mod terminal;
mod transcript;
mod words;

pub use progress::Progress;
pub use words::{outcome, rate, replay_notice};
