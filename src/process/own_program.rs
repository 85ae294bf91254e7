//! The file of the mcp-t binary. A program that uses the library is another one, and must never be started again.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

static IS_OWN_PROGRAM: AtomicBool = AtomicBool::new(false);

pub fn mark_as_own_program() {
    IS_OWN_PROGRAM.store(true, Ordering::Relaxed);
}

pub fn own_program() -> Option<PathBuf> {
    if IS_OWN_PROGRAM.load(Ordering::Relaxed) {
        std::env::current_exe().ok()
    } else {
        None
    }
}
