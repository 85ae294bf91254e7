//! Harmless things whose appearance proves a vulnerability: numbers, planted files, and a listener on loopback.

mod listener;
mod markers;
mod roots;
mod scratch;
mod set;

pub use markers::{PREFIX, marker, number, product, secret_variable};
pub use roots::RootContents;
pub use scratch::Scratch;
pub use set::Canaries;
