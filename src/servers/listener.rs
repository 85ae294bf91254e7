//! A process that we start and then reach over the network.

use std::collections::VecDeque;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::net::TcpStream;
use tokio::process::ChildStdin;
use tokio::time::{sleep, timeout};
use url::Url;

use crate::mcp::{McpError, Timeout};
use crate::process::{Launch, Process, Watcher};

/// How many of the ports that were given out are not given again.
const REMEMBERED_PORTS: usize = 2000;

/// `what` names the server or the service.
#[derive(Debug, thiserror::Error)]
enum ListenError {
    #[error("something else already listens at {url}, and would answer in place of {what}; stop it, or use ${{PORT}}")]
    Taken { what: String, url: Url },
    #[error("{what} {report}")]
    Exited { what: String, report: String },
}

#[derive(Debug, thiserror::Error)]
#[error("cannot find a free port: {0}")]
pub struct NoFreePort(std::io::Error);

pub struct Listener {
    process: Process,
    /// Kept open, since some servers leave when their input ends.
    _stdin: ChildStdin,
}

async fn takes_connections(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let port = url.port_or_known_default().unwrap_or_default();
    TcpStream::connect(format!("{host}:{port}")).await.is_ok()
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
            return Err(McpError::setup(ListenError::Taken {
                what: what.to_owned(),
                url: url.clone(),
            }));
        }
        let (process, stdin) = Process::spawn_service(launch)?;
        let listener = Self { process, _stdin: stdin };
        if let Some(url) = url {
            listener.await_listening(what, url, limit).await?;
        }
        Ok(listener)
    }

    async fn await_listening(&self, what: &str, url: &Url, limit: Duration) -> Result<(), McpError> {
        let listening = async {
            while !takes_connections(url).await {
                sleep(Duration::from_millis(10)).await;
            }
        };
        let what = what.to_owned();
        tokio::select! {
            () = listening => Ok(()),
            () = self.watcher().exited() => {
                let report = self.watcher().exit_report().await;
                Err(McpError::setup(ListenError::Exited { what, report }))
            }
            () = sleep(limit) => {
                let stderr_tail = self.watcher().stderr_tail();
                Err(Timeout::Listening { what, url: Box::new(url.clone()), limit, stderr_tail }.into())
            }
        }
    }

    pub fn watcher(&self) -> &Watcher {
        self.process.watcher()
    }

    pub async fn stop(&self) {
        self.process.stop_service().await;
    }
}

/// A port that is free now, and that no other case has just been given.
pub fn free_port() -> Result<u16, NoFreePort> {
    static RECENT: Mutex<VecDeque<u16>> = Mutex::new(VecDeque::new());
    let mut recent = RECENT.lock().unwrap_or_else(PoisonError::into_inner);
    loop {
        let bound = std::net::TcpListener::bind(("127.0.0.1", 0)).and_then(|listener| listener.local_addr());
        let port = bound.map_err(NoFreePort)?.port();
        if !recent.contains(&port) {
            recent.push_front(port);
            recent.truncate(REMEMBERED_PORTS);
            return Ok(port);
        }
    }
}
