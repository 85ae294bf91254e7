//! mcpspec collections.

mod assertions;
mod collection;
mod expression;
mod names;
mod paths;
mod server;

pub use collection::translate;
