//! Process trees where there are no groups or signals.

use std::process::{ExitStatus, Stdio};

use tokio::process::Command;

/// Looks the program up through `PATHEXT`, since `npx` exists only as `npx.cmd`.
pub fn command(program: &str) -> Command {
    Command::new(which::which(program).unwrap_or_else(|_| program.into()))
}

pub fn allow_open_files(_: u64) {}

pub fn describe(status: ExitStatus) -> String {
    format!("exited with status {}", status.code().unwrap_or_default())
}

pub struct Group(u32);

impl Group {
    pub fn of(leader: u32) -> Self {
        Self(leader)
    }

    pub fn terminate(&self) {}

    pub fn kill(&self) {
        let mut taskkill = std::process::Command::new("taskkill");
        let _ = taskkill
            .args(["/T", "/F", "/PID", &self.0.to_string()])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status();
    }

    pub fn is_empty(&self) -> bool {
        true
    }
}

pub struct Orphans;

impl Orphans {
    pub fn adopt() -> Self {
        Self
    }
}
