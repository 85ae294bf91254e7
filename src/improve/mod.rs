//! Finds the weak spots of a suite.

pub mod mutation;
