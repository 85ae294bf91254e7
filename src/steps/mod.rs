//! Deterministic steps: each does one thing, checks the reply, and saves from it.

mod acted;
mod command;
mod exchange;
mod form;
mod logs;
mod request;
mod runner;
mod say;
mod spelling;

pub use runner::StepRunner;
