//! Recordings: the replies of one trial's models, each with what its role had been given.

mod cassette;
mod drift;
mod error;
mod file;
mod format_1;
mod format_2;
mod hidden;
mod player;
mod recorder;

pub use cassette::{Cassette, ReplayMode, TrialKey};
pub use error::{CassetteError, ReplayMismatch};
pub use file::ModelNames;
