//! A second process that ends our children if we are killed before we can.
//!
//! We tell it through a pipe which process groups are ours. However we die, the system closes that pipe.

use std::collections::BTreeSet;
use std::io::{self, BufRead, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::child::GRACE;
use super::own_program::own_program;
use super::proc_table::descendants_outside;

/// The only argument of the watchdog's process.
const ARGUMENT: &str = "--watchdog";

static WATCHDOG: Mutex<Watchdog> = Mutex::new(Watchdog {
    process: None,
    groups: BTreeSet::new(),
});

struct Watchdog {
    process: Option<Child>,
    groups: BTreeSet<Pid>,
}

pub(super) fn watch(group: Pid) {
    let Some(program) = own_program() else { return };
    let mut watchdog = WATCHDOG.lock().unwrap_or_else(PoisonError::into_inner);
    watchdog.groups.insert(group);
    if watchdog.send('+', group).is_err()
        && let Err(error) = watchdog.start(&program)
    {
        tracing::warn!(%error, "cannot start the watchdog, so servers would outlive a kill of mcp-t");
    }
}

/// Call once the group has ended, since its id may then go to someone else.
pub(super) fn forget(group: Pid) {
    let mut watchdog = WATCHDOG.lock().unwrap_or_else(PoisonError::into_inner);
    if watchdog.groups.remove(&group) {
        // A watchdog that has gone needs no telling.
        let _ = watchdog.send('-', group);
    }
}

impl Watchdog {
    fn start(&mut self, program: &Path) -> io::Result<()> {
        // Its own name and group keep it out of reach of whatever is aimed at ours.
        let process = Command::new(program)
            .arg0("watchdog")
            .arg(ARGUMENT)
            .process_group(0)
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        self.process = Some(process);
        for group in &self.groups {
            self.send('+', *group)?;
        }
        Ok(())
    }

    fn send(&self, sign: char, group: Pid) -> io::Result<()> {
        let mut pipe = self
            .process
            .as_ref()
            .and_then(|process| process.stdin.as_ref())
            .ok_or(io::ErrorKind::NotFound)?;
        // One write, so that a kill cannot leave half an id.
        pipe.write_all(format!("{sign}{group}\n").as_bytes())
    }
}

/// Returns false at once in any process but the watchdog.
pub(super) fn serve() -> bool {
    if !std::env::args_os().eq(["watchdog", ARGUMENT]) {
        return false;
    }
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_name(c"watchdog");
    let mut groups = BTreeSet::new();
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        match line.parse::<i32>() {
            Ok(id @ 2..) => groups.insert(Pid::from_raw(id)),
            Ok(id) => groups.remove(&Pid::from_raw(id.saturating_neg())),
            Err(_) => continue,
        };
    }
    if !groups.is_empty() {
        end(groups);
    }
    true
}

/// TERM, a wait, KILL.
fn end(mut groups: BTreeSet<Pid>) {
    // These have to be found while their parents live.
    let mut strays = descendants_outside(&groups);
    let mut send = |signal: Option<Signal>| {
        groups.retain(|group| killpg(*group, signal).is_ok());
        strays.retain(|stray| kill(*stray, signal).is_ok());
        groups.len() + strays.len()
    };
    send(Some(Signal::SIGTERM));
    let deadline = Instant::now() + GRACE;
    while send(None) > 0 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    send(Some(Signal::SIGKILL));
}
