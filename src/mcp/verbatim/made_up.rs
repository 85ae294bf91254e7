//! Values that probes send, which can harm nobody.

/// A name that no server has, and that an author can trace to us.
pub const MADE_UP: &str = "mcp-t-made-up";
/// Sent only as the value of a header. No such host can exist.
pub const FOREIGN_HOST: &str = "mcp-t.invalid";
pub const FOREIGN_ORIGIN: &str = "http://mcp-t.invalid";
