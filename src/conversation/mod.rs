//! Plays a conversational case: its steps or its simulated user, and then every check that needs no judge.

mod answer;
mod case;
mod dialogue;
mod early_stop;
mod first_call;
mod form;
mod invention;
mod patience;
mod stand_in;
mod user;

pub use case::play;
pub use early_stop::Stops;
