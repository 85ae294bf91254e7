//! Scores a transcript against criteria with a model, and believes only what the model can quote.

mod advisory;
mod answer;
mod brief;
pub mod calibration;
mod evaluate;
mod evidence;
mod kinds;
mod line;
mod lines;
mod opinion;
mod panel;
mod passage;
mod transcript;
mod weighing;

pub use advisory::advise;
pub use opinion::explain;
pub use panel::judge;
