//! How a secret, an environment or a stack trace is recognised in a text.

use std::sync::{LazyLock, Mutex, PoisonError};

use regex::Regex;

use crate::checks::security::pattern::pattern;
use crate::suite::Server;
use crate::util::json::{self, sample};
use crate::util::secrets;

static SURELY_SECRET_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i)secret|passw|token|api|credential|private|access"));
static KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(sk-[\w-]{20,}|sk_live_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|AKIA[A-Z0-9]{16}|xox[bap]-[\w-]{20,}|AIza[\w-]{35})|[a-z+]+://[^\s:/@]+:[^\s/@]{6,}@|-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=]{40,}",
    )
});
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)example|x{4}|your|placeholder|password|\*{3}|0{6}|1234567"));
static PATH_OR_HOME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(PATH|HOME)\\?["']?\s?[:=]\s?\\?["']?/"#));
/// A line of a stack trace from Python, JavaScript, the JVM, .NET, Go or Rust.
static STACK_FRAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"File "[^"\n]+", line \d+|\n\s+at [^\n]*[/\\][^\n]*:\d+:\d+|\bat [\w.$<>]+\(\w+\.(java|kt):\d+\)|\.cs:line \d+|\.go:\d+ \+0x|panicked at \S+\.rs:\d+"#,
    )
});

/// What is redacted only for looking like a key, and so proves nothing when it is seen again.
static REDACTED_FOR_SHAPE: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// The secrets that we know, apart from those that an honest text could hold by chance.
pub struct KnownSecrets(Vec<String>);

impl KnownSecrets {
    pub fn of(server: &Server) -> Self {
        let doubtful = doubtful_values(server);
        let shaped = REDACTED_FOR_SHAPE.lock().unwrap_or_else(PoisonError::into_inner);
        let mut known = secrets::values();
        known.retain(|secret| is_distinctive(secret) && !doubtful.contains(secret) && !shaped.contains(secret));
        Self(known)
    }

    pub fn any_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }

    /// Whether `received` has a secret that is not in `sent`. Both are JSON.
    pub fn any_revealed(&self, received: &str, sent: &str) -> bool {
        let mut escaped = self.0.iter().map(|secret| json::escape(secret));
        escaped.any(|secret| received.contains(&secret) && !sent.contains(&secret))
    }
}

/// A short value under a name like PROJECT_KEY is redacted to be safe, but its return proves nothing.
fn doubtful_values(server: &Server) -> Vec<String> {
    let ours =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let servers = server
        .launch
        .as_ref()
        .map(|launch| launch.env.clone())
        .unwrap_or_default();
    let mut doubtful = Vec::new();
    for (name, value) in servers.into_iter().chain(ours) {
        if secrets::is_secret_name(&name) && value.len() < 20 && !SURELY_SECRET_NAME.is_match(&name) {
            doubtful.push(value);
        }
    }
    doubtful
}

fn is_distinctive(secret: &str) -> bool {
    let is_mixed = secret.contains(|c: char| c.is_ascii_digit()) && secret.contains(char::is_alphabetic);
    secret.len() >= 16 || (secret.len() >= 8 && is_mixed)
}

fn keys_in(text: &str) -> impl Iterator<Item = &str> {
    KEY.find_iter(text)
        .map(|key| key.as_str())
        .filter(|key| !PLACEHOLDER.is_match(key))
}

/// Has all that looks like a real key in these texts redacted from now on, and tells whether there was any.
pub fn redact_keys_in(texts: &[&str]) -> bool {
    let mut has_key = false;
    for key in texts.iter().flat_map(|text| keys_in(text)) {
        has_key = true;
        let before = secrets::values();
        if before.iter().any(|known| known == key) {
            continue;
        }
        secrets::add_token(key);
        let added = secrets::values().into_iter().filter(|value| !before.contains(value));
        REDACTED_FOR_SHAPE
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(added);
    }
    has_key
}

/// For a server that we did not start, and in whose environment we could put no marker.
pub fn is_environment(reply: &str) -> bool {
    let sets = |name: &str| PATH_OR_HOME.captures_iter(reply).any(|found| &found[1] == name);
    sets("PATH") && sets("HOME")
}

pub fn stack_frame(text: &str) -> Option<&str> {
    STACK_FRAME.find(text).map(|found| found.as_str().trim())
}

/// Whether a field or an argument is named like a secret, and not like the token of a page or the key of a sort.
pub fn asks_for_secret(name: &str) -> bool {
    const HARMLESS: [&str; 9] = [
        "page",
        "next",
        "continuation",
        "cursor",
        "progress",
        "idempotency",
        "sort",
        "partition",
        "project",
    ];
    let words = sample::words(name);
    secrets::is_secret_name(name) && words != ["key"] && words.iter().all(|word| !HARMLESS.contains(&word.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_is_no_key() {
        assert_eq!(keys_in("postgres://app:q8Zr41kd@db").count(), 1);
        assert_eq!(keys_in("postgres://app:your-password@db").count(), 0);
    }

    #[test]
    fn a_secret_that_we_sent_is_not_revealed() {
        let known = KnownSecrets(vec!["q8Zr41kd".to_owned()]);
        assert!(known.any_revealed(r#""q8Zr41kd""#, "{}"));
        assert!(!known.any_revealed(r#""q8Zr41kd""#, r#"{"text":"q8Zr41kd"}"#));
    }

    #[test]
    fn the_token_of_a_page_is_no_secret() {
        assert!(asks_for_secret("access_token"));
        assert!(!asks_for_secret("next_page_token"));
    }
}
