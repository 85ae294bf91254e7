//! Plays a conversational case: its steps or its simulated user, and then every check that needs no judge.

mod answer;
mod case;
mod dialogue;
mod first_call;
mod user;

pub use case::play;
