//! Finds the weak spots of a suite, and better words for a server.

pub mod mutation;
pub mod optimization;
