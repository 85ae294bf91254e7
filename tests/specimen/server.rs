//! A server that keeps every rule and has no vulnerability, until `--break=ID` gives it the fault of that check.
//!
//! `--hazards` gives it the tools that security checks need, and `--echo` makes those only return their input.

mod features;
mod gate;
mod hazards;
mod http;
mod session;
mod stdio;

/// The value of `--name=value`, or an empty one for `--name`.
fn flag(name: &str) -> Option<String> {
    let value = |word: String| {
        Some(word.strip_prefix(&format!("--{name}=")).or((word == format!("--{name}")).then_some(""))?.to_owned())
    };
    std::env::args().find_map(value)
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
    let _lock = flag("lock")
        .map(|path| std::fs::File::create(path).unwrap())
        .inspect(|file| file.try_lock().unwrap_or_else(|_| std::process::exit(5)));
    match flag("http") {
        Some(port) => http::serve(&port).await,
        None => stdio::serve().await,
    }
}
