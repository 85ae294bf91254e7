//! A running process, and what it has logged.

use std::io::ErrorKind;
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::error::SpawnError;
use super::launch::{Inherit, Launch};
use super::log::Log;
use super::platform;
use super::shutdown::unless_forced_to_stop;
use super::withheld::is_withheld;
use crate::util::{secrets, text};

/// How long a process gets to leave after its input ends, and again after TERM.
pub(super) const GRACE: Duration = Duration::from_secs(1);
/// The end of the log in which its last lines are looked for.
const STDERR_TAIL_BYTES: usize = 16 << 10;
const STDERR_LINES_SHOWN: usize = 12;

const BASIC_VARIABLES: &[&str] = &[
    "HOME",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TERM",
    "USER",
    "LANG",
    "LC_ALL",
    "TZ",
    "TMPDIR",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "APPDATA",
    "COMSPEC",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PATHEXT",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "USERNAME",
    "USERPROFILE",
];

/// A process and everything that it starts. Dropping it kills them all.
pub struct Process {
    group: platform::Group,
    stopped: AtomicBool,
    watcher: Watcher,
}

impl Process {
    pub fn spawn(launch: &Launch) -> Result<(Self, ChildStdin, ChildStdout), SpawnError> {
        Self::start(launch).map(|(process, stdin, stdout, _)| (process, stdin, stdout))
    }

    /// Starts a process that is not spoken to through its pipes. Both of its outputs are its log.
    pub fn spawn_service(launch: &Launch) -> Result<(Self, ChildStdin), SpawnError> {
        let (process, stdin, stdout, open) = Self::start(launch)?;
        tokio::spawn(drain(stdout, process.watcher.log.clone(), open));
        Ok((process, stdin))
    }

    fn start(launch: &Launch) -> Result<(Self, ChildStdin, ChildStdout, watch::Sender<()>), SpawnError> {
        let mut spawned = platform::spawn(command(launch)?).map_err(|error| {
            let program = launch.program.clone();
            match error.kind() {
                ErrorKind::NotFound => SpawnError::NotFound(program),
                _ => SpawnError::Refused(program, error),
            }
        })?;
        let no_pipes = || SpawnError::NoPipes(launch.program.clone());
        let stdin = spawned.stdin.take().ok_or_else(no_pipes)?;
        let stdout = spawned.stdout.take().ok_or_else(no_pipes)?;
        let stderr = spawned.stderr.take().ok_or_else(no_pipes)?;
        tracing::debug!(program = launch.program, "started a process");
        let (open, outputs) = watch::channel(());
        let watcher = Watcher {
            exit: spawned.exit,
            log: Log::default(),
            outputs,
        };
        tokio::spawn(drain(stderr, watcher.log.clone(), open.clone()));
        Ok((
            Self {
                group: spawned.group,
                stopped: AtomicBool::new(false),
                watcher,
            },
            stdin,
            stdout,
            open,
        ))
    }

    pub fn watcher(&self) -> &Watcher {
        &self.watcher
    }

    /// Ends the process, whose input the caller has closed: a wait, TERM, a wait, KILL.
    pub async fn stop(&self) {
        let politely = async {
            let _ = timeout(GRACE, self.watcher.exited()).await;
            self.group.terminate();
            let _ = timeout(GRACE, self.all_gone()).await;
        };
        unless_forced_to_stop(politely).await;
        self.kill();
        let _ = timeout(GRACE, self.all_gone()).await;
    }

    /// Ends a process that does not leave when its input closes.
    pub async fn stop_service(&self) {
        self.group.terminate();
        self.stop().await;
    }

    async fn all_gone(&self) {
        self.watcher.exited().await;
        while !self.group.is_empty() {
            sleep(Duration::from_millis(5)).await;
        }
    }

    /// Kills it at once, and on Linux also the descendants that have moved to groups of their own.
    pub fn kill_with_strays(&self) {
        if !self.stopped.load(Ordering::Relaxed) {
            self.group.kill_strays();
        }
        self.kill();
    }

    pub(super) fn kill(&self) {
        // Only once: the id may belong to someone else afterwards.
        if !self.stopped.swap(true, Ordering::Relaxed) {
            self.group.kill();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Follows a process without owning it.
#[derive(Clone)]
pub struct Watcher {
    exit: watch::Receiver<Option<ExitStatus>>,
    pub log: Log,
    /// Closes when the last output that feeds the log has ended.
    outputs: watch::Receiver<()>,
}

impl Watcher {
    pub async fn exited(&self) {
        let _ = self.exit.clone().wait_for(Option::is_some).await;
    }

    pub(super) async fn log_closed(&self) {
        let _ = self.outputs.clone().changed().await;
    }

    pub(super) fn exit_code(&self) -> Option<i32> {
        self.exit.borrow().and_then(|status| status.code())
    }

    pub fn has_exited(&self) -> bool {
        self.exit.borrow().is_some()
    }

    /// How the process ended and what it last wrote, for use once its output has ended.
    pub async fn exit_report(&self) -> String {
        let _ = timeout(GRACE, self.exited()).await;
        let _ = timeout(GRACE / 10, self.log_closed()).await;
        let how = match *self.exit.borrow() {
            Some(status) => platform::describe(status),
            None => "closed its output".to_owned(),
        };
        format!("{how}{}", self.stderr_tail())
    }

    /// The last lines of stderr, ready to append to a message.
    pub fn stderr_tail(&self) -> String {
        let start = self.log.mark().saturating_sub(STDERR_TAIL_BYTES);
        let text = secrets::redact(&self.log.since(start).0).into_owned();
        // The oldest bytes may be the back half of a secret, which redaction cannot recognise.
        let text = if start > 0 {
            &text[text.ceil_char_boundary(STDERR_TAIL_BYTES / 4)..]
        } else {
            &text
        };
        let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        if lines.is_empty() {
            return String::new();
        }
        let shown = lines[lines.len().saturating_sub(STDERR_LINES_SHOWN)..].iter();
        let shown: String = shown
            .map(|line| format!("\n  {}", text::cut_middle(line, 400).replace('\n', " ")))
            .collect();
        format!("; its last lines on stderr:{shown}")
    }
}

fn command(launch: &Launch) -> Result<Command, SpawnError> {
    if let Some(cwd) = launch.cwd.as_ref().filter(|cwd| !cwd.is_dir()) {
        return Err(SpawnError::NoFolder(cwd.clone()));
    }
    let inherited = std::env::vars_os().filter(|(name, _)| {
        let name = name.to_string_lossy().to_uppercase();
        match launch.inherit {
            Inherit::Basics => BASIC_VARIABLES.contains(&name.as_str()),
            Inherit::AllExcept(withheld) => !withheld(&name) && !is_withheld(&name),
        }
    });
    let mut command = platform::command(&launch.program);
    command
        .args(&launch.arguments)
        .env_clear()
        .envs(inherited)
        .envs(launch.env.iter().cloned());
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    if let Some(cwd) = &launch.cwd {
        command.current_dir(cwd);
    }
    Ok(command)
}

/// Reads an output from the start, since a full pipe would block the server.
async fn drain(mut output: impl AsyncRead + Unpin, log: Log, _open: watch::Sender<()>) {
    let mut buffer = vec![0; 4096];
    while let Ok(read @ 1..) = output.read(&mut buffer).await {
        log.append(&buffer[..read]);
    }
}
