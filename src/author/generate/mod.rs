//! Drafts cases from what a server offers and from what it answers, and runs them before they are kept.

mod by_model;
mod by_schema;
mod drafting;
mod explore;
mod options;
mod rehearsal;
mod suite;
mod summary;

pub use drafting::{Drafted, Drafter, DraftingEvent};
pub use explore::Calls;
pub use options::GenerateOptions;
pub use suite::{Generated, SuiteChange, SuiteRequest, default_id, new_suite};
pub use summary::Summary;
