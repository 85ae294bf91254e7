//! The one way from an agent or a step to a tool.
//!
//! Each trial has one `ToolGateway`. It alone applies the guards, plants the faults of `mutate`, and records the call.

mod connections;
mod context;
mod faults;
mod guard;
mod offer;
mod rewording;
mod server_requests;
mod staging;
mod state;
mod step_request;
mod tool_gateway;
mod turn_end;

pub use context::TrialContext;
pub use faults::{FaultInjector, Mutant, MutationKind, MutationState};
pub use guard::Guard;
pub use offer::{OfferedTool, ToolKind};
pub use rewording::override_mistakes;
pub use server_requests::FormFiller;
pub use staging::{Staging, StagingVerdict};
pub use state::{Activity, TrialState};
pub use step_request::StepRequest;
pub use tool_gateway::{ToolGateway, ToolOutcome, TurnRules};
pub use turn_end::TurnEnd;
