//! Scores a stored run again. Checks without a model stand as they were, since the server is not asked.

mod criteria;
mod execute;
mod panel;

pub use execute::{RejudgeConfig, rejudge};
pub use panel::JudgePanel;
