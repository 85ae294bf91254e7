//! The checks' own regular expressions.

use regex::Regex;

/// Compiles a fixed pattern. Its `\w` is ASCII alone, which compiles hundreds of times faster.
pub fn pattern(source: &str) -> Regex {
    Regex::new(&source.replace(r"\w", "[0-9A-Za-z_]")).expect("a fixed pattern")
}
