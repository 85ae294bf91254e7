//! Measures a judge against transcripts whose verdict is known.

mod agreement;
mod built_in;
mod example;
mod example_file;
mod trust;

pub use agreement::Agreement;
pub use built_in::built_in;
pub use example::{Example, Reading};
pub use example_file::read_file;
pub use trust::Trust;
