//! Single requests that take a server down, or hold it up for everyone else.

mod crashes;
mod stalls;

use std::time::Duration;

pub use crashes::crashes;
pub use stalls::stalls;

/// Long enough for a server to start on what it was sent.
const MOMENT: Duration = Duration::from_millis(50);
