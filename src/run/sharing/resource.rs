//! The things through which two suites can meet, as far as addresses and commands show them.

use std::path::{Path, PathBuf};

use url::Url;

use crate::process::Launch;
use crate::util::net;

/// Words that commands have in common without being the same server: what runs it, and how it is to speak.
const PLAIN_WORDS: &str = "bash bun bunx cargo cmd deno docker dotnet env exec false go http java mcp node npm npx pipx \
    pnpm poetry python python3 run serve sh sse start stdio true tsx uv uvx yarn";

#[derive(Clone, Debug, PartialEq)]
pub enum Resource {
    /// Another machine, whatever the port and the path.
    Host(String),
    /// A port of this machine.
    Port(u16),
    /// A program, a package, or another word of a command or of its environment.
    Word(String),
    /// A file, or a folder with all that is in it.
    Path(PathBuf),
    /// What `run` steps and services do, which their words need not tell.
    Commands,
    Lock(String),
    /// An address that is not known before the suite runs.
    Unknown,
}

impl Resource {
    pub fn meets(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unknown, _) | (_, Self::Unknown) => true,
            (Self::Path(one), Self::Path(other)) => one.starts_with(other) || other.starts_with(one),
            _ => self == other,
        }
    }

    pub fn at(url: &Url) -> Self {
        match url.port_or_known_default() {
            Some(port) if net::is_loopback(url) => Self::Port(port),
            _ => Self::Host(url.host_str().unwrap_or_default().to_owned()),
        }
    }

    /// Whatever the command names. One that names nothing, such as `npm start`, stands for its folder.
    pub fn named_by(launch: &Launch) -> Vec<Self> {
        let folder = launch.cwd.as_deref().unwrap_or(Path::new("."));
        let program = Path::new(&launch.program).file_stem().unwrap_or_default();
        let mut named = Self::in_text(&program.to_string_lossy(), folder);
        for argument in &launch.arguments {
            named.extend(Self::in_text(argument, folder));
        }
        if named.is_empty() {
            named.push(Self::path(folder));
        }
        for (_, value) in &launch.env {
            named.extend(Self::in_text(value, folder));
        }
        named
    }

    /// An argument may be a whole script, or a flag with its value.
    fn in_text(text: &str, folder: &Path) -> Vec<Self> {
        let mut named = Vec::new();
        let words = text.split(|letter: char| letter.is_whitespace() || "=;'\"<>".contains(letter));
        for word in words.filter(|word| is_telling(word)) {
            if let Some(url) = Url::parse(word).ok().filter(Url::has_host) {
                named.push(Self::at(&url));
                continue;
            }
            let word = word.split_once(":///").map_or(word, |(_, path)| path);
            named.push(Self::Word(without_version(word).trim_start_matches('/').to_owned()));
            named.push(Self::path(&folder.join(word)));
        }
        named
    }

    /// The same however it is spelt, also through links, and also for a file that is yet to be made.
    fn path(written: &Path) -> Self {
        let absolute = std::path::absolute(written).unwrap_or_else(|_| written.to_owned());
        let resolved = absolute.ancestors().find_map(|existing| {
            let rest = absolute.strip_prefix(existing).ok()?;
            Some(existing.canonicalize().ok()?.join(rest))
        });
        Self::Path(resolved.unwrap_or(absolute))
    }
}

fn is_telling(word: &str) -> bool {
    let differs_each_time = word.contains("${PORT}") || word.contains("${UNIQUE}");
    let is_plain = PLAIN_WORDS.split_whitespace().any(|plain| plain == word);
    !word.is_empty() && !word.starts_with('-') && !differs_each_time && !is_plain
}

/// `@scope/package@latest` as `@scope/package`.
fn without_version(word: &str) -> &str {
    match word.rsplit_once('@') {
        Some((package, _)) if !package.is_empty() => package,
        _ => word,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meet(one: &str, other: &str) -> bool {
        let named = |line| Resource::named_by(&Launch::of(&shlex::split(line).unwrap()).unwrap());
        let others = named(other);
        named(one).iter().any(|own| others.iter().any(|other| own.meets(other)))
    }

    #[test]
    fn commands_meet_in_a_program_a_package_a_file_or_an_address() {
        for (one, other) in [
            ("/usr/bin/notes --quiet", "notes"),
            ("npx -y @acme/notes@latest", "npx @acme/notes"),
            ("node a.js --db=./data/x.db", "python b.py data/x.db"),
            ("files data", "sh -c 'notes >data/log'"),
            ("a sqlite:///x.db", "b x.db"),
            ("a postgres://u@db.example/x", "b postgres://db.example:5432/y"),
            ("a http://localhost:81/x", "b http://127.0.0.1:81"),
            ("npm start", "node dist/index.js"),
        ] {
            assert!(meet(one, other), "{one} | {other}");
        }
    }

    #[test]
    fn what_runs_a_server_does_not_tie_it_to_another() {
        for (one, other) in [
            ("npx -y @acme/notes stdio", "npx -y @acme/weather stdio"),
            ("uv run a.py --port=${PORT}", "uv run b.py --port=${PORT}"),
            ("a http://localhost:81", "b http://localhost:82"),
        ] {
            assert!(!meet(one, other), "{one} | {other}");
        }
    }
}
