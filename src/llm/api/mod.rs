//! The three wire formats. Replies are read leniently: unknown fields and blocks are normal.

mod blocks;
mod chat;
mod dispatch;
mod finish;
mod messages;
mod params;
mod responses;

pub use dispatch::{ModelApi, cache_writes};
pub use params::EncodeParams;
