//! Looks for vulnerabilities in a server, and reports those that a harmless canary proves.
//!
//! `run` opens a `Scan` and hands it to each family of checks. They write to its `Notes`, which `verdict` turns into
//! results. A check passes only if its probe is known to have arrived; otherwise it is `Inconclusive`.

mod access;
mod agent;
mod arrival;
mod canary;
mod connecting;
mod definitions;
mod fingerprint;
mod guards;
mod handles;
mod inconclusive;
mod injection;
mod leaks;
mod notes;
mod options;
mod pattern;
mod poisoning;
mod probed_tool;
mod rate;
mod replies;
mod run;
mod scan;
mod stress;
mod unprobed;
mod verdict;

pub use agent::MAX_MODEL_REQUESTS;
pub use canary::secret_variable;
pub use guards::ToolGuards;
pub use options::{SecurityOptions, checks};
pub use poisoning::poisoning_in;
pub use run::{check, plan};
