//! Credentials and internals in what a server says.

mod checks;
mod provoke;
mod signs;

pub use checks::run;
