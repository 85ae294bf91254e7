//! mcp-t as a process of its own.

use std::process::Stdio;

use super::error::SpawnError;
use super::own_program::own_program;
use super::platform;

pub struct SelfProcess(platform::Spawned);

impl SelfProcess {
    /// If this process was started as another's watchdog, does that job to its end and returns true.
    pub fn serve_as_watchdog() -> bool {
        #[cfg(unix)]
        return super::watchdog::serve();
        #[cfg(not(unix))]
        false
    }

    /// It is in a group of its own, so that a Ctrl-C reaches it once, through `wait`.
    pub fn start(words: &[String], stdout: Stdio, stderr: Stdio) -> Result<Self, SpawnError> {
        let program = own_program().ok_or(SpawnError::OwnFileUnknown)?;
        let mut command = platform::command(&program.to_string_lossy());
        command.args(words).stdin(Stdio::null()).stdout(stdout).stderr(stderr);
        platform::spawn(command)
            .map(Self)
            .map_err(|error| SpawnError::Refused("mcp-t".to_owned(), error))
    }

    pub fn take_stderr(&mut self) -> Option<tokio::process::ChildStderr> {
        self.0.stderr.take()
    }

    /// Waits for its exit code. `stop` asks it to end, which it does once it has stored what it has.
    pub async fn wait(&mut self, stop: impl Future<Output = ()>) -> Option<i32> {
        let platform::Spawned { group, exit, .. } = &mut self.0;
        let is_asked_to_stop = tokio::select! {
            _ = exit.wait_for(Option::is_some) => false,
            () = stop => true,
        };
        if is_asked_to_stop && cfg!(unix) {
            group.terminate();
        } else if is_asked_to_stop {
            group.kill();
        }
        let status = *exit.wait_for(Option::is_some).await.ok()?;
        status?.code()
    }
}
