//! Recordings: the replies of one trial's models, each with what its role had been given.

mod cassette;
mod change;
mod comparer;
mod drift;
mod error;
mod file;
mod format_1;
mod format_2;
mod hidden;
mod player;
mod recorder;
mod renewed;

pub use cassette::{Cassette, ReplayMode, TrialKey};
pub use change::{Change, Fit};
pub use error::{CassetteError, ReplayMismatch};
pub use file::ModelNames;
