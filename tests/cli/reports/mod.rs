//! Reporters, the served viewer, and what goes with CI.

mod ci;
mod pipelines;
mod reporters;
mod sarif;
mod spelling;
mod ui;
