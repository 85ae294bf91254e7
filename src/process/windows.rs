//! Process trees as job objects. Windows ends a job's processes when mcp-t ends, however that happens.

use std::process::ExitStatus;

use process_wrap::tokio::{CommandWrap, JobObject, KillOnDrop};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// Looks the program up through `PATHEXT`, since `npx` exists only as `npx.cmd`.
pub fn command(program: &str) -> Command {
    Command::new(which::which(program).unwrap_or_else(|_| program.into()))
}

/// A process that has started, with the pipes that its command asked for.
pub struct Spawned {
    pub group: Group,
    /// Gets the status once the process itself has ended, whatever its descendants do.
    pub exit: watch::Receiver<Option<ExitStatus>>,
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
}

pub fn spawn(command: Command) -> std::io::Result<Spawned> {
    let mut child = CommandWrap::from(command).wrap(KillOnDrop).wrap(JobObject).spawn()?;
    let kill = CancellationToken::new();
    let (report_exit, exit) = watch::channel(None);
    let spawned = Spawned {
        group: Group(kill.clone()),
        exit,
        stdin: child.stdin().take(),
        stdout: child.stdout().take(),
        stderr: child.stderr().take(),
    };
    tokio::spawn(async move {
        // The job's own `wait` would wait for every descendant.
        if let Some(status) = kill.run_until_cancelled(child.inner_mut().wait()).await {
            report_exit.send_replace(status.ok());
            kill.cancelled().await;
        }
        let _ = child.start_kill();
        report_exit.send_replace(child.inner_mut().wait().await.ok());
    });
    Ok(spawned)
}

pub fn allow_open_files(_: u64) {}

pub fn describe(status: ExitStatus) -> String {
    format!("exited with status {}", status.code().unwrap_or_default())
}

pub struct Group(CancellationToken);

impl Group {
    /// Windows has no signal that asks a process to leave.
    pub fn terminate(&self) {}

    pub fn kill(&self) {
        self.0.cancel();
    }

    /// No process leaves a job.
    pub fn kill_strays(&self) {}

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
