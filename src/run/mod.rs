//! Configures, plans, selects, schedules, executes and stores a run. It prints nothing.
//!
//! Start reading at `execute`, which calls the other parts in that order.

mod agents;
mod attempt;
mod case_result;
mod check_flags;
mod comparison_size;
mod config;
mod description;
mod dry_run;
mod error;
mod execute;
mod fixtures;
mod lineup;
mod lineups;
mod login;
mod manifest;
mod model_choice;
mod observer;
mod outcome;
mod overrides;
mod plan;
mod planner;
mod probing;
mod queue;
mod recorder;
mod references;
mod rejudge;
mod replay;
mod rerun;
mod restart;
mod resume;
mod runner;
mod scheduler;
mod selection;
mod shard;
mod tool_lists;
mod trial;
mod trial_spec;
mod wordings;

pub use comparison_size::ComparisonSize;
pub use config::{ModelLimits, RunConfig, Selection, ShardChoice, USUAL_SUITES};
pub use dry_run::{DryCase, DryRun, DrySuite, dry_run};
pub use error::RunError;
pub use execute::execute;
pub use login::log_in;
pub use model_choice::{ModelChoice, model_settings};
pub use observer::{Observer, RunStart, RunWarning};
pub use outcome::RunOutcome;
pub use overrides::Overrides;
pub use planner::{PlannedRun, Purpose};
pub use references::check_references;
pub use rejudge::{JudgePanel, RejudgeConfig, rejudge};
pub use runner::{Runner, TrialSink};
pub use scheduler::run_trials;
pub use trial_spec::{TrialSpec, by_suite, keep_with_exporters};
