//! What mcp-t does with a server besides running suites.

pub mod bench;
mod coverage;
pub mod mock;
pub mod recording;
pub mod score;
mod shop;

pub use coverage::Coverage;
pub use shop::Shop;
