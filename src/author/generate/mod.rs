//! Drafts cases from what a server offers and from what it answers, and runs them before they are kept.

mod by_model;
mod drafting;
mod existing;
mod explore;
mod options;
mod rehearsal;
mod suite;
mod summary;
mod without_model;

pub use drafting::{Drafted, Drafter, DraftingEvent};
pub use explore::Calls;
pub use options::GenerateOptions;
pub use suite::{Generated, SuiteChange, SuiteRequest, default_id, new_suite};
pub use summary::Summary;
