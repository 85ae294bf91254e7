//! Sends payloads through every free string of every tool that may be probed, and through URIs and headers.

mod arguments;
mod attack;
mod elsewhere;
mod payloads;
mod plan;
mod readback;
mod run;
mod sql;
mod tally;

pub use plan::plan;
pub use run::run;
