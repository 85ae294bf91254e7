//! The three wire formats. Replies are read leniently: unknown fields and blocks are normal.

mod blocks;
mod caching;
mod chat;
mod dispatch;
mod finish;
mod messages;
mod params;
mod responses;

pub use caching::CacheMarks;
pub use dispatch::ModelApi;
pub use params::EncodeParams;
