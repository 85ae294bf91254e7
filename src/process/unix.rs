//! Process groups and signals.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;

use super::proc_table::{descendants_outside, running_processes};
use super::watchdog;

/// A command in a group of its own, so that what `npx` or `sh -c` starts can be signalled too.
pub fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.process_group(0);
    command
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

pub fn spawn(mut command: Command) -> std::io::Result<Spawned> {
    let mut child = command.spawn()?;
    let leader = child
        .id()
        .ok_or_else(|| std::io::Error::other("it ended as it started"))?;
    let (report_exit, exit) = watch::channel(None);
    let spawned = Spawned {
        group: Group::of(leader),
        exit,
        stdin: child.stdin.take(),
        stdout: child.stdout.take(),
        stderr: child.stderr.take(),
    };
    tokio::spawn(async move { report_exit.send_replace(child.wait().await.ok()) });
    Ok(spawned)
}

/// Raises the soft limit no further than that, since children inherit it and some cannot cope with a high one.
pub fn allow_open_files(wanted: u64) {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, wanted.clamp(soft, hard), hard);
    }
}

pub fn describe(status: ExitStatus) -> String {
    match (
        status.code(),
        status.signal().and_then(|number| Signal::try_from(number).ok()),
    ) {
        (Some(code), _) => format!("exited with status {code}"),
        (None, Some(signal)) => format!("was killed by {signal}"),
        (None, None) => format!("ended ({status})"),
    }
}

pub struct Group(Pid);

impl Group {
    fn of(leader: u32) -> Self {
        let group = Pid::from_raw(leader.cast_signed());
        watchdog::watch(group);
        Self(group)
    }

    pub fn terminate(&self) {
        let _ = killpg(self.0, Signal::SIGTERM);
    }

    pub fn kill(&self) {
        let _ = killpg(self.0, Signal::SIGKILL);
        watchdog::forget(self.0);
    }

    /// They can be found only while their parents live.
    pub fn kill_strays(&self) {
        for stray in descendants_outside(&[self.0].into()) {
            let _ = kill(stray, Signal::SIGKILL);
        }
    }

    /// Call only once the leader has been waited for: this reaps the members that we adopted.
    pub fn is_empty(&self) -> bool {
        let members = Pid::from_raw(-self.0.as_raw());
        while waitpid(members, Some(WaitPidFlag::WNOHANG)).is_ok_and(|status| status != WaitStatus::StillAlive) {}
        killpg(self.0, None).is_err()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        watchdog::forget(self.0);
    }
}

/// While this lives we adopt descendants that left their group, and dropping it kills them.
/// Only Linux can adopt; elsewhere a process that starts its own session escapes.
pub struct Orphans {
    /// Children of the shell that became this process through `exec`, which are not ours to end.
    inherited: Vec<Pid>,
}

impl Orphans {
    pub fn adopt() -> Self {
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_child_subreaper(true);
        Self { inherited: children() }
    }
}

impl Drop for Orphans {
    fn drop(&mut self) {
        // Each round hands us the children of those that it killed.
        for _ in 0..32 {
            let mut orphans = children();
            orphans.retain(|child| !self.inherited.contains(child) && kill(*child, Signal::SIGKILL).is_ok());
            if orphans.is_empty() {
                return;
            }
            for orphan in orphans {
                let _ = waitpid(orphan, None);
            }
        }
    }
}

fn children() -> Vec<Pid> {
    let me = Pid::this();
    running_processes()
        .into_iter()
        .filter(|process| process.parent == me)
        .map(|process| process.id)
        .collect()
}
