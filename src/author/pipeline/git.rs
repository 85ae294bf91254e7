//! What git knows of the current folder. Outside a repository it knows nothing.

use std::path::PathBuf;
use std::process::Command;

fn ask(arguments: &[&str]) -> Option<String> {
    let answer = Command::new("git").args(arguments).output().ok()?;
    let text = String::from_utf8_lossy(&answer.stdout);
    answer.status.success().then(|| text.trim().to_owned())
}

pub(super) fn hook_path() -> Option<PathBuf> {
    ask(&["rev-parse", "--git-path", "hooks/pre-commit"]).map(PathBuf::from)
}

pub(super) fn default_branch() -> Option<String> {
    let remote = ask(&["symbolic-ref", "--short", "refs/remotes/origin/HEAD"])?;
    remote.strip_prefix("origin/").map(str::to_owned)
}

pub(super) fn is_below_root() -> bool {
    ask(&["rev-parse", "--show-prefix"]).is_some_and(|prefix| !prefix.is_empty())
}

pub(super) fn is_ignored(path: &str) -> bool {
    ask(&["check-ignore", "--quiet", "--", path]).is_some()
}
