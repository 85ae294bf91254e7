//! The one way from an agent or a step to a tool.

mod faults;
mod guard;
mod route;

pub use faults::{FaultInjector, Mutant, MutationKind, MutationState};
pub use guard::Guard;
pub use route::Route;
