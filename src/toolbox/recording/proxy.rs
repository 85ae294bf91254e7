//! Stands in for a server on stdio, and records what a real client does with it.

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::error::RecordingError;
use super::growing::GrowingFile;
use super::session_recorder::SessionRecorder;
use crate::mcp;
use crate::servers::{ServerAccess, ServerPool};
use crate::suite::file::Problems;

/// Clients often kill their servers, so the recording is saved as it grows.
const SAVE_INTERVAL: Duration = Duration::from_millis(250);
const QUEUED_FRAMES: usize = 64;

pub struct Proxy {
    recorder: RefCell<SessionRecorder>,
}

impl Proxy {
    /// A recording at `path` is added to.
    pub fn new(path: PathBuf) -> Result<Self, RecordingError> {
        Ok(Self {
            recorder: RefCell::new(SessionRecorder::new(GrowingFile::open(path)?)),
        })
    }

    /// Relays between stdin and the server until either ends. `to_client` gets each of the server's frames.
    pub async fn run(
        &self,
        access: &ServerAccess,
        to_client: &dyn Fn(&str),
        on_save_error: &dyn Fn(RecordingError),
        cancel: &CancellationToken,
    ) -> Result<(), Problems> {
        let (to_server, from_client) = mpsc::channel(QUEUED_FRAMES);
        let from_server = |frame: &str| {
            self.recorder.borrow_mut().server_sent(frame);
            to_client(frame);
        };
        let work = async |pool: &ServerPool<'_>| {
            let relay = async {
                let reached = pool.reach(0, &access.caller, &access.variables).await?;
                mcp::relay(&reached.target.endpoint, from_client, &from_server).await
            };
            let record = async { tokio::join!(self.read_client(to_server), self.keep_saving(on_save_error)) };
            tokio::select! {
                ended = relay => ended,
                () = cancel.cancelled() => Ok(()),
                _ = record => Ok(()),
            }
        };
        let relayed = access.with_pool(work).await;
        self.save()?;
        Ok(relayed?)
    }

    async fn read_client(&self, to_server: mpsc::Sender<String>) {
        let mut stdin = tokio::io::BufReader::new(tokio::io::stdin());
        while let Ok(Some(frame)) = mcp::read_frame(&mut stdin).await {
            self.recorder.borrow_mut().client_sent(&frame);
            // The relay reports a server that is gone.
            let _ = to_server.send(frame).await;
        }
    }

    async fn keep_saving(&self, on_error: &dyn Fn(RecordingError)) {
        loop {
            tokio::time::sleep(SAVE_INTERVAL).await;
            if let Err(error) = self.save() {
                on_error(error);
            }
        }
    }

    fn save(&self) -> Result<(), RecordingError> {
        self.recorder.borrow_mut().save()
    }
}
