//! A server that keeps every rule and has no vulnerability, until `--break=ID` gives it the fault of that check.
//!
//! `--hazards` gives it the tools that security checks need, and `--echo` makes those only return their input.

mod features;
mod gate;
mod hazards;
mod http;
mod session;
mod stdio;

use std::io::Write;
use std::sync::LazyLock;

/// The value of `--name=value`, or an empty one for `--name`.
fn flag(name: &str) -> Option<String> {
    static FLAGS: LazyLock<Vec<(String, String)>> = LazyLock::new(|| std::env::args().filter_map(parse_flag).collect());
    let (_, value) = FLAGS.iter().find(|(known, _)| known == name)?;
    Some(value.clone())
}

fn parse_flag(word: String) -> Option<(String, String)> {
    let flag = word.strip_prefix("--")?;
    let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
    Some((name.to_owned(), value.to_owned()))
}

/// Adds a line to a file that a test reads.
fn append_line(path: &str, line: impl std::fmt::Display) {
    let mut file = std::fs::File::options().create(true).append(true).open(path).unwrap();
    // One write, since several processes share the file.
    file.write_all(format!("{line}\n").as_bytes()).unwrap();
}

fn broken(id: &str) -> bool {
    flag("break").is_some_and(|ids| ids.split(',').any(|one| one == id))
}

/// `wrong` with the fault, and `right` without.
fn unless<T>(id: &str, wrong: T, right: T) -> T {
    if broken(id) { wrong } else { right }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    // Only one process can run, as with a server that owns a database file.
    let lock = flag("lock").map(|path| std::fs::File::create(path).unwrap());
    if lock.as_ref().is_some_and(|file| file.try_lock().is_err()) {
        std::process::exit(5);
    }
    match flag("http") {
        Some(port) => http::serve(&port).await,
        None => stdio::serve().await,
    }
}
