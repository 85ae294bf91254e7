//! Writes to a server's stdin, in order, and never leaves half a line behind when a request is cancelled.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::FutureExt;
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;
use tokio::sync::{Mutex, mpsc};
use tokio_util::task::AbortOnDropHandle;

enum Queued {
    Bytes(Vec<u8>),
    Close,
}

/// What the pipe takes at once is written by the caller, and the rest by a task.
pub struct Input {
    pipe: Arc<Pipe>,
    queue: mpsc::Sender<Queued>,
    _writing: AbortOnDropHandle<()>,
}

struct Pipe {
    /// `None` once it is closed.
    stdin: Mutex<Option<ChildStdin>>,
    /// How much the task has yet to finish. Nothing may overtake that.
    unfinished: AtomicUsize,
}

impl Input {
    pub fn new(stdin: ChildStdin, backlog: usize) -> Self {
        let pipe = Arc::new(Pipe {
            stdin: Mutex::new(Some(stdin)),
            unfinished: AtomicUsize::new(0),
        });
        let (queue, queued) = mpsc::channel(backlog);
        let writing = tokio::spawn(write_queued(pipe.clone(), queued));
        Self {
            pipe,
            queue,
            _writing: AbortOnDropHandle::new(writing),
        }
    }

    /// Waits for room in the backlog.
    pub async fn write(&self, bytes: Vec<u8>) {
        let Ok(room) = self.queue.reserve().await else { return };
        if let Ok(mut stdin) = self.pipe.stdin.try_lock()
            && let Some(stdin) = stdin.as_mut()
            && self.pipe.unfinished.load(Ordering::SeqCst) == 0
            && let Some(Ok(written)) = stdin.write(&bytes).now_or_never()
        {
            if written < bytes.len() {
                self.hand_over(room, Queued::Bytes(bytes[written..].to_vec()));
            }
            return;
        }
        self.hand_over(room, Queued::Bytes(bytes));
    }

    /// Drops the bytes if the backlog is full.
    pub fn write_now(&self, bytes: Vec<u8>) {
        if let Ok(room) = self.queue.try_reserve() {
            self.hand_over(room, Queued::Bytes(bytes));
        }
    }

    pub fn close(&self) {
        if let Ok(room) = self.queue.try_reserve() {
            self.hand_over(room, Queued::Close);
        }
    }

    fn hand_over(&self, room: mpsc::Permit<'_, Queued>, work: Queued) {
        self.pipe.unfinished.fetch_add(1, Ordering::SeqCst);
        room.send(work);
    }
}

async fn write_queued(pipe: Arc<Pipe>, mut queued: mpsc::Receiver<Queued>) {
    while let Some(Queued::Bytes(bytes)) = queued.recv().await {
        if let Some(stdin) = pipe.stdin.lock().await.as_mut()
            && stdin.write_all(&bytes).await.is_err()
        {
            break;
        }
        pipe.unfinished.fetch_sub(1, Ordering::SeqCst);
    }
    pipe.stdin.lock().await.take();
}
