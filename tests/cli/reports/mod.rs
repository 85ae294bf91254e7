//! Reporters, the served viewer, and what goes with CI.

mod ci;
mod pipelines;
mod reading;
mod reporters;
mod sarif;
mod spelling;
mod ui;
