//! The process environment, with the project's `.env` file beneath it.

pub mod dotenv;
mod values;

pub use values::{Environment, EnvironmentError};
