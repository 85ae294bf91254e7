//! Shaping text that came from users, servers and models.

mod bytes;
mod diff;
mod names;
mod shorten;
mod spelling;
mod squash;
mod wording;

pub use bytes::from_bytes;
pub use diff::diff;
pub use names::{file_name, short_hash, variable_name};
pub use shorten::{cut_middle, cut_middle_of, excerpt};
pub use spelling::{meant, nearest, suggest};
pub use squash::{squash, squashed_chars};
pub use wording::{causes, count, duration, printable, seconds, shell_line};
