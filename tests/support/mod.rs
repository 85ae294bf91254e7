//! Runs the binary in a folder of its own, with an environment of its own.
//!
//! A helper that finds nothing to look at panics, so that no assertion holds only because its subject is missing.
#![allow(dead_code, unused_imports, reason = "each test target uses a part of this")]

pub mod author;
pub mod awkward;
mod checks;
mod json;
pub mod manual;
pub mod model;
mod project;
mod ran;
mod site;
#[cfg(unix)]
pub mod terminal;
mod text;

use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

pub use checks::{ALICE, catalogue};
pub use json::{assert_kept, items, texts_under};
pub use project::Project;
pub use ran::Ran;
pub use site::{Site, closed_port};
pub use text::{HOSTILE, assert_has, assert_has_all, assert_lacks, assert_lacks_all};

pub const BINARY: &str = env!("CARGO_BIN_EXE_mcp-t");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The path of one of the test servers.
pub fn example(name: &str) -> String {
    let path = Path::new(BINARY).with_file_name("examples").join(name);
    assert!(path.exists(), "build the test servers first: cargo build --examples");
    path.display().to_string()
}

/// A `PATH` on which `mcp-t` is the binary under test.
pub fn path_with_binary() -> String {
    let folder = Path::new(BINARY).parent().unwrap();
    format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())
}

/// The paths of all files at any depth, from `folder` and in order.
pub fn files_below(folder: &Path) -> Vec<String> {
    let mut files = Vec::new();
    let entries = std::fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    for entry in entries {
        let entry = entry.unwrap();
        let name = entry.file_name().display().to_string();
        if entry.path().is_dir() {
            files.extend(files_below(&entry.path()).iter().map(|inner| format!("{name}/{inner}")));
        } else {
            files.push(name);
        }
    }
    files.sort();
    files
}

#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Tests each item on a thread of its own. For scenarios that spend their time waiting for a limit to run out.
pub fn in_parallel<T: Send>(items: impl IntoIterator<Item = T>, test: impl Fn(T) + Sync) {
    let test = &test;
    std::thread::scope(|scope| {
        for item in items {
            scope.spawn(move || test(item));
        }
    });
}

pub fn signal(child: &Child, name: &str) {
    assert!(
        Command::new("kill")
            .args([name, &child.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
}
