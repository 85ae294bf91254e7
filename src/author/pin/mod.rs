//! Turns calls that were made once into steps that can be made again.

mod conversation;
mod expectations;
mod original;
mod pinner;
mod variables;

pub use conversation::pin_trial;
pub use pinner::{PinNote, Pinner};
pub(super) use variables::path_to;
