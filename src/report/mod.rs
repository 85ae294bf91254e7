//! Shows runs to people. Text from servers and models stays text here.

pub mod checks;
mod collector;
mod comparison;
mod delivery;
mod evidence;
mod format;
mod github;
mod json;
mod junit;
pub mod manual;
pub mod markdown;
mod matrix;
pub mod mxcp;
mod otlp;
mod pieces;
mod progress;
mod reporter;
mod repository;
mod sarif;
mod sheets;
pub mod stored_run;
pub mod stream;
pub mod style;
pub mod table;
mod tap;
pub mod terminal;
mod transcript;
mod unjudged;
pub mod viewer;
pub mod wording;
mod words;

pub use delivery::{ReportError, ReportOptions, ReportRequest};
pub use progress::Progress;
pub use reporter::Reporter;
pub use transcript::event as event_lines;
pub use words::{cached_note, outcome, rate, replay_notice, started};
