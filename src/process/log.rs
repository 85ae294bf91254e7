//! The latest part of a server's output or log notifications.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const KEPT_BYTES: usize = 1 << 20;

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Tail>>);

#[derive(Default)]
struct Tail {
    bytes: VecDeque<u8>,
    total: usize,
}

impl Log {
    fn tail(&self) -> MutexGuard<'_, Tail> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn append(&self, bytes: &[u8]) {
        let mut tail = self.tail();
        tail.bytes.extend(bytes);
        tail.total += bytes.len();
        let excess = tail.bytes.len().saturating_sub(KEPT_BYTES);
        tail.bytes.drain(..excess);
    }

    /// The present end of the log.
    pub fn mark(&self) -> usize {
        self.tail().total
    }

    /// The text after `mark`, and whether all of that is still there.
    pub fn since(&self, mark: usize) -> (String, bool) {
        let tail = self.tail();
        let wanted = tail.total.saturating_sub(mark);
        let bytes: Vec<u8> = tail
            .bytes
            .range(tail.bytes.len().saturating_sub(wanted)..)
            .copied()
            .collect();
        (String::from_utf8_lossy(&bytes).into_owned(), wanted == bytes.len())
    }
}
