//! Checks that need no model. They read what happened and never talk to a server.

mod arguments;
mod assertion;
mod cause;
mod display;
mod error;
mod expression;
mod filters;
mod first_call;
mod names;
mod reading;
mod schema;
mod shape;
mod snapshot;
mod test;
mod tools;
pub mod verdict;

pub use arguments::ArgumentPattern;
pub use assertion::{Assertion, Context, nothing_at};
pub use error::{ExpectedError, describe as describe_error};
pub use expression::{Expression, MAX_EXPRESSION_BYTES};
pub use filters::MATHS;
pub use first_call::FirstCall;
pub use names::{InvalidGlob, ToolNames, UnmatchedName};
pub use reading::Reading;
pub use schema::{InvalidSchema, Schema};
pub use shape::{REGEX_KEY, Shape};
pub use snapshot::Snapshots;
pub use test::{Bound, Test};
pub use tools::{CallPattern, ToolExpectations};
