//! What a run is likely to ask of its models: from earlier runs of each case, or else from the case's shape.

mod forecaster;
mod history;
mod likely;
mod sample;
mod shape;

pub(super) use forecaster::Forecaster;
pub use likely::{Basis, Likely};
pub(super) use shape::{Opening, tokens_of_tool};
