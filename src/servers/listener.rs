//! A process that we start and then reach over the network.

use std::collections::VecDeque;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::net::TcpStream;
use tokio::process::ChildStdin;
use tokio::time::{sleep, timeout};
use url::Url;

use crate::mcp::McpError;
use crate::process::{Launch, Process, Watcher};
use crate::util::text;

pub struct Listener {
    process: Process,
    /// Kept open, since some servers leave when their input ends.
    _stdin: ChildStdin,
}

async fn takes_connections(url: &Url) -> bool {
    TcpStream::connect(format!(
        "{}:{}",
        url.host_str().unwrap_or_default(),
        url.port_or_known_default().unwrap_or_default()
    ))
    .await
    .is_ok()
}

/// Whether something else keeps listening there. The servers of a run that has just been killed get time to leave.
async fn is_taken(url: &Url) -> bool {
    static PATIENT_UNTIL: LazyLock<Instant> = LazyLock::new(|| Instant::now() + Duration::from_millis(1500));
    while timeout(Duration::from_secs(1), takes_connections(url)).await == Ok(true) {
        if Instant::now() >= *PATIENT_UNTIL {
            return true;
        }
        sleep(Duration::from_millis(50)).await;
    }
    false
}

impl Listener {
    /// Starts `what`, and waits until `url` takes connections.
    pub async fn start(what: &str, launch: &Launch, url: Option<&Url>, limit: Duration) -> Result<Self, McpError> {
        if let Some(url) = url
            && is_taken(url).await
        {
            return Err(McpError::Unreachable(format!(
                "something else already listens at {url}, and would answer in place of {what}; stop it, or use ${{PORT}}"
            )));
        }
        let (process, _stdin) = Process::spawn_service(launch)?;
        if let Some(url) = url {
            let ready = async {
                while !takes_connections(url).await {
                    sleep(Duration::from_millis(10)).await;
                }
            };
            let watcher = process.watcher();
            tokio::select! {
                () = ready => {}
                () = watcher.exited() => return Err(McpError::Unreachable(format!("{what} {}", watcher.exit_report().await))),
                () = sleep(limit) => {
                    return Err(McpError::Timeout(format!("{what} did not listen at {url} within {} (`connection_timeout`){}", text::duration(limit), watcher.stderr_tail())));
                }
            }
        }
        Ok(Self { process, _stdin })
    }

    pub fn watcher(&self) -> &Watcher {
        self.process.watcher()
    }

    pub async fn stop(&self) {
        self.process.stop_service().await;
    }
}

/// A port that is free now, and that no other case has just been given.
pub fn free_port() -> Result<u16, String> {
    static RECENT: Mutex<VecDeque<u16>> = Mutex::new(VecDeque::new());
    let mut recent = RECENT.lock().unwrap_or_else(PoisonError::into_inner);
    loop {
        let bound = std::net::TcpListener::bind(("127.0.0.1", 0)).and_then(|listener| listener.local_addr());
        let port = bound.map_err(|error| format!("cannot find a free port: {error}"))?.port();
        if !recent.contains(&port) {
            recent.push_front(port);
            recent.truncate(2000);
            return Ok(port);
        }
    }
}
