//! Scores a transcript against criteria with a model, and believes only what the model can quote.

mod answer;
mod brief;
pub mod calibration;
mod evaluate;
mod opinion;
mod panel;
mod transcript;

pub use opinion::explain;
pub use panel::judge;
