//! How much of a server we read, and how long we wait for it.

use std::time::Duration;

/// The largest message that is read from a server.
pub const MAX_FRAME_BYTES: usize = 64 << 20;
/// The most pages that are read of one list.
pub const MAX_PAGES: usize = 1000;

#[derive(Clone, Copy)]
pub struct Limits {
    pub connect: Duration,
    /// How long a request may go without a reply or progress.
    pub idle: Duration,
    /// Whether the user chose `idle`. If not, probes wait less.
    pub is_idle_chosen: bool,
    /// How long a request may take, however much progress it reports.
    pub total: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connect: Duration::from_secs(30),
            idle: Duration::from_secs(60),
            is_idle_chosen: false,
            total: Duration::from_secs(600),
        }
    }
}
