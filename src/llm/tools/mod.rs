//! Offers tools to a model under names and schemas that its provider accepts.

mod gemini;
mod names;
mod offer;
mod order;
mod schema;

pub use offer::{ToolOffer, ToolSpec};
pub use order::KnownToolLists;
pub use schema::SchemaDialect;
