//! Comparing JSON values and picking parts of them.

mod argument_places;
pub mod carried;
pub mod changing;
pub mod large;
mod loose;
mod mask;
mod matching;
mod path;
pub mod sample;
mod values;

pub use argument_places::argument_places;
pub use loose::Loose;
pub use mask::Mask;
pub use matching::{compare, equal, has_fields, is_subset, pair_up};
pub use path::Path;
pub use values::{alternatives, as_text, below, canonical, escape, leaves, objects_in, one_or_all, type_name};
