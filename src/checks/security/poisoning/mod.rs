//! Definitions that say one thing to a person and another to a model.

mod checks;
mod text;
mod writes;

pub use checks::{poisoning_in, run};
