//! Measures how fast one tool answers.

mod benchmark;
mod load;
mod measurements;

pub use benchmark::{BenchReport, Benchmark, Gates, Milliseconds};
pub use load::Length;
pub use measurements::Measurements;
