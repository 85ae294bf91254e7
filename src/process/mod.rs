//! Child processes that never outlive the run.

mod child;
mod error;
mod launch;
mod log;
mod own_program;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "windows.rs")]
mod platform;
#[cfg(unix)]
mod proc_table;
mod run_to_end;
mod self_process;
mod shutdown;
#[cfg(unix)]
mod watchdog;
mod withheld;

pub use child::{Process, Watcher};
pub use error::SpawnError;
pub use launch::{Inherit, Launch};
pub use log::Log;
pub use own_program::{mark_as_own_program, own_program};
pub use platform::{Orphans, allow_open_files};
pub use run_to_end::run_to_end;
pub use self_process::SelfProcess;
pub use shutdown::{force_shutdown, unless_forced_to_stop};
pub use withheld::withhold_variable;
