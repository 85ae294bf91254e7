//! Shaping text that came from users, servers and models.

mod diff;
mod names;
mod shorten;
mod spelling;
mod squash;
mod wording;

pub use diff::diff;
pub use names::{file_name, short_hash, variable_name};
pub use shorten::{cut_middle, excerpt};
pub use spelling::{meant, nearest, suggest};
pub use squash::{squash, squashed_chars};
pub use wording::{causes, count, duration, printable, seconds, shell_line};
