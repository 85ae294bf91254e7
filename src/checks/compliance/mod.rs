//! Checks a server against the protocol, with no model.
//!
//! `examine` opens a `ComplianceRun` for each revision. `probes` send things and judge what comes of them; `watch` then
//! judges every frame that was seen. Both note an `Outcome` for a rule, which `verdict` turns into a result.

mod examine;
mod options;
mod outcome;
mod plan;
mod probes;
mod run;
mod sequence;
mod verdict;
mod watch;

pub use examine::check;
pub use options::ComplianceOptions;
pub use plan::plan;
