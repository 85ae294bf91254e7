//! One number for a server, in which every lost point has a fix.

mod badge;
mod checked;
mod listed;
mod measure;
mod probed;
mod report;
mod total;
mod wording;

pub use badge::badge;
pub use measure::Loss;
pub use report::{ScoreReport, score_server};
pub use total::Category;
pub use wording::WordingAdvice;
