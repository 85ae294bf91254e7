//! What a tool does to the data behind its server. Every guard, probe and mutation asks here.
//!
//! The server's file is believed first (see `ToolPolicy::classify`), then the tool's hints, then its name,
//! description and arguments. A tool that gives no sign counts as one that writes.

mod arguments;
mod classify;
mod words;

pub use arguments::holds_sql;
pub use classify::classify;
pub use words::effect_of_name;
