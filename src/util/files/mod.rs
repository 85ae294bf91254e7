//! Reading text files, writing files whole, and the user's global folders.

mod edit;
mod folders;
pub mod overwrite;
mod read;
mod stored;
mod write;

pub use edit::Edit;
pub use folders::{entries, global_config, global_data, named_json};
pub use overwrite::OverwriteError;
pub use read::{read_bytes, read_text};
pub use stored::{StoredError, parse_stored};
pub use write::{WriteError, check_writable, symlink, write_private, write_script, write_text, write_whole};
