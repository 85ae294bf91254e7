//! mcp-t as a process of its own.

use std::process::Stdio;

use tokio::process::Child;

use crate::process::platform;

pub struct SelfProcess {
    pub child: Child,
    group: platform::Group,
}

impl SelfProcess {
    /// If this process was started as another's watchdog, does that job to its end and returns true.
    pub fn serve_as_watchdog() -> bool {
        #[cfg(unix)]
        return super::watchdog::serve();
        #[cfg(not(unix))]
        false
    }

    /// It is in a group of its own, so that a Ctrl-C reaches it once, through `wait`.
    pub fn start(words: &[String], stdout: Stdio, stderr: Stdio) -> Result<Self, String> {
        let program = std::env::current_exe().map_err(|error| format!("cannot find mcp-t's own file: {error}"))?;
        let child = platform::command(&program.to_string_lossy())
            .args(words)
            .stdin(Stdio::null())
            .stdout(stdout)
            .stderr(stderr)
            .spawn();
        let child = child.map_err(|error| format!("cannot start mcp-t: {error}"))?;
        Ok(Self { group: platform::Group::of(child.id().ok_or("mcp-t ended as it started")?), child })
    }

    /// Waits for its end, which `stop` brings about once the process has stored what it has.
    pub async fn wait(&mut self, stop: impl Future<Output = ()>) -> Option<i32> {
        tokio::select! {
            ended = self.child.wait() => return ended.ok()?.code(),
            () = stop => if cfg!(unix) { self.group.terminate() } else { self.group.kill() },
        }
        self.child.wait().await.ok()?.code()
    }
}
