//! What mcp-t does with a server besides running suites.

pub mod bench;
pub mod calibrate;
pub mod call;
pub mod coverage;
pub mod docs;
pub mod doctor;
mod exact;
pub mod inspect;
pub mod mock;
pub mod portability;
pub mod recording;
pub mod score;
pub mod serve;
mod shop;

pub use shop::Shop;
