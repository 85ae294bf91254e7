//! The page that shows runs: as one file that holds a run, or served by `mcp-t ui`.

mod data;
mod html;
mod page;
mod wording;

pub use data::{comparison, detail, head, row};
pub use html::Html;
pub use page::{page, policy};
pub use wording::rewordings;
