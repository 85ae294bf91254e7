//! Drafts cases with a model, which is asked one small question at a time.
//!
//! For each `assignment`, `tryout` has the model find the calls on the live server. `end_state` reads `verify` off
//! their results, `wording` has the model write the user's message backwards from them, `conversation` makes a case
//! of it all, and `proof` plays that. `first_calls` drafts the cases that stop at the agent's first call.

mod assignment;
mod cleanup;
mod conversation;
mod drafter;
mod echo;
mod end_state;
mod first_calls;
mod flaw;
mod forms;
mod interview;
mod made_call;
mod names;
mod own_records;
mod proof;
mod said;
mod toolset;
mod tried;
mod tryout;
mod wording;

pub use drafter::{ModelDrafter, ModelDrafts};
pub use forms::Enforcement;
pub use interview::Author;
