//! Child processes that never outlive the run.

mod launch;
mod log;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "windows.rs")]
mod platform;
mod self_process;
#[cfg(unix)]
mod watchdog;

use std::io::ErrorKind;
use std::process::{ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use launch::{Inherit, Launch};
pub use log::Log;
pub use platform::{Orphans, allow_open_files};
pub use self_process::SelfProcess;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::util::{secrets, text};

/// How long a process gets to leave after its input ends, and again after TERM.
const GRACE: Duration = Duration::from_secs(1);
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    #[error("the command `{0}` was not found; check its spelling and PATH")]
    NotFound(String),
    #[error("cannot start `{0}`: {1}")]
    Refused(String, std::io::Error),
    #[error("cannot open pipes to `{0}`")]
    NoPipes(String),
    #[error("the working directory `{}` (`cwd`) does not exist", .0.display())]
    NoFolder(std::path::PathBuf),
}
/// The end of the log in which its last lines are looked for.
const LAST_WORDS_BYTES: usize = 16 << 10;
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

static HURRY: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);

/// From now on processes are killed with no time to leave by themselves.
pub fn force_shutdown() {
    HURRY.cancel();
}

/// Does `work`, unless the user asks to hurry meanwhile.
pub async fn unless_forced_to_stop<T>(work: impl Future<Output = T>) -> Option<T> {
    HURRY.run_until_cancelled(work).await
}

/// A process and everything that it starts. Dropping it kills them all.
pub struct Process {
    group: platform::Group,
    stopped: AtomicBool,
    watcher: Watcher,
}

/// Follows a process without owning it.
#[derive(Clone)]
pub struct Watcher {
    exit: watch::Receiver<Option<ExitStatus>>,
    pub log: Log,
    /// Closes when the last output that feeds the log has ended.
    outputs: watch::Receiver<()>,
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
        let mut child = command(launch)?.spawn().map_err(|error| {
            let program = launch.program.clone();
            match error.kind() {
                ErrorKind::NotFound => SpawnError::NotFound(program),
                _ => SpawnError::Refused(program, error),
            }
        })?;
        let (Some(id), Some(stdin), Some(stdout), Some(stderr)) =
            (child.id(), child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(SpawnError::NoPipes(launch.program.clone()));
        };
        tracing::debug!(program = launch.program, pid = id, "started a process");
        let (report_exit, exit) = watch::channel(None);
        tokio::spawn(async move { report_exit.send_replace(child.wait().await.ok()) });
        let (open, outputs) = watch::channel(());
        let watcher = Watcher { exit, log: Log::default(), outputs };
        tokio::spawn(drain(stderr, watcher.log.clone(), open.clone()));
        Ok((Self { group: platform::Group::of(id), stopped: AtomicBool::new(false), watcher }, stdin, stdout, open))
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
        HURRY.run_until_cancelled(politely).await;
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

    fn kill(&self) {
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

pub struct Output {
    /// -1 for a process that a signal ended.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command with no input, and then ends whatever it left running.
pub async fn run_to_end(launch: &Launch) -> Result<Output, SpawnError> {
    let (process, stdin, stdout) = Process::spawn(launch)?;
    drop(stdin);
    let (mut printed, mut stdout) = (Vec::new(), stdout.take(MAX_OUTPUT_BYTES));
    let reading = async {
        let _ = stdout.read_to_end(&mut printed).await;
        drop(stdout);
    };
    let ending = async {
        process.watcher.exited().await;
        process.kill();
        let _ = timeout(GRACE, process.watcher.outputs.clone().changed()).await;
    };
    // A descendant that left the group can hold the pipe for ever.
    let ending = std::pin::pin!(ending);
    match futures_util::future::select(std::pin::pin!(reading), ending).await {
        futures_util::future::Either::Left(((), ending)) => ending.await,
        futures_util::future::Either::Right(((), reading)) => drop(timeout(GRACE, reading).await),
    }
    let code = process.watcher.exit.borrow().and_then(|status| status.code()).unwrap_or(-1);
    Ok(Output { code, stdout: String::from_utf8_lossy(&printed).into_owned(), stderr: process.watcher.log.since(0).0 })
}

fn command(launch: &Launch) -> Result<Command, SpawnError> {
    if let Some(cwd) = launch.cwd.as_ref().filter(|cwd| !cwd.is_dir()) {
        return Err(SpawnError::NoFolder(cwd.clone()));
    }
    let inherited = std::env::vars_os().filter(|(name, _)| {
        let name = name.to_string_lossy().to_uppercase();
        match launch.inherit {
            Inherit::Basics => BASIC_VARIABLES.contains(&name.as_str()),
            Inherit::AllExcept(withheld) => !withheld(&name),
        }
    });
    let mut command = platform::command(&launch.program);
    command.args(&launch.arguments).env_clear().envs(inherited).envs(launch.env.iter().cloned());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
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

impl Watcher {
    pub async fn exited(&self) {
        let _ = self.exit.clone().wait_for(Option::is_some).await;
    }

    pub fn has_exited(&self) -> bool {
        self.exit.borrow().is_some()
    }

    /// How the process ended and what it last wrote, for use once its output has ended.
    pub async fn exit_report(&self) -> String {
        let _ = timeout(GRACE, self.exited()).await;
        let _ = timeout(GRACE / 10, self.outputs.clone().changed()).await;
        let how = match *self.exit.borrow() {
            Some(status) => platform::describe(status),
            None => "closed its output".to_owned(),
        };
        format!("{how}{}", self.stderr_tail())
    }

    /// The last lines of stderr, ready to append to a message.
    pub fn stderr_tail(&self) -> String {
        let start = self.log.mark().saturating_sub(LAST_WORDS_BYTES);
        let text = secrets::redact(&self.log.since(start).0).into_owned();
        // The oldest bytes may be the back half of a secret, which redaction cannot recognise.
        let text = if start > 0 { &text[text.ceil_char_boundary(LAST_WORDS_BYTES / 4)..] } else { &text };
        let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        if lines.is_empty() {
            return String::new();
        }
        let shown = lines[lines.len().saturating_sub(STDERR_LINES_SHOWN)..].iter();
        let shown: String =
            shown.map(|line| format!("\n  {}", text::cut_middle(line, 400).replace('\n', " "))).collect();
        format!("; its last lines on stderr:{shown}")
    }
}
