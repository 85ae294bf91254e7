//! Drafts cases from what a server offers. No tool is called.

mod by_model;
mod by_schema;
mod drafting;
mod options;
mod proposal;
mod suite;

pub use drafting::{Drafted, Drafter, DraftingEvent};
pub use options::GenerateOptions;
pub use suite::{Generated, SuiteChange, SuiteRequest, default_id, new_suite};
